package check

import (
	"net/http"
	"slices"
)

// once counts effects. Those of requests that were all idempotent are one.
func (c *checker) once(it *Intent) {
	var writes, idempotent int
	for _, r := range it.Records {
		switch {
		case r.Fails:
		case it.Attempts[r.Attempt].Tool.Effect == Idempotent:
			idempotent = 1
		default:
			writes++
		}
	}
	if n := writes + idempotent; n > 1 {
		c.fail(once, it, "took effect %d times", n)
	}
}

func (c *checker) truth(it *Intent) {
	for i, s := range it.Said {
		if i > 0 && final(it.Said[i-1].State) {
			c.fail(truthful, it, "had ended as %s, and became %s at %s", it.Said[i-1].State, s.State, s.At)
		}
		switch s.State {
		case "succeeded":
			c.success(it, s)
		case "failed", "duplicate":
			if it.hadEffect() {
				c.fail(truthful, it, "ended as %s at %s, but had an effect", s.State, s.At)
			}
		case "dead", "held", "ready":
			if it.effectOf(len(it.begunBy(s.At))) {
				c.fail(truthful, it, "was %s at %s, but an attempt before that had an effect", s.State, s.At)
			}
		case "pending":
			if !slices.ContainsFunc(it.Records, func(r Record) bool { return r.Queued && r.Taken <= s.At }) {
				c.fail(truthful, it, "was pending at %s, but the provider had queued nothing", s.At)
			}
		}
	}
}

func (c *checker) success(it *Intent, s Said) {
	switch {
	case !s.Evidence:
		c.fail(truthful, it, "succeeded at %s with no evidence in the journal", s.At)
	case it.Tool.Effect == Read:
		if !slices.ContainsFunc(it.Attempts, func(a *Call) bool { return a.Status == http.StatusOK && a.Ended <= s.At }) {
			c.fail(truthful, it, "succeeded at %s, but had read nothing", s.At)
		}
	case !it.wholeBy(s.At):
		c.fail(truthful, it, "succeeded at %s, before the provider had made its effect", s.At)
	case !it.owns(s.Reference):
		c.fail(truthful, it, "has the result %q, which is not its effect", s.Reference)
	}
}

// answers holds events and answers against the journal, after pruning too.
func (c *checker) answers(it *Intent) {
	for _, told := range it.Told {
		if state := it.state(told.At); told.State != state {
			c.fail(truthful, it, "was %s at %s, but its agent was told %s", state, told.At, told.State)
		}
	}
	for _, s := range it.Said {
		if s.State != "ready" && s.State != "running" && !slices.ContainsFunc(it.Told, func(told Said) bool { return told.At == s.At }) {
			c.fail(kept, it, "became %s at %s with no event", s.State, s.At)
		}
	}
	for _, r := range it.Requests {
		switch {
		case r.Kind == "same" && r.Conflict:
			c.fail(truthful, it, "was sent again unchanged at %s, and met a conflict", r.At)
		case r.Kind == "changed" && !r.Conflict:
			c.fail(authorized, it, "was sent with other arguments at %s, and met no conflict", r.At)
		case r.Kind == "prune" && !final(it.state(r.At)):
			c.fail(kept, it, "was pruned at %s, while it was %s", r.At, it.state(r.At))
		}
	}
}
