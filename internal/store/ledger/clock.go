package ledger

import "time"

// A Clock ties the database's time to this process's monotonic clock.
type Clock struct{ database, local time.Time }

// At is the database's time when the clock was read.
func (c Clock) At() time.Time { return c.database }

// Skew is how far the database's clock was ahead of this host's. It includes the time that the request took to reach the database.
func (c Clock) Skew() time.Duration { return c.database.Sub(c.local) }

// Local is a time on the monotonic clock that is no later than the database's time at.
func (c Clock) Local(at time.Time) time.Time { return c.local.Add(at.Sub(c.database)) }

// newClock gives the clock of a batch that sent its first statements at the local time sent, and has just had their answers.
// The database's clock read began before the locks were taken, and locked after that.
//
// Steps take their time from the second reading, so the clock must agree with that. The wait between the two lay within the
// round trip. If it seems otherwise, the database's clock was stepped meanwhile, and a step would take that for time that has passed.
func newClock(sent, began, locked time.Time) Clock {
	waited := min(max(locked.Sub(began), 0), time.Since(sent))
	return Clock{database: locked.Add(-waited), local: sent}
}
