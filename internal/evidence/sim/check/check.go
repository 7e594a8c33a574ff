// Package check holds what Semel said and did in a simulated run against the
// provider's books. It judges with hindsight: a claim that there was no effect
// is false if an effect came of it at any later time.
//
// It shares no code with the rules, so that it cannot share a mistake with them.
package check

import (
	"fmt"
	"slices"
	"strings"
)

// A Violation is a broken promise.
type Violation struct {
	// Promise names what was broken, and What says how.
	Promise, What string
	// IDs are the intents and plans concerned.
	IDs []string
}

func (v *Violation) Error() string { return v.Promise + ": " + v.What }

// The promises.
const (
	once       = "at most once"
	meant      = "no more effects than were meant"
	believed   = "an agent believes nothing false"
	authorized = "only as authorized"
	kept       = "nothing is forgotten"
	truthful   = "what Semel says is true"
	warranted  = "every attempt has a warrant"
	unaided    = "no needless wait for a person"
	twins      = "twins"
	order      = "order"
	limits     = "limits"
	plans      = "plans"
)

type checker struct {
	*History
	byID    map[string]*Intent
	cases   map[string][]*Case
	amended []*Intent
	found   []*Violation
}

// Run returns every violation in a history, the gravest kinds first.
func Run(h *History) []*Violation {
	c := &checker{History: h, byID: make(map[string]*Intent, len(h.Intents)), cases: map[string][]*Case{}}
	for _, it := range h.Intents {
		if c.byID[it.ID] = it; len(it.Said) == 0 {
			c.fail(kept, it, "was sent until it was acknowledged, and is not on record")
			return c.found
		}
		if it.Amendments != nil {
			c.amended = append(c.amended, it)
		}
	}
	for _, cs := range h.Cases {
		c.cases[cs.Subject] = append(c.cases[cs.Subject], cs)
	}
	for _, check := range []func(*Intent){
		c.once, c.action, c.truth, c.beliefs, c.answers, c.amendments, c.authority, c.budgets, c.actors, c.warrants,
		c.twins, c.revisits, c.order, c.undo, c.rest, c.needless, c.needlessBudget, c.secondRequest,
	} {
		for _, it := range h.Intents {
			check(it)
		}
	}
	for _, p := range h.Plans {
		c.planBeliefs(p)
		c.plan(p)
	}
	c.limits()
	c.end()
	return c.found
}

// fail notes a violation by an intent. Any other among the arguments is concerned too.
func (c *checker) fail(promise string, it *Intent, format string, args ...any) {
	ids := []string{it.ID}
	for _, arg := range args {
		if other, ok := arg.(*Intent); ok && other != nil {
			ids = append(ids, other.ID)
		}
	}
	c.found = append(c.found, &Violation{promise, it.ID + " " + fmt.Sprintf(format, args...), ids})
}

func (it *Intent) String() string { return it.ID }

func (it *Intent) root() string {
	root, _, _ := strings.Cut(it.ID, "~")
	return root
}

func (it *Intent) recorded() Time { return it.Said[0].At }

// saidAt is the last statement up to a time.
func saidAt(all []Said, at Time) (last Said) {
	for _, s := range all {
		if s.At <= at {
			last = s
		}
	}
	return last
}

func (it *Intent) state(at Time) string { return saidAt(it.Said, at).State }

// first is when it was first in one of these states.
func (it *Intent) first(states ...string) Time {
	for _, s := range it.Said {
		if slices.Contains(states, s.State) {
			return s.At
		}
	}
	return Never
}

func (it *Intent) ended() Time { return it.first("succeeded", "failed", "duplicate") }

func final(state string) bool {
	return state == "succeeded" || state == "failed" || state == "duplicate"
}

func inDoubt(state string) bool {
	return state == "running" || state == "unknown" || state == "pending"
}

// asked is when a request of this kind was first taken.
func (it *Intent) asked(kind string) Time {
	for _, r := range it.Requests {
		if r.Kind == kind {
			return r.At
		}
	}
	return Never
}

// begunBy lists the attempts that had begun by a time.
func (it *Intent) begunBy(at Time) []*Call {
	n := 0
	for n < len(it.Attempts) && it.Attempts[n].Began <= at {
		n++
	}
	return it.Attempts[:n]
}

// effectOf reports whether any of its first n attempts ever had an effect, or part of one.
func (it *Intent) effectOf(n int) bool {
	return slices.ContainsFunc(it.Records, func(r Record) bool { return !r.Fails && r.Attempt < n })
}

func (it *Intent) hadEffect() bool { return it.effectOf(len(it.Attempts)) }

func (it *Intent) wholeBy(at Time) bool {
	return slices.ContainsFunc(it.Records, func(r Record) bool { return r.Whole <= at && !r.Fails })
}

func (it *Intent) owns(record string) bool {
	return slices.ContainsFunc(it.Records, func(r Record) bool { return r.ID == record && !r.Fails })
}

// decided is when a role last made this choice about a subject, up to a time.
func (c *checker) decided(subject, role, choice string, by Time) (at Time, found bool) {
	for _, cs := range c.cases[subject] {
		if cs.Role == role && cs.Choice == choice && cs.Closed <= by {
			at, found = max(at, cs.Closed), true
		}
	}
	return at, found
}

// edited reports whether a tool's configuration had begun to change by a time, in this way or, with "", in any.
func (c *checker) edited(tool, what string, by Time) bool {
	return slices.ContainsFunc(c.Edits, func(e Edit) bool { return e.Tool == tool && e.At <= by && (what == "" || e.What == what) })
}
