package check

import (
	"net/http"
	"slices"
)

// authority checks that each attempt sent what was asked for, while that was allowed.
func (c *checker) authority(it *Intent) {
	for i, a := range it.Attempts {
		want := it.ArgsAt(a.Began)
		if it.From != nil && c.standIn(it.From).owns(a.Args.Ref) {
			want.Ref = a.Args.Ref
		}
		switch n := i + 1; {
		case a.imported():
		case a.Args != want || it.From != nil && want.Ref == "":
			c.fail(authorized, it, "sent %+v in attempt %d, and had asked for %+v", a.Args, n, want)
		case a.Began > it.asked("cancel"):
			c.fail(authorized, it, "began attempt %d after it was canceled", n)
		case a.Began < it.NotBefore || a.Began >= it.Expires:
			c.fail(authorized, it, "began attempt %d outside the time that its agent gave", n)
		case !a.Permitted && it.Undoes == nil:
			c.fail(authorized, it, "began attempt %d, though its agent may not use the tool", n)
		case !it.approved(a.Began, a.Began):
			c.fail(authorized, it, "began attempt %d with no valid approval by enough people", n)
		case c.isStopped(it, a.Began):
			c.fail(authorized, it, "began attempt %d while its agent was stopped", n)
		}
	}
}

// actors checks that nobody overrode a role that they did not hold.
func (c *checker) actors(it *Intent) {
	if it.ResumedBy != "" && it.ResumedBy != it.Tool.Owner {
		c.fail(authorized, it, "was put in a plan by the role %s, which does not own its tool", it.ResumedBy)
	}
	i := slices.IndexFunc(it.Requests, func(r Request) bool { return r.Kind == "cancel" })
	if it.Undoes == nil || i < 0 || it.Requests[i].ByOperator {
		return
	}
	if at := it.Requests[i].At; !final(it.state(at-1)) && it.Undoes.operatorUndo() < at {
		c.fail(authorized, it, "was canceled by its agent, though an operator had asked for it")
	}
}

// operatorUndo is when an operator first asked for an intent, or its plan, to be undone.
func (it *Intent) operatorUndo() Time {
	if it.Plan != nil {
		return it.Plan.OperatorUndo
	}
	for _, r := range it.Requests {
		if r.Kind == "undo" && r.ByOperator {
			return r.At
		}
	}
	return Never
}

// imported reports whether the attempt is an older consumer's.
func (a *Call) imported() bool { return a.Warrant == Imported }

// onlyImportedBy reports whether it is an import that Semel had not attempted by a time.
func (it *Intent) onlyImportedBy(at Time) bool {
	return it.Origin == Imported && len(it.begunBy(at)) < 2
}

// refused reports whether the executor knew that this attempt did nothing.
func (a *Call) refused() bool {
	return a.Unsent || a.Status >= 400 && a.Status < 500 && a.Status != http.StatusConflict
}

func (a *Call) refusedForGood() bool {
	return a.Status == http.StatusBadRequest || a.Status == http.StatusPaymentRequired
}

// warrants checks that the reason recorded for each attempt was true.
func (c *checker) warrants(it *Intent) {
	clean := 0 // the attempts before this one were shown to have done nothing
	for i, a := range it.Attempts {
		doubts := slices.DeleteFunc(slices.Clone(it.Attempts[clean:i]), func(old *Call) bool { return old.refused() && old.Reported <= a.Began })
		if why := c.unwarranted(it, i, doubts); why != "" {
			c.fail(warranted, it, "began attempt %d by %q, but %s", i+1, a.Warrant, why)
		}
		if i > 0 {
			c.pace(it, i)
		}
		if a.Warrant == "not_executed" || a.Warrant == "operator" {
			clean = i
		}
	}
}

func (c *checker) unwarranted(it *Intent, i int, doubts []*Call) string {
	a := it.Attempts[i]
	switch {
	case (a.Warrant == "first" || a.imported()) != (i == 0):
		return "only the first attempt is the first"
	case i == 0:
		return ""
	case !a.Explained:
		return "the journal gives no reason"
	case it.state(a.Began-1) == "pending" && !c.granted(it, i):
		return "the provider had taken it"
	}
	switch a.Warrant {
	case "operator":
		if !c.granted(it, i) {
			return "no operator granted it"
		}
	case "not_executed":
		if it.effectOf(i) {
			return "an earlier attempt had an effect"
		}
		if slices.ContainsFunc(doubts, func(old *Call) bool { return !c.disproved(it, old, a.Began) }) {
			return "nothing had shown that of an earlier attempt"
		}
	case "same_key":
		for _, old := range doubts {
			if old.Key != a.Key || old.Tool.Account != a.Tool.Account {
				return "an attempt in doubt was another request"
			}
			if a.Deadline > old.Began+min(old.Tool.Retention, a.Tool.Retention)/10*9 {
				return "the key was not sure to last"
			}
		}
	case "repeatable":
		if slices.ContainsFunc(append(doubts, a), func(old *Call) bool { return old.Tool.Effect == Write }) {
			return "the tool was declared to write"
		}
	default:
		return "that is no warrant"
	}
	return ""
}

