package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

func asksForApproval(c record.Case) bool { return c.Need != nil }

// checkApprovals gives the next reason to hold an intent for a person, among its own and some that are new. If there is
// none, it says when its approval lapses. The tool's rule comes last, because its approval is the one that lapses.
func (t *tx) checkApprovals(it *record.Intent, s spec, more []record.ApprovalNeed, permit *classifier.Permit, at time.Time) (*record.ApprovalNeed, time.Time) {
	if needs := slices.Concat(it.ApprovalNeeds, more); len(needs) > 0 {
		return &needs[0], time.Time{}
	}
	if permit.At.After(at) && slices.ContainsFunc(it.Approvals, countsForRule) {
		return nil, time.Time{} // If it were asked for so early, a new approval could lapse before the attempt too.
	}
	return t.checkApprovalRule(it, s, at)
}

// countsForRule reports whether an approval was of the call itself. One that follows a denial is.
func countsForRule(a intent.Approval) bool {
	return a.For == record.ForRule || a.For == record.ForDenial
}

// checkApprovalRule applies the tool's rule to an attempt at a given time. If an
// approval covers that attempt, it returns no need, and the time at which the approval lapses.
func (t *tx) checkApprovalRule(it *record.Intent, s spec, at time.Time) (_ *record.ApprovalNeed, approvedUntil time.Time) {
	if s.localTool == nil || s.localTool.Policy.Approval == nil {
		return nil, time.Time{}
	}
	rule := s.localTool.Policy.Approval
	need := &record.ApprovalNeed{For: record.ForRule, Role: cmp.Or(rule.Role, s.Owner.Role), ValidFor: rule.ValidFor, Why: "the tool's rule asks for approval"}
	if rule.When != nil {
		switch needed, err := rule.When(callOf(t.catalog, it)); {
		case err != nil:
			need.Why = fmt.Sprintf("the tool's approval rule cannot be evaluated (%s)", view.Clip(err.Error(), 200))
		case !needed:
			return nil, time.Time{}
		}
	}
	for _, approval := range it.Approvals {
		if !countsForRule(approval) || approval.Role != need.Role {
			continue
		}
		until := approval.Until
		if rule.ValidFor > 0 { // The rule may have been shortened since the approval was given.
			until = record.Earliest(until, approval.At.Add(rule.ValidFor))
		}
		if !record.IsDue(until, at) {
			return nil, until
		}
		need.Why = fmt.Sprintf("its approval lapsed at %s", view.Stamp(until))
	}
	return need, time.Time{}
}

func (t *tx) holdForApproval(it *record.Intent, s spec, need *record.ApprovalNeed) {
	kind := intent.CaseApproval
	if need.For == record.ForUndo {
		kind = intent.CaseCorrection
	}
	asker := it.Agent
	if it.IsUndo() { // Its agent may never have wanted it.
		asker = "An undo"
	}
	c := t.newCase(kind, it.ID, it.Agent, s, intent.Approve, intent.Deny)
	c.Role = need.Role
	c.Need = need
	c.Summary = fmt.Sprintf("%s asks for %s with %s, as %q. It waits because %s.", asker, it.Tool, view.Clip(string(it.Args.Raw()), 300), it.ID, need.Why)
	t.setState(it, intent.Held)
	t.openCaseOn(it, c)
}

func (t *tx) approve(it *record.Intent, need *record.ApprovalNeed, by, note string) {
	approval := intent.Approval{By: by, At: t.now, Note: note, Role: need.Role, For: need.For}
	if need.ValidFor > 0 {
		approval.Until = t.now.Add(need.ValidFor)
	}
	it.Approvals = append(it.Approvals, approval)
	if need.For != record.ForRule {
		it.ApprovalNeeds = it.ApprovalNeeds[1:]
	}
}

// deny fails an intent. Its twins go to the same role, for as long as it would have been their twin had it succeeded.
func (t *tx) deny(it *record.Intent, role, by, note string) {
	t.fail(it, failure(intent.CodeDenied, "%s denied it: %s", by, note))
	it.DeniedByRole = role
	if len(it.Marks) > 0 {
		it.TwinUntil = t.now.Add(it.TwinFor)
	}
}

func (t *tx) closeApprovalCases(it *record.Intent, why string) {
	it.Cases = t.closeNeedlessCases(it.Cases, why, asksForApproval)
}

// checkDenials asks for an approval if a person has denied a twin of the intent, or an earlier try of its
// step. Otherwise an agent could get round a denial by asking for a little less than the rule's threshold.
func (t *tx) checkDenials(it *record.Intent, local *tool.Tool) []record.ApprovalNeed {
	asked := slices.ContainsFunc(it.Approvals, func(a intent.Approval) bool { return a.For == record.ForDenial }) ||
		slices.ContainsFunc(it.ApprovalNeeds, func(need record.ApprovalNeed) bool { return need.For == record.ForDenial })
	if asked {
		return nil
	}
	id := t.deniedTry(it)
	if holders, _ := t.candidatesHolding(it, under(record.DeniedUnder, t.vettingOf(it).twinMarks)); len(holders) > 0 {
		id = holders[0].Intent
	}
	if id == "" {
		return nil
	}
	need := record.ApprovalNeed{For: record.ForDenial, Role: local.Policy.Owner.Role, Why: fmt.Sprintf("%q asked for the same effect, and a person denied it", id)}
	if denied := t.intent(id); denied != nil {
		need.Role = cmp.Or(denied.DeniedByRole, need.Role)
	}
	if rule := local.Policy.Approval; rule != nil { // This approval also counts for the rule.
		need.ValidFor = rule.ValidFor
	}
	return []record.ApprovalNeed{need}
}

// deniedTry names an earlier try of an intent's step that a person denied. It is empty if there is none.
func (t *tx) deniedTry(it *record.Intent) string {
	p := t.planOf(it.ID)
	if p == nil || p.Resumes == 0 || it.IsUndo() {
		return ""
	}
	i, try := locateTry(record.ReadProgress(p, t.intent), it.ID)
	for earlier := 1; earlier < try; earlier++ {
		outcome := t.intent(intent.StepID(p.ID, p.Spec.Steps[i].Name, earlier))
		if outcome = cmp.Or(t.twinOf(outcome), outcome); outcome.Code() == intent.CodeDenied {
			return outcome.ID
		}
	}
	return ""
}
