package check

import (
	"fmt"
	"slices"
)

func (c *checker) failPlan(promise string, p *Plan, format string, args ...any) {
	c.found = append(c.found, &Violation{promise, p.ID + " " + fmt.Sprintf(format, args...), []string{p.ID}})
}

// done reports whether some try of a step, or its twin, had succeeded by a time.
func (c *checker) done(tries []*Intent, by Time) bool {
	return slices.ContainsFunc(tries, func(it *Intent) bool { return c.standIn(it).first("succeeded") <= by })
}

// fellShort reports whether, by a time, a try had failed, or its agent could have been told that its twin did not do what it asks for.
func (c *checker) fellShort(try *Intent, by Time) bool {
	twin := c.standIn(try)
	unserved := twin != try && twin.first("succeeded") <= by && (!serves(twin, try) || try.HostCallID != twin.HostCallID || try.Spelling != twin.Spelling || c.mayBeWithdrawn(twin, by))
	return twin.first("failed") <= by || unserved
}

// mayBeWithdrawn reports whether, by a time, an intent's undo had been asked for, or its plan had begun to undo.
func (c *checker) mayBeWithdrawn(it *Intent, by Time) bool {
	return it.asked("undo") <= by || it.Plan != nil && slices.ContainsFunc(it.Plan.Said, func(s Said) bool {
		return s.At <= by && it.Plan.MayUndo <= s.At && s.State != "running" && s.State != "succeeded"
	})
}

// stands reports whether a step has an effect that, by a time, was not undone and that nobody had taken over.
func (c *checker) stands(it *Intent, by Time) bool {
	if undo := c.byID[it.ID+"~undo"]; !it.hadEffect() || undo != nil && undo.wholeBy(by) {
		return false
	}
	takenOver := func(cs *Case) bool {
		return cs.Choice == "acknowledge" && cs.Closed <= by && (cs.Kind == "correction" || cs.About == it.ID+"~undo")
	}
	return !slices.ContainsFunc(c.cases[it.ID], takenOver) && !slices.ContainsFunc(c.cases[it.Plan.ID], takenOver)
}

func (c *checker) plan(p *Plan) {
	for i, tries := range p.Steps {
		for try, it := range tries {
			if i > 0 && !c.done(p.Steps[i-1], it.recorded()) {
				c.fail(plans, it, "began before the step before it had succeeded")
			}
			if try > 0 && !c.fellShort(tries[try-1], it.recorded()) {
				c.fail(plans, it, "replaced %s, which had not failed", tries[try-1])
			}
		}
	}
	for i, s := range p.Said {
		if i > 0 && planEnded(p.Said[i-1].State) && (p.Said[i-1].State == "undone" || p.MayUndo > s.At) {
			c.failPlan(truthful, p, "had ended as %s, and became %s at %s", p.Said[i-1].State, s.State, s.At)
		}
		if planEnded(s.State) {
			c.planEnd(p, s)
		}
	}
	if state := saidAt(p.Said, c.Rest).State; !planEnded(state) && !c.waits(p.ID) && !slices.ContainsFunc(c.Intents, func(it *Intent) bool {
		return it.root() == p.ID && it.recorded() <= c.Rest && (c.waits(it.ID) || !final(c.standInAt(it, c.Rest).state(c.Rest)))
	}) {
		c.failPlan(kept, p, "is %s long after the faults stopped, and waits for nothing", state)
	}
	if state := saidAt(p.Said, Never).State; !planEnded(state) {
		c.failPlan(kept, p, "is still %s, whatever the operators do", state)
	}
}

func planEnded(state string) bool {
	return state == "succeeded" || state == "failed" || state == "undone"
}

func (c *checker) planEnd(p *Plan, s Said) {
	for i, tries := range p.Steps {
		if s.State == "succeeded" && !c.done(tries, s.At) {
			c.failPlan(truthful, p, "succeeded at %s, but its step %d had not", s.At, i+1)
		}
		for _, it := range tries {
			if it.ended() > s.At {
				c.fail(plans, it, "had not ended when its plan was %s", s.State)
			} else if s.State == "undone" && c.stands(it, s.At) {
				c.fail(truthful, it, "stood when its plan was undone")
			}
		}
	}
}

// undo checks that an undo was wanted, came in its turn, and ran by itself only where it might.
func (c *checker) undo(it *Intent) {
	original, at := it.Undoes, it.recorded()
	if original == nil {
		return
	}
	switch p := original.Plan; {
	case original.first("succeeded") > at:
		c.fail(plans, it, "began before %s had succeeded", original)
	case p == nil && original.asked("undo") > at, p != nil && p.MayUndo > at:
		c.fail(authorized, it, "began, though nobody had asked for it")
	case p != nil:
		c.lastFirst(it, p)
	}
	if len(it.Attempts) == 0 || it.approvedBy(Auditor, it.Attempts[0].Began) {
		return
	}
	if original.Args.Amount > original.Tool.AutoUndoUpTo {
		c.fail(authorized, it, "ran with no approval, beyond what its tool may undo by itself")
	}
	if slices.ContainsFunc(original.Records, func(r Record) bool { return !r.Fails && r.Done > at }) {
		c.fail(plans, it, "ran with no approval, and an attempt of %s landed after it began", original)
	}
}

func (c *checker) lastFirst(undo *Intent, p *Plan) {
	at := undo.recorded()
	for _, tries := range slices.Backward(p.Steps) {
		if slices.Contains(tries, undo.Undoes) {
			return
		}
		for _, later := range tries {
			// A dead twin had no effect, and is another's to replay.
			if twin := c.standInAt(later, at); later.ended() > at || twin.ended() > at && twin.first("dead") > at {
				c.fail(plans, undo, "began while the later step %s was %s", later, twin.state(at))
			} else if c.stands(later, at) {
				c.fail(plans, undo, "began while the later step %s stood", later)
			}
		}
	}
}