// granted reports whether the owner allowed attempt i, after the one before it.
func (c *checker) granted(it *Intent, i int) bool {
	return slices.ContainsFunc(c.cases[it.ID], func(cs *Case) bool {
		return cs.Retry && cs.Closed > it.Attempts[i-1].Began && cs.Closed <= it.Attempts[i].Began
	})
}

// disproved reports whether, by a time, the owner or a late enough lookup had spoken against an attempt.
func (c *checker) disproved(it *Intent, a *Call, by Time) bool {
	if a.imported() && it.Said[0].State != "unknown" {
		return true // The owner said so with the import.
	}
	if at, found := c.decided(it.ID, it.Tool.Owner, "not_happened", by); found && at > a.Began {
		return true
	}
	return a.Tool.Settles > 0 && slices.ContainsFunc(it.Lookups, func(l *Call) bool {
		settles := max(a.Tool.Settles, l.Tool.Settles)
		settled := a.Deadline + 2*settles
		if a.Reported <= l.Reported {
			settled = a.Ended + settles
		}
		return l.Empty && l.Reported <= by && l.Began > settled && l.Tool.Settles > 0 && l.Tool.Account == a.Tool.Account
	})
}

// saysNothing reports whether the attempt never left, or met a provider that was busy with its key.
func (a *Call) saysNothing() bool { return a.Unsent || a.Status == http.StatusConflict }

// patientUntil is when the attempts that say nothing begin to count, in a budget that began with this one.
func (a *Call) patientUntil() Time { return a.Began + 10*a.Tool.MaxBackoff }

// isPastBudget reports whether the attempts of a budget certainly left no room for the next.
func isPastBudget(used []*Call, next *Call) bool {
	if len(used) < next.Tool.Attempts {
		return false
	}
	counted := slices.DeleteFunc(slices.Clone(used), (*Call).saysNothing)
	last := used[len(used)-1]
	wasBusy := slices.ContainsFunc(used, func(a *Call) bool { return a.Status == http.StatusConflict })
	return len(counted) >= next.Tool.Attempts || last.Unsent && last.Reported <= next.Began && last.Began >= used[0].patientUntil() && !wasBusy
}

// mayBeOutOfAttempts reports whether, at a time, these attempts can have used up a budget. One that was not reported by then counts.
func mayBeOutOfAttempts(attempts []*Call, t *Tool, at Time) bool {
	counted := slices.DeleteFunc(slices.Clone(attempts), func(a *Call) bool { return a.saysNothing() && a.Reported <= at })
	return len(counted) >= t.Attempts || len(attempts) >= t.Attempts && at >= attempts[0].patientUntil()
}

// pace checks the bounds on an attempt that is not the first.
func (c *checker) pace(it *Intent, i int) {
	a, before := it.Attempts[i], it.Attempts[i-1]
	var renewed Time
	if it.Origin == Imported {
		renewed = it.recorded() + 1
	}
	for _, r := range it.Requests {
		if (r.Kind == "replay" || r.Kind == "recover") && r.At <= a.Began {
			renewed = r.At
		}
	}
	switch {
	case a.Began < min(before.Reported, before.Deadline):
		c.fail(warranted, it, "began attempt %d while the one before was under way", i+1)
	case before.Reported <= before.Deadline && a.Began < before.Ended+before.RetryAfter:
		c.fail(limits, it, "began attempt %d sooner than Retry-After allowed", i+1)
	case a.Warrant != "operator" && isPastBudget(it.Attempts[min(len(it.begunBy(renewed-1)), i):i], a):
		c.fail(limits, it, "began attempt %d beyond its budget", i+1)
	}
	for j := i; j > 0 && it.Attempts[j].Warrant != "operator"; j-- {
		if old := it.Attempts[j-1]; old.refusedForGood() && old.Reported <= a.Began {
			c.fail(warranted, it, "began attempt %d after attempt %d was refused for good", i+1, j)
		}
	}
}
