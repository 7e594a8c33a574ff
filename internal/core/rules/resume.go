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
	"github.com/semelhq/semel/internal/core/record"
)

// maxResumes bounds the intents under one plan.
const maxResumes = 100

// Resume replaces a stalled plan's failed step. Finished steps stand. The answer is the plan's view.
type Resume struct {
	PlanID string
	Actor  access.Actor
	intent.Resume
}

// Keys implements [Request].
func (r Resume) Keys(*catalog.Catalog) []record.Key { return []record.Key{familyKey(r.PlanID)} }

func (r Resume) answer(t *tx) (*intent.PlanView, error) {
	p, err := t.planFor(r.Actor, r.PlanID)
	if err := cmp.Or(err, access.CheckOptionalNote(r.Note)); err != nil {
		return nil, err
	}
	progress := record.ReadProgress(p, t.intent)
	i, try := locateTry(progress, r.Replaces)
	if i < 0 {
		return nil, access.Refuse(access.Stale, "%q is not a step of the plan %q; give the id of the failed step's intent", r.Replaces, p.ID)
	}
	failed := t.intent(r.Replaces)
	step := r.correctedStep(progress, i, failed)
	if err := t.checkOwner(r.Actor, "resume", p, failed.Tool, step.Tool); err != nil {
		return nil, err
	}
	if try < progress.Tries[i] {
		// It has been replaced already. If that was this same resume, the answer is the same too.
		same, _ := draftTry(progress, i, step, try+1) // A try that failed for its arguments is a replacement too.
		if next := t.intent(same.ID); next.Fingerprint != same.Fingerprint || r.overriddenArg(progress, i) != "" {
			return nil, access.Refuse(access.Stale, "%q was already replaced, by %q; read the plan again", failed.ID, next.ID)
		}
		return t.planView(p.ID), nil
	}
	if err := r.checkReplaceable(t, progress, i, step); err != nil {
		return nil, err
	}
	t.editPlan(p).Resumes++
	t.note(p.ID, record.Note{Kind: record.NoteResumed, About: failed.ID, By: r.Actor.Name, Remark: r.Note})
	t.attribute(p.ID, r.Actor, "the plan was resumed", r.Note)
	t.startStep(progress, i, step)
	t.auditPlan(r.Actor, "resume_plan", p, r.Note, "in place of "+failed.ID)
	return t.finishAndViewPlan(p.ID), nil
}

// checkReplaceable refuses a resume that may not put this step in the place of step i.
func (r Resume) checkReplaceable(t *tx, progress record.Progress, i int, step intent.Step) error {
	p, failed := progress.Plan, progress.Latest[i]
	if at, ok := compensate.Resumable(progress.Facts); !ok || at != i {
		return access.Refuse(access.Stale, "the plan is %s and %q is %s; only the failed step of a stalled plan can be replaced", p.State, failed.ID, failed.State)
	}
	if id := progress.ContradictedTry(i, t.intent); id != "" && !r.Actor.Operator {
		return access.Refuse(access.Forbidden, "%q was taken to have failed, but later evidence shows that it may have happened; only the role %q may resume the plan",
			id, t.spec(failed.Tool).Owner.Role)
	}
	if why := t.checkUsable(p.Agent, step.Tool, false); why != nil {
		if why.Code == intent.CodeNotPermitted {
			return access.Refuse(access.Forbidden, "%s", why.Message)
		}
		return access.Refuse(access.Invalid, "%s", why.Message)
	}
	if arg := r.overriddenArg(progress, i); arg != "" {
		return access.Refuse(access.Invalid, "the plan sets the argument %.80q from %.200q, and a resume cannot change it; leave it as it was, or end the plan and send this step as an intent",
			arg, p.Spec.Steps[i].From[arg])
	}
	if p.Resumes >= maxResumes {
		return access.Refuse(access.Invalid, "the plan has been resumed %d times, the most that one may be; undo it, or have it ended", maxResumes)
	}
	return nil
}

// correctedStep is step i as the resume has it. It keeps the plan's `from`, except for
// a value that no result holds, and that this resume or an earlier one supplied.
func (r Resume) correctedStep(progress record.Progress, i int, failed *record.Intent) intent.Step {
	spec := progress.Plan.Spec
	step := spec.Steps[i]
	planned := argsByName(step.Args)
	step.Tool = cmp.Or(r.Tool, failed.Tool)
	step.Args = r.Args
	if r.Args == nil {
		step.Args = failed.Args.Raw()
	}
	results, _ := progress.ResultsBefore(i)
	given := argsByName(step.Args)
	step.From = maps.Clone(step.From)
	maps.DeleteFunc(step.From, func(arg, from string) bool {
		_, found := compensate.Resolve(spec, from, results)
		value, supplied := given[arg]
		return !found && supplied && (r.Args != nil || !sameValue(value, planned[arg]))
	})
	return step
}

// overriddenArg names an argument to which the resume gives a value that `from` would
// replace, or is empty. The plan's own placeholder does not count, since it was never meant to be sent.
func (r Resume) overriddenArg(progress record.Progress, i int) string {
	spec := progress.Plan.Spec
	step := spec.Steps[i]
	given, planned := argsByName(r.Args), argsByName(step.Args)
	results, _ := progress.ResultsBefore(i)
	for _, arg := range slices.Sorted(maps.Keys(step.From)) {
		fromResult, found := compensate.Resolve(spec, step.From[arg], results)
		if value, supplied := given[arg]; found && supplied && !sameValue(value, fromResult) && !sameValue(value, planned[arg]) {
			return arg
		}
	}
	return ""
}

func argsByName(args json.RawMessage) (byName map[string]json.RawMessage) {
	_ = json.Unmarshal(args, &byName) // They are an object, or absent.
	return byName
}

// locateTry finds which step, and which try of it, an id is. The step is -1 if it is none.
func locateTry(progress record.Progress, id string) (step, try int) {
	for i, s := range progress.Plan.Spec.Steps {
		for try := 1; try <= progress.Tries[i]; try++ {
			if intent.StepID(progress.Plan.ID, s.Name, try) == id {
				return i, try
			}
		}
	}
	return -1, 0
}
