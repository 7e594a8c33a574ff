package seeded

import (
	"cmp"
	"time"

	"github.com/semelhq/semel/internal/evidence/sim/check"
)

// copyOf asks again for an intent's action, under a new id.
func (w *world) copyOf(like *check.Intent) *check.Intent {
	it := &check.Intent{ID: w.newID("i"), Action: like.Action, Origin: check.Copy, Agent: like.Agent, Run: like.Run,
		RepeatOf: like.RepeatOf, Tool: like.Tool, Args: like.Args, Minted: like.Minted, Expires: check.Never}
	if like.Amendments != nil && w.chance(60) {
		it.Args = like.AskedArgs()
	}
	it.Args.Ref = cmp.Or(like.Ref, like.Args.Ref)
	if w.chance(20) {
		it.Agent, it.Run = pick(w.dice, agentNames...), w.drawRun()
	}
	w.vary(it)
	return it
}

// vary changes a call as hosts and models do when they plan again.
func (w *world) vary(it *check.Intent) {
	if w.chance(25) {
		it.HostCallID = "call_" + it.ID
	}
	if it.Tool == nil || !it.Tool.SameEffect {
		return
	}
	switch n := w.IntN(100); {
	case n < 30:
		it.Spelling = pick(w.dice, check.AsDecimal, check.AsText, check.AsText)
	case n < 45:
		it.Args.Amount++
	case n < 60:
		it.Args.Note++
	}
}

func (w *world) hasRoom() bool { return len(w.history.Intents) < maxAsked }

// replan sends copies of an intent.
func (w *world) replan(like *check.Intent, copies int) {
	for ; copies > 0 && w.hasRoom(); copies-- {
		w.submit(w.copyOf(like))
	}
}

// askForSecond asks for a second effect after an intent's, which is an action of its own. It may then send a copy of that.
func (w *world) askForSecond(first *check.Intent, repeatOf string, copies int) {
	if !w.hasRoom() {
		return
	}
	it := w.copyOf(first)
	it.Action, it.Origin, it.RepeatOf = "after "+first.ID, check.Second, repeatOf
	w.submit(it)
	w.replan(it, copies)
}

// askForLess follows a denial with a request that no rule would hold.
func (w *world) askForLess(denied *check.Intent) {
	if w.hasRoom() {
		it := w.copyOf(denied)
		it.Args.Amount = small
		w.submit(it)
	}
}

func undoAction(original *check.Intent) string { return "taking back " + original.ID }

// undoDirectly calls the tool that takes an effect back, as an agent does that cannot wait for the undo or knows of none.
func (w *world) undoDirectly(original *check.Intent) {
	if !w.hasRoom() {
		return
	}
	it := &check.Intent{ID: w.newID("i"), Action: undoAction(original), Origin: check.Direct, Agent: original.Agent, Run: original.Run,
		Tool: w.tools[0], Args: original.Args, Expires: check.Never}
	it.Args.Ref = original.Said[len(original.Said)-1].Reference
	w.submit(it)
}

// replanDuring has agents that hear nothing for this long plan again.
func (w *world) replanDuring(silence time.Duration) {
	for _, it := range w.history.Intents {
		if state := stateOf(it); it.Undoes == nil && state != "" && !state.Final() && w.chance(50) {
			w.inStorm(w.between(0, silence), func() { w.replan(it, 1) })
		}
	}
}

// drawEarlier draws an intent that an agent has asked for and that is on record, or gives nil.
func (w *world) drawEarlier() *check.Intent {
	if len(w.history.Intents) == 0 {
		return nil
	}
	it := pick(w.dice, w.history.Intents...)
	if len(it.Said) == 0 || it.Tool == nil || it.Undoes != nil {
		return nil
	}
	return it
}
