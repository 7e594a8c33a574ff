package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// A charge is what a call would take from one budget.
type charge struct {
	budget *tool.Budget
	spend  record.Spend
	amount *big.Rat
	// err says that it cannot be worked out, or is negative. There is then no spend.
	err error
}

func chargesOf(cat *catalog.Catalog, it *record.Intent) (charges []charge) {
	for _, b := range cat.BudgetsOf(it.Tool) {
		call := callOf(cat, it)
		c := chargeOf(b, call)
		if args, hadNulls := argsWithoutNulls(it); hadNulls {
			call.Args = encodeArgs(args)
			c = withBareCall(c, chargeOf(b, call))
		}
		charges = append(charges, c)
	}
	return charges
}

// withBareCall takes the account of the call that has no nulls, and the larger of the two sums.
func withBareCall(c, bare charge) charge {
	if bare.err != nil {
		return c
	}
	if c.err == nil && c.amount.Cmp(bare.amount) > 0 {
		bare.amount, bare.spend.Amount = c.amount, c.spend.Amount
	}
	return bare
}

func chargeOf(b *tool.Budget, call intent.Call) charge {
	c := charge{budget: b, amount: big.NewRat(1, 1), spend: record.Spend{Budget: b.Name, Window: b.Window}}
	var per any
	if b.Per != nil {
		value, err := policyValue(call, b.Per, "what names the account (per)")
		if err != nil || value == nil {
			return charge{budget: b, err: errors.New("the arguments name no account (per)")}
		}
		per = record.NumbersAsText(value)
		c.spend.Per = accountLabel(per)
	}
	if b.Sum != nil {
		c.amount, c.err = amountOf(b, call)
	}
	if c.err == nil {
		c.spend.Account, c.spend.Amount = record.AccountMark(b.Name, per), record.FormatAmount(c.amount)
	}
	return c
}

func amountOf(b *tool.Budget, call intent.Call) (*big.Rat, error) {
	value, _ := policyValue(call, b.Sum, "the sum") // With an error there is no value.
	number, _ := value.(json.Number)
	if text, isText := value.(string); isText {
		number = json.Number(text)
	}
	switch amount, ok := record.ParseAmount(number); {
	case !ok:
		return nil, errors.New("the arguments give no number for its sum")
	case amount.Sign() < 0:
		return nil, fmt.Errorf("its sum is negative (%s)", record.FormatAmount(amount))
	default:
		return amount, nil
	}
}

func accountLabel(per any) string {
	text, isText := per.(string)
	if !isText {
		encoded, _ := json.Marshal(per) // It was decoded from JSON.
		text = string(encoded)
	}
	return view.Clip(strings.ReplaceAll(text, "\x00", "\ufffd"), intent.MaxName)
}

func chargeKeys(charges []charge) (keys []record.Key) {
	for _, c := range charges {
		if c.err == nil {
			keys = append(keys, c.spend.Key())
		}
	}
	return keys
}

// checkBudgets rules on an attempt that would begin now. An intent that spends from a budget already needs no more room in it.
func (t *tx) checkBudgets(it *record.Intent, s spec) (r ruling) {
	if len(t.catalog.BudgetsOf(it.Tool)) == 0 {
		return r
	}
	held := it.HeldSpends()
	charges := slices.DeleteFunc(slices.Clone(t.vettingOf(it).charges), func(c charge) bool {
		return slices.ContainsFunc(held, func(spend record.SpendChange) bool { return spend.Budget == c.budget.Name })
	})
	t.need(chargeKeys(charges)...)
	var exceeded, reasons []string
	for _, c := range charges {
		if c.err == nil {
			r.spends = append(r.spends, c.spend)
		}
		why := t.whyOverBudget(c)
		switch {
		case why == "":
		case c.budget.Refuse:
			return ruling{refusal: failure(intent.CodeOverBudget, "%s", why)}
		case !slices.Contains(it.MayExceed, c.budget.Name) || !isApprovedOverBudget(it, s.Owner.Role):
			exceeded = append(exceeded, c.budget.Name)
			reasons = append(reasons, why)
		}
	}
	if exceeded != nil {
		return ruling{need: &record.ApprovalNeed{For: record.ForBudget, Role: s.Owner.Role, Budgets: exceeded, Why: strings.Join(reasons, ", and ")}}
	}
	return r
}

// isApprovedOverBudget reports whether the last approval to exceed a budget was this role's. The tool may have another owner by now.
func isApprovedOverBudget(it *record.Intent, role string) bool {
	for _, approval := range slices.Backward(it.PresentApprovals()) {
		if approval.For == record.ForBudget {
			return approval.Role == role
		}
	}
	return false
}

// whyOverBudget is empty if a charge fits.
func (t *tx) whyOverBudget(c charge) string {
	b := c.budget
	if c.err != nil {
		return fmt.Sprintf("it cannot be counted against the budget %q: %v", b.Name, c.err)
	}
	most, _ := record.ParseAmount(b.Max) // The catalog has been checked.
	spent := t.snap.Spent(c.spend.Key())
	if c.amount.Sign() == 0 || new(big.Rat).Add(spent, c.amount).Cmp(most) <= 0 {
		return ""
	}
	return fmt.Sprintf("it would spend %s of the budget %q, which allows %s in %s and has %s spent",
		c.spend.Amount, b.Name, record.FormatAmount(most), view.Duration(b.Window), record.FormatAmount(spent))
}

// startSpending gives an intent the spends of the attempt that is about to begin.
func startSpending(it *record.Intent, more []record.Spend) {
	if it.HeldSpends() == nil {
		it.Spends = nil
	}
	it.Spends = append(slices.Clip(it.Spends), more...)
	it.GaveBack = false
}

// settleSpends starts the window of an intent's spends, now that its effect is known.
func (t *tx) settleSpends(it *record.Intent) {
	if len(it.Spends) > 0 && it.SpentAt.IsZero() {
		it.SpentAt = t.now
	}
}

// updateSpends writes the difference between the spends of two versions of an intent, under the locks of their accounts.
func (t *tx) updateSpends(before, after *record.Intent) {
	changes := record.SpendChanges(before, after)
	var keys []record.Key
	for _, change := range changes {
		keys = append(keys, change.Key())
	}
	for _, spend := range after.Spends {
		if spend.Per == record.ErasedText { // The account's name goes too.
			keys = append(keys, spend.Key())
		}
	}
	t.need(keys...)
	t.out.Spends = append(t.out.Spends, changes...)
}
