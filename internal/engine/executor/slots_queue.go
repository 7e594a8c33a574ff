package executor

import (
	"context"
	"time"

	"github.com/semelhq/semel/internal/core/schedule"
)

// A caller waits for a slot for as long as others get theirs at least every stalledAfter, and for queueFor at most.
const (
	stalledAfter = time.Second
	queueFor     = 10 * time.Second
)

// A callerQueue is the callers who wait for one tool's slots before they are
// admitted. Each would wait for its outcome anyway, and with a slot its
// admission also begins its attempt, which saves a flood a third of its work.
// The lock of slots guards it.
type callerQueue struct {
	waiting []*caller
	// moved is when a caller last got a slot.
	moved time.Time
}

type caller struct {
	queue *callerQueue
	// slot gets a lease, or nil if the caller must go on without one.
	slot   chan *lease
	gaveUp bool
}

// await takes a slot, now or in its turn. It returns nil if the intent must be recorded without one.
func (s *slots) await(ctx context.Context, tool string) *lease {
	waiting, slot := s.join(tool)
	if waiting == nil {
		return slot
	}
	limit := time.Now().Add(queueFor)
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 2*queueFor {
		limit = time.Now().Add(time.Until(deadline) / 2) // The other half is left for recording the intent.
	}
	timer := time.NewTimer(min(stalledAfter, time.Until(limit)))
	defer timer.Stop()
	for {
		select {
		case slot := <-waiting.slot:
			return slot
		case <-timer.C:
		case <-ctx.Done():
		}
		outOfTime := ctx.Err() != nil || !time.Now().Before(limit)
		if left := s.leave(waiting, outOfTime); left {
			return nil
		}
		timer.Reset(min(stalledAfter, time.Until(limit)))
	}
}

// join puts a caller in a tool's queue, unless it is settled at once whether the caller gets a slot.
func (s *slots) join(tool string) (waiting *caller, slot *lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.queues[tool]
	switch {
	case !s.worthWaitingFor(tool):
		return nil, nil
	case len(queue.waiting) == 0 && s.allows(tool):
		return nil, s.takeLocked(tool)
	case len(queue.waiting) == 0:
		queue.moved = time.Now()
	}
	waiting = &caller{queue: queue, slot: make(chan *lease, 1)}
	queue.waiting = append(queue.waiting, waiting)
	s.queued[tool] = queue
	return waiting, nil
}

// worthWaitingFor reports whether a caller could get a slot for a tool without overtaking its backlog.
func (s *slots) worthWaitingFor(tool string) bool {
	return s.queues[tool] != nil && !s.closed && s.backlog[tool] == schedule.ForNothing
}

// leave takes a caller out of its queue if it is out of time or the queue has stalled, unless its turn has just come.
func (s *slots) leave(c *caller, outOfTime bool) (left bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.gaveUp = len(c.slot) == 0 && (outOfTime || time.Since(c.queue.moved) >= stalledAfter)
	return c.gaveUp
}

func (s *slots) serveQueues() {
	for tool, queue := range s.queued {
		s.serveQueue(tool, queue)
		if len(queue.waiting) == 0 {
			delete(s.queued, tool)
		}
	}
}

// serveQueue hands free slots to a tool's callers in order. If there is none worth waiting for, they all go on without.
func (s *slots) serveQueue(tool string, queue *callerQueue) {
	for len(queue.waiting) > 0 {
		switch next := queue.waiting[0]; {
		case next.gaveUp:
		case !s.worthWaitingFor(tool):
			next.slot <- nil
		case s.allows(tool):
			next.slot <- s.takeLocked(tool)
			queue.moved = time.Now()
		default:
			return
		}
		queue.waiting[0] = nil
		queue.waiting = queue.waiting[1:]
	}
}
