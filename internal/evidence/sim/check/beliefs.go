package check

import "slices"

// The checks in this file hold what an agent believes, if it takes each answer at its word, against the provider's books.

// beliefs checks each answer about an intent.
func (c *checker) beliefs(it *Intent) {
	if it.Tool == nil || it.Tool.Effect == Read {
		return
	}
	for _, told := range it.Told {
		maker := c.maker(it, told)
		switch undo := c.undoOf(it); {
		case told.Next == "use_result" && !c.wasDone(it, maker, told.At):
			c.fail(believed, it, "was answered with use_result at %s, but %s did not do what it asks for", told.At, maker)
		case told.Next == "use_result" && maker != it && !c.standsAt(maker, told.At):
			c.fail(believed, it, "was answered with use_result at %s, but the effect of %s had been taken back", told.At, maker)
		case told.Next == "replan" && maker.hadEffect():
			c.fail(believed, it, "was answered with replan at %s, but %s had an effect", told.At, maker)
		case told.Undone && !c.undoneBy(maker, told.At):
			c.fail(believed, it, "was called undone at %s, and was not", told.At)
		case !told.Undone && undo != nil && undo.heard("succeeded") <= told.At:
			c.fail(believed, it, "was called done at %s, with no word that it had been undone", told.At)
		}
	}
}

// maker is the intent whose effect an answer speaks of.
func (c *checker) maker(it *Intent, told Said) *Intent {
	if twin := c.byID[told.SameAs]; twin != nil {
		return c.standIn(twin)
	}
	return c.standIn(it)
}

func (c *checker) wasDone(asker, maker *Intent, by Time) bool {
	return asker.Tool.Effect == Read || maker.wholeBy(by) && serves(maker, asker)
}

// reliedOn reports whether, by a time, a step had made its effect or had been told to use another's.
func (c *checker) reliedOn(step *Intent, by Time) bool {
	return step.hadEffect() && step.heard("succeeded") <= by ||
		slices.ContainsFunc(step.Told, func(told Said) bool { return told.At <= by && told.Next == "use_result" })
}

// planBeliefs checks each answer about a plan.
func (c *checker) planBeliefs(p *Plan) {
	for _, told := range p.Told {
		for i, tries := range p.Steps {
			begun := slices.DeleteFunc(slices.Clone(tries), func(it *Intent) bool { return it.recorded() > told.At })
			if len(begun) > 0 {
				c.stepBeliefs(begun[len(begun)-1], i, told)
			} else if told.Next == "use_result" {
				c.failPlan(believed, p, "was answered with use_result at %s, but its step %d had not begun", told.At, i+1)
			}
		}
	}
}

// stepBeliefs checks what an answer about a plan says of step i, whose latest try is given.
func (c *checker) stepBeliefs(step *Intent, i int, told PlanAnswer) {
	if step.Tool.Effect == Read {
		return
	}
	at, maker := told.At, c.standIn(step)
	stands, undo := c.standsAt(maker, at), c.undoOf(maker)
	remains := stands && c.reliedOn(step, at)
	switch {
	case told.Next == "use_result" && !c.wasDone(step, maker, at):
		c.fail(believed, step, "is in a plan that was answered with use_result at %s, but %s did not do what it asks for", at, maker)
	case told.Pruned: // It says how the plan ended, and nothing of its steps.
	case told.Next == "use_result" && !stands:
		c.fail(believed, step, "is in a plan that was answered with use_result at %s, but the effect of %s had been taken back", at, maker)
	case told.Next == "replan" && told.State != "stalled" && (remains || stands && maker == step):
		c.fail(believed, step, "is in a plan that was %s and answered with replan at %s, but the effect of %s remained", told.State, at, maker)
	case told.Stands[i] && (!c.wasDone(step, maker, at) || undo != nil && undo.heard("succeeded") <= at):
		c.fail(believed, step, "was said to stand at %s, but no such effect of %s did", at, maker)
	case !told.Stands[i] && remains:
		c.fail(believed, step, "was said not to stand at %s, but the effect of %s remained", at, maker)
	}
}
