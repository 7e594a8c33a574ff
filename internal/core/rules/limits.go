package rules

import (
	"math"
	"slices"
	"time"

	"github.com/semelhq/semel/tool"
)

// catchUp is how far a rate's turns may fall behind and still be taken, since
// no scheduler is punctual. Turns are spread wider by as much in each second,
// so that no second holds more calls than the rate.
const catchUp = 40 * time.Millisecond

func turnGap(limits tool.Limits) time.Duration {
	gap := limits.Rate.Gap()
	return gap + gap/(time.Second/catchUp)
}

func (f *Flow) nextTurn(limits tool.Limits, now time.Time) time.Time {
	turn := f.Turn.Add(turnGap(limits))
	if now.Sub(turn) > time.Second {
		// An idle tool has nothing to catch up on. Its first call must also connect,
		// and so arrives closer to the others than it began.
		return now
	}
	return latest(turn, now.Add(-catchUp))
}

// leaseEnd is when a call whose executor has not reported stops counting.
func leaseEnd(lease int64) time.Time { return time.UnixMicro(lease).UTC().Add(lapseAfter) }

// room is how many calls the limits allow now. If that is none, it also says when time alone will allow one.
func (f *Flow) room(limits tool.Limits, now time.Time) (calls int, next time.Time) {
	calls = math.MaxInt
	if limits.Concurrency > 0 {
		var first time.Time
		calls = limits.Concurrency
		for _, lease := range f.Leases {
			if end := leaseEnd(lease); end.After(now) {
				calls, first = calls-1, earliest(first, end)
			}
		}
		if calls <= 0 {
			calls, next = 0, first
		}
	}
	if limits.Rate > 0 {
		turn := f.nextTurn(limits, now)
		if turn.After(now) {
			return 0, latest(next, turn)
		}
		calls = min(calls, 1+int(now.Sub(turn)/turnGap(limits)))
	}
	return calls, next
}

// charge counts a call that begins against its tool's limits.
func (t *tx) charge(job *Job) {
	limits := job.Tool.Policy.Limits
	if limits.Concurrency > 0 {
		f := t.editFlow(job.Tool.Name)
		f.Leases = slices.DeleteFunc(f.Leases, func(lease int64) bool { return t.due(leaseEnd(lease)) })
		f.Leases = append(f.Leases, job.Deadline.UnixMicro())
	}
	if limits.Rate > 0 {
		f := t.editFlow(job.Tool.Name)
		f.Turn = f.nextTurn(limits, t.now)
	}
}

// discharge frees the place of a call that has ended.
func (t *tx) discharge(job *Job) {
	if job.Tool.Policy.Limits.Concurrency == 0 {
		return
	}
	f := t.editFlow(job.Tool.Name)
	if i := slices.Index(f.Leases, job.Deadline.UnixMicro()); i >= 0 {
		f.Leases = slices.Delete(f.Leases, i, i+1)
	}
}
