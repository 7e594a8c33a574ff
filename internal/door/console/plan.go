package console

import (
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/text/terminal"
)

type planPage struct {
	*intent.PlanView
	// Failed is the step that a resume would replace, or nil. Args are its arguments, ready to be edited.
	Failed *intent.View
	Args   string
	// Again says that a form that was not taken was for this same step. What was typed for another must not fill it.
	Again bool
	// MayUndo says that there is something to undo. The rules judge who may.
	MayUndo bool
}

func (c *Console) showPlan(v *visit) error {
	view, err := c.service.Plan(v.Context(), v.Actor, v.id(), service.Wait{})
	if err != nil {
		return err
	}
	page := planPage{PlanView: view}
	undoing := view.State == intent.PlanUndoing || view.State == intent.PlanUndone || stuckOnUndo(view)
	page.MayUndo = !undoing && !view.Erased && (!view.State.Final() || slices.ContainsFunc(view.Steps, func(s intent.StepView) bool { return s.Stands }))
	for _, step := range view.Steps {
		if view.State == intent.PlanStalled && !undoing && step.Intent != nil && failed(step.Intent) {
			// JSON's own escapes make hidden characters visible, and change no value.
			page.Failed, page.Args = step.Intent, terminal.Lines(indented(compact(step.Intent.Args)))
			page.Again = v.field("replaces") == packIDs(step.Intent.ID)
		}
	}
	return c.pages.show(v, "plan", heading{view.ID, "/intents", true}, page)
}

// failed holds for a duplicate of a failed intent too, which has that one's next.
func failed(step *intent.View) bool {
	return step.State == intent.Failed || step.State == intent.Duplicate && (step.Next == intent.Replan || step.Next == intent.Stop)
}

func (c *Console) changePlan(v *visit) error {
	return c.afterwards(v, c.actOnPlan(v), c.links.Of("plans", v.id()), c.showPlan)
}

func (c *Console) actOnPlan(v *visit) error {
	ctx, id, note := v.Context(), v.id(), v.field("note")
	if err := access.CheckNote(note); err != nil {
		return err
	}
	before, err := c.service.Plan(ctx, v.Actor, id, service.Wait{})
	if err != nil {
		return err
	}
	var after *intent.PlanView
	switch v.field("action") {
	case "undo":
		after, err = c.service.UndoPlan(ctx, v.Actor, id, note, service.Wait{})
	case "resume":
		var resume intent.Resume
		resume, err = readResume(v)
		if err == nil {
			after, err = c.service.Resume(ctx, v.Actor, id, resume, service.Wait{})
		}
	default:
		return errNoAction
	}
	if err == nil && after.Version == before.Version {
		return tooLate("The same had already been asked for.")
	}
	return err
}

// readResume hands what was typed to the one strict parser, as a string that holds the arguments.
func readResume(v *visit) (intent.Resume, error) {
	replaces := unpackIDs(v.field("replaces"))
	if len(replaces) != 1 || v.field("args") == "" {
		return intent.Resume{}, access.Refuse(access.Invalid, "the corrected arguments are missing; give them as a JSON object")
	}
	if _, err := intent.Decode([]byte(v.field("args"))); err != nil {
		return intent.Resume{}, access.Refuse(access.Invalid, "the arguments are not JSON: %v", err)
	}
	body, err := json.Marshal(map[string]string{"replaces": replaces[0], "args": v.field("args"), "note": v.field("note")})
	if err != nil {
		return intent.Resume{}, err
	}
	resume, err := intent.ParseResume(body)
	if err != nil {
		err = access.Refuse(access.Invalid, "%v", err)
	}
	return resume, err
}
