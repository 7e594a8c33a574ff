package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// plan reads a plan, or returns nil if there is none. Pass it to editPlan before changing it.
func (t *tx) plan(id string) *record.Plan {
	if p := t.out.Plans.Get(id); p != nil {
		return p
	}
	t.need(familyKey(id))
	return t.snap.Plans.Get(id)
}

func (t *tx) editPlan(p *record.Plan) *record.Plan {
	if next := t.out.Plans.Get(p.ID); next != nil {
		return next
	}
	next := *p
	next.Cases = slices.Clone(p.Cases)
	next.Version++
	next.Updated = t.now
	t.out.Plans.Put(&next)
	return &next
}

// planOf returns the plan of which an id is a step or a step's undo, or nil.
func (t *tx) planOf(id string) *record.Plan {
	if root := intent.Root(id); root != id {
		return t.plan(root)
	}
	return nil
}

// planFor finds a plan that the actor may see.
func (t *tx) planFor(actor access.Actor, id string) (*record.Plan, error) {
	p := t.plan(id)
	if p == nil || !actor.Sees(p.Agent) {
		return nil, t.refuseAbsent(actor, "plan", id, "change")
	}
	if p.Erased != nil {
		return nil, refuseErased(id, "change")
	}
	return p, nil
}

// checkOwner refuses an operator who does not own each of these tools.
func (t *tx) checkOwner(actor access.Actor, verb string, p *record.Plan, tools ...string) error {
	if !actor.Operator {
		return nil
	}
	t.need(toolKeys(t.catalog, tools...)...)
	for _, name := range tools {
		if role := t.spec(name).Owner.Role; !actor.On(name).Holds(role) {
			return access.Refuse(access.Forbidden, "only its agent, or the role %q that owns %s, may %s %q", role, name, verb, p.ID)
		}
	}
	return nil
}

func (t *tx) planView(id string) *intent.PlanView { return view.Plan(t.plan(id), t.intent) }

// finishAndViewPlan ends the step, and gives a plan's view with all that the step has led to.
func (t *tx) finishAndViewPlan(id string) *intent.PlanView {
	t.finish()
	return t.planView(id)
}

// admitPlan records a plan. It checks every step's tool and permission before the first step runs.
func (t *tx) admitPlan(a *Admit) {
	claim, spec := a.claim, a.plan
	t.out.Claims.Put(&record.Claim{Claim: claim})
	p := t.editPlan(&record.Plan{ID: claim.ID, Agent: claim.Agent, State: intent.PlanRunning, Created: t.now, Raw: a.raw, Spec: spec})
	p.Trace = a.Trace
	for _, step := range spec.Steps {
		if why := t.checkUsable(p.Agent, step.Tool, false); why != nil {
			p.GivenUp = true
			p.Error = failure(why.Code, "step %q: %s", step.Name, why.Message)
			break
		}
	}
	if !p.GivenUp {
		first := newStepDraft(p.Agent, spec, spec.Steps[0], 1)
		first.SentAt = a.SentAt
		t.admit(t.create(first))
	}
	t.advancePlan(p.ID)
}

// advancePlanOf lets the plan that an intent belongs to, if any, react to it.
func (t *tx) advancePlanOf(id string) {
	if p := t.planOf(id); p != nil {
		t.advancePlan(p.ID)
	}
}

// advancePlan makes a plan's moves until it has to wait.
func (t *tx) advancePlan(id string) {
	t.needTwinsOfSteps(t.plan(id))
	for {
		progress := record.ReadProgress(t.plan(id), t.intent)
		move := compensate.Next(progress.Facts)
		switch move.Action {
		case compensate.Start:
			t.prefetchBorrowedSteps(progress, move.Step)
			t.startStep(progress, move.Step, progress.Plan.Spec.Steps[move.Step])
		case compensate.Cancel:
			t.cancel(progress.Latest[move.Step], "", "its plan is being undone or ended")
		case compensate.Undo:
			t.requestUndo(progress.Latest[move.Step], access.Actor{}, "its plan is being undone")
		default:
			t.setPlanState(progress, move)
			return
		}
	}
}

