package ledger

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// settings hold for one transaction, so they work behind a pooler. A frozen
// executor loses its locks, and a commit is durable whatever the server's
// default. Every statement here wants an index and a nested loop; pinning that
// spares the planning, and a plan that was cached while a table was empty.
const settings = `SELECT clock_timestamp() AS began, concat(
	set_config('idle_in_transaction_session_timeout', '5s', true),
	set_config('statement_timeout', '0', true), set_config('bytea_output', 'hex', true),
	set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true),
	` + pinPlans + `) AS settings`

const pinPlans = `set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true),
	set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

// takeLocks makes the settings, then takes the locks, and reads the clock before and
// after. The array is hidden from the planner, which would plan anew for each.
// $2 is how long it waits for each lock, and $3 how long the rest of the transaction waits for any.
const takeLocks = `SELECT began, clock_timestamp(), pg_backend_pid(), set_config('lock_timeout', $3, true)
	FROM (` + settings + `, set_config('lock_timeout', $2, true) AS waits OFFSET 0) s, LATERAL (
	SELECT count(pg_advisory_xact_lock(id)) AS n FROM unnest((SELECT $1::bigint[])) id WHERE s.settings || s.waits IS NOT NULL) locked WHERE n >= 0`

const waitsForStandby = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event = 'SyncRep')`

const (
	isHeldAdvisoryLock = `locktype = 'advisory' AND granted AND objsubid = 1`
	advisoryKey        = `(classid::bigint << 32 | objid::bigint)`
)

// terminateFrozen ends the sessions that hold these locks, and have left their transaction waiting on the client for too long.
const terminateFrozen = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
	WHERE ` + isHeldAdvisoryLock + ` AND ` + advisoryKey + ` = ANY($1::bigint[])
	AND datname = current_database() AND wait_event_type = 'Client' AND xact_start < now() - interval '10s'`

// sql puts the ledger's schema into a statement.
func (l *Ledger) sql(statement string) string {
	return strings.ReplaceAll(statement, "{schema}", l.schema)
}

// newPinnedBatch begins a batch of reads. It is one implicit transaction, so the settings last for all of it.
func newPinnedBatch() *pgx.Batch {
	b := &pgx.Batch{}
	b.Queue("SELECT " + pinPlans)
	return b
}

// send runs a batch outside any transaction of the ledger, for no longer than transactionWithin.
func (l *Ledger) send(ctx context.Context, b *pgx.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, transactionWithin)
	defer cancel()
	return l.config.Pool.SendBatch(ctx, b).Close()
}

// collectInto gives what reads all the rows of a queued statement into a list.
func collectInto[T any](list *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*list, err = pgx.CollectRows(rows, scan)
		return err
	}
}

// queryAll runs one statement by itself, and gives all its rows.
func queryAll[T any](ctx context.Context, l *Ledger, scan pgx.RowToFunc[T], statement string, args ...any) ([]T, error) {
	rows, _ := l.config.Pool.Query(ctx, l.sql(statement), args...) // CollectRows reports the error.
	return pgx.CollectRows(rows, scan)
}
