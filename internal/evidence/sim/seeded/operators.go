package seeded

import (
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim/check"
)

const (
	note = "checked"
	// drainRounds is more than the longest line of intents that each need a person.
	drainRounds = 200
)

func operator(role string) access.Actor {
	return access.Actor{Name: role, Operator: true, Roles: []string{role}}
}

// notice has an operator come to a new case some time, or not before the storm is over.
func (w *world) notice(c *record.Case) {
	if len(c.Choices) > 0 && w.chance(80) {
		w.inStorm(w.tail(2*time.Second, stormFor), func() { w.decide(c) })
	}
}

// decide decides a case, which may have closed meanwhile. An operator who cannot know yet comes back.
func (w *world) decide(c *record.Case) {
	d := intent.Decision{Decision: c.Choices[0], Note: note}
	var changed change
	switch {
	case c.Kind == intent.CaseUnknownOutcome && w.mayLand(c.Subject):
		w.inStorm(10*time.Second, func() { w.decide(c) })
		return
	case c.Kind == intent.CaseUnknownOutcome:
		d = w.readBooks(c.Subject)
	case d.Decision == intent.Approve && (w.wouldRepeat(w.intents[c.Subject]) || w.chance(12)):
		d.Decision = intent.Deny
	case d.Decision == intent.Approve:
		w.approved[c.Subject] = true
		if len(c.Amend) > 0 {
			changed = w.drawChange(w.intents[c.Subject], 35)
			d.Args = changed.encode()
		}
	}
	person := w.drawPerson(c.Role)
	e := plain(c.Subject, rules.Ask(rules.Decide{CaseID: c.ID, Actor: person, Decision: d}))
	e.landed = func(out *rules.Outcome) {
		wrote := len(out.Cases.All()) > 0
		if wrote && d.Decision == intent.Approve {
			w.noteApproval(c, person.Name, changed)
		}
		if w.cases[c.ID].Closed == check.Never {
			w.askNextApprover(c)
		} else if wrote {
			w.cases[c.ID].Choice, w.cases[c.ID].Retry = string(d.Decision), d.Retry
			w.tally.add("acts", string(d.Decision))
			if corrected := w.toCorrect(c); corrected != nil && d.Decision == intent.Acknowledge {
				w.took(corrected, check.Request{Kind: "correct", ByOperator: true})
			}
		}
	}
	if w.stormy && w.chance(20) {
		w.After(w.between(0, 10*time.Second), func() { w.send(e) }) // what the operator saw may be stale by then
	} else {
		w.send(e)
	}
}

// toCorrect is the intent whose effect a person takes back by hand when they acknowledge a case, or nil.
func (w *world) toCorrect(c *record.Case) *check.Intent {
	if c.Kind == intent.CaseCorrection {
		return w.intents[c.Subject]
	}
	if stuck := w.intents[c.About]; stuck != nil && c.Kind == intent.CaseStalledPlan {
		return stuck.Undoes
	}
	return nil
}

// wouldRepeat is the truth about whether an intent's action has an effect in place already, or one on its way.
func (w *world) wouldRepeat(it *check.Intent) bool {
	return slices.ContainsFunc(w.history.Intents, func(other *check.Intent) bool {
		if other == it || other.Action != it.Action {
			return false
		}
		switch stateOf(other) {
		case intent.Held:
			return w.approved[other.ID]
		case intent.Succeeded:
			isCorrection := func(r check.Request) bool { return r.Kind == "correct" }
			undo := w.intents[intent.UndoID(other.ID)]
			return !slices.ContainsFunc(other.Requests, isCorrection) && (undo == nil || stateOf(undo) != intent.Succeeded)
		case intent.Failed, intent.Duplicate:
			return false
		default:
			return true
		}
	})
}

// mayLand reports whether an executor still holds a request of an intent's, or the provider is working on one.
func (w *world) mayLand(id string) bool {
	for _, r := range w.provider.Books(id) {
		if r.Done > w.Elapsed() {
			return true
		}
	}
	return slices.ContainsFunc(w.unsent[id], (*job).alive)
}

func (w *world) sent(j *job) {
	w.unsent[j.Call.ID] = slices.DeleteFunc(w.unsent[j.Call.ID], func(other *job) bool { return other == j })
}

// readBooks is the truth about an intent. The operator finishes a partial batch by hand.
func (w *world) readBooks(id string) intent.Decision {
	for _, r := range w.provider.Books(id) {
		if !r.Fails {
			r.Finish(w.Elapsed())
			return intent.Decision{Decision: intent.Happened, Note: note, Result: outcome(r.ID).Result, Reference: r.ID}
		}
	}
	retry := w.chance(75)
	return intent.Decision{Decision: intent.NotHappened, Note: note, Retry: retry, NewKey: retry && w.chance(40)}
}

func (w *world) revisit(it *check.Intent, action intent.Action, force bool) {
	force = force && (it.Origin != check.Imported || !w.wouldRepeat(it))
	var changed change
	if action == intent.Replay {
		changed = w.drawChange(it, 80)
	}
	asked := rules.Ask(rules.Revisit{Action: action, ID: it.ID, Actor: operator(it.Tool.Owner), Note: note, Force: force, NewKey: w.chance(20), Equal: w.equalOf(it), Args: changed.encode()})
	e := plain(it.ID, asked)
	e.landed = func(*rules.Outcome) {
		switch asked.Answer.Action {
		case intent.Skip:
		case intent.Discard:
			w.took(it, check.Request{Kind: "cancel", ByOperator: true})
		default:
			w.took(it, check.Request{Kind: string(action), ByOperator: true, Force: force})
			w.noteChange(it, changed, "in a replay")
		}
	}
	w.send(e)
}

func (w *world) pause(t *check.Tool, resume bool) {
	e := plain("", rules.Ask(rules.Pause{Tool: t.Name, Resume: resume, Actor: operator(t.Owner), Note: note}))
	e.landed = func(*rules.Outcome) {
		w.history.Pauses = w.span(w.history.Pauses, t.Name, !resume)
		w.tally.add("acts", "pause or resume a tool")
	}
	w.send(e)
}

func (w *world) hasWorkLeft() bool {
	return slices.ContainsFunc(w.store.Cases(), func(c *record.Case) bool { return c.Closed == nil }) ||
		slices.ContainsFunc(w.store.Intents(), func(it *record.Intent) bool { return !it.CallAt.IsZero() || !it.CheckAt.IsZero() })
}

// drain marks how far Semel came by itself. It then puts a removed tool back, and has the operators settle everything.
func (w *world) drain() {
	w.history.Rest, w.history.Tools = w.Elapsed(), w.config.offered()
	w.Tick()
	w.say("", "the operators settle what is left")
	if w.config.removed != "" {
		w.config.removed = ""
		for _, e := range w.fleet {
			w.start(e)
		}
	}
	for round := 0; round < drainRounds && w.broken == nil && w.hasWorkLeft(); round++ {
		for _, c := range w.store.Cases() {
			if c.Closed == nil && len(c.Choices) > 0 {
				w.decide(c)
			}
		}
		for _, it := range w.history.Intents {
			if stateOf(it) == intent.Dead {
				w.revisit(it, pick(w.dice, intent.Replay, intent.Replay, intent.Discard), round > 0)
			}
		}
		for _, t := range w.tools {
			if w.store.Flow(t.Name).Stopped() {
				w.pause(t, true)
			}
		}
		for _, agent := range agentNames {
			if w.store.IsStopped(agent) {
				w.stopAgent(agent, true)
			}
		}
		w.run(time.Minute)
	}
}