func newStepDraft(agent string, spec *intent.Plan, step intent.Step, try int) *record.Intent {
	return newDerivedDraft(agent, &intent.Intent{
		ID: intent.StepID(spec.ID, step.Name, try), Tool: step.Tool, Args: step.Args, Run: spec.Run, Reason: view.Clip(spec.Reason, view.MaxEventReason),
	})
}

// draftTry drafts a try of step i. If its arguments cannot be built, the draft keeps the step's own, and the error says why.
func draftTry(progress record.Progress, i int, step intent.Step, try int) (*record.Intent, error) {
	args, err := stepArgs(progress, i, step)
	if err == nil {
		step.Args = args
	}
	return newStepDraft(progress.Plan.Agent, progress.Plan.Spec, step, try), err
}

// stepArgs builds the arguments of step i from its own and from earlier results.
func stepArgs(progress record.Progress, i int, step intent.Step) (json.RawMessage, error) {
	if len(step.From) == 0 {
		return step.Args, nil
	}
	results, scrubbed := progress.ResultsBefore(i)
	args, err := compensate.Args(progress.Plan.Spec, step, results)
	if err != nil {
		return nil, err
	}
	return args, checkDerivedArgs(args, step.Args, scrubbed)
}

// checkDerivedArgs holds arguments that were built from a result to the bounds of
// those that an agent sends. own is what they were built on.
func checkDerivedArgs(args, own json.RawMessage, scrubbed bool) error {
	redacted := []byte(tool.Redacted)
	if scrubbed && bytes.Count(args, redacted) > bytes.Count(own, redacted) {
		return errors.New("a value that they take from a result held a secret, and was scrubbed")
	}
	if len(args) > intent.MaxSize {
		return fmt.Errorf("they are %w", intent.ErrTooLarge)
	}
	value, err := intent.Decode(args)
	if _, isObject := value.(map[string]any); err == nil && !isObject {
		return errors.New("they are not an object")
	}
	return err
}

// startStep begins the next try of step i.
func (t *tx) startStep(progress record.Progress, i int, step intent.Step) {
	draft, err := draftTry(progress, i, step, progress.Tries[i]+1)
	it := t.create(draft)
	if err != nil {
		t.fail(it, invalidArgs(err))
		return
	}
	t.askIfEarlierStepIsGone(it, progress.Outcomes[:i])
	if !t.catalog.Permits(it.Agent, it.Tool) {
		// The plan was admitted under a grant for this step, so the gate leaves the step replayable.
		t.advance(it)
		return
	}
	t.admit(it)
}

// askIfEarlierStepIsGone holds a new step for its owner, if the effect of a step before it has since been shown not to stand.
func (t *tx) askIfEarlierStepIsGone(step *record.Intent, earlier []*record.Intent) {
	if i := slices.IndexFunc(earlier, func(it *record.Intent) bool { return it != nil && it.EffectIsGone }); i >= 0 {
		step.ApprovalNeeds = append(slices.Clip(step.ApprovalNeeds), record.ApprovalNeed{For: record.ForEarlierStep, Role: t.spec(step.Tool).Owner.Role,
			Why: fmt.Sprintf("evidence has shown that the effect of the earlier step %q does not stand", earlier[i].ID)})
	}
}

