package check

import (
	"slices"
	"time"
)

// standIn is the intent that in the end stands for this one's effect.
func (c *checker) standIn(it *Intent) *Intent { return c.standInAt(it, Never) }

// standInAt is the one that did so at a time. A twin may later turn out to be a duplicate itself.
func (c *checker) standInAt(it *Intent, at Time) *Intent {
	for range c.Intents {
		twin := c.byID[saidAt(it.Said, at).SameAs]
		if twin == nil {
			break
		}
		it = twin
	}
	return it
}

// twins checks an intent against those that were attempted before it. Imports and undos are left to [checker.action].
func (c *checker) twins(it *Intent) {
	if said := saidAt(it.Said, Never); said.State == "duplicate" {
		c.duplicate(it, said)
	}
	attempts := it.lastCallsAttempts()
	if len(attempts) == 0 || !c.writes(it) || it.Undoes != nil || it.Origin == Imported {
		return
	}
	began := attempts[0].Began
	for _, old := range c.Intents {
		if !c.writes(old) || !everAlike(old, it) || len(old.lastCallsAttempts()) == 0 || old.lastCallsAttempts()[0].Began >= began || old.Undoes != nil || old.Origin == Imported {
			continue
		}
		equal := shareCall(old, it)
		questioned := old.first("unknown", "pending", "dead") < it.recorded() && old.ended() > began
		if equal && questioned && !it.approvedBy(it.Tool.Owner, began) {
			c.fail(twins, it, "was sent with no approval, while the equal %s was in question", old)
		}
		if within := twinFor(old, it, equal); within > 0 && c.stillTwin(old, within, began) {
			c.repeat(it, old, began)
		}
	}
}

// twinFor is how long after its success one intent is a twin of another, whatever has happened to it.
func twinFor(old, it *Intent, equal bool) time.Duration {
	switch sameAgent := equal && old.Agent == it.Agent; {
	case shareEffect(old, it), sameAgent && old.Run != "" && old.Run == it.Run:
		return old.Tool.Within
	case sameAgent && it.Minted > 0:
		return old.Minted
	}
	return 0
}

func (c *checker) stillTwin(it *Intent, within time.Duration, at Time) bool {
	undo := c.byID[it.ID+"~undo"]
	return it.first("failed", "duplicate") > at && it.first("succeeded") > at-within && (undo == nil || undo.first("succeeded") > at)
}

// repeat checks an intent that was attempted while it had a twin. One of the two must have meant a second effect.
func (c *checker) repeat(it, old *Intent, began Time) {
	oldRepeats := old.RepeatOf != "" && old.Attempts[0].Began > it.recorded()
	approved := it.approvedBy(it.Tool.Owner, began)
	switch {
	case approved && c.mayBeWithdrawn(old, began):
	case it.Plan != nil && it.Plan == old.Plan:
		if it.Tool.ApproveRepeats && !approved {
			c.fail(twins, it, "repeated %s, of its own plan, with no approval", old)
		}
	case c.repeatsOwnStepAfter(it, old):
	case it.RepeatOf == old.RepeatOf, it.RepeatOf == "" && !oldRepeats:
		c.fail(twins, it, "was sent, though %s asks for the same effect", old)
	case it.RepeatOf == old.ID && old.Attempts[0].Began < it.recorded() && it.Tool.ApproveRepeats && !approved:
		c.fail(twins, it, "repeated %s with no approval", old)
	}
}

// repeatsOwnStepAfter reports whether a step repeats an earlier one of its own plan, which borrowed old or was itself checked against that.
func (c *checker) repeatsOwnStepAfter(it, old *Intent) bool {
	return it.Plan != nil && slices.ContainsFunc(c.alike(it, it.recorded()), func(step *Intent) bool {
		made := c.standIn(step)
		return step.Plan == it.Plan && (made == old || len(made.Attempts) > 0 && made.Attempts[0].Began > old.Attempts[0].Began)
	})
}

// duplicate checks that work was not dropped for a twin that is none.
func (c *checker) duplicate(it *Intent, said Said) {
	switch twin := c.byID[said.SameAs]; {
	case twin == nil:
		c.fail(twins, it, "is a duplicate of %q, which nobody asked for", said.SameAs)
	case !c.mayBeTwins(it, twin), it.Undoes != nil:
		c.fail(twins, it, "is a duplicate of %s, which asks for another effect", twin)
	case twin.first("failed", "duplicate") < said.At && !c.contradicted(twin, said.At):
		c.fail(twins, it, "is a duplicate of %s, which had already ended with no effect", twin)
	}
}

// mayBeTwins reports whether two intents are alike, or the other stands for an amended intent that is like the first.
func (c *checker) mayBeTwins(it, other *Intent) bool {
	return everAlike(it, other) || slices.ContainsFunc(c.amended, func(link *Intent) bool { return c.standIn(link) == other && everAlike(it, link) })
}

// contradicted reports whether, by a time, a person had been told that evidence went against an intent's end.
func (c *checker) contradicted(it *Intent, by Time) bool {
	return slices.ContainsFunc(c.cases[it.ID], func(cs *Case) bool { return cs.Kind == "contradiction" && cs.Opened <= by })
}

// revisits checks that no replay or recovery, unless forced, revived an intent whose place another had taken.
func (c *checker) revisits(it *Intent) {
	for _, r := range it.Requests {
		if r.Kind != "replay" && r.Kind != "recover" || r.Force {
			continue
		}
		before := r.At - 1
		for _, other := range c.Intents {
			switch state := other.state(before); {
			case other.RepeatOf == it.ID && !slices.Contains([]string{"", "failed"}, state):
				c.fail(twins, it, "was revived at %s, though %s was sent as its repeat", r.At, other)
			case r.Kind == "replay" && sameLine(it, other) && other.recorded() > it.recorded() && state == "succeeded" && !other.onlyImportedBy(before):
				c.fail(order, it, "was replayed at %s, though %s had overtaken it", r.At, other)
			}
		}
	}
}
