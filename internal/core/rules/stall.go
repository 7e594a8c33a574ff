package rules

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
)

// restPlan records a plan's state, and keeps one case open for as long as it is stalled on one intent.
func (t *tx) restPlan(p *Plan, progress progress, move compensate.Move) {
	var stuck *Intent
	switch move.Action {
	case compensate.Stall:
		stuck = progress.steps[move.Step]
	case compensate.StallOnUndo:
		stuck = t.intent(intent.UndoID(progress.steps[move.Step].ID))
	default:
	}
	current := func(c Case) bool { return stuck != nil && c.About == stuck.ID }
	asked := slices.ContainsFunc(p.Cases, current)
	if p.State == move.State && (stuck == nil || asked) {
		return
	}
	p = t.editPlan(p)
	p.State = move.State
	p.Cases = t.overtake(p.Cases, "the plan has moved on", func(c Case) bool { return !current(c) })
	if stuck != nil && !asked {
		c := t.newCase(intent.CaseStalledPlan, p.ID, p.Agent, t.spec(progress.steps[move.Step].Tool), intent.Acknowledge)
		c.About, c.Summary = stuck.ID, t.stallSummary(p, progress, stuck)
		if original, isUndo := intent.Undoes(stuck.ID); isUndo {
			c.Role = t.undoRole(t.spec(t.intent(original).Tool))
		}
		p.Cases = append(p.Cases, c)
		t.open(c)
	}
}

func (t *tx) stallSummary(p *Plan, progress progress, stuck *Intent) string {
	outcome, cure := stuck, "Resume it with a corrected step, undo it, or acknowledge this case to end it as failed."
	if twin := t.twinOf(stuck); twin != nil {
		outcome = twin
	}
	switch {
	case stuck.isUndo():
		cure = "Replay the undo if it is dead, or correct the step at the provider and acknowledge this case."
	case outcome.State == intent.Dead:
		cure = "Replay the step, undo the plan, or acknowledge this case to end it as failed."
	}
	why := string(outcome.Code())
	if outcome.Error != nil && outcome.Agent == p.Agent {
		why = clip(outcome.Error.Message, 300)
	}
	return fmt.Sprintf("The plan %q has stalled: %q is %s (%s). %s %s", p.ID, stuck.ID, outcome.State, why, progress.standing(p), cure)
}

// acknowledgeStall ends a plan where it stalled, or takes a failed undo as corrected.
func (t *tx) acknowledgeStall(c *Case, by, note string) {
	p := t.editPlan(t.plan(c.Subject))
	t.record(p.ID, by, "%s", withNote(c.ID+" acknowledged", note))
	if id, isUndo := intent.Undoes(c.About); isUndo {
		t.edit(t.intent(id)).Undo = undoAcknowledged
		t.record(id, by, "%s", withNote("its correction was taken over", note))
		t.cancel(t.intent(c.About), by, note) // a replay would correct it twice
	} else {
		p.GivenUp, p.Error = true, failure(intent.CodeCanceled, "%s ended it at %q: %s", by, c.About, note)
	}
	t.advancePlan(p.ID)
}
