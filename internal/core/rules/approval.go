package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

func asksForApproval(c record.Case) bool { return c.Need != nil }

// checkApprovals gives the next reason to hold an intent for a person, among its own and some that are new. If there is
// none, it says when its approval lapses. The tool's rule comes last, because its approval is the one that lapses.
func (t *tx) checkApprovals(it *record.Intent, s spec, more []record.ApprovalNeed, permit *classifier.Permit, at time.Time) ruling {
	if needs := slices.Concat(it.ApprovalNeeds, more); len(needs) > 0 {
		return ruling{need: &needs[0]}
	}
	need, why := t.ruleNeed(it, s)
	if need == nil {
		return ruling{refusal: why}
	}
	given, wanted := approvalsFor(it, need), max(need.Approvers, 1)
	switch {
	case len(given) < wanted:
	case permit.At.After(at): // If it were asked for so early, a new approval could lapse before the attempt too.
		return ruling{}
	case record.IsDue(given[wanted-1].Until, at):
		need.Why = fmt.Sprintf("its approval lapsed at %s", view.Stamp(given[wanted-1].Until))
	default:
		return ruling{until: given[wanted-1].Until}
	}
	return ruling{need: need}
}

// countsForRule reports whether an approval was of the call itself. One that follows a denial is.
func countsForRule(a intent.Approval) bool {
	return a.For == record.ForRule || a.For == record.ForDenial
}

// ruleNeed is what the tool's rule asks for an intent's arguments, or nil if that is nothing. It fails if it cannot tell how many must approve.
func (t *tx) ruleNeed(it *record.Intent, s spec) (*record.ApprovalNeed, *intent.Failure) {
	if s.localTool == nil || s.localTool.Policy.Approval == nil {
		return nil, nil
	}
	rule, call := s.localTool.Policy.Approval, callOf(t.catalog, it)
	need := &record.ApprovalNeed{For: record.ForRule, Role: cmp.Or(rule.Role, s.Owner.Role), ValidFor: rule.ValidFor, Why: "the tool's rule asks for approval"}
	if rule.When != nil {
		switch needed, err := evaluateCall(t, "when", rule, rule.When, call); {
		case err != nil:
			need.Why = fmt.Sprintf("the tool's approval rule cannot be evaluated (%s)", view.Clip(err.Error(), 200))
		case !needed:
			return nil, nil
		}
	}
	if rule.Approvers == nil {
		return need, nil
	}
	switch approvers, err := evaluateCall(t, "approvers", rule, rule.Approvers, call); {
	case err != nil:
		return nil, invalidArgs(fmt.Errorf("they do not say how many people must approve (approval.approvers): %w", err))
	case approvers > tool.MaxApprovers:
		return nil, invalidArgs(fmt.Errorf("they would need %d approvers, and the most is %d", approvers, tool.MaxApprovers))
	case approvers > 1:
		need.Approvers = approvers
		need.Why += fmt.Sprintf(", by %d different people", approvers)
	}
	return need, nil
}

// approvalsFor has each person's latest approval of the present arguments under the tool's rule, the last to lapse first.
func approvalsFor(it *record.Intent, need *record.ApprovalNeed) (given []intent.Approval) {
	for _, approval := range slices.Backward(it.PresentApprovals()) {
		isCounted := slices.ContainsFunc(given, func(other intent.Approval) bool { return other.By == approval.By })
		if isCounted || !countsForRule(approval) || approval.Role != need.Role {
			continue
		}
		if need.ValidFor > 0 { // The rule may have been shortened since the approval was given.
			approval.Until = record.Earliest(approval.Until, approval.At.Add(need.ValidFor))
		}
		given = append(given, approval)
	}
	never := time.Unix(1<<40, 0)
	slices.SortStableFunc(given, func(a, b intent.Approval) int {
		return record.Earliest(b.Until, never).Compare(record.Earliest(a.Until, never))
	})
	return given
}

// approversNow names, in order of name, the people whose approvals count toward a need for several.
func (t *tx) approversNow(it *record.Intent, need *record.ApprovalNeed) (names []string) {
	for _, approval := range approvalsFor(it, need) {
		if need.Approvers > 1 && !t.due(approval.Until) {
			names = append(names, approval.By)
		}
	}
	slices.Sort(names)
	return names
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
	c.Approvers, c.ApprovedBy = need.Approvers, t.approversNow(it, need)
	if !it.IsUndo() && (need.For == record.ForRule || need.For == record.ForDenial || need.For == record.ForBudget) {
		c.Amend = s.Amend
	}
	if it.Amendment != nil {
		asker = "An intent that a person has amended"
	}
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
	switch need.For {
	case record.ForRule:
	case record.ForBudget:
		it.MayExceed = slices.Concat(it.MayExceed, need.Budgets)
	default:
		it.ApprovalNeeds = it.ApprovalNeeds[1:]
	}
}

// otherApprovers names the people, but for one, whose approvals count toward a case.
func (t *tx) otherApprovers(c *record.Case, but string) []string {
	return slices.DeleteFunc(t.approversNow(t.intent(c.Subject), c.Need), func(name string) bool { return name == but })
}

// approveInPart records an approval that leaves its case open. A second one by the same person changes nothing.
func (t *tx) approveInPart(c *record.Case, actor access.Actor, d intent.Decision) *intent.Case {
	if slices.Contains(t.approversNow(t.intent(c.Subject), c.Need), actor.Name) {
		return &c.Case
	}
	it := t.edit(t.intent(c.Subject))
	t.auditDecision(actor, c, d)
	t.approve(it, c.Need, actor.Name, d.Note)
	t.note(it.ID, record.Note{Kind: record.NoteApprovedInPart, About: c.ID, By: actor.Name, Remark: d.Note})
	next := *c
	next.Revision++
	next.ApprovedBy = t.approversNow(it, c.Need)
	it.Cases[slices.IndexFunc(it.Cases, func(other record.Case) bool { return other.ID == c.ID })] = next
	t.writeCase(next, intent.EventCaseApproved)
	return &next.Case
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
	asked := slices.ContainsFunc(it.PresentApprovals(), func(a intent.Approval) bool { return a.For == record.ForDenial }) ||
		slices.ContainsFunc(it.ApprovalNeeds, func(need record.ApprovalNeed) bool { return need.For == record.ForDenial })
	if asked {
		return nil
	}
	id := t.deniedTry(it)
	if holders, _ := t.candidatesHolding(it, deriveMarks(record.DeniedUnder, t.vettingOf(it).twinMarks)); len(holders) > 0 {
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
