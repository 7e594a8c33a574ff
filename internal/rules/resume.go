package rules

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// maxResumes bounds the intents under one plan.
const maxResumes = 100

// Resume replaces a stalled plan's failed step. Finished steps stand. The answer is the plan's view.
type Resume struct {
	PlanID string
	Actor  Actor
	intent.Resume
}

// Keys implements [Command].
func (r Resume) Keys(*Config) []Key { return []Key{familyKey(r.PlanID)} }

func (r Resume) step(t *tx) (any, error) {
	p, err := t.planFor(r.Actor, r.PlanID)
	if err = cmp.Or(err, checkOptionalNote(r.Note)); err != nil {
		return nil, err
	}
	pr := readProgress(p, t.intent)
	i, try := pr.locate(p, r.Replaces)
	if i < 0 {
		return nil, Refuse(Stale, "%q is not a step of the plan %q; give the id of the failed step's intent", r.Replaces, p.ID)
	}
	failed := t.intent(r.Replaces)
	step := r.corrected(p, pr, i, failed)
	if err := t.checkOwner(r.Actor, "resume", p, failed.Tool); err != nil {
		return nil, err
	}
	if try < pr.tries[i] {
		args, _ := pr.args(p, i, step)
		if next := t.intent(intent.StepID(p.ID, step.Name, try+1)); next.Fingerprint != dedupe.OfCall(step.Tool, intent.NewArgs(args)) {
			return nil, Refuse(Stale, "%q was already replaced, by %q; read the plan again", failed.ID, next.ID)
		}
		return t.planView(p), nil
	}
	if at, ok := compensate.Resumable(pr.facts); !ok || at != i {
		return nil, Refuse(Stale, "the plan is %s and %q is %s; only the failed step of a stalled plan can be replaced", p.State, failed.ID, failed.State)
	}
	if why := t.unusable(p.Agent, step.Tool, false); why != nil {
		if why.Code == intent.CodeNotPermitted {
			return nil, Refuse(Forbidden, "%s", why.Message)
		}
		return nil, Refuse(Invalid, "%s", why.Message)
	}
	if arg := r.overridden(p, pr, i); arg != "" {
		return nil, Refuse(Invalid, "the plan sets the argument %.80q from %.200q, and a resume cannot change it; leave it as it was, or end the plan and send this step as an intent",
			arg, p.Spec.Steps[i].From[arg])
	}
	if p.Resumes >= maxResumes {
		return nil, Refuse(Invalid, "the plan has been resumed %d times, the most that one may be; undo it, or have it ended", maxResumes)
	}
	p = t.editPlan(p)
	p.Resumes++
	t.record(p.ID, r.Actor.Name, "%s", withNote("resumed at "+failed.ID, r.Note))
	t.startStep(p, pr, i, step)
	return t.planViewAfterwards(p), nil
}

// corrected is the step as the resume has it. It keeps the plan's `from`, except
// for a value that no result holds and the resume supplies.
func (r Resume) corrected(p *Plan, pr progress, i int, failed *Intent) intent.Step {
	step := p.Spec.Steps[i]
	step.Tool, step.Args = cmp.Or(r.Tool, failed.Tool), failed.Args.Raw()
	if r.Args == nil {
		return step
	}
	step.Args, step.From = r.Args, maps.Clone(step.From)
	results, _ := pr.results(p, i)
	given := intent.NewArgs(r.Args).Value()
	maps.DeleteFunc(step.From, func(arg, from string) bool {
		_, found := compensate.Resolve(p.Spec, from, results)
		_, supplied := given[arg]
		return !found && supplied
	})
	return step
}

// overridden names an argument to which the resume gives a value that `from` would
// replace, or is empty. The plan's own placeholder for it was never meant to be sent.
func (r Resume) overridden(p *Plan, pr progress, i int) string {
	var given, planned map[string]json.RawMessage
	step := p.Spec.Steps[i]
	_, _ = json.Unmarshal(r.Args, &given), json.Unmarshal(step.Args, &planned) // each is an object, or absent
	results, _ := pr.results(p, i)
	for _, arg := range slices.Sorted(maps.Keys(step.From)) {
		set, found := compensate.Resolve(p.Spec, step.From[arg], results)
		if value, supplied := given[arg]; found && supplied && !sameValue(value, set) && !sameValue(value, planned[arg]) {
			return arg
		}
	}
	return ""
}

// locate finds which step, and which try of it, an id is. The step is -1 if it is none.
func (pr progress) locate(p *Plan, id string) (step, try int) {
	for i, s := range p.Spec.Steps {
		for try := 1; try <= pr.tries[i]; try++ {
			if intent.StepID(p.ID, s.Name, try) == id {
				return i, try
			}
		}
	}
	return -1, 0
}

func (t *tx) planFor(actor Actor, id string) (*Plan, error) {
	p := t.plan(id)
	if p == nil || !actor.Sees(p.Agent) {
		return nil, t.refuseAbsent(actor, "plan", id, "change")
	}
	return p, nil
}

// checkOwner refuses an operator who does not own each of these tools.
func (t *tx) checkOwner(actor Actor, verb string, p *Plan, tools ...string) error {
	if !actor.Operator {
		return nil
	}
	t.need(t.cfg.toolKeys(tools...)...)
	for _, name := range tools {
		if role := t.spec(name).Owner.Role; !actor.Holds(role) {
			return Refuse(Forbidden, "only its agent, or the role %q that owns %s, may %s %q", role, name, verb, p.ID)
		}
	}
	return nil
}

func (t *tx) planViewAfterwards(p *Plan) afterwards { return func() any { return t.planView(p) } }
