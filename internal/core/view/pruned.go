package view

import (
	"fmt"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// Summarize is what pruning keeps of an intent that has this view.
func Summarize(it *record.Intent, v *intent.View) record.Summary {
	summary := record.Summary{Created: v.CreatedAt, Updated: v.UpdatedAt, Attempts: v.Attempts, Reference: v.Reference, Code: it.Code(),
		SameAs: v.SameAs, Differs: v.Differs, Amended: v.Amended, Contradicted: v.Contradicted, Undone: v.Undone, OnlyAccepted: it.OnlyAccepted,
		Erased: it.Erased, Stop: it.Undo == record.UndoAcknowledged || it.EffectIsGone}
	summary.LapsedApprovals = len(it.Approvals) - len(it.PresentApprovals())
	for _, approval := range it.Approvals {
		approval.Note = ""
		summary.Approvals = append(summary.Approvals, approval)
	}
	return summary
}

// SummarizePlan is what pruning keeps of a plan that has this view.
func SummarizePlan(v *intent.PlanView) record.Summary {
	summary := record.Summary{Created: v.CreatedAt, Updated: v.UpdatedAt, Stop: v.State == intent.PlanSucceeded && v.Next != intent.UseResult}
	if v.Error != nil {
		summary.Code = v.Error.Code
	}
	return summary
}

// PrunedIntent is what is left to say of an intent after pruning.
func PrunedIntent(c *record.Claim) *intent.View {
	s := c.ReadSummary()
	v := &intent.View{ID: c.ID, Agent: c.Agent, Tool: c.Tool, Run: c.Run, State: intent.State(c.FinalState), Pruned: true, Next: intent.Stop,
		Attempts: s.Attempts, Reference: s.Reference, SameAs: s.SameAs, Differs: s.Differs, Amended: s.Amended, Contradicted: s.Contradicted, Undone: s.Undone,
		Approvers: approvers(s.Approvals[s.LapsedApprovals:]), CreatedAt: s.Created, UpdatedAt: s.Updated}
	if v.State == intent.Succeeded && !s.Stop {
		v.Next = intent.UseResult
	}
	if s.Code != "" {
		v.Error = &intent.Failure{Code: s.Code, Message: "its details have been pruned"}
	}
	var caveat string
	switch {
	case s.Contradicted:
		caveat = ", but later evidence went against that"
	case len(s.Amended) > 0 && (s.SameAs == "" || len(s.Differs) == 0):
		caveat = ", after a person had changed some of its arguments"
	case len(s.Differs) > 0:
		caveat = fmt.Sprintf(" of %q, but %s", s.SameAs, WhyNotServed(s.Differs))
	case s.Undone:
		caveat = ", and the effect was later undone"
	case s.Stop:
		caveat = ", but an effect of it was later taken back, or corrected by a person"
	case s.OnlyAccepted:
		caveat = ", which says only that the provider accepted it"
	}
	v.Advice = fmt.Sprintf("This ended long ago as %s%s. Its details are no longer kept. Do not send it again.", v.State, caveat)
	return v
}

// PrunedPlan is what is left to say of a plan after pruning.
func PrunedPlan(c *record.Claim) *intent.PlanView {
	v := PrunedIntent(c)
	return &intent.PlanView{ID: c.ID, Agent: c.Agent, Run: c.Run, State: intent.PlanState(c.FinalState), Pruned: true,
		Steps: []intent.StepView{}, Error: v.Error, Next: v.Next, Advice: v.Advice, CreatedAt: v.CreatedAt, UpdatedAt: v.UpdatedAt}
}
