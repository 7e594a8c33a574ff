// Package compensate decides what a plan does next: start a step, wait, stall
// for a person, or undo what has finished.
//
// A plan never runs a finished step again, and undoes nothing while a later step
// is in doubt. The package is pure: it has no clock and does no I/O.
package compensate

import (
	"slices"

	"github.com/semelhq/semel/intent"
)

// An Outcome is as much of an intent's state as a plan cares about.
type Outcome uint8

// The outcomes.
const (
	NotBegun  Outcome = iota
	Unsettled         // held, ready, running, pending or unknown
	Dead
	Failed
	Succeeded
)

// OutcomeOf is the outcome of an intent in this state. For a duplicate, pass its twin's.
func OutcomeOf(state intent.State) Outcome {
	switch state {
	case intent.Succeeded:
		return Succeeded
	case intent.Failed:
		return Failed
	case intent.Dead:
		return Dead
	default:
		return Unsettled
	}
}

// A Step holds the facts about a step's latest intent.
type Step struct {
	Outcome Outcome
	// Borrowed says that it is a duplicate, so the outcome is its twin's. This plan must not cancel or undo that.
	Borrowed bool
	// TwinStands says that the effect which it borrowed is in place.
	TwinStands bool
	// Harmless says that it only read, and left nothing to undo.
	Harmless bool
	Canceled bool
	// Undo is how its undo is going. It is Unsettled too while a person is asked to correct it.
	Undo Outcome
	// Acknowledged says that a person has taken over its correction.
	Acknowledged bool
}

// Stands reports whether the step's own effect is in place.
func (s Step) Stands() bool {
	return s.Outcome == Succeeded && !s.Borrowed && !s.Harmless && s.Undo != Succeeded
}

// A Plan holds the facts about a plan that has passed its first check.
type Plan struct {
	// State is where its last move left it.
	State     intent.PlanState
	OnFailure intent.OnFailure
	Steps     []Step
	// UndoRequested says that its agent or owner has asked for it to be undone.
	UndoRequested bool
	// GivenUp says that a person has ended it where it stalled.
	GivenUp bool
}

// An Action is what a move does to its step.
type Action uint8

// The actions.
const (
	Wait        Action = iota // nothing: the plan has ended, or waits for the step or its undo
	Start                     // begin the step
	Cancel                    // stop the step's attempts
	Undo                      // begin the step's undo
	Stall                     // ask a person about the step
	StallOnUndo               // ask a person about the step's undo
)

// A Move is a plan's state and what to do in it. After Start, Cancel or Undo
// the facts have changed, so ask again.
type Move struct {
	State  intent.PlanState
	Action Action
	// Step is the index of the step concerned, or -1 if the plan has ended.
	Step int
}

// Next works out a plan's move.
func Next(p Plan) Move {
	at := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Outcome != Succeeded })
	switch {
	case p.State == intent.PlanUndone, p.State.Final() && !p.UndoRequested:
		// An ended plan stays ended, even if a step's dead twin has since been replayed.
		return Move{p.State, Wait, -1}
	case p.UndoRequested:
		return nextUndo(p.Steps)
	case at < 0:
		return Move{intent.PlanSucceeded, Wait, -1}
	}
	step := p.Steps[at]
	switch {
	case p.GivenUp && step.Outcome == Dead && !step.Borrowed:
		// Cancel the dead step first, or it could be replayed after the plan has ended.
		return Move{intent.PlanStalled, Cancel, at}
	case step.Outcome == Failed && p.OnFailure == intent.Undo && !p.GivenUp:
		return nextUndo(p.Steps)
	case p.GivenUp:
		return Move{intent.PlanFailed, Wait, -1}
	case step.Outcome == NotBegun:
		return Move{intent.PlanRunning, Start, at}
	case step.Outcome == Unsettled:
		return Move{intent.PlanRunning, Wait, at}
	}
	return Move{intent.PlanStalled, Stall, at}
}

// nextUndo goes through the steps from last to first. It moves past a step only when
// the step is settled, and its effect is absent, undone, or acknowledged by a person.
func nextUndo(steps []Step) Move {
	for at, step := range slices.Backward(steps) {
		mayStillRun := step.Outcome == Unsettled || step.Outcome == Dead
		switch {
		case mayStillRun && !step.Borrowed && !step.Canceled:
			return Move{intent.PlanUndoing, Cancel, at}
		case step.Outcome == Unsettled:
			return Move{intent.PlanUndoing, Wait, at}
		case !step.Stands():
			continue
		case step.Undo == Unsettled:
			return Move{intent.PlanUndoing, Wait, at}
		case step.Acknowledged:
			continue
		case step.Undo == NotBegun:
			return Move{intent.PlanUndoing, Undo, at}
		default:
			return Move{intent.PlanStalled, StallOnUndo, at}
		}
	}
	if slices.ContainsFunc(steps, func(s Step) bool { return s.TwinStands && !s.Acknowledged }) {
		return Move{intent.PlanFailed, Wait, -1} // The plan may not take back what it borrowed, so it is not undone.
	}
	return Move{intent.PlanUndone, Wait, -1}
}

// Resumable returns the step that a corrected one may replace, if the plan has stalled on a failure.
func Resumable(p Plan) (step int, ok bool) {
	move := Next(p)
	return move.Step, move.Action == Stall && p.Steps[move.Step].Outcome == Failed
}
