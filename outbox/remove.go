package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5/pgtype"
)

const (
	// Delivered rows are deleted after this long, or once there are this many.
	removeAfter = 100 * time.Millisecond
	removeCount = 1000
	// mostDelivered bounds the ids that are remembered while the database is
	// away. The rows of any more are sent again.
	mostDelivered = 100_000
)

// queueRemoval marks rows to be deleted.
func (r *Relay) queueRemoval(ids []pgtype.UUID) {
	if len(ids) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delivered = append(r.delivered, ids[:min(len(ids), mostDelivered-len(r.delivered))]...)
	r.removeSoon.raise()
	if len(r.delivered) >= removeCount {
		r.removeNow.raise()
	}
}

func (r *Relay) keepRemoving(ctx context.Context, stop <-chan struct{}) {
	pauses := newBackoff(removeAfter, sweepEvery)
	for {
		select {
		case <-r.removeSoon:
		case <-stop:
			return
		}
		select {
		case <-time.After(removeAfter):
		case <-r.removeNow:
		case <-stop:
			return
		}
		err := r.remove(ctx)
		if err == nil {
			pauses.Reset()
			continue
		}
		r.databaseLog.Warn().Err(err).Msg("the outbox waits for the database")
		r.removeSoon.raise()
		if !pause(pauses.NextBackOff(), stop) {
			return
		}
	}
}

// remove deletes the rows that are marked so far. They stay marked if it fails.
func (r *Relay) remove(ctx context.Context) error {
	r.removing.Lock()
	defer r.removing.Unlock()
	r.mu.Lock()
	ids := r.delivered // Other goroutines only append, so these entries stay as they are.
	r.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	if err := run(ctx, r.config.Pool, lazily, nil, r.config.Table.remove, r.config.Destination, ids); err != nil {
		return fmt.Errorf("deleting delivered messages: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delivered = r.delivered[len(ids):]
	return nil
}

// newBackoff gives pauses that double, give or take a fifth, and never run out.
func newBackoff(first, most time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(most),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
}
