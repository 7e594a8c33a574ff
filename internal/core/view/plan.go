package view

import (
	"slices"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// Plan is what Semel says about a plan. find returns its intents and their twins, or nil.
func Plan(p *record.Plan, find func(id string) *record.Intent) *intent.PlanView {
	progress := record.ReadProgress(p, find)
	v := &intent.PlanView{
		ID: p.ID, Agent: p.Agent, Run: p.Spec.Run, Reason: p.Spec.Reason, OnFailure: p.Spec.OnFailure,
		State: p.State, Version: p.Version, CreatedAt: p.Created, UpdatedAt: p.Updated, Case: awaitedCase(progress, find),
	}
	if p.State == intent.PlanFailed {
		v.Error = p.Error
	}
	for i, step := range p.Spec.Steps {
		facts := progress.Facts.Steps[i]
		stands := (facts.Stands() || facts.TwinStands) && !effectIsGone(progress.Outcomes[i])
		stepView := intent.StepView{Name: step.Name, Tool: step.Tool, Stands: stands, Acknowledged: facts.Acknowledged}
		if it := progress.Latest[i]; it != nil {
			stepView.Tool = it.Tool
			stepView.Intent = Intent(it, progress.Outcomes[i])
			if undo := find(intent.UndoID(it.ID)); undo != nil {
				stepView.Undo = Intent(undo, nil)
			}
		}
		v.Steps = append(v.Steps, stepView)
	}
	v.Next, v.Advice = advisePlan(progress, find)
	if p.Erased != nil {
		v.Erased, v.Advice = true, v.Advice+erasedAdvice
	}
	return v
}

func effectIsGone(it *record.Intent) bool { return it != nil && it.EffectIsGone }

// PlanHistory says who asked for a plan, what people did to it, and which states it came to. entries are its journal, oldest first.
func PlanHistory(plan *intent.PlanView, entries []record.Entry) []intent.Happening {
	history := []intent.Happening{happening(record.Note{Kind: record.NoteRecorded, By: plan.Agent}, plan.CreatedAt)}
	state := string(intent.PlanRunning)
	for _, entry := range entries {
		for _, note := range entry.Notes {
			history = append(history, happening(note, entry.At))
		}
		if entry.State != state {
			history = append(history, happening(record.Note{Kind: record.NoteBecame, Finding: entry.State}, entry.At))
		}
		state = entry.State
	}
	return history
}

// awaitedCase is the open case that a plan waits on: its own, or one of the step at which it stands.
func awaitedCase(progress record.Progress, find func(string) *record.Intent) *intent.CaseRef {
	cases := progress.Plan.Cases
	if at := compensate.Next(progress.Facts).Step; len(cases) == 0 && at >= 0 && progress.Outcomes[at] != nil {
		cases = progress.Outcomes[at].Cases
		if undo := find(intent.UndoID(progress.Latest[at].ID)); undo != nil {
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

// BriefPlan is [Brief] for a plan. Its intents share the room for results, so a
// long plan says less of each.
func BriefPlan(v *intent.PlanView, room int) *intent.PlanView {
	share := room / (2 * max(len(v.Steps), 1))
	shorten := func(view *intent.View) *intent.View {
		if view == nil {
			return nil
		}
		view = Brief(view, share)
		view.Reason, view.Run, view.Advice = "", "", ""
		if view.Error != nil {
			view.Error = &intent.Failure{Code: view.Error.Code, Message: Clip(view.Error.Message, share/6)}
		}
		return view
	}
	brief := *v
	brief.Reason = Clip(v.Reason, MaxEventReason)
	brief.Steps = slices.Clone(v.Steps)
	for i, step := range brief.Steps {
		brief.Steps[i].Intent = shorten(step.Intent)
		brief.Steps[i].Undo = shorten(step.Undo)
	}
	return &brief
}
