package check

import "slices"

// request is what an intent asks the provider for.
func (it *Intent) request() Args {
	args := it.Args
	args.Ref = it.Ref
	return args
}

func sameCall(a, b *Intent) bool { return a.Tool == b.Tool && a.request() == b.request() }

// calls lists what an intent has asked the provider for, from its agent's call to the last amendment.
func (it *Intent) calls() (calls []Args) {
	for _, a := range it.Amendments {
		a.Before.Ref = it.Ref
		calls = append(calls, a.Before)
	}
	return append(calls, it.request())
}

// shareCall reports whether two intents make one request, each as its agent sent it or as last amended.
func shareCall(a, b *Intent) bool {
	if a.Tool != b.Tool {
		return false
	}
	x, y := a.calls(), b.calls()
	ends := []Args{y[0], y[len(y)-1]}
	return slices.Contains(ends, x[0]) || slices.Contains(ends, x[len(x)-1])
}

// everAlike reports whether two intents have made one request or had one same_effect key, at any stage of either.
func everAlike(a, b *Intent) bool {
	return slices.ContainsFunc(a.calls(), func(x Args) bool {
		return slices.ContainsFunc(b.calls(), func(y Args) bool {
			return a.Tool == b.Tool && x == y || a.Tool.SameEffect && b.Tool.SameEffect && x.Order == y.Order
		})
	})
}

func sameEffect(a, b *Intent) bool {
	return a.Tool.SameEffect && b.Tool.SameEffect && a.Args.Order == b.Args.Order
}

// serves reports whether one intent's effect is what another asks for. Tools
// that have a same_effect key declare that they are alike, and that a note does not matter.
func serves(maker, asker *Intent) bool {
	made, asked := maker.request(), asker.request()
	made.Note = asked.Note
	return sameCall(maker, asker) || sameEffect(maker, asker) && made == asked
}

// effect is an intent's first effect in the books, and the attempt that made it. That is nil if it had none.
func (it *Intent) effect() (Record, *Call) {
	for _, r := range it.Records {
		if !r.Fails {
			return r, it.Attempts[r.Attempt]
		}
	}
	return Record{}, nil
}

func (c *checker) undoOf(it *Intent) *Intent { return c.byID[it.ID+"~undo"] }

// undoneBy reports whether an intent's undo was in the books by a time.
func (c *checker) undoneBy(it *Intent, at Time) bool {
	undo := c.undoOf(it)
	return undo != nil && undo.wholeBy(at)
}

// standsAt reports whether an intent's effect was in the books at a time, and neither undone nor corrected by hand.
func (c *checker) standsAt(it *Intent, at Time) bool {
	return it.wholeBy(at) && !c.undoneBy(it, at) && !it.correctedBy(at)
}

func (it *Intent) correctedBy(at Time) bool { return it.asked("correct") <= at }

// sent is when an intent left its sender.
func (it *Intent) sent() Time {
	if it.Queued > 0 {
		return it.Queued
	}
	return it.recorded()
}

// heard is when its agent was first told one of these states.
func (it *Intent) heard(states ...string) Time {
	for _, s := range it.Told {
		if slices.Contains(states, s.State) {
			return s.At
		}
	}
	return Never
}

// writes reports whether an intent is of a tool that has always been declared to write.
func (c *checker) writes(it *Intent) bool {
	return it.Tool != nil && it.Tool.Effect == Write && !c.edited(it.Tool.Name, "effect", Never)
}
