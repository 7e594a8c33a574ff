package console

import (
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/rules"
	"github.com/semelhq/semel/internal/service"
	"github.com/semelhq/semel/internal/terminal"
)

type planPage struct {
	*intent.PlanView
	// Failed is the step that a resume would replace, or nil. Args are its arguments, ready to be edited.
	Failed *intent.View
	Args   string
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
	page.MayUndo = !undoing && (!view.State.Final() || slices.ContainsFunc(view.Steps, func(s intent.StepView) bool { return s.Stands }))
	for _, step := range view.Steps {
		if view.State == intent.PlanStalled && !undoing && step.Intent != nil && step.Intent.State == intent.Failed {
			// JSON's own escapes make hidden characters visible, and change no value.
			page.Failed, page.Args = step.Intent, terminal.Lines(indented(compact(step.Intent.Args)))
		}
	}
	return c.pages.show(v, "plan", heading{view.ID, "/intents", true}, page)
}

func (c *Console) changePlan(v *visit) error {
	id, note := v.id(), v.field("note")
	err := rules.CheckNote(note)
	switch action := v.field("action"); {
	case err != nil:
	case action == "undo":
		_, err = c.service.UndoPlan(v.Context(), v.Actor, id, note, service.Wait{})
	case action == "resume":
		var resume intent.Resume
		if resume, err = readResume(v); err == nil {
			_, err = c.service.Resume(v.Context(), v.Actor, id, resume, service.Wait{})
		}
	default:
		err = errNoAction
	}
	return c.afterwards(v, err, c.links.Of("plans", id), c.showPlan)
}

// readResume hands what was typed to the one strict parser, as a string that holds the arguments.
func readResume(v *visit) (intent.Resume, error) {
	replaces := unpackIDs(v.field("replaces"))
	if len(replaces) != 1 || v.field("args") == "" {
		return intent.Resume{}, rules.Refuse(rules.Invalid, "the corrected arguments are missing; give them as a JSON object")
	}
	if _, err := intent.Decode([]byte(v.field("args"))); err != nil {
		return intent.Resume{}, rules.Refuse(rules.Invalid, "the arguments are not JSON: %v", err)
	}
	body, err := json.Marshal(map[string]string{"replaces": replaces[0], "args": v.field("args"), "note": v.field("note")})
	if err != nil {
		return intent.Resume{}, err
	}
	resume, err := intent.ParseResume(body)
	if err != nil {
		err = rules.Refuse(rules.Invalid, "%v", err)
	}
	return resume, err
}
