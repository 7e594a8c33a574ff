package rules

import (
	"cmp"
	"slices"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// PlanView is what Semel says about a plan. find returns its intents and their twins, or nil.
func PlanView(p *Plan, find func(id string) *Intent) *intent.PlanView {
	pr := readProgress(p, find)
	v := &intent.PlanView{
		ID: p.ID, Agent: p.Agent, Run: p.Spec.Run, Reason: p.Spec.Reason, OnFailure: p.Spec.OnFailure,
		State: p.State, Version: p.Version, CreatedAt: p.Created, UpdatedAt: p.Updated,
	}
	if p.State == intent.PlanFailed {
		v.Error = p.Error
	}
	for i, step := range p.Spec.Steps {
		sv := intent.StepView{Name: step.Name, Tool: step.Tool, Stands: pr.facts.Steps[i].Stands(), Acknowledged: pr.facts.Steps[i].Acknowledged}
		if it := pr.steps[i]; it != nil {
			sv.Tool, sv.Intent = it.Tool, View(it, pr.outcomes[i])
			if undo := find(intent.UndoID(it.ID)); undo != nil {
				sv.Undo = View(undo, nil)
			}
		}
		v.Steps = append(v.Steps, sv)
	}
	v.Case = pr.awaited(p, find)
	var resumable, contradicted string
	if i, ok := compensate.Resumable(pr.facts); ok {
		resumable, contradicted = pr.steps[i].ID, pr.contradicted(p, i, find)
	} else if p.State == intent.PlanUndone {
		for i := range pr.steps {
			contradicted = cmp.Or(contradicted, pr.contradicted(p, i, find))
		}
	}
	v.Next, v.Advice = advisePlan(p.State, p.Error, resumable, contradicted)
	return v
}

// awaited is the open case that a plan waits on: its own, or one of the step at which it stands.
func (pr progress) awaited(p *Plan, find func(string) *Intent) *intent.CaseRef {
	cases := p.Cases
	if at := compensate.Next(pr.facts).Step; len(cases) == 0 && at >= 0 && pr.outcomes[at] != nil {
		cases = pr.outcomes[at].Cases
		if undo := find(intent.UndoID(pr.steps[at].ID)); undo != nil {
			cases = slices.Concat(undo.Cases, cases)
		}
	}
	for i := range cases {
		if cases[i].Kind != intent.CaseContradiction {
			return &cases[i].CaseRef
		}
	}
	return nil
}

// PrunedPlanView is what is left to say of a plan after pruning.
func PrunedPlanView(c dedupe.Claim) *intent.PlanView {
	v := PrunedView(c)
	return &intent.PlanView{ID: c.ID, Agent: c.Agent, Run: c.Run, State: intent.PlanState(c.FinalState), Pruned: true,
		Steps: []intent.StepView{}, Next: v.Next, Advice: v.Advice}
}

func (t *tx) planView(p *Plan) *intent.PlanView { return PlanView(t.plan(p.ID), t.intent) }

// BriefPlan is [Brief] for a plan. Its intents share the room for results, so a
// long plan says less of each.
func BriefPlan(v *intent.PlanView, room int) *intent.PlanView {
	brief := *v
	brief.Reason, brief.Steps = clip(v.Reason, maxEventReason), slices.Clone(v.Steps)
	share := room / (2 * max(len(v.Steps), 1))
	shorten := func(view *intent.View) *intent.View {
		if view == nil {
			return nil
		}
		view = Brief(view, share)
		view.Reason, view.Run, view.Advice = "", "", ""
		if view.Error != nil {
			view.Error = &intent.Failure{Code: view.Error.Code, Message: clip(view.Error.Message, share/6)}
		}
		return view
	}
	for i, step := range brief.Steps {
		brief.Steps[i].Intent, brief.Steps[i].Undo = shorten(step.Intent), shorten(step.Undo)
	}
	return &brief
}
