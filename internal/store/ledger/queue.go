package ledger

import (
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
)

const (
	maxCommands = 256
	// maxKeys bounds a batch's advisory locks, of which a whole server has about 12,000.
	maxKeys = 1024
	// While one batch is being written, this process would be idle, so a second
	// may begin. It has a price of its own, which takes minOverlap commands to repay.
	maxWriters = 2
	minOverlap = 16
	// A command that has rejoined this often is slow: it will probably do so again, as a plan does for each step.
	slowAfterRejoins = 2
	// dropWithdrawnEvery is how often a queue that is still being added to lets go of withdrawn commands.
	dropWithdrawnEvery = time.Second
)

// A queue hands out commands in batches. Two that name the same id or line commit in their order.
type queue struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting []*request
	groups  []*group
	// maxBatch is how many commands the next batch may have. It falls when a batch
	// fails or is cut short, and doubles when one commits whole.
	maxBatch  int
	droppedAt time.Time
	closed    bool
	aside
}

// A group is the commands that one writer has taken.
type group struct {
	requests []*request
	// locks are all of theirs, in order.
	locks []int64
	// mayOverlap says that only its writes are left, so another batch may begin.
	mayOverlap bool
	// retriesBlocked says that its one command has been blocked before.
	retriesBlocked bool
	// ranOutAtTick says that its batch had no time or room left for a tick.
	ranOutAtTick bool
	taken        time.Time
}

func newQueue() *queue {
	return &queue{wake: make(chan struct{}, 1), maxBatch: maxCommands, aside: aside{slow: map[string]int{}, skipUntil: map[string]time.Time{}}}
}

// add also returns the commands that have been withdrawn, now and then. While
// nothing commits, their payloads would otherwise pile up without bound.
func (q *queue) add(r *request) (withdrawn []*request, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.droppedAt) >= dropWithdrawnEvery {
		q.droppedAt = time.Now()
		q.waiting = slices.DeleteFunc(q.waiting, func(r *request) bool {
			gone := r.ctx.Err() != nil
			if gone {
				withdrawn = append(withdrawn, r)
			}
			return gone
		})
	}
	if !q.closed {
		q.waiting = append(q.waiting, r)
		q.signal()
	}
	return withdrawn, !q.closed
}

// minToBegin is how many commands a batch needs to begin now, or 0 if none may.
func (q *queue) minToBegin() int {
	switch {
	case len(q.groups) == 0:
		return 1
	case len(q.groups) < maxWriters && q.groups[len(q.groups)-1].mayOverlap:
		return minOverlap
	}
	return 0
}

func (q *queue) signal() {
	if least := q.minToBegin(); least > 0 && len(q.waiting) >= least {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

// take returns the next group, or nil if no batch should begin yet. The group ends before the first command
// that shares a lock with a group which is under way. It passes over those that are set aside, and those
// that would only wait behind one of them or behind a slow one. It also returns the ticks that it has dropped.
func (q *queue) take() (g *group, dropped []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	least := q.minToBegin()
	if least == 0 {
		return nil, nil
	}
	var taken, passedOver []*request
	var reserved, reservedAside rules.Reservations
	var held heldLines
	keys := 0
	for _, r := range q.waiting {
		if (q.isAside(r) || reservedAside.Blocks(r.input.Command, r.keys)) && r.ctx.Err() == nil {
			if q.dropIfTick(r) {
				dropped = append(dropped, r)
				continue
			}
			if r.keepsItsPlace() {
				reservedAside.Add(r.keys)
			}
			held.add(r)
			passedOver = append(passedOver, r)
			continue
		}
		if reserved.Blocks(r.input.Command, r.keys) || held.blocks(r) && r.ctx.Err() == nil {
			reserved.Add(r.keys)
			held.add(r)
			passedOver = append(passedOver, r)
			continue
		}
		keys += len(r.keys)
		if len(taken) == q.maxBatch || slices.ContainsFunc(r.locks, q.isTaken) || (keys > maxKeys || r.alone) && len(taken) > 0 {
			break
		}
		taken = append(taken, r)
		if r.alone {
			break
		}
		if r.rejoined >= slowAfterRejoins && r.orderedTool == "" { // Those of a whole line lack their keys together.
			reserved.Add(r.keys)
		}
	}
	if len(taken) < least {
		if len(dropped) > 0 {
			q.waiting = slices.DeleteFunc(q.waiting, func(r *request) bool { return slices.Contains(dropped, r) })
		}
		return nil, dropped
	}
	g = &group{requests: taken, locks: locksOf(taken), retriesBlocked: taken[0].alone, taken: time.Now()}
	taken[0].alone = false
	q.waiting = slices.Replace(q.waiting, 0, len(taken)+len(passedOver)+len(dropped), passedOver...)
	q.groups = append(q.groups, g)
	return g, dropped
}

// longestUnderWay is the age of the oldest group, or 0 if there is none.
func (q *queue) longestUnderWay() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.groups) == 0 {
		return 0
	}
	return time.Since(q.groups[0].taken)
}

func (q *queue) isTaken(lock int64) bool {
	return slices.ContainsFunc(q.groups, func(g *group) bool {
		_, held := slices.BinarySearch(g.locks, lock)
		return held
	})
}

// locksOf is in the order in which every executor locks, so that none can deadlock.
func locksOf(requests []*request) []int64 {
	locks := make([]int64, 0, 4*len(requests))
	for _, r := range requests {
		locks = append(locks, r.locks...)
	}
	slices.Sort(locks)
	return slices.Compact(locks)
}

// allowOverlap lets another batch begin while this one is written.
func (q *queue) allowOverlap(g *group) {
	q.mu.Lock()
	defer q.mu.Unlock()
	g.mayOverlap = true
	q.signal()
}

// limitBatches sets how many commands a batch may have.
func (q *queue) limitBatches(commands int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.maxBatch = commands
}

// adaptToSuccess lets batches grow, unless the last could not step all of its commands.
// They then shrink, or each would load much that it cannot use.
func (q *queue) adaptToSuccess(stepped, loaded int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if stepped < loaded {
		q.maxBatch = stepped
	} else {
		q.maxBatch = min(2*q.maxBatch, maxCommands)
	}
}

// finish ends a group, and puts the commands that have no answer back at the front, in their order.
// Ticks that are too much for one batch go to the back, since no caller waits for them.
func (q *queue) finish(g *group, unanswered []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.groups = slices.DeleteFunc(q.groups, func(other *group) bool { return other == g })
	q.waiting = slices.Insert(q.waiting, 0, unanswered...)
	if g.ranOutAtTick {
		ticks := slices.DeleteFunc(slices.Clone(q.waiting), func(r *request) bool { return !r.isTick() })
		q.waiting = append(slices.DeleteFunc(q.waiting, (*request).isTick), ticks...)
	}
}

// close refuses any more commands, and returns those that wait.
func (q *queue) close() (left []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	left = q.waiting
	q.waiting = nil
	q.closed = true
	return left
}
