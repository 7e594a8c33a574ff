package check

import (
	"slices"
	"strconv"
	"time"
)

// What gives a budget an account for each of its values.
const (
	PerAgent = "agent"
	PerLine  = "line"
)

// A Budget bounds what some tools spend in a window.
type Budget struct {
	Name, Per string
	Tools     []string
	Max       int
	Window    time.Duration
	// Sums says that a call spends its amount, and not 1.
	Sums, Refuses bool
}

func (b *Budget) covers(it *Intent) bool {
	return it.Tool != nil && slices.Contains(b.Tools, it.Tool.Name)
}

// cost is not positive for a call that cannot be counted.
func (b *Budget) cost(args Args) int {
	if b.Sums {
		return args.Amount
	}
	return 1
}

func (b *Budget) account(it *Intent) string {
	switch b.Per {
	case PerAgent:
		return it.Agent
	case PerLine:
		return strconv.Itoa(it.Args.Line)
	}
	return ""
}

// letsPass reports whether the owner had let an attempt exceed the budget, since its intent was last replayed.
func (b *Budget) letsPass(it *Intent, attempt *Call) bool {
	return !b.Refuses && slices.ContainsFunc(it.approvalsBy(it.Tool.Owner, attempt.Began), func(a Approval) bool {
		replayedSince := func(r Request) bool { return r.Kind == "replay" && a.At < r.At && r.At <= attempt.Began }
		return slices.Contains(a.Exceeds, b.Name) && !slices.ContainsFunc(it.Requests, replayedSince)
	})
}

// A payment is the earliest effect of an intent in the provider's books, as a budget counts it.
type payment struct {
	began, done Time
	cost        int
	letPass     bool
}

// paymentOf is zero if the intent had no effect, or had it from an older consumer.
func (b *Budget) paymentOf(it *Intent) payment {
	earliest := Record{Done: Never}
	for _, r := range it.Records {
		if !r.Fails && r.Done < earliest.Done {
			earliest = r
		}
	}
	if earliest.Done == Never || it.Attempts[earliest.Attempt].imported() {
		return payment{}
	}
	a := it.Attempts[earliest.Attempt]
	return payment{a.Began, earliest.Done, max(b.cost(a.Args), 0), b.letsPass(it, a)}
}

// sharers lists the other intents that spend from an intent's account.
func (c *checker) sharers(b *Budget, it *Intent) []*Intent {
	return slices.DeleteFunc(slices.Clone(c.Intents), func(other *Intent) bool {
		return other == it || !b.covers(other) || b.account(other) != b.account(it)
	})
}

// budgets holds an intent's attempts and its effect against the provider's books.
func (c *checker) budgets(it *Intent) {
	for _, b := range c.Budgets {
		if !b.covers(it) {
			continue
		}
		var others []payment
		for _, other := range c.sharers(b, it) {
			others = append(others, b.paymentOf(other))
		}
		c.window(b, it, others)
		c.room(b, it, others)
	}
}

// window checks the window that ends with an intent's effect, leaving out what the owner let pass.
func (c *checker) window(b *Budget, it *Intent, others []payment) {
	own := b.paymentOf(it)
	if own.cost == 0 || own.letPass {
		return
	}
	total := own.cost
	for _, p := range others {
		if !p.letPass && own.done-b.Window < p.done && p.done <= own.done {
			total += p.cost
		}
	}
	if total > b.Max {
		c.fail(authorized, it, "brought the effects of one window to %d, and the budget %s allows %d", total, b.Name, b.Max)
	}
}

// room checks each attempt that follows no other, or a wait for a person. It must fit
// beside the effects of the last window and those on their way, whoever let them pass.
func (c *checker) room(b *Budget, it *Intent, others []payment) {
	for i, a := range it.Attempts {
		if a.imported() || b.letsPass(it, a) || i > 0 && !it.Attempts[i-1].imported() && !it.wasSetAside(it.Attempts[i-1].Began, a.Began) {
			continue
		}
		total := b.cost(a.Args)
		if total <= 0 {
			c.fail(authorized, it, "began attempt %d, which the budget %s cannot count", i+1, b.Name)
		}
		for _, p := range others {
			if p.began < a.Began && a.Began-b.Window < p.done {
				total += p.cost
			}
		}
		if total > b.Max {
			c.fail(authorized, it, "began attempt %d with no room: it makes %d, and the budget %s allows %d", i+1, total, b.Name, b.Max)
		}
	}
}

// wasSetAside reports whether an intent became dead or held between two times.
func (it *Intent) wasSetAside(from, until Time) bool {
	return slices.ContainsFunc(it.Said, func(s Said) bool { return from < s.At && s.At <= until && (s.State == "dead" || s.State == "held") })
}

// mayHaveSpent is the most that an intent can count for at a time.
func (b *Budget) mayHaveSpent(it *Intent, at Time) int {
	attempts, said := it.begunBy(at), saidAt(it.Said, at)
	if len(attempts) == 0 {
		return 0
	}
	last := attempts[len(attempts)-1]
	isOpen := inDoubt(said.State) || said.State == "ready" && !it.wasSetAside(last.Began, at)
	if last.imported() || !isOpen && (said.State != "succeeded" || said.At <= at-b.Window) {
		return 0
	}
	return max(b.cost(last.Args), 0)
}

// mayBeOverBudget reports whether, at a time, an intent can have lacked room in a budget that refuses, or in one that holds.
func (c *checker) mayBeOverBudget(it *Intent, at Time, refuses bool) bool {
	return slices.ContainsFunc(c.Budgets, func(b *Budget) bool {
		if !b.covers(it) || b.Refuses != refuses {
			return false
		}
		cost := b.cost(it.ArgsAt(at))
		total := cost
		for _, other := range c.sharers(b, it) {
			total += max(b.mayHaveSpent(other, at-1), b.mayHaveSpent(other, at))
		}
		return cost <= 0 || total > b.Max
	})
}

// needlessBudget checks that no budget stood in the way of an intent that fitted.
func (c *checker) needlessBudget(it *Intent) {
	for _, cs := range c.cases[it.ID] {
		if cs.ForBudget && !c.mayBeOverBudget(it, cs.Opened, false) {
			c.fail(unaided, it, "was held at %s, though its budgets had room", cs.Opened)
		}
	}
	if said := saidAt(it.Said, Never); said.Code == "over_budget" && !c.mayBeOverBudget(it, said.At, true) {
		c.fail(truthful, it, "failed as over_budget at %s, though its budgets had room", said.At)
	}
}
