package check

import (
	"cmp"
	"net/http"
	"slices"
)

// waits reports whether a role has an open case about a subject at Rest. With kinds, it must be one of them.
func (c *checker) waits(subject string, kinds ...string) bool {
	return slices.ContainsFunc(c.cases[subject], func(cs *Case) bool {
		return cs.Role != "" && cs.Opened <= c.Rest && c.Rest < cs.Closed && (kinds == nil || slices.Contains(kinds, cs.Kind))
	})
}

// withRole reports whether a person has been asked what becomes of an intent.
func (c *checker) withRole(it *Intent) bool {
	switch it.state(c.Rest) {
	case "held":
		return c.waits(it.ID, "approval", "correction")
	case "dead":
		return c.waits(it.Tool.Name, "dead_letters")
	case "unknown", "pending":
		return c.waits(it.ID, "unknown_outcome") || c.paused(it)
	case "ready":
		return c.paused(it)
	}
	return false
}

// paused reports whether, at Rest, a person has paused an intent's tool or stopped its agent.
func (c *checker) paused(it *Intent) bool {
	_, paused := spanAt(c.Pauses, it.Tool.Name, c.Rest)
	return paused && c.waits(it.Tool.Name, "tool_stopped") || c.isStopped(it, c.Rest)
}

// rest checks that, long after the last fault, an intent has ended or sits with a role, or is in line behind one that does.
func (c *checker) rest(it *Intent) {
	state := it.state(c.Rest)
	if state == "" || final(state) || c.withRole(it) {
		return
	}
	if state != "ready" || !slices.ContainsFunc(c.Intents, func(head *Intent) bool {
		state := head.state(c.Rest)
		return sameLine(it, head) && (inDoubt(state) || state == "ready") && c.withRole(head)
	}) {
		c.fail(kept, it, "is %s long after the faults stopped, and no role has it", state)
	}
}

// end checks that the operators could settle all that was left.
func (c *checker) end() {
	for _, it := range c.Intents {
		if it.ended() == Never {
			c.fail(kept, it, "is still %s, whatever the operators do", it.state(Never))
		}
	}
	for _, cs := range c.Cases {
		if cs.Closed == Never {
			c.found = append(c.found, &Violation{kept, "the " + cs.Kind + " case of " + cs.Subject + " never closes", []string{cs.Subject}})
		}
	}
}

// needless checks that no person was asked where a warrant or conclusive evidence was to be had.
func (c *checker) needless(it *Intent) {
	for _, cs := range c.cases[it.ID] {
		switch {
		case cs.Kind == "unknown_outcome":
			if why := c.couldGoOn(it, cs.Opened); why != "" {
				c.fail(unaided, it, "went to its owner at %s, though %s", cs.Opened, why)
			}
		case cs.ForBudget, cs.Kind == "approval" && c.followsDenial(it, cs):
		case cs.Kind == "approval" && cs.Role == Approver && it.approved(cs.Opened, cs.Opened):
			c.fail(unaided, it, "was held at %s, though it needed no further approval", cs.Opened)
		case cs.Kind == "approval" && cs.Role == it.Tool.Owner && !c.mayRepeat(it, cs.Opened):
			c.fail(unaided, it, "was held as a repeat, and is none")
		case cs.Kind == "contradiction" && it.Tool.Webhook == ByKey && len(it.Records) > 1 && slices.ContainsFunc(it.Records, func(r Record) bool { return r.Fails }):
			// An event that names only the key cannot say which of the records failed.
		case cs.Kind == "contradiction" && !slices.ContainsFunc(it.Records, func(r Record) bool { return r.Queued && r.Fails }):
			// Late word that work was queued does go against an owner who saw that work fail.
			c.fail(unaided, it, "was called a contradiction at %s, though every contract was kept", cs.Opened)
		}
	}
	for _, s := range it.Said {
		if s.State == "dead" && !c.mayDie(it, s.At) {
			c.fail(unaided, it, "was dead at %s, with attempts left", s.At)
		}
	}
	if inDoubt(it.state(c.Rest)) {
		if why := cmp.Or(c.delivered(it), c.evidence(it)); why != "" {
			c.fail(unaided, it, "is still in doubt long after the faults stopped, though %s", why)
		}
	}
}

// alike lists the other intents, on record by a time, that make the same request or have the same key.
func (c *checker) alike(it *Intent, by Time) (others []*Intent) {
	for _, other := range c.Intents {
		if other != it && other.Tool != nil && other.recorded() <= by && c.mayBeTwins(it, other) {
			others = append(others, other)
		}
	}
	return others
}

// followsDenial reports whether a case is for a role that had denied a twin of its intent, or an earlier try of its step.
func (c *checker) followsDenial(it *Intent, cs *Case) bool {
	return slices.ContainsFunc(c.Intents, func(other *Intent) bool {
		if it.replaces(other) {
			other = c.standIn(other)
		} else if other.Tool == nil || other.recorded() > cs.Opened {
			return false
		} else if tie, _ := declaredTie(other, it); tie == "" && (len(it.Amendments)+len(other.Amendments) == 0 || !everAlike(other, it)) {
			return false
		}
		_, denied := c.decided(other.ID, cs.Role, "deny", cs.Opened)
		return denied
	})
}

