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
// began and locked are the database's time before and after it took the locks.
//
// The rules go by locked, so the clock must agree with that. The wait for the locks lay within the round trip. If it seems
// otherwise, the database's clock has jumped meanwhile. The jump must then count as skew, and not as time that has passed.
func newClock(sent, began, locked time.Time) Clock {
	waited := min(max(locked.Sub(began), 0), time.Since(sent))
	return Clock{database: locked.Add(-waited), local: sent}
}
