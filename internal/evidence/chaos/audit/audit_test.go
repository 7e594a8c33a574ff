package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// books writes the records of a run, one true story at a time.
type books struct {
	Records
	now time.Time
}

func (b *books) tick() time.Time {
	b.now = b.now.Add(time.Second)
	return b.now
}

func (b *books) journal(noun, id, state string, attempt int, e Event) {
	version := len(b.Journal[id]) + 1
	b.Journal[id] = append(b.Journal[id], Entry{version, state, b.tick(), attempt})
	if noun == "plan" || state != "running" && state != "ready" {
		e.ID, e.Type, e.Subject, e.About, e.State, e.Version = fmt.Sprint(id, version), "semel."+noun+"."+state, id, id, state, version
		b.Events = append(b.Events, e)
	}
}

// intent adds one whose attempts had these verdicts. The last took effect if it succeeded.
func (b *books) intent(id, tool, state string, args Args, verdicts ...string) {
	body, _ := json.Marshal(args)
	it, e := Intent{Agent: "bot", Tool: tool, State: state, Args: body, Created: b.tick()}, Event{Next: "wait"}
	b.Asked[id] = Ask{Agent: "bot", Tool: tool, Args: args, Refused: state == "failed"}
	for i, verdict := range verdicts {
		it.Attempts = append(it.Attempts, Attempt{Verdict: verdict})
		b.journal("intent", id, "running", i+1, Event{})
		b.Requests = append(b.Requests, Request{id, tool, "key-" + id, body, b.tick()})
	}
	switch state {
	case "succeeded":
		it.Result = b.effect(id)
		e = Event{Next: "use_result", Result: it.Result}
	case "duplicate":
		it.SameAs = args.Order
		e = Event{Next: "use_result", Result: b.Intents[it.SameAs].Result}
	case "unknown":
		b.openCase("unknown_outcome", id)
	case "dead":
		b.openCase("dead_letters", tool)
	}
	b.Intents[id] = it
	b.journal("intent", id, state, 0, e)
	b.Answers = append(b.Answers, Answer{ID: id, Version: len(b.Journal[id]), State: state})
}

func (b *books) effect(id string) string {
	args := b.Asked[id].Args
	b.Effects = append(b.Effects, Effect{fmt.Sprint("rec_", len(b.Effects)), "key-" + id, args.Order, args.Amount, b.tick()})
	return b.Effects[len(b.Effects)-1].ID
}

func (b *books) openCase(kind, subject string) {
	b.Cases = append(b.Cases, Case{ID: "case-" + subject, Kind: kind, Subject: subject, Role: "finance", Open: true})
	b.Events = append(b.Events, Event{ID: "opened-" + subject, Type: "semel.case.opened", Subject: subject, About: "case-" + subject})
}

func (b *books) plan(id, state string, steps ...string) {
	b.Steps[id], b.Plans[id] = steps, state
	b.journal("plan", id, state, 0, Event{})
}

func (b *books) edit(id string, change func(*Intent)) {
	it := b.Intents[id]
	change(&it)
	b.Intents[id] = it
}

func (b *books) dropEvents(subject string) {
	b.Events = slices.DeleteFunc(b.Events, func(e Event) bool { return e.Subject == subject })
}

func honest() *books {
	b := &books{Records: Records{
		Tools: map[string]Tool{
			"key": {Key: true, Attempts: 2}, "none": {Attempts: 2}, "unbounded": {Lookup: true, Attempts: 2},
			"bounded": {Lookup: true, Settles: true, Attempts: 2, AfterLookup: 1},
		},
		Asked: map[string]Ask{}, Steps: map[string][]string{}, Intents: map[string]Intent{}, Plans: map[string]string{}, Journal: map[string][]Entry{},
	}}
	b.intent("paid", "key", "succeeded", Args{Order: "paid", Amount: 5}, "unknown", "succeeded")
	b.intent("twin", "key", "duplicate", Args{Order: "paid", Amount: 5})
	b.intent("refused", "none", "failed", Args{Order: "refused"}, "semantic")
	b.intent("limited", "none", "dead", Args{Order: "limited"}, "transient", "transient")
	b.intent("lost", "unbounded", "unknown", Args{Order: "lost"}, "unknown")
	b.intent("first", "key", "succeeded", Args{Order: "first", Line: "l"}, "succeeded")
	b.intent("second", "key", "succeeded", Args{Order: "second", Line: "l"}, "succeeded")
	b.intent("third", "key", "unknown", Args{Order: "third", Line: "l"}, "unknown", "unknown")
	b.intent("fourth", "key", "ready", Args{Order: "fourth", Line: "l"})
	b.intent("p~a", "key", "succeeded", Args{Order: "a"}, "succeeded")
	b.intent("p~b", "key", "failed", Args{Order: "b"}, "semantic")
	b.intent("p~a~undo", "key", "succeeded", Args{Order: "a-undo"}, "succeeded")
	b.plan("p", "undone", "p~a", "p~b")
	return b
}

