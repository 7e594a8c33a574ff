package outbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

const (
	sweepEvery = time.Second
	// sweepGap lets a stream of commits share one claim.
	sweepGap = 50 * time.Millisecond
	// leaseMargin leaves time to record the end of a send that took its whole lease.
	leaseMargin = 2 * time.Second

	firstDelay = time.Second
	mostDelay  = 10 * time.Minute
	// mostJetStreamDelay is short because a stream that was missing is soon made again.
	mostJetStreamDelay = 2 * time.Second
	// mostDoublings is enough to get from the first delay to the longest.
	mostDoublings = 12
)

// A claim is due rows, in id order, that one relay has leased.
type claim struct {
	rows  []row
	until time.Time
	// full says that a bound was reached, so more may be due.
	full bool
}

type row struct {
	Message
	tries int
}

// keepSweeping sweeps whenever it is woken. After a failure it sweeps again a second
// later, and no sooner, so that a stream of commits cannot hammer a failing database.
func (r *Relay) keepSweeping(ctx context.Context, stop <-chan struct{}) {
	for away := false; ; {
		var err error
		away, err = r.sweep(ctx, stop, away)
		gap := sweepGap
		if err != nil {
			r.databaseLog.Warn().Err(err).Msg("the outbox waits for the database")
			gap = sweepEvery
			r.sweepSoon.raise()
		}
		if !pause(gap, stop) {
			return
		}
		select {
		case <-r.sweepSoon:
		case <-stop:
			return
		}
	}
}

// sweep sends what is due, and reports whether the broker is away. If it was,
// the sweep tries one row first, so that an outage does not churn the table.
func (r *Relay) sweep(ctx context.Context, stop <-chan struct{}, away bool) (bool, error) {
	for untriedOnly := false; !stopped(stop); {
		// A row that was delivered just before an outage must not be claimed just after it.
		if err := r.remove(ctx); err != nil {
			return away, err
		}
		limit := batchCount
		if away {
			limit = 1
		}
		c, err := r.claim(ctx, limit, untriedOnly)
		if err != nil || len(c.rows) == 0 {
			return away, err
		}
		r.gather(ctx, stop, &c)
		msgs := make([]Message, len(c.rows))
		for i := range c.rows {
			msgs[i] = c.rows[i].Message
		}
		errs := r.send(ctx, msgs)
		probed := away
		away = slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, errDisconnected) })
		if err := r.postpone(ctx, c, errs); err != nil || away || !c.full {
			return away, err
		}
		// After a whole batch has failed, other retries can wait for the next
		// sweep. Rows that were never tried do not wait behind them.
		untriedOnly = untriedOnly || !probed && !slices.Contains(errs, nil)
	}
	return away, nil
}

// gather adds to a claim what falls due during the wait. Should the send fail,
// those rows come again when their own lease ends.
func (r *Relay) gather(ctx context.Context, stop <-chan struct{}, c *claim) {
	if r.config.Gather <= 0 || c.full || !pause(r.config.Gather, stop) {
		return
	}
	if more, err := r.claim(ctx, batchCount-len(c.rows), true); err == nil {
		c.rows, c.full = append(c.rows, more.rows...), more.full
	}
}

func (r *Relay) claim(ctx context.Context, limit int, untriedOnly bool) (claim, error) {
	var c claim
	var size int
	scan := func(rows pgx.Rows) error {
		next := row{Message: Message{Destination: r.config.Destination}}
		var header []byte
		var packed bool
		if err := rows.Scan((*[16]byte)(&next.ID), &next.Subject, &header, &next.Body, &packed, &next.tries, &c.until); err != nil {
			return err
		}
		if packed {
			var err error
			next.Body, err = unpack(next.Body)
			if err != nil {
				r.sendLog.Error().Err(err).Stringer("message_id", next.ID).Msg("a message cannot be read, and stays in the outbox")
				return nil
			}
		}
		if len(header) > 0 {
			if err := json.Unmarshal(header, &next.Header); err != nil {
				r.sendLog.Warn().Err(err).Stringer("message_id", next.ID).
					Msg("a message goes without part of its header, which must be a JSON object of strings")
			}
		}
		size += len(header) + len(next.Body)
		c.rows = append(c.rows, next)
		return nil
	}
	statement := r.config.Table.claimForOthers
	if r.config.Destination == toJetStream {
		statement = r.config.Table.claimForJetStream
	}
	err := run(ctx, r.config.Pool, durably, scan, statement,
		r.config.Destination, untriedOnly, limit, batchBytes, (r.config.Lease + leaseMargin).Seconds())
	if err != nil {
		return claim{}, fmt.Errorf("claiming messages: %w", err)
	}
	slices.SortFunc(c.rows, func(a, b row) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	c.full = len(c.rows) == limit || size >= batchBytes
	return c, nil
}

// postpone gives each row that failed its next due time, or drops it.
func (r *Relay) postpone(ctx context.Context, c claim, errs []error) error {
	var (
		ids, dropped []pgtype.UUID
		tries        []int
		delays       []float64
		why          error
	)
	for i, err := range errs {
		id, tried, delay := key(c.rows[i].ID), c.rows[i].tries, time.Duration(0)
		switch {
		case err == nil:
			continue
		case errors.Is(err, errDisconnected), ctx.Err() != nil: // The row is not at fault, so it is due again at once, with no try counted.
		case r.config.MaxTries > 0 && tried+1 >= r.config.MaxTries:
			dropped, why = append(dropped, id), err
			continue
		default:
			tried++
			delay = max(r.delay(tried), retryAfterOf(err))
		}
		ids, tries, delays = append(ids, id), append(tries, tried), append(delays, delay.Seconds())
	}
	if len(dropped) > 0 {
		r.config.Log.Error().Err(why).Int("messages", len(dropped)).Stringer("first_message_id", dropped[0]).
			Int("tries", r.config.MaxTries).Msg("messages that could not be delivered were dropped from the outbox")
		r.queueRemoval(dropped)
	}
	if len(ids) == 0 {
		return nil
	}
	if ctx.Err() != nil { // the relay is stopping, and hands the rows back
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), stopWithin/2)
		defer cancel()
	}
	if err := run(ctx, r.config.Pool, lazily, nil, r.config.Table.postpone, r.config.Destination, ids, c.until, tries, delays); err != nil {
		return fmt.Errorf("postponing messages: %w", err)
	}
	return nil
}

// delay is the pause after a row has failed that many times.
func (r *Relay) delay(tries int) (d time.Duration) {
	most := mostDelay
	if r.config.Destination == toJetStream {
		most = mostJetStreamDelay
	}
	pauses := newBackoff(firstDelay, most)
	for range min(tries, mostDoublings) {
		d = pauses.NextBackOff()
	}
	return min(d, most)
}
