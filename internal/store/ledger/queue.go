package ledger

import (
	"slices"
	"sync"
	"time"
)

const (
	maxCommands = 256
	// maxKeys bounds a batch's advisory locks, of which a whole server has about 12,000.
	maxKeys = 1024
	// While one batch is being written, this process would be idle, so a second
	// may begin. It has a price of its own, which takes minOverlap commands to repay.
	maxWriters = 2
	minOverlap = 16
	// sweepEvery is how often a queue that is still being added to lets go of withdrawn commands.
	sweepEvery = time.Second
)

// A queue hands out commands in batches. Two that share a lock commit in their order.
type queue struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting []*request
	flights []*flight
	// most is how many commands the next batch may have. It falls when a batch
	// fails or is cut short, and doubles when one commits whole.
	most   int
	swept  time.Time
	closed bool
}

// A flight is the commands that one writer has taken.
type flight struct {
	requests []*request
	// locks are all of theirs, in order.
	locks []int64
	// stepped says that only the writes are left.
	stepped bool
}

func newQueue() *queue { return &queue{wake: make(chan struct{}, 1), most: maxCommands} }

// add also returns the commands that have been withdrawn, now and then. While
// nothing commits, their payloads would otherwise pile up without bound.
func (q *queue) add(r *request) (withdrawn []*request, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.swept) >= sweepEvery {
		q.swept = time.Now()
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

// least is how many commands a batch needs to begin now, or 0 if none may.
func (q *queue) least() int {
	switch {
	case len(q.flights) == 0:
		return 1
	case len(q.flights) < maxWriters && q.flights[len(q.flights)-1].stepped:
		return minOverlap
	}
	return 0
}

func (q *queue) signal() {
	if least := q.least(); least > 0 && len(q.waiting) >= least {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

// take returns nil if no batch should begin yet.
func (q *queue) take() *flight {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, keys, least := 0, 0, q.least()
	for ; least > 0 && n < min(len(q.waiting), q.most) && !slices.ContainsFunc(q.waiting[n].locks, q.inFlight); n++ {
		if keys += len(q.waiting[n].keys); keys > maxKeys && n > 0 {
			break
		}
	}
	if n == 0 || n < least {
		return nil
	}
	f := &flight{requests: slices.Clone(q.waiting[:n]), locks: locksOf(q.waiting[:n])}
	q.waiting, q.flights = slices.Delete(q.waiting, 0, n), append(q.flights, f)
	return f
}

func (q *queue) inFlight(lock int64) bool {
	return slices.ContainsFunc(q.flights, func(f *flight) bool {
		_, held := slices.BinarySearch(f.locks, lock)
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

// overlap lets another batch begin while this one is written.
func (q *queue) overlap(f *flight) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f.stepped = true
	q.signal()
}

// resize sets how many commands a batch may have, given how many it might until now.
func (q *queue) resize(most func(int) int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.most = min(most(q.most), maxCommands)
}

// land ends a flight, and puts the commands that have no answer back at the front, in their order.
func (q *queue) land(f *flight, again []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.flights = slices.DeleteFunc(q.flights, func(other *flight) bool { return other == f })
	q.waiting = slices.Insert(q.waiting, 0, again...)
}

// close refuses any more commands, and returns those that wait.
func (q *queue) close() (left []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	left, q.waiting, q.closed = q.waiting, nil, true
	return left
}
