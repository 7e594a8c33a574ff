package rules

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// Outlook works out the parts of an open case that change with no commit to it: what a retry would meet, whose
// approvals have not lapsed, and how full its budgets are. It changes nothing. The answer is the case with those filled in.
type Outlook struct{ Case *record.Case }

// HasOutlook reports whether an [Outlook] could add anything to a case.
func HasOutlook(c *record.Case) bool {
	return isOpen(c) && (c.Kind == intent.CaseUnknownOutcome || c.Need != nil && len(c.ApprovedBy)+len(c.Need.Budgets) > 0)
}

// Keys implements [Request].
func (o Outlook) Keys(cat *catalog.Catalog) []record.Key {
	return append(toolKeys(cat, o.Case.Tool), intentKey(o.Case.Subject), record.FlowKey.Of(o.Case.Tool))
}

func (o Outlook) answer(t *tx) (*intent.Case, error) {
	told, it := o.Case.Case, t.intent(o.Case.Subject)
	switch {
	case it == nil || it.State.Final() || it.Running(): // It has moved on since the case was read.
	case told.Kind == intent.CaseUnknownOutcome:
		told.RetryObstacle = t.retryObstacle(it)
	default:
		counted := t.approversNow(it, o.Case.Need)
		told.ApprovedBy = slices.DeleteFunc(slices.Clone(told.ApprovedBy), func(name string) bool { return !slices.Contains(counted, name) })
		told.Overruns = t.overruns(it, o.Case.Need.Budgets)
	}
	return &told, nil
}

// retryObstacle asks the gate what it would do with an intent in doubt, if a person granted it one more attempt now.
// It returns nil if the attempt would need nothing but a slot.
func (t *tx) retryObstacle(it *record.Intent) *intent.Obstacle {
	trial, s := it.Clone(), t.spec(it.Tool)
	trial.Clear(classifier.ByOperator)
	trial.Granted = true
	if trial.Unvetted && s.localTool != nil {
		t.identify(trial, s.localTool)
	}
	permit, r, whyNot := t.gatedPermit(trial, s, t.nextMove(trial, s), true)
	t.forgetCall(it.ID) // The real attempt may get another key.

	waits := func(until string) *intent.Obstacle {
		return &intent.Obstacle{Message: "nothing will be sent until " + until}
	}
	switch flow := t.flow(it.Tool); {
	case r.need != nil:
		return waits(fmt.Sprintf("the role %s approves it, because %s", r.need.Role, r.need.Why))
	case r.refusal != nil && r.refusal.Code == intent.CodeNotPermitted:
		return waits("its agent may use the tool again, and an operator replays it")
	case r.postpones():
		return waits("its twins are settled, because " + whyNot)
	case r.refusal != nil && r.refusal.Code == intent.CodeExpired:
		return &intent.Obstacle{Message: "nothing will be sent, because it expired at " + view.Stamp(it.ExpiresAt), Final: true}
	case permit == nil:
		return &intent.Obstacle{Message: "nothing will be sent, because " + whyNot, Final: true}
	case s.localTool == nil && t.hasLapsedApproval(it):
		return waits("it is approved again, because its approval has lapsed")
	case t.isStopped(it.Agent):
		return waits(fmt.Sprintf("the agent %s is resumed", it.Agent))
	case flow.Pause != nil:
		return waits(fmt.Sprintf("the tool %s is resumed", it.Tool))
	case flow.Outage != nil:
		return waits(fmt.Sprintf("the breaker of %s lets a call through", it.Tool))
	}
	return nil
}

// hasLapsedApproval goes by the record alone, for an executor that lacks the tool and so its rule. The last approval is the one that let the intent go.
func (t *tx) hasLapsedApproval(it *record.Intent) bool {
	for _, approval := range slices.Backward(it.PresentApprovals()) {
		if countsForRule(approval) {
			return t.due(approval.Until)
		}
	}
	return false
}

// overruns leaves out a budget against which the intent cannot be counted. The case's summary says why.
func (t *tx) overruns(it *record.Intent, budgets []string) (overruns []intent.Overrun) {
	charges := slices.DeleteFunc(chargesOf(t.catalog, it), func(c charge) bool { return c.err != nil || !slices.Contains(budgets, c.budget.Name) })
	t.need(chargeKeys(charges)...)
	for _, c := range charges {
		most, _ := record.ParseAmount(c.budget.Max) // The catalog has been checked.
		room := new(big.Rat).Sub(most, t.snap.Spent(c.spend.Key()))
		over := new(big.Rat).Sub(c.amount, room)
		overruns = append(overruns, intent.Overrun{Budget: c.budget.Name, Per: c.spend.Per, Amount: atLeastZero(c.amount), Left: atLeastZero(room), Over: atLeastZero(over)})
	}
	return overruns
}

func atLeastZero(amount *big.Rat) json.Number {
	if amount.Sign() < 0 {
		return "0"
	}
	return json.Number(record.FormatAmount(amount))
}
