package outbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
)

const (
	// Texts are cut to longText bytes at first, and to shortText as the last resort.
	longText  = 256
	shortText = 64
	// fewNames is what stays of a list of names. It is enough for any conflict's.
	fewNames = 5
)

// errCannotFit is a failure that no later try would cure.
var errCannotFit = errors.New("it does not fit the server's max_payload, however much is left out; raise that to 4 KiB or more")

type object = map[string]any

// reductions are tried in order, each on every object of a document, until it fits.
// They go by names and not by types, so a field that this version does not know is kept.
var reductions = []func(object){omitResult, clipLongTexts, omitStepDetails, omitSteps, omitAllButTheOutcome}

// isEvent reports whether the body is the CloudEvent of this very message. A dead letter's
// body is a sender's bytes, which may be a CloudEvent too, but cannot hold the message's id.
func isEvent(m *Message) bool {
	return bytes.HasPrefix(m.Body, []byte(`{"specversion":"1.0","id":"`+m.ID.String()+`"`))
}

// Shrink makes the JSON of one of Semel's events or receipts fit in room bytes. It leaves
// out what a reader can fetch, and always keeps ids, states, next, versions and flags.
func Shrink(body []byte, room int) ([]byte, error) {
	if len(body) <= room {
		return body, nil
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return nil, fmt.Errorf("%w (it is not JSON)", errCannotFit)
	}
	for _, reduce := range reductions {
		forEachObject(document, reduce)
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
		if shrunk := bytes.TrimSpace(out.Bytes()); len(shrunk) <= room {
			return shrunk, nil
		}
	}
	return nil, errCannotFit
}

// forEachObject visits an object before its members, so it never enters a result that visit has removed.
func forEachObject(value any, visit func(object)) {
	switch value := value.(type) {
	case object:
		visit(value)
		for _, member := range value {
			forEachObject(member, visit)
		}
	case []any:
		for _, item := range value {
			forEachObject(item, visit)
		}
	}
}

func omitResult(o object) {
	if _, has := o["result"]; has {
		delete(o, "result")
		o["result_omitted"] = true
	}
}

func clipLongTexts(o object) {
	clipTexts(o, longText, "reason", "message", "provider_message", "summary", "note", "unreadable")
}

func omitStepDetails(o object) {
	forEachObject(o["steps"], omitAllButTheOutcome)
}

// omitSteps leaves none, because a plan with only some would pass for a shorter one.
func omitSteps(o object) {
	if _, has := o["steps"]; has {
		o["steps"] = []any{}
	}
}

func omitAllButTheOutcome(o object) {
	for _, name := range []string{"reason", "run", "repeat_of", "reference", "provider_message", "escalate_to", "amend", "tracestate"} {
		delete(o, name)
	}
	clipTexts(o, shortText, "message", "summary", "note", "unreadable")
	// Half of an advice could say the opposite of the whole.
	if advice, _ := o["advice"].(string); advice != "" {
		o["advice"] = "Details were left out of this message. Act on next, and get the rest over HTTP."
	}
	clipNames(o, "differs", fewNames)
	clipNames(o, "amended", fewNames)
	// All of these stay, since their number says how many have approved.
	clipNames(o, "approved_by", math.MaxInt)
	clipNames(o, "approvers", math.MaxInt)
}

func clipNames(o object, list string, most int) {
	if names, has := o[list].([]any); has {
		names = names[:min(len(names), most)]
		for i, name := range names {
			names[i] = clip(name, shortText)
		}
		o[list] = names
	}
}

func clipTexts(o object, most int, names ...string) {
	for _, name := range names {
		if value, has := o[name]; has {
			o[name] = clip(value, most)
		}
	}
}

// clip changes only a text of more than most bytes.
func clip(value any, most int) any {
	if text, _ := value.(string); len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return value
}
