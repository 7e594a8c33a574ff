package rules

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// maxResumes bounds the intents under one plan.
const maxResumes = 100

// Resume replaces a stalled plan's failed step. Finished steps stand. The answer is the plan's view.
type Resume struct {
	PlanID string
	Actor  access.Actor
	intent.Resume
}

// Keys implements [Command].
func (r Resume) Keys(*catalog.Catalog) []Key { return []Key{familyKey(r.PlanID)} }

func (r Resume) step(t *tx) (any, error) {
	p, err := t.planFor(r.Actor, r.PlanID)
	if err = cmp.Or(err, access.CheckOptionalNote(r.Note)); err != nil {
		return nil, err
	}
	pr := readProgress(p, t.intent)
	i, try := pr.locate(p, r.Replaces)
	if i < 0 {
		return nil, access.Refuse(access.Stale, "%q is not a step of the plan %q; give the id of the failed step's intent", r.Replaces, p.ID)
	}
	failed := t.intent(r.Replaces)
	step := r.corrected(p, pr, i, failed)
	if err := t.checkOwner(r.Actor, "resume", p, failed.Tool); err != nil {
		return nil, err
	}
	if try < pr.tries[i] {
		again, _ := pr.draft(p, i, step, try+1) // one that failed for its arguments is a replacement too
		if next := t.intent(again.ID); next.Fingerprint != again.Fingerprint || r.overridden(p, pr, i) != "" {
			return nil, access.Refuse(access.Stale, "%q was already replaced, by %q; read the plan again", failed.ID, next.ID)
		}
		return t.planView(p), nil
	}
	if at, ok := compensate.Resumable(pr.facts); !ok || at != i {
		return nil, access.Refuse(access.Stale, "the plan is %s and %q is %s; only the failed step of a stalled plan can be replaced", p.State, failed.ID, failed.State)
	}
	if id := pr.contradicted(p, i, t.intent); id != "" && !r.Actor.Operator {
		return nil, access.Refuse(access.Forbidden, "%q was taken to have failed, but later evidence shows that it may have happened; only the role %q may resume the plan",
			id, t.spec(failed.Tool).Owner.Role)
	}
	if why := t.unusable(p.Agent, step.Tool, false); why != nil {
		if why.Code == intent.CodeNotPermitted {
			return nil, access.Refuse(access.Forbidden, "%s", why.Message)
		}
		return nil, access.Refuse(access.Invalid, "%s", why.Message)
	}
	if arg := r.overridden(p, pr, i); arg != "" {
		return nil, access.Refuse(access.Invalid, "the plan sets the argument %.80q from %.200q, and a resume cannot change it; leave it as it was, or end the plan and send this step as an intent",
			arg, p.Spec.Steps[i].From[arg])
	}
	if p.Resumes >= maxResumes {
		return nil, access.Refuse(access.Invalid, "the plan has been resumed %d times, the most that one may be; undo it, or have it ended", maxResumes)
	}
	p = t.editPlan(p)
	p.Resumes++
	t.record(p.ID, r.Actor.Name, "%s", withNote("resumed at "+failed.ID, r.Note))
	t.startStep(p, pr, i, step)
	return t.planViewAfterwards(p), nil
}

// corrected is the step as the resume has it. It keeps the plan's `from`, except for
// a value that no result holds, and that this resume or an earlier one supplied.
func (r Resume) corrected(p *Plan, pr progress, i int, failed *Intent) intent.Step {
	step := p.Spec.Steps[i]
	planned := members(step.Args)
	step.Tool, step.Args, step.From = cmp.Or(r.Tool, failed.Tool), failed.Args.Raw(), maps.Clone(step.From)
	if r.Args != nil {
		step.Args = r.Args
	}
	results, _ := pr.results(p, i)
	given := members(step.Args)
	maps.DeleteFunc(step.From, func(arg, from string) bool {
		_, found := compensate.Resolve(p.Spec, from, results)
		value, supplied := given[arg]
		return !found && supplied && (r.Args != nil || !sameValue(value, planned[arg]))
	})
	return step
}

// overridden names an argument to which the resume gives a value that `from` would
// replace, or is empty. The plan's own placeholder for it was never meant to be sent.
func (r Resume) overridden(p *Plan, pr progress, i int) string {
	step := p.Spec.Steps[i]
	given, planned := members(r.Args), members(step.Args)
	results, _ := pr.results(p, i)
	for _, arg := range slices.Sorted(maps.Keys(step.From)) {
		set, found := compensate.Resolve(p.Spec, step.From[arg], results)
		if value, supplied := given[arg]; found && supplied && !sameValue(value, set) && !sameValue(value, planned[arg]) {
			return arg
		}
	}
	return ""
}

func members(args json.RawMessage) (byName map[string]json.RawMessage) {
	_ = json.Unmarshal(args, &byName) // they are an object, or absent
	return byName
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

func (t *tx) planViewAfterwards(p *Plan) afterwards { return func() any { return t.planView(p) } }