// setPlanState records the state of a plan that has no move left to make. It keeps
// one case open for as long as the plan is stalled on one intent.
func (t *tx) setPlanState(progress record.Progress, move compensate.Move) {
	var stuck *record.Intent
	switch move.Action {
	case compensate.Stall:
		stuck = progress.Latest[move.Step]
	case compensate.StallOnUndo:
		stuck = t.intent(intent.UndoID(progress.Latest[move.Step].ID))
	default:
	}
	p := progress.Plan
	isAboutStuck := func(c record.Case) bool { return stuck != nil && c.About == stuck.ID }
	needsCase := stuck != nil && !slices.ContainsFunc(p.Cases, isAboutStuck)
	if p.State == move.State && !needsCase {
		return
	}
	p = t.editPlan(p)
	p.State = move.State
	if p.State == intent.PlanFailed && p.Error == nil {
		p.Error = failure(intent.CodeBorrowed, "its own steps were undone, but it may not take back an effect that it borrowed from another intent. %s", standingSteps(progress))
	}
	p.Cases = t.closeNeedlessCases(p.Cases, "the plan has moved on", func(c record.Case) bool { return !isAboutStuck(c) })
	if !needsCase {
		return
	}
	c := t.newCase(intent.CaseStalledPlan, p.ID, p.Agent, t.spec(progress.Latest[move.Step].Tool), intent.Acknowledge)
	c.About = stuck.ID
	c.Summary = t.stallSummary(progress, stuck)
	if original, isUndo := intent.Undoes(stuck.ID); isUndo {
		c.Role = undoRole(t.spec(t.intent(original).Tool))
	}
	p.Cases = append(p.Cases, c)
	t.openCase(c)
}

func (t *tx) stallSummary(progress record.Progress, stuck *record.Intent) string {
	outcome := cmp.Or(t.twinOf(stuck), stuck)
	cure := "Resume it with a corrected step, undo it, or acknowledge this case to end it as failed."
	switch {
	case stuck.IsUndo():
		cure = "Replay the undo if it is dead, or correct the step at the provider and acknowledge this case."
	case outcome.State == intent.Dead:
		cure = "Replay the step, undo the plan, or acknowledge this case to end it as failed."
	}
	if outcome.State == intent.Succeeded { // The step is a duplicate that its twin does not serve.
		return fmt.Sprintf("The plan %q has stalled: %q was not run, because %q had the same effect, but %s. %s %s",
			progress.Plan.ID, stuck.ID, outcome.ID, view.WhyStepNotServed(stuck), standingSteps(progress), cure)
	}
	why := string(outcome.Code())
	if outcome.Error != nil && outcome.Agent == progress.Plan.Agent {
		why = view.Clip(outcome.Error.Message, 300)
	}
	return fmt.Sprintf("The plan %q has stalled: %q is %s (%s). %s %s", progress.Plan.ID, stuck.ID, outcome.State, why, standingSteps(progress), cure)
}

// standingSteps says in a sentence which effects are in place.
func standingSteps(progress record.Progress) string {
	var names []string
	for i, step := range progress.Facts.Steps {
		if step.Stands() || step.TwinStands {
			names = append(names, progress.Plan.Spec.Steps[i].Name)
		}
	}
	if len(names) == 0 {
		return "No step's effect stands."
	}
	return "These steps stand: " + view.Clip(strings.Join(names, ", "), 1000) + "."
}

// acknowledgeStall ends a plan where it stalled, or takes a failed undo as corrected by hand.
func (t *tx) acknowledgeStall(c *record.Case, by, remark string) {
	p := t.editPlan(t.plan(c.Subject))
	t.note(p.ID, record.Note{Kind: record.NoteCaseDecided, About: c.ID, Finding: string(intent.Acknowledge), By: by, Remark: remark})
	if original, isUndo := intent.Undoes(c.About); isUndo {
		t.edit(t.intent(original)).Undo = record.UndoAcknowledged
		t.note(original, record.Note{Kind: record.NoteCorrectionTaken, By: by, Remark: remark})
		t.cancel(t.intent(c.About), by, remark) // A replay of the undo would correct the step twice.
	} else {
		p.GivenUp = true
		p.Error = failure(intent.CodeCanceled, "%s ended it at %q: %s", by, c.About, remark)
	}
	t.advancePlan(p.ID)
}
