package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

const (
	// lookAgainEvery is how often stuck locks are looked at, and one command that waits for a row is tried.
	lookAgainEvery = 250 * time.Millisecond

	// selectStuck gives all the locks of the transactions that hold one of these, and are older than a batch
	// waits. The age of another role's transaction is hidden, so that one counts until it is no longer seen.
	selectStuck = `WITH held AS (SELECT pid, ` + advisoryKey + ` AS id FROM pg_locks WHERE ` + isHeldAdvisoryLock + `)
		SELECT id FROM held WHERE pid IN (SELECT pid FROM held JOIN pg_stat_activity USING (pid)
			WHERE id = ANY($1::bigint[]) AND datname = current_database() AND coalesce(xact_start < now() - interval '` + batchWaitsForLock + `', true))`
)

// errLockHeld marks a batch that gave up on one of the ledger's own locks, before it had read anything.
var errLockHeld = errors.New("another executor holds a lock")

// gaveUpWaiting reports whether a statement was ended by a timeout. Behind a pooler, a role's
// statement_timeout holds for the statement that takes the locks, and may come before lock_timeout.
func gaveUpWaiting(err error) bool {
	code := sqlState(err)
	return code == pgerrcode.LockNotAvailable || code == pgerrcode.QueryCanceled
}

// isRowLocked reports whether a batch that had its own locks gave up on somebody's lock of a row or a table.
func isRowLocked(err error) bool {
	return sqlState(err) == pgerrcode.LockNotAvailable && !errors.Is(err, errLockHeld)
}

// setAside finds what has blocked a batch, and has the queue pass over the commands that it
// concerns. It reports false if the batch was not blocked, or must be halved to find them.
func (l *Ledger) setAside(ctx context.Context, b *batch, err error) bool {
	switch {
	case errors.Is(err, errLockHeld):
		stuck := l.findStuck(ctx, b.locks)
		if len(stuck) == 0 {
			return false
		}
		l.queue.replaceStuck(nil, stuck)
	case isRowLocked(err):
		blocked := b.requests
		if len(blocked) > 1 {
			blocked = l.findBlocked(ctx, b)
		}
		if len(blocked) == 0 {
			return false
		}
		l.trouble.Warn().Int("commands", len(blocked)).
			Msg("an open transaction has locked rows of the ledger, and what changes them waits; find it in pg_stat_activity, and end it")
		l.queue.block(blocked)
	default:
		return false
	}
	select {
	case l.asideWake <- struct{}{}:
	default:
	}
	return true
}

// findStuck gives the locks of the stuck transactions that hold any of these.
func (l *Ledger) findStuck(ctx context.Context, locks []int64) (stuck []int64) {
	reads := &pgx.Batch{}
	reads.Queue(selectStuck, locks).Query(func(rows pgx.Rows) (err error) {
		stuck, err = pgx.CollectRows(rows, pgx.RowTo[int64])
		return err
	})
	_ = l.send(ctx, reads) // With none found, the next batch meets the lock or the error itself.
	return stuck
}

// changedRows names, for the tables in which many commands can be blocked at once, the rows that a commit writes.
var changedRows = []struct {
	table, key, keyType string
	of                  func(*record.Commit) []string
}{
	{"intents", "id", "text", func(c *record.Commit) []string {
		ids := column(c.Intents.All(), func(it *record.Intent) string { return it.ID })
		for _, pruned := range c.Pruned {
			ids = append(ids, pruned.ID)
		}
		return ids
	}},
	{"plans", "id", "text", func(c *record.Commit) []string {
		return column(c.Plans.All(), func(p *record.Plan) string { return p.ID })
	}},
	{"cases", "id", "text", func(c *record.Commit) []string {
		return column(c.Cases.All(), func(c *record.Case) string { return c.ID })
	}},
	{"flows", "tool", "text", func(c *record.Commit) []string {
		return column(c.Flows.All(), func(f *record.Flow) string { return f.Tool })
	}},
	{"accounts", "id", "uuid", func(c *record.Commit) []string {
		return column(c.Spends, func(s record.SpendChange) string { return uuid.UUID(s.Account).String() })
	}},
}

// findBlocked gives the commands of a batch that write a row which is locked, as far as changedRows can tell.
func (l *Ledger) findBlocked(ctx context.Context, b *batch) (blocked []*request) {
	locked := make([][]string, len(changedRows))
	reads := newPinnedBatch()
	reads.Queue(commitLazily)
	for i, rows := range changedRows {
		wanted := `SELECT ` + rows.key + `::text FROM {schema}.` + rows.table + ` WHERE ` + rows.key + ` = ANY($1::text[]::` + rows.keyType + `[])`
		selectLocked := wanted + ` EXCEPT SELECT * FROM (` + wanted + ` FOR NO KEY UPDATE SKIP LOCKED) free`
		reads.Queue(l.sql(selectLocked), rows.of(&b.commit)).Query(func(found pgx.Rows) (err error) {
			locked[i], err = pgx.CollectRows(found, pgx.RowTo[string])
			return err
		})
	}
	if len(b.outcomes) == 0 || l.send(ctx, reads) != nil {
		return nil
	}
	writesLockedRow := func(out *rules.Outcome) bool {
		for i, rows := range changedRows {
			if slices.ContainsFunc(rows.of(&out.Commit), func(id string) bool { return slices.Contains(locked[i], id) }) {
				return true
			}
		}
		return false
	}
	for i, out := range b.outcomes {
		if writesLockedRow(out) {
			blocked = append(blocked, b.requests[i])
		}
	}
	return blocked
}

// watchBlocked lets commands that were set aside go on, once what blocked them has gone. It is idle while there are none.
func (l *Ledger) watchBlocked(ctx context.Context) {
	var lookAgain <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.asideWake:
			if lookAgain == nil {
				lookAgain = time.After(lookAgainEvery)
			}
			continue
		case <-lookAgain:
			lookAgain = nil
		}
		retried, stuck := l.queue.retryBlocked(), l.queue.stuckLocks()
		if len(stuck) > 0 {
			l.evictFrozen(ctx, stuck)
			l.queue.replaceStuck(stuck, l.findStuck(ctx, stuck))
		}
		if retried || len(stuck) > 0 {
			lookAgain = time.After(lookAgainEvery)
		}
	}
}

// evictFrozen is for an executor that froze halfway through sending a batch. That is not idle, so no timeout of the server's ends it.
func (l *Ledger) evictFrozen(ctx context.Context, locks []int64) {
	evict := &pgx.Batch{}
	evict.Queue(terminateFrozen, locks)
	if err := l.send(ctx, evict); err != nil && ctx.Err() == nil {
		l.trouble.Warn().Err(err).Msg("a frozen executor may be holding locks")
	}
}
