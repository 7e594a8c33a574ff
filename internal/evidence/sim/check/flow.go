package check

import (
	"cmp"
	"slices"
	"time"
)

func sameLine(a, b *Intent) bool {
	return a != b && a.Tool != nil && a.Tool.InOrder && a.Tool == b.Tool && a.Args.Line == b.Args.Line
}

// order checks that nothing in an intent's line was under way, in doubt or before it when an attempt began.
func (c *checker) order(it *Intent) {
	for _, other := range c.Intents {
		if !sameLine(it, other) {
			continue
		}
		for i, a := range it.Attempts {
			if a.imported() || other.onlyImportedBy(a.Began) {
				continue // What an older consumer did is in no line.
			}
			keptPlace := other.recorded() < it.recorded() && !other.Relayed && other.NotBefore <= other.recorded() && other.first("held", "dead") > a.Began
			if state := other.state(a.Began); inDoubt(state) || state == "ready" && keptPlace && !c.mayAwaitUndo(other, a.Began) {
				c.fail(order, it, "began attempt %d while %s, in the same line, was %s", i+1, other, state)
			}
		}
	}
}

// mayAwaitUndo reports whether, at a time, an intent can have been kept out of its line until a twin's undo was settled.
func (c *checker) mayAwaitUndo(it *Intent, at Time) bool {
	return len(it.begunBy(at)) == 0 && slices.ContainsFunc(c.alike(it, at), func(twin *Intent) bool { return c.mayBeWithdrawn(twin, at) })
}

type call struct {
	*Call
	of *Intent
}

func (a *Call) over() Time { return min(a.Ended, a.Deadline) }

// limits checks concurrency and rate over attempts and lookups, and that a stopped tool makes only probes.
func (c *checker) limits() {
	var calls []call
	for _, it := range c.Intents {
		for _, list := range [][]*Call{it.Attempts, it.Lookups} {
			for _, a := range list {
				if !a.imported() {
					calls = append(calls, call{a, it})
				}
			}
		}
	}
	slices.SortFunc(calls, func(a, b call) int {
		return cmp.Or(cmp.Compare(a.Tool.Name, b.Tool.Name), cmp.Compare(a.Began, b.Began))
	})
	for i, a := range calls {
		stop, stopped := spanAt(c.Stops, a.Tool.Name, a.Began)
		var inFlight, inSecond, probes int
		for _, old := range slices.Backward(calls[:i]) {
			if old.Tool.Name != a.Tool.Name || old.Deadline+time.Second < a.Began {
				break
			}
			if old.Began > a.Began-time.Second {
				inSecond++
			}
			if old.over() > a.Began {
				if inFlight++; stopped && old.Warrant != "" && old.Began > stop.From {
					probes++
				}
			}
		}
		switch _, paused := spanAt(c.Pauses, a.Tool.Name, a.Began); {
		case a.Tool.Concurrency > 0 && inFlight >= a.Tool.Concurrency:
			c.fail(limits, a.of, "began a call at %s, with %d in flight", a.Began, inFlight)
		case a.Tool.Rate > 0 && inSecond >= a.Tool.Rate:
			c.fail(limits, a.of, "began a call at %s, after %d in that second", a.Began, inSecond)
		case a.Warrant != "" && paused:
			c.fail(limits, a.of, "began an attempt at %s, while its tool was paused", a.Began)
		case a.Warrant != "" && probes > 0:
			c.fail(limits, a.of, "began an attempt at %s, while the open breaker had its probe in flight", a.Began)
		}
	}
}

func spanAt(spans []Span, of string, at Time) (Span, bool) {
	for _, s := range spans {
		if s.Of == of && s.From < at && at < s.Until {
			return s, true
		}
	}
	return Span{}, false
}
