package seeded

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/evidence/sim/check"
)

// drawPerson draws one of the three people who hold a role, so the same one often comes twice.
func (w *world) drawPerson(role string) access.Actor {
	person := operator(role)
	person.Name += pick(w.dice, " 1", " 2", " 3")
	return person
}

// A change has the new values of an amendment. An argument that is 0 stays as it is.
type change struct {
	Order  int `json:"order,omitempty"`
	Amount int `json:"amount,omitempty"`
}

func (c change) encode() json.RawMessage {
	if c == (change{}) {
		return nil
	}
	raw, _ := json.Marshal(c) // Numbers always encode.
	return raw
}

func (c change) appliedTo(args check.Args) check.Args {
	args.Order, args.Amount = cmp.Or(c.Order, args.Order), cmp.Or(c.Amount, args.Amount)
	return args
}

// drawChange draws nothing, another amount, or the order and amount of another intent.
func (w *world) drawChange(it *check.Intent, percent int) (c change) {
	if !it.Tool.Amends || !w.chance(percent) {
		return c
	}
	c.Amount = pick(w.dice, small, large+small, 2*large, 3*large)
	others := slices.DeleteFunc(slices.Clone(w.history.Intents), func(other *check.Intent) bool {
		return other.Tool != it.Tool || other.Args.Line != it.Args.Line || other.Args.Order == it.Args.Order
	})
	if len(others) > 0 && it.Undoes == nil && w.chance(50) {
		other := pick(w.dice, others...)
		c = change{Order: other.Args.Order, Amount: other.Args.Amount}
	}
	return c
}

// noteChange writes down an amendment that Semel has taken.
func (w *world) noteChange(it *check.Intent, c change, how string) {
	args := c.appliedTo(it.Args)
	if args == it.Args {
		return
	}
	if args.Order != it.Args.Order {
		it.Action = w.newID("a")
		w.tally.add("amendments", "to another intent's order")
	}
	it.Amendments = append(it.Amendments, check.Amendment{At: w.Elapsed(), Before: it.Args})
	it.Args = args
	w.tally.add("amendments", how)
	w.say(it.ID, "is amended %s to %+v", how, args)
}

// noteApproval writes down what a person has approved: what the case showed them, with their own change.
func (w *world) noteApproval(c *record.Case, by string, changed change) {
	it := w.intents[c.Subject]
	approval := check.Approval{At: w.Elapsed(), By: by, Role: c.Role, Args: changed.appliedTo(it.ArgsAt(w.cases[c.ID].Opened)), Exceeds: c.Need.Budgets}
	it.Approvals = append(it.Approvals, approval)
	w.say(it.ID, "%s approves %+v, and lets it exceed %v", by, approval.Args, approval.Exceeds)
	if approval.Exceeds != nil {
		w.tally.add("acts", "let pass a budget")
	}
	w.noteChange(it, changed, "by an approver")
}

// askNextApprover has somebody come to a case that an approval has left open. In a storm that approval may lapse first.
func (w *world) askNextApprover(c *record.Case) {
	w.tally.add("acts", "approve in part")
	if w.stormy {
		w.inStorm(w.tail(time.Second, stormFor), func() { w.decide(c) })
	} else {
		w.After(time.Second, func() { w.decide(c) })
	}
}
