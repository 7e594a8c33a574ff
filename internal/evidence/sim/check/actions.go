package check

import (
	"slices"
	"strings"
	"time"
)

// The checks in this file count effects by business action. They read what agents and tools
// declared, what agents were told, what people decided and the provider's books, and no record of Semel's.

// action checks that an intent's effect was meant. Each action is meant once, and not at all once a person has denied it.
func (c *checker) action(it *Intent) {
	_, attempt := it.effect()
	if attempt == nil || attempt.imported() || !c.writes(it) {
		return
	}
	for _, other := range c.Intents {
		if other == it || other.Action != it.Action || !c.writes(other) {
			continue
		}
		if sign := c.signOfRepeat(other, it, attempt); sign != "" {
			c.fail(meant, it, "(%s) repeated the effect of %s (%s), though %s", it.Origin, other, other.Origin, sign)
		}
		if c.evadesDenial(other, it, attempt) {
			c.fail(meant, it, "took effect with no approval, after a person had denied %s, which asked for the same", other)
		}
	}
}

// signOfRepeat says what showed that an attempt would repeat the effect of first. It is empty if
// the attempt repeated nothing, or if nobody who saw only the two requests could have known.
func (c *checker) signOfRepeat(first, it *Intent, attempt *Call) string {
	effect, firstAttempt := first.effect()
	if firstAttempt == nil || firstAttempt.Began > attempt.Began || c.undoneBy(first, attempt.Began) || first.correctedBy(attempt.Began) {
		return ""
	}
	asked := max(it.sent(), it.amendedAt(Never))
	if it.Origin == Imported { // Nobody knows when the older consumer was asked.
		asked = attempt.Began
	}
	if pruned := first.asked("prune"); asked < pruned && pruned < attempt.Began {
		return "" // An operator had the first forgotten while the second waited.
	}
	switch tie, lasts := declaredTie(first, it); {
	case tie != "" && asked < effect.Done+lasts:
		return tie
	case !sameCall(first, it):
	case first.unansweredAt(asked):
		return "it was sent while the same request had no clear answer"
	case firstAttempt.imported() && first.unansweredAt(attempt.Began):
		return "it was attempted while the same request had been imported with no clear answer"
	}
	return ""
}

// declaredTie says how agents and tools have declared two requests to be for one effect, and for how long after the first's.
func declaredTie(first, second *Intent) (how string, lasts time.Duration) {
	switch sameSender := shareCall(first, second) && first.Agent == second.Agent; {
	case sameEffect(first, second):
		return "both have one same_effect key", first.Tool.Within
	case sameSender && first.Run != "" && first.Run == second.Run:
		return "both make one request in one run", first.Tool.Within
	case sameSender && first.Minted > 0 && second.Minted > 0:
		return "both make one request under ids that a door made up", first.Minted
	}
	return "", 0
}

// unansweredAt reports whether, at a time, an intent's agent had reason to doubt its outcome and had been told of no end.
func (it *Intent) unansweredAt(at Time) bool {
	overdue := func(a *Call) bool { return a.Deadline < at && at < a.Reported }
	return it.heard("succeeded", "failed", "duplicate") > at && (it.heard("unknown", "pending", "dead") < at || slices.ContainsFunc(it.Attempts, overdue))
}

// evadesDenial reports whether an attempt did, with nobody asked, what a person had lately denied under another id.
func (c *checker) evadesDenial(denied, it *Intent, attempt *Call) bool {
	at := c.firstChoice(denied, "deny")
	if at > it.sent() || !sameEffect(denied, it) && !it.replaces(denied) {
		return false
	}
	return attempt.Began < at+denied.Tool.Within && c.firstChoice(it, "approve") > attempt.Began
}

// replaces reports whether an intent is a later try of the same step as another. A try's id is PLAN~STEP, or that and its number.
func (it *Intent) replaces(other *Intent) bool {
	if it.Plan == nil || it.Plan != other.Plan || it.Undoes != nil || other.Undoes != nil || other.recorded() >= it.recorded() {
		return false
	}
	return strings.Split(it.ID, "~")[1] == strings.Split(other.ID, "~")[1]
}

// firstChoice is when any person first made this choice about an intent.
func (c *checker) firstChoice(it *Intent, choice string) Time {
	for _, cs := range c.cases[it.ID] {
		if cs.Choice == choice {
			return cs.Closed
		}
	}
	return Never
}

// secondRequest checks that a request for an action of its own was not taken for a copy, and was put to no owner,
// if every request like it had succeeded before it was sent, and it names the one to which it is tied, if there is one.
func (c *checker) secondRequest(it *Intent) {
	if it.Origin != Second || it.Tool == nil || it.Amendments != nil {
		return
	}
	judged := min(it.ended(), it.first("running"))
	for _, other := range c.alike(it, judged) {
		tie, _ := declaredTie(other, it)
		mayBeUndone := other.Plan != nil || other.asked("undo") < judged
		if other.heard("succeeded") > it.sent() || other.Amendments != nil || tie != "" && (it.RepeatOf != other.ID || it.Tool.ApproveRepeats || mayBeUndone) {
			return
		}
	}
	// An import or a contradiction may turn up between two attempts.
	if it.heard("duplicate") != Never && !c.turnedUp(c.standInAt(it, it.ended()), it.ended()) {
		c.fail(unaided, it, "is a second request after a clean success, and was taken for a copy")
	}
	if slices.ContainsFunc(c.cases[it.ID], func(cs *Case) bool {
		return cs.Kind == "approval" && cs.Role != Approver && !cs.ForBudget && cs.Opened <= judged
	}) {
		c.fail(unaided, it, "is a second request after a clean success, and was held for a person")
	}
}
