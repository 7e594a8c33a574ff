package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

// A command that cannot commit yet is set aside. It keeps its place in the queue, and batches pass over it. The reason is one of three:
//
//   - A slow evaluation is under way, for it or for other intents of the same agent (steps.go).
//   - It needs a lock that another executor's stuck transaction holds (blocked.go).
//   - It writes a row that somebody else has locked (blocked.go).
//
// The tick of a timer is dropped instead, since the scheduler waits for it and the timer is still stored.
// One by which an intent joins its line stays, unless it may wait for a row, which can take any time.

const (
	// maxSlowEvaluations is how many abandoned evaluations one agent's intents may have under way.
	maxSlowEvaluations = 2
	// The timer of a dropped tick is left out of the search for due work for skipTimerFor.
	// Each one that is left out already adds skipTimerMore, so that many of them are tried no more often than a few.
	skipTimerFor     = time.Second
	skipTimerMore    = 4 * time.Millisecond
	maxSkippedTimers = 1000
)

// aside is what a queue knows of the commands that it has set aside. The queue's mutex guards it.
type aside struct {
	// slow counts the abandoned evaluations that are under way, by agent.
	slow map[string]int
	// stuck has the locks that stuck transactions hold, in order.
	stuck []int64
	// blocked has the commands that wait for a row, in the order in which they will be tried again.
	blocked []*request
	// skipUntil has the timers whose ticks were dropped.
	skipUntil map[string]time.Time
}

func (q *queue) isAside(r *request) bool {
	if r.blocked || r.evaluating.Load() || r.slowAgent != "" && q.slow[r.slowAgent] >= maxSlowEvaluations {
		return true
	}
	return len(q.stuck) > 0 && slices.ContainsFunc(r.locks, func(lock int64) bool {
		_, isStuck := slices.BinarySearch(q.stuck, lock)
		return isStuck
	})
}

// keepsItsPlace reports whether a command may admit an intent or put one in a line, so that later ones for its id or its line must stay behind it.
func (r *request) keepsItsPlace() bool {
	return r.orderedTool != "" || slices.ContainsFunc(r.keys, func(key record.Key) bool { return key.Kind == record.ClaimKey })
}

func (r *request) isTick() bool {
	_, isTick := rules.TimerOf(r.input.Command)
	return isTick
}

// dropIfTick reports whether a command that must wait is a tick, which is then to be answered as if it had found nothing to do.
// One that has begun a slow evaluation stays until it has made them all, or they would begin afresh each time.
func (q *queue) dropIfTick(r *request) bool {
	timer, isTick := rules.TimerOf(r.input.Command)
	switch {
	case !isTick || r.evaluating.Load():
		return false
	case r.blocked:
	case r.wasSlow && r.slowAgent != "", r.orderedTool != "" && len(q.blocked) == 0:
		return false
	case r.slowAgent != "": // The scheduler should ask for fewer of these.
		r.stepped += evaluateFor
	}
	q.skip(timer)
	return true
}

func (q *queue) skip(timer string) {
	if len(q.skipUntil) < maxSkippedTimers {
		q.skipUntil[timer] = time.Now().Add(skipTimerFor + time.Duration(len(q.skipUntil))*skipTimerMore)
	}
}

// Skips reports whether a timer is left out of the search for now. Nobody need wait for its tick, which has been dropped or is slow.
func (l *Ledger) Skips(timer string) bool {
	l.queue.mu.Lock()
	defer l.queue.mu.Unlock()
	return time.Now().Before(l.queue.skipUntil[timer])
}

// skippedTimers adds to a list of timers those that are left out for now. The list is never nil, which SQL would take for unknown.
func (q *queue) skippedTimers(except []string) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	maps.DeleteFunc(q.skipUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return slices.AppendSeq(append([]string{}, except...), maps.Keys(q.skipUntil))
}

// abandonEvaluation sets a command aside if its step is within an evaluation, and reports whether it was.
func (q *queue) abandonEvaluation(r *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	agent, abandoned := r.evaluations.Abandon()
	if !abandoned {
		return false
	}
	r.evaluating.Store(true)
	r.slowAgent, r.wasSlow = agent, true
	q.slow[agent]++
	if timer, isTick := rules.TimerOf(r.input.Command); isTick && r.orderedTool == "" {
		q.skip(timer)
	}
	return true
}

// endEvaluation lets a command join a batch again, now that its abandoned evaluation has ended.
func (q *queue) endEvaluation(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.slow[r.slowAgent]--
	if q.slow[r.slowAgent] == 0 {
		delete(q.slow, r.slowAgent)
	}
	r.slowAgent = ""
	r.evaluating.Store(false)
	q.signal()
}

// mayEvaluate reports whether a step may begin an evaluation for an agent's intent. If not, its command is set aside until it may.
func (q *queue) mayEvaluate(r *request, agent string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.slow[agent] < maxSlowEvaluations {
		return true
	}
	r.slowAgent = agent
	return false
}

// block sets aside commands that write a locked row. One that has a slot first
// tries without it, since the row may be one that only a call would change.
func (q *queue) block(requests []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range requests {
		switch {
		case r.isTick():
			r.blocked = true
		case r.input.Slot != "":
			r.input.Slot = ""
		default:
			r.blocked, r.alone = true, true
			q.blocked = append(q.blocked, r)
		}
	}
}

// retryBlocked gives the next blocked command another try, and reports whether there was one.
func (q *queue) retryBlocked() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.blocked) > 0 {
		r := q.blocked[0]
		q.blocked = slices.Delete(q.blocked, 0, 1)
		r.blocked = false
		q.signal()
		if r.ctx.Err() == nil {
			return true
		}
	}
	return false
}

func (q *queue) stuckLocks() []int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stuck
}

// replaceStuck takes what was found out about some locks. Those that were added to the list meanwhile stay.
func (q *queue) replaceStuck(asked, found []int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wasAsked := func(lock int64) bool {
		_, is := slices.BinarySearch(asked, lock)
		return is
	}
	stuck := append(slices.DeleteFunc(slices.Clone(q.stuck), wasAsked), found...)
	slices.Sort(stuck)
	q.stuck = slices.Compact(stuck)
	q.signal()
}
