package check

import "slices"

// The checks in this file hold approvals and stops against what people wrote down of their own acts.

// An Approval is one that a person gave, and that Semel took.
type Approval struct {
	At       Time
	By, Role string
	// Args are those that the person saw, with any change of their own.
	Args Args
	// Exceeds names the budgets that they were asked to let it exceed.
	Exceeds []string
}

// An Amendment is a person's change to an intent's arguments.
type Amendment struct {
	At     Time
	Before Args
}

// ArgsAt gives the arguments that an intent had at a time.
func (it *Intent) ArgsAt(at Time) Args {
	for _, a := range it.Amendments {
		if a.At > at {
			return a.Before
		}
	}
	return it.Args
}

// AskedArgs gives the arguments as its agent sent them.
func (it *Intent) AskedArgs() Args { return it.ArgsAt(-1) }

// amendedAt is when its arguments last changed, up to a time. It is 0 if they had not.
func (it *Intent) amendedAt(by Time) (at Time) {
	for _, a := range it.Amendments {
		if a.At <= by {
			at = a.At
		}
	}
	return at
}

// lastCallsAttempts lists the attempts that began after its last amendment.
func (it *Intent) lastCallsAttempts() []*Call {
	return it.Attempts[len(it.begunBy(it.amendedAt(Never)-1)):]
}

// approvalsBy lists the approvals that a role had given, by a time, of the arguments that the intent had then.
func (it *Intent) approvalsBy(role string, by Time) []Approval {
	return slices.DeleteFunc(slices.Clone(it.Approvals), func(a Approval) bool {
		return a.Role != role || a.At > by || a.At < it.amendedAt(by) || a.Args != it.ArgsAt(by)
	})
}

// approvedBy reports whether a role had approved an intent by a time, for another reason than a budget.
func (it *Intent) approvedBy(role string, by Time) bool {
	return slices.ContainsFunc(it.approvalsBy(role, by), func(a Approval) bool { return a.Exceeds == nil })
}

// ApproversOf is how many different people must approve a call of the tool.
func (t *Tool) ApproversOf(args Args) int {
	switch {
	case t.ApproveOver == 0 || args.Amount <= t.ApproveOver:
		return 0
	case args.Amount < 2*t.ApproveOver:
		return 1
	}
	return max(t.Approvers, 1)
}

// approved reports whether the approvals given by one time cover an attempt at another, or none is needed.
func (it *Intent) approved(by, at Time) bool {
	people := map[string]bool{}
	for _, a := range it.approvalsBy(Approver, by) {
		if it.Tool.ValidFor == 0 || at < a.At+it.Tool.ValidFor {
			people[a.By] = true
		}
	}
	return len(people) >= it.Tool.ApproversOf(it.ArgsAt(by))
}

func (c *checker) isStopped(it *Intent, at Time) bool {
	_, stopped := spanAt(c.AgentStops, it.Agent, at)
	return stopped
}

// amendments checks that an answer says that arguments differ if a person has changed them, and only then or for a duplicate.
func (c *checker) amendments(it *Intent) {
	for _, told := range it.Told {
		switch amended := it.amendedAt(told.At) > 0; {
		case amended && !told.Differs:
			c.fail(believed, it, "was answered at %s with no word that a person had changed it", told.At)
		case !amended && told.Differs && told.State != "duplicate":
			c.fail(believed, it, "was said to differ at %s, though nobody had changed it", told.At)
		}
	}
}
