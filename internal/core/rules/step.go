// Package rules holds every state change. Each is a pure step: a snapshot, a
// command, the time and a seed go in, and changes come out. Nothing here reads
// a clock, a database or a network, so tests and the simulator run the very
// steps that executors do.
//
// A command has a file of its own. Most end in advance.go, which alone decides
// an intent's state, its timers, and whether an attempt begins.
//
// It may import the public packages, and no other internal one.
package rules

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/semelhq/semel/internal/core/catalog"
)

// A Command asks for one change.
type Command interface {
	// Keys is what the step will probably read. A miss costs a second try, and no more.
	Keys(*catalog.Catalog) []Key
	step(*tx) (answer any, err error)
}

// An Outcome is what a step came to. Only one with neither Needs nor Err has changes.
type Outcome struct {
	// Needs are keys to load before the command is stepped again.
	Needs []Key
	// Err is why nothing changed: a [*Refusal], or a fault.
	Err    error
	Answer any
	Changes
}

// Step works out what a command changes. It leaves the snapshot as it was.
func Step(cfg *catalog.Catalog, snap *Snapshot, cmd Command, now time.Time, seed uint64) (out Outcome) {
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case missing:
			out = Outcome{Needs: stop}
		case runtime.Error:
			out = Outcome{Err: fmt.Errorf("%T panicked: %w", cmd, stop)}
		default:
			// A tool's own functions run in a step, and must not take the batch down. What they panic with may hold a secret.
			out = Outcome{Err: fmt.Errorf("%T panicked with a %T", cmd, stop)}
		}
	}()
	t := &tx{cfg: cfg, snap: snap, now: now, random: *rand.NewPCG(seed, uint64(now.UnixMicro()))}
	answer, err := cmd.step(t)
	if err != nil {
		return Outcome{Err: err}
	}
	t.finish()
	if later, ok := answer.(afterwards); ok {
		answer = later()
	}
	return Outcome{Answer: answer, Changes: t.out}
}

// missing is the panic by which a step gives up for want of a key. It never
// leaves Step, and spares every rule from passing "not loaded" up by hand.
type missing []Key

// afterwards is an answer that must show the step's consequences too.
type afterwards func() any
