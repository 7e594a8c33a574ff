package rules

import (
	"slices"

	"github.com/semelhq/semel/internal/core/record"
)

// Reservations keep a batch's commands in order when some of them must join the next
// batch. A later command that names the same id or line must then join it too. Otherwise
// it could take the id, miss the intent, or jump the line. The zero value reserves nothing.
type Reservations struct{ locks map[string]bool }

// Step calls a command's step, and discards what that comes to if the command must wait behind one that has given up.
// keys are those that it has named so far. An outcome whose Needs are empty but not nil lacks nothing, and only waits.
//
// A command that must wait is stepped all the same, to learn what it lacks. Otherwise each
// command of a line would learn that only at its head, and the line would take a batch for each.
func (r *Reservations) Step(command Command, keys []record.Key, step func() *Outcome) *Outcome {
	out := step()
	// A command may read a line that it never named, if another has had it loaded.
	blocked := r.Blocks(command, keys) || r.Blocks(command, out.linesRead)
	if out.Needs == nil && !blocked {
		return out
	}
	needs := append(append([]record.Key{}, out.Needs...), out.linesRead...)
	if blocked { // Waiting must not count as a batch in which it lacked something.
		needs = slices.DeleteFunc(needs, func(key record.Key) bool { return slices.Contains(keys, key) })
	}
	r.Add(keys)
	r.Add(out.linesRead)
	return &Outcome{Needs: needs, linesRead: out.linesRead}
}

// Add reserves the ids and lines among the keys of a command that must join the next batch.
func (r *Reservations) Add(keys []record.Key) {
	if r.locks == nil {
		r.locks = map[string]bool{}
	}
	for _, key := range keys {
		if key.Kind == record.ClaimKey || key.Kind == record.LineKey {
			name, _ := key.Lock()
			r.locks[name] = true
		}
	}
}

// Blocks reports whether a command with these keys must wait behind one that was added.
// The outcome of a call never must, since its intent has its id and its place already.
func (r *Reservations) Blocks(command Command, keys []record.Key) bool {
	switch command.(type) {
	case Reply, LookedUp:
		return false
	}
	return len(r.locks) > 0 && slices.ContainsFunc(keys, func(key record.Key) bool {
		name, _ := key.Lock()
		return r.locks[name]
	})
}
