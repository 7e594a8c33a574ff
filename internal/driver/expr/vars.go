package expr

import (
	"encoding/json"
	"errors"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/plainjson"
)

// Vars are the values that expressions read. Nothing is decoded until one does.
// They are not safe for concurrent use.
type Vars struct {
	Call     intent.Call
	Response *classifier.Response
	Result   json.RawMessage
	// More holds other variables, as JSON values whose numbers are [json.Number].
	More map[string]any

	// unreadable is set when the evaluation under way meets a body that it cannot read, or values that it cannot compare.
	unreadable error
	// argsWithoutNulls stands for the call's arguments, unless it is nil.
	argsWithoutNulls any
	meter            meter
}

type activation Vars

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case Args:
		if a.argsWithoutNulls != nil {
			return a.argsWithoutNulls, true
		}
		if a.Call.Args == nil {
			return map[string]any{}, true
		}
		return a.Call.Args.Value(), true
	case Key:
		return types.String(a.Call.Key), true
	case Reference:
		// A search for "" finds nothing, and must not pass for proof of absence.
		if a.Call.Reference == "" {
			return types.NewErrFromString("no such key: reference"), true
		}
		return types.String(a.Call.Reference), true
	case referenceOrEmpty:
		return types.String(a.Call.Reference), true
	case strictComparer, tolerantComparer:
		return comparerValue{comparer: comparer{vars: (*Vars)(a), tolerant: name == tolerantComparer}}, true
	case meterVariable:
		return &a.meter, true
	case Result:
		return a.result(), true
	case "intent.id":
		return types.String(a.Call.ID), true
	case "intent.agent":
		return types.String(a.Call.Agent), true
	case "intent.run":
		return types.String(a.Call.Run), true
	case Intent, Response, Event:
		whole := map[string]any{}
		for _, field := range fields[name] {
			whole[field], _ = a.ResolveName(name + "." + field)
		}
		return whole, true
	}
	if field, ok := strings.CutPrefix(name, "response."); ok {
		return a.response(field), true
	}
	if field, ok := strings.CutPrefix(name, "event."); ok {
		return a.response(field), true
	}
	value, ok := a.More[name]
	return value, ok
}

func (a *activation) response(field string) any {
	switch {
	case a.Response == nil:
		return a.fail(errors.New("there is no response"))
	case field == "status":
		return types.Int(a.Response.Status)
	case field == "headers":
		return a.Response.Header
	case field == "text":
		text, err := a.Response.Text()
		if err != nil {
			return a.fail(err)
		}
		return types.String(text)
	}
	body, err := a.Response.Outline()
	if err != nil {
		return a.fail(err)
	}
	return body
}

func (a *activation) result() any {
	if len(a.Result) == 0 {
		return nil
	}
	var value any
	if plainjson.Decode(a.Result, &value) != nil {
		return a.fail(errors.New("the result is not JSON"))
	}
	return value
}

func (a *activation) fail(err error) ref.Val {
	a.unreadable = err
	return types.WrapErr(err)
}
