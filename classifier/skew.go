package classifier

import "time"

// A Skew is how far the clock that gives this package its times is ahead of a second clock, at one moment.
// Those are the database's clock and an executor's. With 0 they agree, or there was no second clock.
//
// Either clock may be stepped, so each rule about time takes the more cautious of the two. If the skew has
// grown between two moments, less time has passed by the second clock than by the first, and if it has
// shrunk, more. A skew that stays the same changes nothing.
type Skew time.Duration

// whenBothReach is when both clocks will have reached a time that was set under an earlier skew. A wait ends then.
func (now Skew) whenBothReach(at time.Time, then Skew) time.Time {
	return at.Add(time.Duration(max(now-then, 0)))
}

// whenEitherReaches is when either clock first reaches a time that was set under an earlier skew. A key expires then.
func (now Skew) whenEitherReaches(at time.Time, then Skew) time.Time {
	return at.Add(time.Duration(min(now-then, 0)))
}