// mayRepeat reports whether, at a time, an intent can have had a twin that only a person could weigh.
func (c *checker) mayRepeat(it *Intent, at Time) bool {
	return slices.ContainsFunc(c.alike(it, at), func(other *Intent) bool {
		isMeant := it.RepeatOf != "" || it.Undoes != nil || it.Plan != nil && other.Plan == it.Plan
		return isMeant || it.Plan != nil && c.borrowedByPlanOf(it, other, at) || c.mayBeWithdrawn(other, at) || c.turnedUp(other, at)
	})
}

// borrowedByPlanOf reports whether, at a time, a step of an intent's plan was a duplicate of another intent.
func (c *checker) borrowedByPlanOf(it, other *Intent, at Time) bool {
	return slices.ContainsFunc(c.Intents, func(step *Intent) bool { return step.Plan == it.Plan && c.standInAt(step, at) == other })
}

// turnedUp reports whether, by a time, an intent may have had an effect that Semel did not allow or had ruled out.
func (c *checker) turnedUp(it *Intent, by Time) bool {
	return it.Origin == Imported || c.contradicted(it, by)
}

// couldGoOn says why an intent in doubt needed no person yet, if that is certain.
func (c *checker) couldGoOn(it *Intent, at Time) string {
	t, attempts := it.Tool, it.begunBy(at)
	if len(attempts) == 0 {
		return "it was never sent"
	}
	first, last := attempts[0], attempts[len(attempts)-1]
	latest := at + max(t.MaxBackoff, last.RetryAfter)
	stops := func(a *Call) bool {
		return a.refusedForGood() || a.Status == http.StatusUnauthorized || a.Key != first.Key
	}
	canceled := it.asked("cancel") <= at || it.Plan != nil && it.Plan.MayUndo <= at && saidAt(it.Plan.Said, at).State != "running"
	switch {
	case c.edited(t.Name, "", at), first.imported():
	case it.state(at) == "pending" && it.first("unknown") > at && at < last.Began+ReviewWithin:
		return "the provider was still working on it"
	case t.Lookup && at < first.Began+t.Settles+t.EscalateAfter:
		return "lookups had not had their time"
	case mayBeOutOfAttempts(attempts, t, at), slices.ContainsFunc(attempts, stops), it.first("pending") <= at:
	case slices.ContainsFunc(c.alike(it, at), func(other *Intent) bool { return c.turnedUp(other, at) }):
	case canceled, latest >= it.Expires, !it.approved(at, latest):
	case t.Effect != Write:
		return "it was safe to repeat"
	case latest+t.Timeout <= first.Began+t.Retention/10*9:
		return "its key was still good"
	}
	return ""
}

// mayDie reports whether an intent can have been out of attempts, or have met a fault of the set-up.
func (c *checker) mayDie(it *Intent, at Time) bool {
	attempts := it.begunBy(at)
	return mayBeOutOfAttempts(attempts, it.Tool, at) ||
		it.Origin == Imported && at == it.recorded() || c.edited(it.Tool.Name, "permission", at) || c.edited(it.Tool.Name, "removal", at) ||
		slices.ContainsFunc(attempts, func(a *Call) bool { return a.Status == http.StatusUnauthorized }) ||
		it.Tool.Lookup && slices.ContainsFunc(attempts, func(a *Call) bool { return a.Warrant == "not_executed" }) // one may rest on a lookup
}

// delivered says what a webhook's event had proved by Rest, if anything.
func (c *checker) delivered(it *Intent) string {
	for _, r := range it.Records {
		a := it.Attempts[r.Attempt]
		knowsReference := a.Status == http.StatusAccepted && a.Reported <= c.Rest && len(it.Records) == 1
		switch {
		case it.Tool.Webhook == "" || a.imported() || r.Delivered > c.Rest || it.Tool.Webhook == ByReference && !knowsReference:
		case !r.Fails:
			return "a webhook has told of its effect"
		case len(it.Attempts) == 1:
			return "a webhook has told that its one attempt failed"
		}
	}
	return ""
}

// evidence says what a lookup would prove at Rest, if anything.
func (c *checker) evidence(it *Intent) string {
	t, attempts := c.Tools[it.Tool.Name], it.begunBy(c.Rest)
	if t == nil || !t.Lookup {
		return ""
	}
	var failures, others int
	for _, r := range it.Records {
		switch visible := it.Attempts[r.Attempt].Tool.Account == t.Account; {
		case r.Taken > c.Rest:
		case visible && r.Whole <= c.Rest:
			return "a lookup finds its effect"
		case visible && r.Fails:
			failures++
		default:
			others++
		}
	}
	unbounded := func(a *Call) bool {
		return a.imported() || a.Tool.Settles == 0 || a.Tool.Account != t.Account || a.Key != attempts[0].Key
	}
	switch {
	case others > 0:
	case failures > 0 && len(attempts) == 1:
		return "a lookup shows that its one attempt failed"
	case t.Settles > 0 && it.first("pending") > c.Rest && !slices.ContainsFunc(attempts, unbounded):
		return "a lookup past the settle time shows no effect"
	}
	return ""
}
