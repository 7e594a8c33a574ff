package drill

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/plainjson"
)

const (
	agentName = "drill"
	example   = `{"order": "{{ trial }}", "amount": 100}`
	// maxArgs leaves room for the rest of an intent.
	maxArgs = intent.MaxSize - 2<<10
)

var placeholder = regexp.MustCompile(`\{\{\s*trial\s*\}\}`)

// Args are a tool's arguments, with a place for each trial's value.
type Args struct {
	name string
	text []byte
}

// ParseArgs reads a JSON object that has {{ trial }} in it. Name is its file's.
func ParseArgs(name string, text []byte) (Args, error) {
	a := Args{name, text}
	filled := a.with(newTrialValue())
	if len(filled) > maxArgs {
		return a, fmt.Errorf("%s is larger than an intent may be (%d KiB); give the arguments of one call", name, maxArgs>>10)
	}
	value, err := intent.Decode(filled)
	if err != nil {
		return a, fmt.Errorf("%s is not JSON: %w; write one object, with {{ trial }} inside a string, as in %s", name, err, example)
	}
	if _, ok := value.(map[string]any); !ok {
		return a, fmt.Errorf("%s is not a JSON object; give the arguments of one call, as in %s", name, example)
	}
	if !placeholder.Match(text) {
		return a, fmt.Errorf("%s has no {{ trial }}, so one trial's effects could not be told from another's; put it in a value that the provider records, as in %s", name, example)
	}
	return a, nil
}

func (a Args) with(value string) json.RawMessage {
	return bytes.TrimSpace(placeholder.ReplaceAllLiteral(a.text, []byte(value)))
}

// call is the first attempt of an intent, as the executor will make it.
func (d *Drill) call(id, value string) intent.Call {
	args := intent.NewArgs(d.Args.with(value))
	return intent.Call{
		ID: id, Agent: agentName, Run: value, Args: args, Attempt: 1,
		Key: dedupe.Key(d.place.Namespace, id, dedupe.OfCall(d.Tool, args), 0),
	}
}

func (d *Drill) submission(call intent.Call, repeatOf string) []byte {
	// The provider is to get the arguments as they were written. They have been read as JSON, so they encode.
	raw, _ := plainjson.Marshal(intent.Intent{ID: call.ID, Tool: d.Tool, Args: call.Args.Raw(), Run: call.Run, RepeatOf: repeatOf})
	return raw
}

func (d *Drill) checkArgs() error {
	one := d.call("check", newTrialValue())
	other := one
	other.Args = intent.NewArgs(d.Args.with(newTrialValue()))
	var digests [2]classifier.Digest
	for i, call := range []intent.Call{one, other} {
		var err error
		digests[i], err = d.checkAdmission(call)
		if err != nil {
			return fmt.Errorf("%s does not suit the tool %s: %w; mend the file, in which {{ trial }} stands for a value such as %s", d.Args.name, d.Tool, err, one.Run)
		}
	}
	// The digest of a sql tool's request does not cover its parameters, and that of a worker's covers only the key.
	if d.counter != nil && digests[0] == digests[1] && d.Config.Receipts(d.Tool) == nil && d.Worker == nil {
		return fmt.Errorf("the tool %s leaves the argument in which %s has {{ trial }} out of its request, so --count could not see it; move it to one that goes in the body or the URL", d.Tool, d.Args.name)
	}
	return nil
}

// checkAdmission refuses what admission would.
func (d *Drill) checkAdmission(call intent.Call) (none classifier.Digest, err error) {
	policy := d.tool.Policy
	_, err = intent.Parse(d.submission(call, ""))
	if err == nil && policy.Validate != nil {
		err = policy.Validate(call.Args)
	}
	if err == nil && policy.Twins.Key != nil {
		_, err = policy.Twins.Key(call)
	}
	if err != nil {
		return none, err
	}
	request, err := d.tool.Driver.Prepare(call)
	if err != nil {
		return none, err
	}
	return request.Digest(), nil
}
