package service

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/memory"
)

const (
	// Forever is the length of a wait that only its context ends.
	Forever time.Duration = math.MaxInt64
	// lastLookWithin is how far past its end a wait may run, to fetch the present view.
	lastLookWithin = time.Second
	// maxPolls is how many reads all waiters together make in the time between two polls of a lone one.
	// A read counts once more for each pollBytes.
	maxPolls  = 200
	pollBytes = 64 << 10
)

// A Wait holds an answer back until the intent or plan is at rest. One that runs
// out gives the present view, and is no error. The zero value does not wait.
type Wait struct {
	For   time.Duration
	Until Until
	// Stop ends the wait early when it is closed.
	Stop <-chan struct{}
}

// Until is what a wait is for. The zero value is rest: an end, an open case, or being dead.
type Until string

// The other things to wait for.
const (
	// Final waits on through open cases and through being dead.
	Final Until = "final"
	// Settled waits until next is not wait. For a duplicate that is when its twin has ended.
	Settled Until = "settled"
	// Actionable waits until that, or until no person is needed any more.
	Actionable Until = "actionable"
)

func (w Wait) over(final, atRest bool, next intent.Next) bool {
	switch w.Until {
	case Final:
		return final
	case Settled:
		return next != intent.Wait
	case Actionable:
		return next != intent.Wait || !atRest
	}
	return atRest
}

// context ends when the wait does.
func (w Wait) context(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, w.For)
	go func() {
		select {
		case <-w.Stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// watching is a wait that has begun. One of no length has no watch.
type watching struct {
	Wait
	watch     *executor.Watch
	pollEvery time.Duration
	// waiters counts all that poll.
	waiters *atomic.Int64
}

// A waiter follows one id, and keeps its latest view.
type waiter[V comparable] struct {
	watching
	sizer[V]
	done func(V) bool
	// next makes the view that follows last. news is a record that this executor has written, or nil.
	next func(ctx context.Context, last V, news *record.Intent) (V, error)
}

// watch must come before the first read or command, so that no change falls between.
func (s *Service) watch(id string, wait Wait) watching {
	if wait.For <= 0 {
		return watching{}
	}
	return watching{wait, s.executor.Watch(id), s.PollEvery, &s.waiters}
}

func (w watching) stop() {
	if w.watch != nil {
		w.watch.Stop()
	}
}

// pollGap is the time between two reads of a view of this size.
func (w watching) pollGap(size int) time.Duration {
	return w.pollEvery * time.Duration(1+w.waiters.Load()*int64(1+size/pollBytes)/maxPolls)
}

// await gives the view that ends the wait. It is true, whatever has become of the database since.
// It fails only if that view was too large to keep, and cannot be read again.
func (w waiter[V]) await(ctx context.Context, view V) (V, error) {
	return w.finish(ctx, w.follow(ctx, latest[V]{view: view}))
}

// follow waits until the view is done or the wait is over. It keeps nothing large meanwhile.
func (w waiter[V]) follow(ctx context.Context, last latest[V]) latest[V] {
	memory.From(ctx).Release(memory.Arriving, memory.Requests, memory.Decoding)
	if w.watch == nil || w.done(last.view) {
		return last
	}
	waiting := ctx
	if w.For != Forever {
		var cancel func()
		waiting, cancel = context.WithTimeout(ctx, w.For)
		defer cancel()
	}
	w.waiters.Add(1)
	defer w.waiters.Add(-1)
	last = w.shed(ctx, last)
	poll := time.NewTimer(w.pollGap(last.fullSize))
	defer poll.Stop()
	for {
		var news *record.Intent
		select {
		case news = <-w.watch.C:
		case <-poll.C:
			poll.Reset(w.pollGap(last.fullSize))
		case <-waiting.Done():
			return w.lastLook(ctx, last)
		case <-w.Stop:
			return w.lastLook(ctx, last)
		}
		last = w.look(waiting, last, news)
		if w.done(last.view) {
			return last
		}
		last = w.shed(ctx, last)
	}
}

// look gives the view that follows last, or last if there is none to be had.
func (w waiter[V]) look(ctx context.Context, last latest[V], news *record.Intent) latest[V] {
	if news == nil && memory.From(ctx).Wait(ctx, memory.Answers, answerCopies*last.fullSize) != nil {
		return last
	}
	next, err := w.next(ctx, last.view, news)
	if err != nil || next == last.view {
		return last
	}
	return latest[V]{view: next}
}

// lastLook leaves a view that was shed to finish, which reads it again in any case.
func (w waiter[V]) lastLook(ctx context.Context, last latest[V]) latest[V] {
	if last.fullSize > 0 {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, lastLookWithin)
	defer cancel()
	return w.look(ctx, last, nil)
}

func (s *Service) intentWaiter(id string, wait Wait) waiter[*intent.View] {
	return waiter[*intent.View]{
		watching: s.watch(id, wait),
		sizer:    intentSizer,
		done:     func(v *intent.View) bool { return wait.over(v.State.Final(), v.AtRest(), v.Next) },
		next: func(ctx context.Context, last *intent.View, news *record.Intent) (next *intent.View, err error) {
			switch {
			case news != nil && news.Version <= last.Version:
				return last, nil
			case news != nil && news.State != intent.Duplicate:
				next = view.Intent(news, nil) // This is the usual way, and needs no query.
			default:
				next, err = s.read.Intent(ctx, id)
				if next == nil {
					return last, err
				}
			}
			next.SeenBefore = last.SeenBefore
			return next, nil
		},
	}
}

func (s *Service) planWaiter(id string, wait Wait) waiter[*intent.PlanView] {
	return waiter[*intent.PlanView]{
		watching: s.watch(id, wait),
		sizer:    planSizer,
		done:     func(v *intent.PlanView) bool { return wait.over(v.State.Final(), v.AtRest(), v.Next) },
		next: func(ctx context.Context, last *intent.PlanView, _ *record.Intent) (*intent.PlanView, error) {
			view, err := s.read.Plan(ctx, id)
			if view == nil {
				return last, err
			}
			view.SeenBefore = last.SeenBefore
			return view, nil
		},
	}
}
