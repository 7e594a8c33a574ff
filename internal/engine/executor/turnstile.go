package executor

import (
	"context"
	"time"
)

const (
	// A caller waits for a slot while others get theirs at least every stalledAfter, and for queueFor at most.
	stalledAfter = time.Second
	queueFor     = 10 * time.Second
)

// A turnstile is the callers who wait for one tool's slots before they are
// admitted. Each would wait for its outcome anyway, and with a slot its
// admission also begins its attempt, which saves a flood a third of its work.
// The slots' lock guards it.
type turnstile struct {
	waiting []*turn
	moved   time.Time
}

type turn struct {
	// over gets whether a slot comes with it.
	over chan bool
	left bool
}

// await takes a slot, now or in its turn, or reports that the intent must be recorded without one.
func (s *slots) await(ctx context.Context, tool string) bool {
	mine, taken := s.join(tool)
	if mine == nil {
		return taken
	}
	limit := time.Now().Add(queueFor)
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 2*queueFor {
		limit = time.Now().Add(time.Until(deadline) / 2) // which leaves time to record it
	}
	timer := time.NewTimer(min(stalledAfter, time.Until(limit)))
	defer timer.Stop()
	for {
		select {
		case taken := <-mine.over:
			return taken
		case <-timer.C:
		case <-ctx.Done():
		}
		if s.leave(tool, mine, ctx.Err() != nil || !time.Now().Before(limit)) {
			return false
		}
		timer.Reset(min(stalledAfter, time.Until(limit)))
	}
}

// join gives a turn, unless the matter is settled at once.
func (s *slots) join(tool string) (mine *turn, taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gate := s.turnstiles[tool]
	switch {
	case gate == nil || s.closed || s.backlog[tool] != wantNothing:
		return nil, false
	case len(gate.waiting) == 0 && s.allows(tool):
		s.add(tool, 1)
		return nil, true
	case len(gate.waiting) == 0:
		gate.moved = time.Now()
	}
	mine = &turn{over: make(chan bool, 1)}
	gate.waiting = append(gate.waiting, mine)
	return mine, false
}

// leave gives up a turn if it must, or if the slots have stalled, unless the turn has just come.
func (s *slots) leave(tool string, mine *turn, must bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	mine.left = len(mine.over) == 0 && (must || time.Since(s.turnstiles[tool].moved) >= stalledAfter)
	return mine.left
}

// letThrough hands free slots to those who wait. Behind a backlog, or a stop, they go on with none.
func (s *slots) letThrough() {
	for tool, gate := range s.turnstiles {
		hopeless := s.closed || s.backlog[tool] != wantNothing
		for len(gate.waiting) > 0 && (hopeless || gate.waiting[0].left || s.allows(tool)) {
			if next := gate.waiting[0]; !next.left {
				if !hopeless {
					s.add(tool, 1)
					gate.moved = time.Now()
				}
				next.over <- !hopeless
			}
			gate.waiting[0], gate.waiting = nil, gate.waiting[1:]
		}
	}
}
