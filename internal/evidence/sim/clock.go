// Package sim runs the rules in memory: a store that loads and commits as the
// ledger does, a virtual clock, and a world whose faults a test scripts. The
// same inputs always give the same run. The package seeded builds the simulator
// on this store and clock.
//
// It steps the real rules, never a copy of them.
package sim

import (
	"math"
	"slices"
	"sort"
	"time"
)

// Epoch is when every run begins.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A Clock is virtual time, and what is to happen as it passes.
type Clock struct {
	elapsed time.Duration
	// agenda has the next thing last.
	agenda []plan
}

type plan struct {
	at time.Duration
	do func()
}

// Now is the present time.
func (c *Clock) Now() time.Time { return Epoch.Add(c.elapsed) }

// Elapsed is the time since [Epoch].
func (c *Clock) Elapsed() time.Duration { return c.elapsed }

// Tick lets a microsecond pass, as the ledger does between the steps of a batch.
func (c *Clock) Tick() time.Time {
	c.elapsed += time.Microsecond
	return c.Now()
}

// After has something happen later. Things due together happen in the order given.
func (c *Clock) After(d time.Duration, do func()) {
	at := c.elapsed + d
	c.agenda = slices.Insert(c.agenda, sort.Search(len(c.agenda), func(i int) bool { return c.agenda[i].at <= at }), plan{at, do})
}

// Next is how long after [Epoch] the next thing happens. With none, it is the longest duration.
func (c *Clock) Next() time.Duration {
	if len(c.agenda) == 0 {
		return math.MaxInt64
	}
	return c.agenda[len(c.agenda)-1].at
}

// Step moves on to the next thing, and does it.
func (c *Clock) Step() {
	next := c.agenda[len(c.agenda)-1]
	c.agenda = c.agenda[:len(c.agenda)-1]
	c.MoveTo(next.at)
	next.do()
}

// MoveTo never goes back. It rounds up to a microsecond, which is all that PostgreSQL's clock tells.
func (c *Clock) MoveTo(elapsed time.Duration) {
	c.elapsed = max(c.elapsed, (elapsed + time.Microsecond - 1).Truncate(time.Microsecond))
}
