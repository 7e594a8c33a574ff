package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// roundTrip bounds a transaction, so that a silent network is noticed.
const roundTrip = 30 * time.Second

// commit sees a batch through, and returns the commands that must join the next.
func (l *Ledger) commit(ctx context.Context, f *flight) []*request {
	pauses, requests := patience(ctx), f.requests
	var later []*request
	for {
		if requests = dropWithdrawn(requests); len(requests) == 0 {
			return later
		}
		locks := f.locks
		if len(requests) < len(f.requests) {
			locks = locksOf(requests)
		}
		b := newBatch(l, requests, locks)
		err := b.run(ctx, func() { l.queue.overlap(f) })
		if err != nil && b.mayHaveCommitted && !isDataError(err) && l.readBack(ctx, b) {
			err = nil
		}
		switch {
		case err == nil:
			l.queue.resize(func(most int) int {
				if len(b.outcomes) < len(requests) {
					return len(b.outcomes) // or each batch would load much that it cannot step
				}
				return 2 * most
			})
			return append(b.deliver(), later...)
		case isDataError(err) && len(requests) == 1:
			l.config.Log.Error().Err(err).Type("command", requests[0].command).Msg("a command cannot be committed")
			failAll(requests, err)
			return later
		}
		// Halving leaves a bad command alone in the end, and gets a large batch under a time limit.
		half := (len(requests) + 1) / 2
		l.queue.resize(func(int) int { return half })
		if requests, later = requests[:half:half], slices.Concat(requests[half:], later); isDataError(err) {
			continue
		}
		later = dropWithdrawn(later)
		l.recover(ctx, b, err)
		if !wait(ctx, pauses) {
			failAll(requests, ErrClosed)
			return later
		}
	}
}

func dropWithdrawn(requests []*request) []*request {
	return slices.DeleteFunc(requests, func(r *request) bool {
		err := r.ctx.Err()
		if err != nil {
			r.done(Result{Err: err})
		}
		return err != nil
	})
}

// readBack finds out whether a COMMIT whose answer was lost took effect. Taking
// the batch's locks again waits out that transaction; its journal rows then
// carry its token, or it never committed. A batch with no such row began no job,
// and is safe to run again.
func (l *Ledger) readBack(ctx context.Context, b *batch) (committed bool) {
	if len(b.writes.journal) == 0 {
		return false
	}
	entry := b.writes.journal[0]
	for pauses := patience(ctx); ; {
		reads := &pgx.Batch{}
		l.begin(reads, b.locks, new(time.Time), new(time.Time))
		reads.Queue(l.sql.readBack, entry.ID, entry.Version, b.token).QueryRow(func(row pgx.Row) error { return row.Scan(&committed) })
		reads.Queue("commit")
		err := l.send(ctx, reads)
		if err == nil {
			l.config.Log.Warn().Bool("committed", committed).Msg("the answer to a COMMIT was lost, so its outcome was read back")
			return committed
		}
		if l.recover(ctx, b, err); !wait(ctx, pauses) {
			return false
		}
	}
}

func (l *Ledger) send(ctx context.Context, b *pgx.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	return l.config.Pool.SendBatch(ctx, b).Close()
}

// recover does what may help the next try.
func (l *Ledger) recover(ctx context.Context, b *batch, err error) {
	if ctx.Err() != nil {
		return
	}
	l.trouble.Warn().Err(err).Msg("the database is not taking writes; they wait, and are tried again")
	switch code := sqlState(err); code {
	case "55P03": // lock_not_available
		// An executor that froze halfway through sending a batch is not idle, so no timeout of the server's ends it.
		evict := &pgx.Batch{}
		evict.Queue(evictFrozen, b.locks)
		if err := l.send(ctx, evict); err != nil {
			l.trouble.Warn().Err(err).Msg("a frozen executor may be holding locks")
		}
	case "25006": // read_only_sql_transaction: these connections lead to a former primary
		l.config.Pool.Reset()
	}
}

func patience(ctx context.Context) backoff.BackOff {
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

// errBadRecord marks a record that cannot be encoded or decoded.
var errBadRecord = errors.New("a record is unreadable")

func badRecord(id string, err error) error { return fmt.Errorf("%w: %q: %w", errBadRecord, id, err) }

// isDataError reports whether a batch failed on what it holds, and would again.
func isDataError(err error) bool {
	code := sqlState(err)
	return errors.Is(err, errBadRecord) || code == "XX001" || code == "XX002" || // a corrupt row or index
		code != "" && slices.Contains([]string{"22", "23", "54"}, code[:2])
}

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
