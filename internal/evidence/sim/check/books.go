package check

import "slices"

// request is what an intent asks the provider for.
func (it *Intent) request() Args {
	args := it.Args
	args.Ref = it.Ref
	return args
}

func sameCall(a, b *Intent) bool { return a.Tool == b.Tool && a.request() == b.request() }

func sameEffect(a, b *Intent) bool {
	return a.Tool.SameEffect && b.Tool.SameEffect && a.Args.Order == b.Args.Order
}

// ends gives what an intent asks the provider for as its agent sent it, and as last amended. It is a twin of both.
func (it *Intent) ends() [2]Args {
	return [2]Args{it.stage(0), it.request()}
}

// shareCall is sameCall for either end of each intent.
func shareCall(a, b *Intent) bool {
	x, y := a.ends(), b.ends()
	return a.Tool == b.Tool && (slices.Contains(y[:], x[0]) || slices.Contains(y[:], x[1]))
}

// shareEffect is sameEffect for either end of each intent.
func shareEffect(a, b *Intent) bool {
	orders := []int{b.AskedArgs().Order, b.Args.Order}
	return a.Tool.SameEffect && b.Tool.SameEffect && (slices.Contains(orders, a.AskedArgs().Order) || slices.Contains(orders, a.Args.Order))
}

// everAlike reports whether two intents have made one request or had one same_effect key, at any stage of either.
func everAlike(a, b *Intent) bool {
	for i := range len(a.Amendments) + 1 {
		for j := range len(b.Amendments) + 1 {
			x, y := a.stage(i), b.stage(j)
			if a.Tool == b.Tool && x == y || a.Tool.SameEffect && b.Tool.SameEffect && x.Order == y.Order {
				return true
			}
		}
	}
	return false
}

// stage is what an intent asked the provider for after n amendments.
func (it *Intent) stage(n int) Args {
	args := it.Args
	if n < len(it.Amendments) {
		args = it.Amendments[n].Before
	}
	args.Ref = it.Ref
	return args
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
