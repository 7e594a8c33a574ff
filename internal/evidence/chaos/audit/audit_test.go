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
	b.Cases = append(b.Cases, Case{"case-" + subject, kind, subject, "finance", true})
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
	if found := Check(&honest().Records); len(found) > 0 {
		t.Fatal(found)
	}
}

var doctorings = []struct {
	rule   Rule
	says   string
	doctor func(b *books)
}{
	{Once, "paid: the order has 2 effects", func(b *books) { b.effect("paid") }},
	{Once, "paid: the order has 2 effects", func(b *books) { b.intent("replanned", "key", "succeeded", b.Asked["paid"].Args, "succeeded") }},
	{Asked, "has no intent", func(b *books) { b.Effects = append(b.Effects, Effect{ID: "rec_x", Order: "stray"}) }},
	{Asked, "paid: its effect is 6", func(b *books) { b.Effects[0].Amount++ }},
	{Asked, "paid: key got", func(b *books) { b.Requests[0].Body = []byte(`{"order":"paid","amount":5,"more":1}`) }},
	{Asked, "paid: none got", func(b *books) { b.Requests[0].Tool = "none" }},
	{Asked, "p~b: key got", func(b *books) { b.Asked["p~b"] = Ask{"bot", "key", Args{Order: "b"}, "a", true} }},
	{Asked, "twin: the ledger has", func(b *books) { delete(b.Asked, "twin") }},
	{Asked, "no agent sent this plan", func(b *books) { delete(b.Steps, "p") }},
	{Journaled, "paid: request 3 arrived", func(b *books) { b.Requests = append(b.Requests, b.Requests[1]) }},
	{Journaled, "paid: request 2 arrived, and only 1", func(b *books) { b.Journal["paid"][1].Attempt = 0 }},
	{Journaled, "limited: request 2 arrived, and only 1", func(b *books) { b.Intents["limited"].Attempts[0].NotSent = true }},
	{Journaled, "before its attempt began", func(b *books) { b.Requests[1].At = b.Requests[0].At }},
	{True, "paid: it succeeded, and has 0", func(b *books) { b.Effects = b.Effects[1:] }},
	{True, "paid: its result names", func(b *books) { b.Effects[0].ID = "rec_x" }},
	{True, "it is failed, and has the effect", func(b *books) { b.effect("refused") }},
	{True, "it is dead, and has the effect", func(b *books) { b.effect("limited") }},
	{True, "it is duplicate, and has the effect", func(b *books) { b.Requests = append(b.Requests, Request{Intent: "twin", Key: "key-paid"}) }},
	{True, "with an attempt in doubt", func(b *books) { b.Intents["limited"].Attempts[0].Verdict = "unknown" }},
	{True, "does not stand for its effect", func(b *books) { b.edit("twin", func(it *Intent) { it.SameAs = "first" }) }},
	{True, "it was failed, and then", func(b *books) { b.Journal["paid"][1].State = "failed" }},
	{True, "evidence went against", func(b *books) { b.openCase("contradiction", "paid") }},
	{True, "p: it is undone, which is not so of p~a", func(b *books) { b.Effects = b.Effects[:len(b.Effects)-1] }},
	{True, "q: it succeeded, and lost had no effect", func(b *books) { b.plan("q", "succeeded", "lost") }},
	{Kept, "refused: its agent heard", func(b *books) { delete(b.Intents, "refused") }},
	{Kept, "lacks version 1", func(b *books) { b.Journal["paid"] = b.Journal["paid"][1:] }},
	{Kept, "not where its journal ends", func(b *books) { b.Journal["paid"] = b.Journal["paid"][:2] }},
	{Finished, "its key is a warrant", func(b *books) { b.intent("x", "key", "unknown", Args{Order: "x"}, "unknown") }},
	{Finished, "past the settle time", func(b *books) { b.intent("x", "bounded", "unknown", Args{Order: "x"}, "unknown") }},
	{Finished, "a lookup would find", func(b *books) { b.effect("lost") }},
	{Finished, "no attempt is in doubt", func(b *books) { b.intent("x", "none", "unknown", Args{Order: "x"}, "transient") }},
	{Finished, "dead after 1 of 2", func(b *books) { b.intent("x", "bounded", "dead", Args{Order: "x"}, "transient") }},
	{Finished, "would have taken it", func(b *books) { b.Asked["refused"] = Ask{Agent: "bot", Tool: "none", Args: Args{Order: "refused"}} }},
	{Finished, "q: it is failed", func(b *books) { b.plan("q", "failed", "paid") }},
	{AtRest, "limited: it is dead", func(b *books) { b.Cases[0].Role = "" }},
	{AtRest, "lost: it is unknown", func(b *books) { b.Cases[1].Open = false }},
	{AtRest, "x: it is running", func(b *books) { b.intent("x", "key", "running", Args{Order: "x"}) }},
	{AtRest, "x: it is held", func(b *books) { b.intent("x", "key", "held", Args{Order: "x"}) }},
	{AtRest, "x: it is ready", func(b *books) { b.intent("x", "key", "ready", Args{Order: "x"}) }},
	{AtRest, "fourth: it is ready", func(b *books) { delete(b.Intents, "third") }},
	{AtRest, "q: it is running", func(b *books) { b.plan("q", "running", "paid", "unbegun") }},
	{InOrder, "second: it took effect before first", func(b *books) { b.Effects[1].At = b.tick() }},
	{InOrder, "paid began, though lost", func(b *books) { b.plan("q", "running", "lost", "paid") }},
	{Announced, "paid: no event says that version 3 was succeeded", func(b *books) { b.dropEvents("paid") }},
	{Announced, "p: no event says", func(b *books) { b.dropEvents("p") }},
	{Announced, "case-none was opened", func(b *books) { b.dropEvents("none") }},
	{Announced, "case-none was closed", func(b *books) { b.Cases[0].Open = false }},
	{Announced, "its twin has ended", func(b *books) { b.Events[1].Next, b.Events[1].Result = "wait", "" }},
	{Agrees, "paid: the event", func(b *books) { b.Events[0].Result = "rec_x" }},
	{Agrees, "refused: the event", func(b *books) { b.Events[2].Type, b.Events[2].State = "semel.intent.dead", "dead" }},
	{Agrees, "refused: the event", func(b *books) { b.Events[2].Version++ }},
	{Agrees, "none: the event", func(b *books) { b.Events[3].Type = "semel.case.closed" }},
	{Agrees, "paid: the event", func(b *books) { b.Events = append(b.Events, Event{Type: "semel.intent.conflict", Subject: "paid"}) }},
	{Agrees, "two different events", func(b *books) { b.Events[1].ID = b.Events[0].ID }},
	{Agrees, "its agent heard that version 3 was failed", func(b *books) { b.Answers[0].State = "failed" }},
	{Agrees, "the answer was a conflict: false", func(b *books) { b.Answers[0].Changed = true }},
	{Drained, "1 messages are left", func(b *books) { b.Outbox = 1 }},
}

func TestDoctoredRecordsFail(t *testing.T) {
	untried := Rules()
	for _, d := range doctorings {
		b := honest()
		d.doctor(b)
		found := Check(&b.Records)
		if !slices.ContainsFunc(found, func(v Violation) bool { return v.Rule == d.rule && strings.Contains(v.String(), d.says) }) {
			t.Errorf("wanted %q under %q, and got %q", d.says, d.rule, found)
		}
		untried = slices.DeleteFunc(untried, func(rule Rule) bool { return rule == d.rule })
	}
	if len(untried) > 0 {
		t.Errorf("no doctoring breaks %q", untried)
	}
}
