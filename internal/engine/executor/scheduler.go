package executor

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

const (
	// pollEvery is how soon a timer that another executor stored is seen.
	pollEvery = time.Second
	// timersAtOnce bounds each kind of work in one pass.
	timersAtOnce = 256
	// maxRest bounds the pause between two small passes over a backlog.
	maxRest = 10 * time.Millisecond
	// shunFor keeps a record whose tick fails from blocking the ones behind it.
	shunFor    = 30 * time.Second
	maxShunned = 1000
)

// A scheduler turns due times into ticks. The times are in PostgreSQL; all
// that it remembers is when to look next.
type scheduler struct {
	executor *Executor
	trouble  zerolog.Logger
	shunned  map[string]time.Time
	// spread is how many more due intents a pass chooses among. It grows while other executors come first.
	spread int

	sooner chan struct{}
	mu     sync.Mutex
	next   time.Time
}

func newScheduler(e *Executor) *scheduler {
	return &scheduler{
		executor: e, shunned: map[string]time.Time{}, sooner: make(chan struct{}, 1),
		trouble: e.config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
	}
}

func (s *scheduler) wakeNow() { s.wakeBy(time.Now()) }

// wakeBy has the next pass begin no later than at.
func (s *scheduler) wakeBy(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.Before(s.next) {
		s.next = at
		select {
		case s.sooner <- struct{}{}:
		default:
		}
	}
}

// hearOfCall plans a pass for an intent's call. Behind a backlog it is found with the rest.
func (s *scheduler) hearOfCall(it *rules.Intent, clock ledger.Clock) {
	switch wants := s.executor.slots.wants(it.Tool); {
	case wants == wantNothing:
		s.wakeBy(clock.Local(it.CallAt))
	case wants == wantFlow && !it.AskAt.IsZero():
		s.wakeBy(clock.Local(it.AskAt))
	}
}

// hearOfFlow plans a pass for what a changed flow may let begin.
func (s *scheduler) hearOfFlow(f *rules.Flow, clock ledger.Clock) {
	here := s.executor.catalog.Load().Tool(f.Tool)
	if here == nil || s.unlimited(f.Tool) && !f.Stopped() && !s.executor.slots.backlogged(f.Tool) {
		return
	}
	if allowed := f.Allowance(here.Policy.Limits, clock.At()); allowed.Calls > 0 {
		s.wakeNow()
	} else {
		s.wakeBy(clock.Local(allowed.Next))
	}
}

// untilNext is the wait before the next pass. When there is none, it plans the one after.
func (s *scheduler) untilNext() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := time.Until(s.next)
	if wait <= 0 {
		s.next = time.Now().Add(pollEvery)
	}
	return wait
}

func (s *scheduler) run(ctx context.Context) {
	for ctx.Err() == nil {
		if wait := s.untilNext(); wait > 0 {
			select {
			case <-time.After(wait):
			case <-s.sooner:
			case <-ctx.Done():
			}
		} else if err := s.pass(ctx); err != nil && ctx.Err() == nil {
			s.trouble.Warn().Err(err).Msg("cannot look for due work")
		}
	}
}

type tick struct {
	id, slot string
	command  rules.Command
}

func (s *scheduler) commit(ctx context.Context, ticks []tick) {
	var lost int
	for i, result := range s.executor.commitAll(ctx, ticks) {
		switch t := ticks[i]; {
		case result.Err != nil:
			s.executor.config.Log.Error().Err(result.Err).Str("id", t.id).Msg("due work failed, and will be tried again")
			if len(s.shunned) < maxShunned {
				s.shunned[t.id] = time.Now().Add(shunFor)
			}
		case result.Job == nil && s.unlimited(t.slot):
			lost++
		}
	}
	s.spread = min(s.spread-(s.spread+15)/16+4*lost, timersAtOnce)
}

// unlimited reports whether a tool's intents go as fast as there are slots.
func (s *scheduler) unlimited(name string) bool {
	here := s.executor.catalog.Load().Tool(name)
	return here != nil && here.Policy.Limits == tool.Limits{}
}

// commitAll waits for ticks to commit, and gives a result for each. If ctx ends first it gives none.
func (e *Executor) commitAll(ctx context.Context, ticks []tick) []ledger.Result {
	pending, results := make([]<-chan ledger.Result, len(ticks)), make([]ledger.Result, len(ticks))
	for i, t := range ticks {
		pending[i] = e.queue(ctx, t.command, t.slot)
	}
	for i := range ticks {
		if results[i] = receive(ctx, pending[i]); ctx.Err() != nil {
			return nil
		}
	}
	return results
}
