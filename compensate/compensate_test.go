package compensate

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
)

func TestNext(t *testing.T) {
	t.Parallel()
	done, failed, dead, unsettled := Step{Outcome: Succeeded}, Step{Outcome: Failed}, Step{Outcome: Dead}, Step{Outcome: Unsettled}
	undoing := func(steps ...Step) Plan { return Plan{UndoRequested: true, Steps: steps} }
	for _, c := range []struct {
		name string
		plan Plan
		want Move
	}{
		{"the next step starts", Plan{Steps: []Step{done, {}}}, Move{intent.PlanRunning, Start, 1}},
		{"doubt is waited for", Plan{OnFailure: intent.Undo, Steps: []Step{done, unsettled, {}}}, Move{intent.PlanRunning, Wait, 1}},
		{"all done", Plan{Steps: []Step{done, done}}, Move{intent.PlanSucceeded, Wait, -1}},
		{"a failure stalls", Plan{Steps: []Step{done, failed}}, Move{intent.PlanStalled, Stall, 1}},
		{"a death stalls even under undo", Plan{OnFailure: intent.Undo, Steps: []Step{done, dead}}, Move{intent.PlanStalled, Stall, 1}},
		{"undo goes last first", Plan{OnFailure: intent.Undo, Steps: []Step{done, done, failed}}, Move{intent.PlanUndoing, Undo, 1}},
		{"giving up cancels a dead step", Plan{GivenUp: true, Steps: []Step{dead}}, Move{intent.PlanStalled, Cancel, 0}},
		{"and then undoes nothing", Plan{GivenUp: true, OnFailure: intent.Undo, Steps: []Step{done, failed}}, Move{intent.PlanFailed, Wait, -1}},
		{"the current step is canceled", undoing(done, unsettled, Step{}), Move{intent.PlanUndoing, Cancel, 1}},
		{"and awaited", undoing(done, Step{Outcome: Unsettled, Canceled: true}), Move{intent.PlanUndoing, Wait, 1}},
		{"a twin is only awaited", undoing(done, Step{Outcome: Unsettled, Borrowed: true}), Move{intent.PlanUndoing, Wait, 1}},
		{"an undo is awaited", undoing(done, Step{Outcome: Succeeded, Undo: Unsettled}), Move{intent.PlanUndoing, Wait, 1}},
		{"a failed undo stalls", undoing(done, Step{Outcome: Succeeded, Undo: Failed}), Move{intent.PlanStalled, StallOnUndo, 1}},
		{"nothing is left to undo", undoing(Step{Outcome: Succeeded, Borrowed: true}, Step{Outcome: Succeeded, Harmless: true},
			Step{Outcome: Succeeded, Undo: Succeeded}, Step{Outcome: Succeeded, Undo: Failed, Acknowledged: true}), Move{intent.PlanUndone, Wait, -1}},
		{"a plan undoes its own steps around a borrowed effect", undoing(done, Step{Outcome: Succeeded, Borrowed: true, TwinStands: true}), Move{intent.PlanUndoing, Undo, 0}},
		{"but is not undone while that stands", undoing(Step{Outcome: Succeeded, Undo: Succeeded},
			Step{Outcome: Succeeded, Borrowed: true, TwinStands: true}), Move{intent.PlanFailed, Wait, -1}},
		{"unless a person took it over", undoing(Step{Outcome: Succeeded, Borrowed: true, TwinStands: true, Acknowledged: true}), Move{intent.PlanUndone, Wait, -1}},
		{"failed stays failed", Plan{State: intent.PlanFailed, GivenUp: true, Steps: []Step{done}}, Move{intent.PlanFailed, Wait, -1}},
		{"but may be undone", Plan{State: intent.PlanFailed, UndoRequested: true, Steps: []Step{done}}, Move{intent.PlanUndoing, Undo, 0}},
		{"undone stays undone", Plan{State: intent.PlanUndone, UndoRequested: true, Steps: []Step{{Outcome: Unsettled, Borrowed: true}}}, Move{intent.PlanUndone, Wait, -1}},
	} {
		if got := Next(c.plan); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
		if _, ok := Resumable(c.plan); ok != (c.name == "a failure stalls") {
			t.Errorf("%s: resumable is %t", c.name, ok)
		}
	}
}

func TestArgs(t *testing.T) {
	t.Parallel()
	plan := &intent.Plan{Steps: []intent.Step{{Name: "a"}, {Name: "a.b"}, {Name: "silent"}, {Name: "later"}}}
	results := []json.RawMessage{[]byte(`{"n":9007199254740993,"list":[{"id":"<x>"}],"none":null}`), []byte(`"text"`), nil}
	for from, want := range map[string]string{
		"a.n": "9007199254740993", "a.list.0.id": `"<x>"`, "a.none": "null", "a.b": `"text"`,
		"a.N": "", "a.list.1": "", "a.list.-1": "", "a.none.id": "", "a.b.c": "", "silent": "", "later": "",
	} {
		args, err := Args(plan, intent.Step{Args: []byte(`{"own":1.0,"x":0}`), From: map[string]string{"x": from}}, results)
		if want == "" && (err == nil || !strings.Contains(err.Error(), from)) || want != "" && string(args) != `{"own":1.0,"x":`+want+`}` {
			t.Errorf("from %s: got %s, %v; want %q", from, args, err, want)
		}
	}
}

func TestAStepMayHaveNoArgumentsOfItsOwn(t *testing.T) {
	t.Parallel()
	plan, results := &intent.Plan{Steps: []intent.Step{{Name: "a"}}}, []json.RawMessage{[]byte("7")}
	for own, want := range map[string]string{"": `{"x":7}`, "null": "", "[]": ""} {
		args, err := Args(plan, intent.Step{Args: []byte(own), From: map[string]string{"x": "a"}}, results)
		if string(args) != want || (err != nil) != (want == "") {
			t.Errorf("with %q: got %s, %v; want %q", own, args, err, want)
		}
	}
}