func TestHonestRecordsPass(t *testing.T) {
	if found, _ := Check(&honest().Records); len(found) > 0 {
		t.Fatal(found)
	}
}

func TestALossExcusesOnlyItsOwnEvents(t *testing.T) {
	b := honest()
	event, at := b.Events[0], b.Journal["paid"][2].At
	for name, c := range map[string]struct {
		loss    Loss
		excused int
	}{
		"in the outbox":             {Loss{Unsent: []Event{event}}, 1},
		"another was in the outbox": {Loss{Unsent: b.Events[1:]}, 0},
		"just before the crash":     {Loss{Read: at, Crashed: at.Add(1)}, 1},
		"sent before":               {Loss{Read: at.Add(1), Crashed: at.Add(2)}, 0},
		"after the crash":           {Loss{Read: at.Add(-1), Crashed: at}, 0},
	} {
		records := b.Records
		records.Events, records.Losses = b.Events[1:], []Loss{c.loss}
		if found, excused := Check(&records); excused != c.excused || len(found) != 1-c.excused {
			t.Errorf("%s: %d were excused, and the audit found %q", name, excused, found)
		}
	}
}

var doctorings = []struct {
	rule   Rule
	says   string
	doctor func(b *books)
}{
	{once, "paid: the order has 2 effects", func(b *books) { b.effect("paid") }},
	{once, "paid: the order has 2 effects", func(b *books) { b.intent("replanned", "key", "succeeded", b.Asked["paid"].Args, "succeeded") }},
	{requested, "has no intent", func(b *books) { b.Effects = append(b.Effects, Effect{ID: "rec_x", Order: "stray"}) }},
	{requested, "paid: its effect is 6", func(b *books) { b.Effects[0].Amount++ }},
	{requested, "paid: key got", func(b *books) { b.Requests[0].Body = []byte(`{"order":"paid","amount":5,"more":1}`) }},
	{requested, "paid: none got", func(b *books) { b.Requests[0].Tool = "none" }},
	{requested, "p~b: key got", func(b *books) { b.Asked["p~b"] = Ask{"bot", "key", Args{Order: "b"}, "a", true} }},
	{requested, "twin: the ledger has", func(b *books) { delete(b.Asked, "twin") }},
	{requested, "no agent sent this plan", func(b *books) { delete(b.Steps, "p") }},
	{journaled, "paid: request 3 arrived", func(b *books) { b.Requests = append(b.Requests, b.Requests[1]) }},
	{journaled, "paid: request 2 arrived, and only 1", func(b *books) { b.Journal["paid"][1].Attempt = 0 }},
	{journaled, "limited: request 2 arrived, and only 1", func(b *books) { b.Intents["limited"].Attempts[0].NotSent = true }},
	{journaled, "before its attempt began", func(b *books) { b.Requests[1].At = b.Requests[0].At }},
	{truthful, "paid: it succeeded, and has 0", func(b *books) { b.Effects = b.Effects[1:] }},
	{truthful, "paid: its result names", func(b *books) { b.Effects[0].ID = "rec_x" }},
	{truthful, "it is failed, and has the effect", func(b *books) { b.effect("refused") }},
	{truthful, "it is dead, and has the effect", func(b *books) { b.effect("limited") }},
	{truthful, "it is duplicate, and has the effect", func(b *books) { b.Requests = append(b.Requests, Request{Intent: "twin", Key: "key-paid"}) }},
	{truthful, "with an attempt in doubt", func(b *books) { b.Intents["limited"].Attempts[0].Verdict = "unknown" }},
	{truthful, "does not stand for its effect", func(b *books) { b.edit("twin", func(it *Intent) { it.SameAs = "first" }) }},
	{truthful, "it was failed, and then", func(b *books) { b.Journal["paid"][1].State = "failed" }},
	{truthful, "evidence went against", func(b *books) { b.openCase("contradiction", "paid") }},
	{truthful, "p: it is undone, which is not so of p~a", func(b *books) { b.Effects = b.Effects[:len(b.Effects)-1] }},
	{truthful, "q: it succeeded, and lost had no effect", func(b *books) { b.plan("q", "succeeded", "lost") }},
	{kept, "refused: its agent heard", func(b *books) { delete(b.Intents, "refused") }},
	{kept, "lacks version 1", func(b *books) { b.Journal["paid"] = b.Journal["paid"][1:] }},
	{kept, "not where its journal ends", func(b *books) { b.Journal["paid"] = b.Journal["paid"][:2] }},
	{finished, "its key is a warrant", func(b *books) { b.intent("x", "key", "unknown", Args{Order: "x"}, "unknown") }},
	{finished, "past the settle time", func(b *books) { b.intent("x", "bounded", "unknown", Args{Order: "x"}, "unknown") }},
	{finished, "a lookup would find", func(b *books) { b.effect("lost") }},
	{finished, "no attempt is in doubt", func(b *books) { b.intent("x", "none", "unknown", Args{Order: "x"}, "transient") }},
	{finished, "dead after 1 of 2", func(b *books) { b.intent("x", "bounded", "dead", Args{Order: "x"}, "transient") }},
	{finished, "would have taken it", func(b *books) { b.Asked["refused"] = Ask{Agent: "bot", Tool: "none", Args: Args{Order: "refused"}} }},
	{finished, "q: it is failed", func(b *books) { b.plan("q", "failed", "paid") }},
	{atRest, "limited: it is dead", func(b *books) { b.Cases[0].Role = "" }},
	{atRest, "lost: it is unknown", func(b *books) { b.Cases[1].Open = false }},
	{atRest, "x: it is running", func(b *books) { b.intent("x", "key", "running", Args{Order: "x"}) }},
	{atRest, "x: it is held", func(b *books) { b.intent("x", "key", "held", Args{Order: "x"}) }},
	{atRest, "x: it is ready", func(b *books) { b.intent("x", "key", "ready", Args{Order: "x"}) }},
	{atRest, "fourth: it is ready", func(b *books) { delete(b.Intents, "third") }},
	{atRest, "q: it is running", func(b *books) { b.plan("q", "running", "paid", "unbegun") }},
	{inOrder, "second: it took effect before first", func(b *books) { b.Effects[1].At = b.tick() }},
	{inOrder, "paid began, though lost", func(b *books) { b.plan("q", "running", "lost", "paid") }},
	{announced, "paid: no event says that version 3 was succeeded", func(b *books) { b.dropEvents("paid") }},
	{announced, "p: no event says", func(b *books) { b.dropEvents("p") }},
	{announced, "case-none was opened", func(b *books) { b.dropEvents("none") }},
	{announced, "case-none was closed", func(b *books) { b.Cases[0].Open = false }},
	{announced, "its twin has ended", func(b *books) { b.Events[1].Next, b.Events[1].Result = "wait", "" }},
	{consistent, "paid: the event", func(b *books) { b.Events[0].Result = "rec_x" }},
	{consistent, "refused: the event", func(b *books) { b.Events[2].Type, b.Events[2].State = "semel.intent.dead", "dead" }},
	{consistent, "refused: the event", func(b *books) { b.Events[2].Version++ }},
	{consistent, "none: the event", func(b *books) { b.Events[3].Type = "semel.case.closed" }},
	{consistent, "paid: the event", func(b *books) { b.Events = append(b.Events, Event{Type: "semel.intent.conflict", Subject: "paid"}) }},
	{consistent, "two different events", func(b *books) { b.Events[1].ID = b.Events[0].ID }},
	{consistent, "its agent heard that version 3 was failed", func(b *books) { b.Answers[0].State = "failed" }},
	{consistent, "the answer was a conflict: false", func(b *books) { b.Answers[0].Changed = true }},
	{consistent, "semel: the event", func(b *books) { b.Events = append(b.Events, Event{Type: "semel.ledger.repaired", Subject: "semel"}) }},
	{drained, "1 messages are left", func(b *books) { b.Outbox = 1 }},
}

func TestDoctoredRecordsFail(t *testing.T) {
	untried := Rules()
	for _, d := range doctorings {
		b := honest()
		d.doctor(b)
		found, _ := Check(&b.Records)
		if !slices.ContainsFunc(found, func(v Violation) bool { return v.Rule == d.rule && strings.Contains(v.String(), d.says) }) {
			t.Errorf("wanted %q under %q, and got %q", d.says, d.rule, found)
		}
		untried = slices.DeleteFunc(untried, func(rule Rule) bool { return rule == d.rule })
	}
	if len(untried) > 0 {
		t.Errorf("no doctoring breaks %q", untried)
	}
}
