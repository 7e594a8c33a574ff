// Package seeded is the simulator. From a seed it draws a small world of
// executors, agents, operators and faults, runs the real rules in it on a
// virtual clock, and hands what happened to the checker.
//
// A seed always gives the same run: there is one source of chance, one
// goroutine, and no walk over a map.
package seeded

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
)

const (
	// stormFor is how long the faults last, and settleFor how long Semel then has by itself.
	// That outlasts the latest commit, the longest gap between probes, and the lookups that follow them.
	stormFor  = 4 * time.Minute
	settleFor = 30 * time.Minute
	// maxSteps is far more than any world needs, so one that takes more is spinning.
	maxSteps = 50_000
	// storedEvery is how many worlds there are for each whose messages and records pass through their written form, which is slow.
	storedEvery = 32
)

// A Result is what one seed came to.
type Result struct {
	Tally Tally
	// Violation is the gravest, or nil.
	Violation *check.Violation
}

type world struct {
	sim.Clock
	dice
	store    *sim.Store
	provider provider.Provider
	fleet    []*executor
	// tools are as first configured, and config is what an executor that starts now is told.
	tools  []*check.Tool
	config config
	// stormy says that faults still happen, and that people still act.
	stormy  bool
	climate climate
	// outageEnds is the time before which no executor that has crashed starts again.
	outageEnds time.Duration
	// fault says what becomes of a request, and dark whether a tool's lookups fail now.
	fault func(*request) provider.Fault
	dark  func(tool string) bool

	// wake is when the schedulers next look for due work.
	wake  time.Duration
	steps int

	agents
	witness
	// broken is a constraint of the store's that the rules broke. It ends the run.
	broken *check.Violation
}

func newWorld(seed uint64) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0))}, store: sim.NewStore(), wake: check.Never, witness: newWitness()}
	w.store.Unpacked = seed%storedEvery != 0
	return w
}

// Run simulates the world of a seed, and checks it.
func Run(seed uint64) Result { return newWorld(seed).play() }

func (w *world) play() Result {
	w.drawWorld()
	w.run(stormFor)
	w.calm()
	w.run(settleFor)
	if w.config.removed != "" {
		w.run(record.AbandonedAfter)
	}
	w.drain()
	return w.judge()
}

func (w *world) judge() Result {
	w.closeBooks()
	result := Result{w.tally, w.broken}
	if found := check.Run(&w.history); w.broken == nil && len(found) > 0 {
		result.Violation = found[0]
	}
	return result
}

// run lets time pass.
func (w *world) run(d time.Duration) {
	end := w.Elapsed() + d
	for w.broken == nil && min(w.wake, w.Next()) <= end {
		if w.wake < w.Next() {
			w.MoveTo(w.wake)
			w.pass()
		} else {
			w.Step()
		}
	}
	w.MoveTo(end)
}

// inStorm has something happen later, unless the storm is over by then.
func (w *world) inStorm(d time.Duration, do func()) {
	w.After(d, func() {
		if w.stormy {
			do()
		}
	})
}

var errSpin = errors.New("the executors never come to rest")

func (w *world) breakDown(err error, errands []errand) {
	w.broken = &check.Violation{Promise: "the store's constraints", What: fmt.Sprintf("at %s, %v", w.Elapsed(), err)}
	for _, e := range errands {
		w.broken.IDs = append(w.broken.IDs, e.about)
	}
}

// dice are a world's one source of chance.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)+1))).Truncate(time.Microsecond)
}

// upTo often gives the bound itself, where rules go wrong.
func (d dice) upTo(most time.Duration) time.Duration {
	if d.chance(35) {
		return most
	}
	return d.between(0, most)
}

// tail is at least its scale, and over n times that once in n draws.
func (d dice) tail(scale, most time.Duration) time.Duration {
	return min(scale*100_000/time.Duration(1+d.IntN(100_000)), most).Truncate(time.Microsecond)
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }
