// Package query is the read side: views, lists, explanations, and what the
// journal teaches about a tool. It changes nothing and checks no permission.
package query

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/ledger"
)

const (
	// readWithin bounds a read by key or a page, so that a silent database is noticed.
	readWithin = 5 * time.Second
	// scanWithin bounds the few reads that grow with what is stored.
	scanWithin = time.Minute
)

// settings last for one batch, which is one implicit transaction. A plan made
// for the values at hand picks the index of the rarest filter, and only an
// index scan can stop at the end of a page.
const settings = `SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true),
	set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('max_parallel_workers_per_gather', '0', true)`

// A Reader reads one namespace.
type Reader struct {
	pool    *pgxpool.Pool
	ledger  *ledger.Ledger
	catalog *catalog.Current
	schema  string
	// turns keeps half of the pool from readers, so that no crowd of them holds up a commit.
	turns chan struct{}
}

// New returns a reader of the ledger's namespace.
func New(pool *pgxpool.Pool, l *ledger.Ledger, current *catalog.Current) *Reader {
	return &Reader{pool: pool, ledger: l, catalog: current, schema: pgx.Identifier{current.Load().Namespace()}.Sanitize(),
		turns: make(chan struct{}, max(1, pool.Config().MaxConns/2))}
}

// inTurn runs one read, which must end within a time that includes its wait.
func (r *Reader) inTurn(ctx context.Context, within time.Duration, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
		return read(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Reader) send(ctx context.Context, within time.Duration, b *pgx.Batch) error {
	return r.inTurn(ctx, within, func(ctx context.Context) error { return r.pool.SendBatch(ctx, b).Close() })
}

func (r *Reader) read(ctx context.Context, keys ...record.Key) (snap *record.Snapshot, err error) {
	err = r.inTurn(ctx, readWithin, func(ctx context.Context) (err error) {
		snap, err = r.ledger.Read(ctx, keys...)
		return err
	})
	return snap, err
}

func (r *Reader) qualify(sql string) string { return strings.ReplaceAll(sql, "{schema}", r.schema) }

// collect runs a statement that indexes serve.
func collect[T any](ctx context.Context, r *Reader, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	return collectWithin(ctx, r, readWithin, scan, sql, args...)
}

func collectWithin[T any](ctx context.Context, r *Reader, within time.Duration, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	b := &pgx.Batch{}
	b.Queue(settings)
	b.Queue(r.qualify(sql), args...).Query(func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = r.send(ctx, within, b)
	return found, err
}

// params are a statement's arguments. No value ever enters its text.
type params []any

func (p *params) add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

// equal is a further condition on a column, or nothing if no value is wanted.
func (p *params) equal(column, value string) string {
	if value == "" {
		return ""
	}
	return " AND " + column + " = " + p.add(value)
}

// within is a further condition that a row is of one of these tools. Nil is all of them.
func (p *params) within(tools []string) string {
	if tools == nil {
		return ""
	}
	return " AND tool = ANY(" + p.add(tools) + "::text[])"
}

// between takes in since and leaves out until. Either may be zero.
func (p *params) between(column string, since, until time.Time) (sql string) {
	if !since.IsZero() {
		sql += " AND " + column + " >= " + p.add(since)
	}
	if !until.IsZero() {
		sql += " AND " + column + " < " + p.add(until)
	}
	return sql
}

func decode(id string, stored []byte, into any) error {
	return unreadable(id, json.Unmarshal(stored, into))
}

// unpack gives an intent that has only its facts.
func unpack(id string, facts []byte) (it record.Intent, err error) {
	err = unreadable(id, it.Unpack(facts))
	return it, err
}

func unreadable(id string, err error) error {
	if err != nil {
		return fmt.Errorf("the record of %q is unreadable: %w", id, err)
	}
	return nil
}
