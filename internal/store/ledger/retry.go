package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgerrcode"

	"github.com/semelhq/semel/internal/store/witness"
)

// commitGroup runs batches until one is released, and returns the commands that must join the next group.
func (l *Ledger) commitGroup(ctx context.Context, g *group) []*request {
	pauses, requests := newBackoff(ctx), g.requests
	var later []*request
	var lastErr error
	for {
		requests = answerWithdrawn(requests)
		if len(requests) == 0 {
			return later
		}
		locks := g.locks
		if len(requests) < len(g.requests) {
			locks = locksOf(requests)
		}
		b := newBatch(l, requests, locks)
		err := b.run(ctx, func() { l.queue.allowOverlap(g) })
		if err == nil {
			l.refusedAt.Store(nil)
			l.queue.adaptToSuccess(len(b.outcomes), len(requests))
			g.ranOutAtTick = len(b.outcomes) < len(requests) && requests[len(b.outcomes)].isTick()
			if g.retriesBlocked { // What blocked it may have blocked the next one too.
				l.queue.retryBlocked()
			}
			return append(b.release(), later...)
		}
		if l.setAside(ctx, b, err) {
			return slices.Concat(requests, later)
		}
		if isDataError(err) && len(requests) == 1 {
			l.config.Log.Error().Err(err).Type("command", requests[0].input.Command).Msg("a command cannot be committed")
			failAll(requests, err)
			return later
		}
		if errors.Is(err, errNotOpen) {
			if !errors.Is(lastErr, errNotOpen) {
				pauses.Reset() // The database is back, and its repair mostly takes a moment.
			}
			lastErr = err
			l.wakeKeeper()
			later = answerWithdrawn(later)
			if wait(ctx, pauses) {
				continue
			}
			failAll(requests, ErrClosed)
			return later
		}
		lastErr = err

		// Halving leaves a bad or blocked command alone in the end, and gets a large batch under a time limit.
		half := (len(requests) + 1) / 2
		l.queue.limitBatches(half)
		later = slices.Concat(requests[half:], later)
		requests = requests[:half:half]
		if isDataError(err) || isRowLocked(err) {
			continue
		}
		l.noteRefusal(err)
		later = answerWithdrawn(later)
		l.prepareRetry(ctx, b, err)
		if !wait(ctx, pauses) {
			failAll(requests, ErrClosed)
			return later
		}
	}
}

// answerWithdrawn answers the requests whose context has ended, and returns the others.
func answerWithdrawn(requests []*request) []*request {
	kept := requests[:0]
	for _, r := range requests {
		if err := r.ctx.Err(); err != nil {
			r.done(Result{Err: err})
		} else {
			kept = append(kept, r)
		}
	}
	return kept
}

// prepareRetry does what may help the next try of a batch that failed.
func (l *Ledger) prepareRetry(ctx context.Context, b *batch, err error) {
	if errors.Is(err, errNotOpen) {
		l.wakeKeeper()
		return
	}
	if ctx.Err() != nil || errors.Is(err, witness.ErrSuperseded) {
		return
	}
	l.trouble.Warn().Err(err).Msg("the database is not taking writes; they wait, and are tried again")
	switch {
	case gaveUpWaiting(err):
		l.evictFrozen(ctx, b.locks)
	case sqlState(err) == pgerrcode.ReadOnlySQLTransaction: // These connections lead to a former primary.
		l.config.Pool.Reset()
	}
}

func newBackoff(ctx context.Context) backoff.BackOff {
	return backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(10*time.Millisecond),
		backoff.WithMaxInterval(500*time.Millisecond), backoff.WithMaxElapsedTime(0)), ctx)
}

// wait reports whether the next pause passed before ctx ended.
func wait(ctx context.Context, pauses backoff.BackOff) bool {
	select {
	case <-time.After(pauses.NextBackOff()):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
