package executor

import (
	"slices"
	"sync"
	"time"
)

const (
	// slowArrival is how long the checks of one message may hold up those of other agents.
	slowArrival = 25 * time.Millisecond
	// Messages that wait fill the consumer's window, and all others then stay in the stream. So while crowdFrom of them
	// wait, or crowdBytes, one that has waited for checkWithin is recorded unchecked. Its timer has it checked in its agent's turn.
	checkWithin = 250 * time.Millisecond
	crowdFrom   = 64
	crowdBytes  = 4 << 20
)

// arrivals run the checks of queued messages in their order, one at a time. One that is slow is left to finish by itself.
// Only the messages that must stay behind it then wait: its agent's, and those for its tool if that has lines.
type arrivals struct {
	mu      sync.Mutex
	waiting []*arrival
	// current is what the goroutine in charge is running, and slow has those that were left to earlier goroutines.
	current *arrival
	slow    []*arrival
	// inCharge says that a goroutine will come to all that wait.
	inCharge bool
	timer    *time.Timer
}

type arrival struct {
	agent string
	// orderedTool is empty unless the message may join a line.
	orderedTool string
	size        int
	since       time.Time
	admit       func(unchecked bool)
	// unchecked is never set for a message that may join a line, since later ones would join it first.
	unchecked bool
}

func (a *arrival) staysBehind(earlier *arrival) bool {
	return a.agent == earlier.agent || a.orderedTool != "" && a.orderedTool == earlier.orderedTool
}

func (q *arrivals) add(a *arrival) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, a)
	q.ensureRunning()
}

func (q *arrivals) ensureRunning() {
	if !q.inCharge && len(q.waiting) > 0 {
		q.inCharge = true
		go q.run()
	}
}

func (q *arrivals) run() {
	for a := q.next(nil); a != nil; a = q.next(a) {
		a.admit(a.unchecked)
	}
}

// next gives a goroutine the arrival that follows the one that it has finished. It gives nil if the goroutine is to end.
func (q *arrivals) next(finished *arrival) *arrival {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.slow, finished); i >= 0 {
		q.slow = slices.Delete(q.slow, i, i+1)
		q.ensureRunning()
		return nil
	}
	if q.timer == nil {
		q.timer = time.AfterFunc(slowArrival, q.leaveCurrent)
	}
	for i, a := range q.waiting {
		if !slices.ContainsFunc(q.slow, a.staysBehind) && !slices.ContainsFunc(q.waiting[:i], a.staysBehind) {
			a.unchecked = a.orderedTool == "" && time.Since(a.since) > checkWithin && q.isCrowded()
			q.waiting = slices.Delete(q.waiting, i, i+1)
			q.current = a
			q.timer.Reset(slowArrival)
			return a
		}
	}
	q.timer.Stop()
	q.current, q.inCharge = nil, false
	return nil
}

func (q *arrivals) isCrowded() bool {
	if len(q.waiting) >= crowdFrom {
		return true
	}
	bytes := 0
	for _, a := range q.waiting {
		bytes += a.size
	}
	return bytes >= crowdBytes
}

// leaveCurrent puts another goroutine in charge.
func (q *arrivals) leaveCurrent() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.current != nil {
		q.slow = append(q.slow, q.current)
		q.current, q.inCharge = nil, false
		q.ensureRunning()
	}
}
