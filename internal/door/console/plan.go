package console

import (
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/tool"
)

type planPage struct {
	*intent.PlanView
	History []intent.Happening
	// Failed is the step that the visitor may replace by a resume, or nil. Args are its arguments, ready to be edited.
	Failed *intent.View
	Args   string
	// Again says that a form that was not taken was for this same step. What was typed for another must not fill it.
	Again bool
	// ContradictedTry names a try of the step that has stalled the plan, if that may have happened after all.
	ContradictedTry string
	// Dead has the ids of the dead steps and undos that the visitor may replay.
	Dead []string
	// MayUndo says that there is something to undo, and that the visitor may. The rules judge each request again.
	MayUndo bool
}

func (c *Console) showPlan(v *visit) error {
	view, history, err := c.service.ExplainPlan(v.Context(), v.Actor, v.id())
	if err != nil {
		return err
	}
	roles, err := c.rolesOf(v)
	if err != nil {
		return err
	}
	page := planPage{PlanView: view, History: history}
	undoing := view.State == intent.PlanUndoing || view.State == intent.PlanUndone || stuckOnUndo(view)
	for _, step := range view.Steps {
		if view.State == intent.PlanStalled && !undoing && step.Intent != nil && failed(step.Intent) && roles.owns(step.Tool) {
			// JSON's own escapes make hidden characters visible, and change no value.
			page.Failed, page.Args = step.Intent, terminal.Lines(indented(compact(step.Intent.Args)))
			page.Again = v.field("replaces") == packIDs(step.Intent.ID)
		}
		for _, call := range []*intent.View{step.Intent, step.Undo} {
			if call != nil && call.State == intent.Dead && roles.operates(call.Tool) {
				page.Dead = append(page.Dead, call.ID)
			}
		}
	}
	page.ContradictedTry, err = c.contradictedTry(v, view)
	if err != nil {
		return err
	}
	stands := func(s intent.StepView) bool { return s.Stands }
	if !undoing && !view.Erased && (!view.State.Final() || slices.ContainsFunc(view.Steps, stands)) {
		page.MayUndo, err = c.mayUndoPlan(v, view, roles)
		if err != nil {
			return err
		}
	}
	return c.pages.show(v, "plan", heading{view.ID, "/intents", true}, page)
}

// contradictedTry looks at the last step that a stalled plan has begun, since only that one can be tried again.
func (c *Console) contradictedTry(v *visit, plan *intent.PlanView) (string, error) {
	if plan.State != intent.PlanStalled || stuckOnUndo(plan) {
		return "", nil
	}
	for _, step := range slices.Backward(plan.Steps) {
		switch {
		case step.Intent == nil:
		case step.Intent.Contradicted:
			return step.Intent.ID, nil
		default:
			return c.service.ContradictedTry(v.Context(), v.Actor, step.Intent)
		}
	}
	return "", nil
}

// mayUndoPlan holds for the role that a stalled plan has asked, and for whoever owns each step that stands or is unfinished.
func (c *Console) mayUndoPlan(v *visit, plan *intent.PlanView, roles toolRoles) (bool, error) {
	if plan.Case != nil && plan.Case.Kind == intent.CaseStalledPlan {
		stall, err := c.service.Case(v.Context(), v.Actor, plan.Case.ID)
		if err != nil && !missing(err) {
			return false, err
		}
		if err == nil && v.Actor.MayDecide(stall) {
			return true, nil
		}
	}
	atStake := slices.DeleteFunc(slices.Clone(plan.Steps), func(s intent.StepView) bool { return !s.Stands && (s.Intent == nil || s.Intent.State.Final()) })
	if len(atStake) == 0 {
		atStake = plan.Steps[:1]
	}
	return !slices.ContainsFunc(atStake, func(s intent.StepView) bool { return !roles.owns(s.Tool) }), nil
}

// toolRoles says what the visitor may do with each tool. Of one that no executor offers, only the rules can tell.
type toolRoles struct {
	actor  access.Actor
	owners map[string]tool.Owner
}

func (c *Console) rolesOf(v *visit) (toolRoles, error) {
	declared, err := c.service.DeclaredTools(v.Context(), v.Actor)
	roles := toolRoles{v.Actor, map[string]tool.Owner{}}
	for _, t := range declared {
		roles.owners[t.Name] = t.Policy.Owner
	}
	return roles, err
}

func (r toolRoles) owns(name string) bool {
	owner, offered := r.owners[name]
	return !offered || r.actor.On(name).Holds(owner.Role)
}

func (r toolRoles) operates(name string) bool {
	owner, offered := r.owners[name]
	return name != "" && (!offered || r.actor.On(name).Operates(owner)) // A call that is withheld has no tool.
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
			err = c.checkWarned(v, before)
		}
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

// checkWarned refuses a resume whose page could not yet warn that the step may have happened.
func (c *Console) checkWarned(v *visit, plan *intent.PlanView) error {
	try, err := c.contradictedTry(v, plan)
	if err == nil && try != "" && !v.saw(digest(try)) {
		return tooLate("Since your form was shown, evidence has come that the step may have taken effect after all. Resume only if you still mean to.")
	}
	return err
}

// readResume hands what was typed to the one strict parser, as a string that holds the arguments.
func readResume(v *visit) (intent.Resume, error) {
	replaces := unpackIDs(v.field("replaces"))
	if len(replaces) != 1 || v.field("args") == "" {
		return intent.Resume{}, access.Refuse(access.Invalid, "the corrected arguments are missing; give them as a JSON object")
	}
	args, err := intent.Decode([]byte(v.field("args")))
	if err != nil {
		return intent.Resume{}, access.Refuse(access.Invalid, "the arguments are not JSON: %v", err)
	}
	if _, isObject := args.(map[string]any); !isObject {
		return intent.Resume{}, access.Refuse(access.Invalid, `the arguments must be a JSON object, such as {"amount": 100}`)
	}
	body, err := json.Marshal(map[string]string{"replaces": replaces[0], "args": v.field("args"), "note": v.field("note")})
	if err != nil {
		return intent.Resume{}, err
	}
	resume, err := intent.ParseResume(body)
	if err != nil {
		err = access.Refuse(access.Invalid, "the arguments cannot be taken: %v", err)
	}
	return resume, err
}
