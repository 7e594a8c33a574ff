package record

import (
	"math"
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
)

const (
	// catchUp is how far a rate's turns may fall behind and still be taken. It is
	// the longest that may lie between two commits which begin a tool's calls.
	catchUp = 250 * time.Millisecond
	// Turns are spread wider than the rate by one part in spare, so that calls which were bunched by catching up come apart again.
	spare = 25
	// Calls are counted by the bucket of time in which they began. A bucket counts for a little more than a second.
	bucket        = 10 * time.Millisecond
	bucketsInSpan = int64(time.Second/bucket) + 2
)

// RateCount is what a flow has counted against a rate. The turns spread calls out,
// and the buckets keep those that catch up from putting more than the rate into any second.
type RateCount struct {
	// LastTurn is the latest call's place in the rate.
	LastTurn time.Time `json:"turn,omitzero"`
	// Begun has how many calls began in each bucket, from the one numbered FirstBucket. It is never changed in place.
	Begun       []int `json:"begun,omitempty"`
	FirstBucket int64 `json:"first_bucket,omitempty"`
}

func turnGap(rate intent.Rate) time.Duration { return rate.Gap() + rate.Gap()/spare }

func bucketOf(at time.Time) int64 { return at.UnixMicro() / bucket.Microseconds() }

// MostInSecond is the most calls that a rate lets begin within one second.
func MostInSecond(rate intent.Rate) int { return int(math.Ceil(float64(rate))) }

func (c RateCount) nextTurn(rate intent.Rate, now time.Time) time.Time {
	turn := c.LastTurn.Add(turnGap(rate))
	if now.Sub(turn) > time.Second {
		// An idle tool has nothing to catch up on. Its first call must also connect,
		// and so arrives closer to the others than it began.
		return now
	}
	return Latest(turn, now.Add(-catchUp))
}

// counting returns the buckets that still count, from the first that has a call, and the number of that one.
func (c RateCount) counting(now time.Time) (begun []int, first int64) {
	begun, first = c.Begun, c.FirstBucket
	for len(begun) > 0 && (begun[0] == 0 || first+bucketsInSpan <= bucketOf(now)) {
		begun = begun[1:]
		first++
	}
	return begun, first
}

// freeTurns is how many calls may begin now. If that is none, it also says when one may.
func (c RateCount) freeTurns(rate intent.Rate, now time.Time) (free int, next time.Time) {
	begun, first := c.counting(now)
	free = MostInSecond(rate)
	for _, n := range begun {
		free -= n
	}
	if free <= 0 {
		next = time.UnixMicro((first + bucketsInSpan) * bucket.Microseconds()).UTC()
	}
	turn := c.nextTurn(rate, now)
	if free <= 0 || turn.After(now) {
		return 0, Latest(next, turn)
	}
	return min(free, 1+int(now.Sub(turn)/turnGap(rate))), time.Time{}
}

func (c *RateCount) takeTurn(rate intent.Rate, now time.Time) {
	c.LastTurn = c.nextTurn(rate, now)
	begun, first := c.counting(now)
	if len(begun) == 0 {
		first = bucketOf(now)
	}
	last := max(int(bucketOf(now)-first), len(begun)-1) // The clock may have been set back.
	c.Begun, c.FirstBucket = make([]int, last+1), first
	copy(c.Begun, begun)
	c.Begun[last]++
}

// onTimeWithin is how late a replayed intent may be and still count as on time. Those that are on time may be bunched by as much.
const onTimeWithin = 100 * time.Millisecond

// ReplayCount keeps the first calls of replays and recoveries to their rates. A request spreads
// its own intents out, but knows nothing of other requests, or of a pause that leaves them all due at once.
type ReplayCount struct {
	// LastTurn is the latest such call's place.
	LastTurn time.Time `json:"turn,omitzero"`
	// PutOff has one entry for each gap between calls. It is never changed in place.
	PutOff []PutOff `json:"put_off,omitempty"`
}

// A PutOff is the latest time to which an intent with this gap was put off.
type PutOff struct {
	Gap   time.Duration `json:"gap"`
	Until time.Time     `json:"until"`
}

// PutOffUntil is zero unless an intent with this gap has been put off.
func (c ReplayCount) PutOffUntil(gap time.Duration) time.Time {
	for _, p := range c.PutOff {
		if p.Gap == gap {
			return p.Until
		}
	}
	return time.Time{}
}

// Allows reports whether an intent that was due at a time may have its call now, if calls must be a gap apart.
func (c ReplayCount) Allows(gap time.Duration, due, now time.Time) bool {
	turn := c.LastTurn.Add(gap)
	if now.Sub(due) <= onTimeWithin {
		turn = turn.Add(-onTimeWithin)
	}
	return !turn.After(now)
}

// TakeTurn counts a call.
func (c *ReplayCount) TakeTurn(gap time.Duration, now time.Time) {
	c.LastTurn = Latest(c.LastTurn.Add(gap), now)
}

// LaterTurn gives a time to an intent that was not allowed, after those that were put off before it.
func (c *ReplayCount) LaterTurn(gap time.Duration, now time.Time) time.Time {
	turn := Latest(c.LastTurn, c.PutOffUntil(gap)).Add(gap)
	others := slices.DeleteFunc(slices.Clone(c.PutOff), func(p PutOff) bool { return p.Gap == gap || IsDue(p.Until, now) })
	c.PutOff = append(others, PutOff{gap, turn})
	return turn
}

// ForgetPutOff lets the next intent that is put off take the next turn. Those that were put off before may have been canceled since.
func (c *ReplayCount) ForgetPutOff(gap time.Duration) {
	c.PutOff = slices.DeleteFunc(slices.Clone(c.PutOff), func(p PutOff) bool { return p.Gap == gap })
}
