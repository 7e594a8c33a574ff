// Package sim runs the rules in memory: a store that loads and commits as the
// ledger does, a virtual clock, a scheduler, and a provider that keeps true
// records. The same inputs always give the same run.
//
// It steps the real rules, never a copy of them. Only tests import it.
package sim

import (
	"slices"
	"time"
)

// Epoch is when every run begins.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A Clock is virtual time, and what is to happen as it passes.
type Clock struct {
	elapsed time.Duration
	agenda  []appointment
}

type appointment struct {
	at time.Time
	do func()
}

// Now is the present time.
func (c *Clock) Now() time.Time { return Epoch.Add(c.elapsed) }

// After has something happen later. Things due together happen in the order given.
func (c *Clock) After(d time.Duration, do func()) {
	c.agenda = append(c.agenda, appointment{c.Now().Add(d), do})
	slices.SortStableFunc(c.agenda, func(a, b appointment) int { return a.at.Compare(b.at) })
}

// moveTo never goes back. It rounds up to a microsecond, which is all that PostgreSQL's clock tells.
func (c *Clock) moveTo(at time.Time) {
	c.elapsed = max(c.elapsed, (at.Sub(Epoch) + time.Microsecond - 1).Truncate(time.Microsecond))
}
