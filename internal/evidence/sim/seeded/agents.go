package seeded

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/internal/evidence/sim/check"
)

const (
	// refusedOrder is one that the provider always refuses, so that agents loop.
	refusedOrder = 1
	// maxAsked keeps a world small, however its agents react.
	maxAsked     = 45
	repeatWithin = 30 * time.Second
)

// agents is what the agents remember.
type agents struct {
	ids, orders int
	specs       map[string]*planSpec
	// approved has the intents that an operator has made up their mind to approve.
	approved map[string]bool
}

func (w *world) newID(prefix string) string {
	w.ids++
	return prefix + strconv.Itoa(w.ids)
}

func (w *world) drawWork() {
	w.orders, w.specs = pick(w.dice, 8, 40, 1000), map[string]*planSpec{}
	w.approved = map[string]bool{}
	busyFor := pick(w.dice, 20*time.Second, stormFor/2)
	for range 8 + w.IntN(12) {
		w.inStorm(w.between(0, busyFor), func() {
			if w.chance(20) {
				w.submitPlan(w.drawPlan())
				return
			}
			burst := make([]*check.Intent, pick(w.dice, 1, 1, 1, 3))
			for i := range burst {
				burst[i] = w.drawIntent()
			}
			w.submit(burst...)
		})
	}
	for range pick(w.dice, 0, 0, 2, 5) {
		w.inStorm(w.between(0, busyFor+10*time.Second), w.drawImport)
	}
}

func (w *world) drawArgs() check.Args {
	order := 1 + w.IntN(w.orders)
	args := check.Args{Order: order, Line: order % 3, Amount: pick(w.dice, small, small, 2*large)}
	if w.history.Budgets != nil && w.chance(8) {
		args.Amount = pick(w.dice, 0, -2*large)
	}
	return args
}

func (w *world) drawRun() string { return pick(w.dice, "", "run1", "run1", "run2") }

func (w *world) drawIntent() *check.Intent {
	it := &check.Intent{ID: w.newID("i"), Agent: pick(w.dice, agentNames...), Run: w.drawRun(), Tool: pick(w.dice, w.tools...), Args: w.drawArgs(), Expires: check.Never}
	it.Action, it.Origin = it.ID, check.First
	switch n := w.IntN(100); {
	case n < 8:
		it.Expires = w.Elapsed() + w.between(time.Second, time.Minute)
	case n < 14:
		it.NotBefore = w.Elapsed() + w.between(time.Second, time.Minute)
	case n < 26:
		it.Minted = repeatWithin
	case n < 27:
		it.Tool = nil
	}
	return it
}

func (w *world) submit(all ...*check.Intent) {
	errands := make([]errand, len(all))
	for i, it := range all {
		w.expect(it)
		it.Queued = w.queuedAt()
		if w.telling {
			w.say(it.ID, "%s asks for %s with %s, run %q, repeat_of %q (%s, of the action %q)", it.Agent, toolOf(it), written(it, it.Args), it.Run, it.RepeatOf, it.Origin, it.Action)
		}
		errands[i] = w.admission(it, it.Args)
		if w.chance(15) {
			w.inStorm(w.tail(time.Second, stormFor), func() { w.meddle(it) })
		}
	}
	w.send(errands...)
}

func toolOf(it *check.Intent) string {
	if it.Tool == nil {
		return "no_such_tool"
	}
	return it.Tool.Name
}

// parse reads a message as every door does.
func parse(message any) intent.Submission {
	raw, _ := json.Marshal(message) // a failure leaves nothing to parse
	submission, err := intent.Parse(raw)
	if err != nil {
		panic(fmt.Sprintf("the simulator wrote %s: %v", raw, err))
	}
	return submission
}

func message(it *check.Intent, args check.Args) intent.Intent {
	in := intent.Intent{ID: it.ID, Tool: toolOf(it), Args: written(it, args), Run: it.Run, RepeatOf: it.RepeatOf}
	if it.NotBefore > 0 {
		in.NotBefore = sim.Epoch.Add(it.NotBefore)
	}
	if it.Expires != check.Never {
		in.ExpiresAt = sim.Epoch.Add(it.Expires)
	}
	return in
}

// admission sends an intent's id with these arguments.
func (w *world) admission(it *check.Intent, args check.Args) errand {
	in := message(it, args)
	submission, kind := intent.Submission{Intent: &in}, "same"
	if !w.store.Unpacked {
		submission = parse(in)
	}
	if args != it.AskedArgs() {
		kind = "changed"
	}
	admit := rules.NewAdmit(it.Agent, submission)
	admit.SentAt = sentAt(it.Queued)
	if it.Minted > 0 {
		admit.SetGeneratedID(it.Minted)
	}
	asked := rules.Ask(admit)
	return errand{about: it.ID, tool: in.Tool, command: asked,
		landed: func(*rules.Outcome) {
			answer := asked.Answer
			it.Requests = append(it.Requests, check.Request{At: w.Elapsed(), Kind: kind, Conflict: answer.Conflict != nil})
			if answer.Intent != nil && answer.Intent.SeenBefore {
				w.told(answer.Intent)
			}
		}}
}

