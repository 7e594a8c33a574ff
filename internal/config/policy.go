package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/text/suggest"
	"github.com/semelhq/semel/tool"
)

func readOwner(v value, owner *tool.Owner) {
	s := v.section()
	defer s.done()
	*owner = tool.Owner{
		Role:         s.get("role").name(owner.Role),
		ReviewWithin: s.get("review_within").duration(owner.ReviewWithin, maxDuration),
		EscalateTo:   s.get("escalate_to").name(""),
		Operate:      s.get("operate").name(""),
	}
}

func readTwins(v value, twins *tool.Twins) {
	twins.Off = v.switchedOff("{key: args.order}")
	if twins.Off {
		return
	}
	s := v.section()
	defer s.done()
	*twins = tool.Twins{
		Group:               s.get("group").name(""),
		Ignore:              s.get("ignore").names(),
		PerRun:              s.get("scope").oneOf("all", "run") == "run",
		Within:              s.get("within").duration(twins.Within, maxDuration),
		RepeatNeedsApproval: s.get("repeat").oneOf("agent", "approval") == "approval",
	}
	if s.get("group").given() {
		s.get("key").required("tools in a group are matched by their keys")
	}
	twins.Key = readCallKey(s.get("key"))
}

// switchedOff reads what is either false or a mapping, and reports whether there is no mapping to read.
func (v value) switchedOff(example string) bool {
	if !v.given() || v.is(mapKind) {
		return false
	}
	if v.text("") != "false" && (!v.is(boolKind) || v.boolean(true)) {
		v.fail("must be false, or a mapping such as %s", example)
	}
	return true
}

// readCallKey reads an expression by whose value calls are grouped.
func readCallKey(v value) func(intent.Call) (json.RawMessage, error) {
	return callValue(v.expression(admissionScope))
}

// callValue is nil if there is no expression.
func callValue(key *expr.Expr) func(intent.Call) (json.RawMessage, error) {
	if key == nil {
		return nil
	}
	return func(call intent.Call) (json.RawMessage, error) {
		value, _, err := key.Eval(&expr.Vars{Call: call})
		if err != nil || value == nil { // calls that name nothing do not name the same thing
			return nil, err
		}
		return expr.AppendJSON(nil, value), nil
	}
}

func readUndo(v value, declared []string) *tool.Undo {
	if !v.given() {
		return nil
	}
	s := v.section()
	defer s.done()
	name := s.get("tool").required("name the tool that takes the effect back")
	undo := &tool.Undo{Tool: name.name(""), Role: s.get("role").name("")}
	if name.given() && !slices.Contains(declared, undo.Tool) {
		name.fail("this file declares no tool %s; %s", name.written(), suggest.Hint(undo.Tool, declared))
	}
	var args expr.Value = expr.Object{}
	if given := s.get("args"); given.given() {
		args = given.json(undoScope)
		if !mayBeObject(args) {
			given.fail("must be a mapping of the undo's arguments")
		}
	}
	undo.Args = func(call intent.Call, result json.RawMessage) (json.RawMessage, error) {
		return undoArgs(args, &expr.Vars{Call: call, Result: result})
	}
	if when := s.get("automatic_when").condition(undoScope); when != nil {
		undo.Automatic = func(call intent.Call, result json.RawMessage) (bool, error) {
			return when.Bool(&expr.Vars{Call: call, Result: result})
		}
	}
	return undo
}

func undoArgs(template expr.Value, vars *expr.Vars) (json.RawMessage, error) {
	value, _, err := template.Eval(vars)
	if err != nil {
		return nil, err
	}
	args, redacted := expr.AppendJSON(nil, value), []byte(tool.Redacted)
	switch {
	case args[0] != '{':
		return nil, errors.New("the undo's arguments are not an object")
	case bytes.Contains(args, redacted) && bytes.Contains(vars.Result, redacted):
		return nil, errors.New("the undo needs a part of the result from which a secret was scrubbed")
	}
	return args, nil
}

func readLimits(v value) tool.Limits {
	s := v.section()
	defer s.done()
	limits := tool.Limits{Concurrency: s.get("concurrency").integer(0, 1, catalog.MaxConcurrency), Group: s.get("group").name("")}
	if limits.Group != "" && !s.get("concurrency").given() && !s.get("rate").given() {
		s.get("group").fail("shares no limit; give each tool of the group the same concurrency or rate")
	}
	if rate := s.get("rate"); rate.given() {
		var err error
		limits.Rate, err = intent.ParseRate(rate.text(""))
		if err != nil || limits.Rate == 0 {
			rate.fail("must be from 1/h to 1000000/s, written as 50/s, 600/m or 100/h, not %s; remove it for no limit", rate.written())
		}
	}
	return limits
}

func readBreaker(v value, byDefault tool.Breaker) tool.Breaker {
	if v.switchedOff("{after: 20, probe: 5s}") {
		return tool.Breaker{}
	}
	s := v.section()
	defer s.done()
	return tool.Breaker{
		After: s.get("after").integer(byDefault.After, 1, catalog.MaxBreakerAfter),
		Probe: s.get("probe").duration(byDefault.Probe, catalog.MaxProbeGap),
	}
}
