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
}

func (w *world) newID(prefix string) string {
	w.ids++
	return prefix + strconv.Itoa(w.ids)
}

func (w *world) drawWork() {
	w.orders, w.specs = pick(w.dice, 8, 40, 1000), map[string]*planSpec{}
	busyFor := pick(w.dice, 20*time.Second, stormFor/2)
	for range 8 + w.IntN(12) {
		w.inStorm(w.between(0, busyFor), func() {
			if w.chance(20) {
				w.submitPlan()
				return
			}
			burst := make([]*check.Intent, pick(w.dice, 1, 1, 1, 3))
			for i := range burst {
				burst[i] = w.drawIntent()
			}
			w.submit(burst...)
		})
	}
}

func (w *world) drawArgs() check.Args {
	order := 1 + w.IntN(w.orders)
	return check.Args{Order: order, Line: order % 3, Amount: pick(w.dice, 10, 10, 2*large)}
}

func (w *world) drawRun() string { return pick(w.dice, "", "run1", "run1", "run2") }

func (w *world) drawIntent() *check.Intent {
	it := &check.Intent{ID: w.newID("i"), Agent: pick(w.dice, agentNames...), Run: w.drawRun(), Tool: pick(w.dice, w.tools...), Args: w.drawArgs(), Expires: check.Never}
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
		w.say(it.ID, "%s asks for %s with %+v, run %q, repeat_of %q", it.Agent, toolOf(it), it.Args, it.Run, it.RepeatOf)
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

// admission sends an intent's id with these arguments.
func (w *world) admission(it *check.Intent, args check.Args) errand {
	in := intent.Intent{ID: it.ID, Tool: toolOf(it), Args: encode(args), Run: it.Run, RepeatOf: it.RepeatOf}
	if it.NotBefore > 0 {
		in.NotBefore = sim.Epoch.Add(it.NotBefore)
	}
	if it.Expires != check.Never {
		in.ExpiresAt = sim.Epoch.Add(it.Expires)
	}
	submission, kind := intent.Submission{Intent: &in}, "same"
	if !w.store.Unpacked {
		submission = parse(in)
	}
	if args != it.Args {
		kind = "changed"
	}
	admit := rules.NewAdmit(it.Agent, submission)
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

// meddle is what an agent does that will not simply wait.
func (w *world) meddle(it *check.Intent) {
	actor := access.Actor{Name: it.Agent}
	switch n := w.IntN(100); {
	case len(it.Said) == 0:
	case n < 25:
		w.request(it, "cancel", rules.Ask(rules.Cancel{ID: it.ID, Actor: actor}))
	case it.Plan != nil && n < 60:
		w.undoPlan(it.Plan)
	case it.Undoes != nil || it.From != nil:
	case n < 40:
		w.send(w.admission(it, it.Args))
	case n < 45:
		changed := it.Args
		changed.Amount++
		w.send(w.admission(it, changed))
	case n < 50 && it.Minted > 0:
		w.send(plain(it.ID, rules.Ask(rules.ToldToWait{ID: it.ID, Agent: it.Agent})))
	case n < 78:
		w.replan(it, it.RepeatOf, pick(w.dice, 1, 1, 2))
	default:
		w.replan(it, it.ID, pick(w.dice, 1, 1, 2))
	}
}

// replan asks for the same call under new ids.
func (w *world) replan(like *check.Intent, repeatOf string, copies int) {
	for ; copies > 0 && len(w.history.Intents) < maxAsked; copies-- {
		it := &check.Intent{ID: w.newID("i"), Agent: like.Agent, Run: like.Run, RepeatOf: repeatOf, Tool: like.Tool, Args: like.Args, Minted: like.Minted, Expires: check.Never}
		if w.chance(20) {
			it.Agent, it.Run = pick(w.dice, agentNames...), w.drawRun()
		}
		w.submit(it)
	}
}

func (w *world) request(it *check.Intent, kind string, command rules.Command) {
	e := plain(it.ID, command)
	e.landed = func(*rules.Outcome) { w.took(it, check.Request{Kind: kind}) }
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
		if it.Plan != nil {
			soon(65, func() { w.resume(it) })
		} else if it.Undoes == nil && it.Args.Order == refusedOrder {
			soon(85, func() { w.replan(it, "", 1) })
		}
	case intent.Succeeded:
		if it.Plan == nil && it.Undoes == nil {
			soon(5+10*min(len(it.Attempts)-1, 2), func() {
				w.request(it, "undo", rules.Ask(rules.UndoIntent{ID: it.ID, Actor: access.Actor{Name: it.Agent}}))
			})
		}
	default:
	}
}