// sentAt is the time that a queue gives a message, or zero for one that was never queued.
func sentAt(queued time.Duration) time.Time {
	if queued == 0 {
		return time.Time{}
	}
	return sim.Epoch.Add(queued)
}

// sendAgain sends an intent or a plan again under its id, if an agent could have sent it.
func (w *world) sendAgain(id string) {
	if spec := w.specs[id]; spec != nil {
		w.send(w.planAdmission(spec))
	} else if it := w.intents[id]; it.Plan == nil && it.Undoes == nil {
		w.send(w.admission(it, it.AskedArgs()))
	}
}

// meddle is what an agent does that will not simply wait.
func (w *world) meddle(it *check.Intent) {
	actor := access.Actor{Name: it.Agent}
	switch n := w.IntN(100); {
	case len(it.Said) == 0:
	case n < 25:
		w.request(it, check.Request{Kind: "cancel"}, rules.Ask(rules.Cancel{ID: it.ID, Actor: actor}))
	case it.Plan != nil && n < 60:
		w.undoPlan(it.Plan)
	case it.Undoes != nil || it.From != nil:
		w.poll(it.ID)
	case n < 40:
		w.send(w.admission(it, it.AskedArgs()))
	case n < 45:
		changed := it.AskedArgs()
		changed.Amount++
		w.send(w.admission(it, changed))
	case n < 50 && it.Minted > 0:
		w.send(plain(it.ID, rules.Ask(rules.ToldToWait{ID: it.ID, Agent: it.Agent})))
	case n < 78:
		w.replan(it, pick(w.dice, 1, 1, 2))
	default:
		w.askForSecond(it, it.ID, pick(w.dice, 0, 0, 1))
	}
}

func (w *world) request(it *check.Intent, r check.Request, command rules.Command) {
	e := plain(it.ID, command)
	e.landed = func(*rules.Outcome) { w.took(it, r) }
	w.send(e)
}

// react is what agents and operators do about an intent's new state.
func (w *world) react(it *check.Intent, state intent.State) {
	soon := func(percent int, do func()) {
		if w.chance(percent) {
			w.inStorm(w.tail(300*time.Millisecond, stormFor), do)
		}
	}
	switch state {
	case intent.Unknown, intent.Pending:
		soon(15, func() { w.meddle(it) })
		soon(8, func() { w.revisit(it, intent.Recover, w.chance(20)) })
	case intent.Dead:
		soon(35, func() { w.meddle(it) })
		if w.chance(70) {
			w.inStorm(w.between(0, 40*time.Second), func() {
				w.revisit(it, pick(w.dice, intent.Replay, intent.Replay, intent.Replay, intent.Discard), w.chance(20))
			})
		}
	case intent.Failed:
		switch {
		case it.Plan != nil:
			soon(65, func() { w.resume(it) })
		case it.Undoes != nil:
		case it.Said[len(it.Said)-1].Code == string(intent.CodeDenied):
			soon(60, func() { w.askForLess(it) })
		case it.Args.Order == refusedOrder:
			soon(85, func() { w.replan(it, 1) })
		}
	case intent.Duplicate:
		if it.Plan != nil {
			soon(40, func() { w.resume(it) })
		}
	case intent.Succeeded:
		if it.Plan == nil && it.Undoes == nil {
			soon(7+10*min(len(it.Attempts)-1, 2), func() { w.undo(it) })
			soon(4, func() { w.askForSecond(it, pick(w.dice, "", it.ID), 0) })
		}
	default:
	}
	if it.Undoes != nil && len(it.Said) == 1 {
		soon(15, func() { w.undoDirectly(it.Undoes) })
		soon(15, func() { w.replan(it.Undoes, 1) })
		soon(15, func() { w.meddle(it) })
	}
}

// undo has an intent's agent or its tool's owner ask for its undo, now and then after a direct call for the same.
func (w *world) undo(it *check.Intent) {
	actor := access.Actor{Name: it.Agent}
	if w.chance(30) {
		actor = operator(it.Tool.Owner)
	}
	if w.chance(15) {
		w.undoDirectly(it)
	}
	w.request(it, check.Request{Kind: "undo", ByOperator: actor.Operator}, rules.Ask(rules.UndoIntent{ID: it.ID, Actor: actor}))
}
