// Package intake is the application's own outbox: the rows that the SQL function
// publish writes, and the relay that brings them to admission at least once.
//
// It owns the tables intake and publishers. It keeps no session state, so it
// works behind a pooler in transaction mode.
package intake

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// batchRows and batchBytes bound one claim.
	batchRows  = 256
	batchBytes = 8 << 20
	// longestLease is how seldom a row goes again once it has long been unconfirmed.
	longestLease = 5 * time.Minute
)

// A Row is one call of publish. Nothing has read its Body yet.
type Row struct {
	ID        uuid.UUID
	Agent     string
	Body      []byte
	WrittenAt time.Time
}

type table struct {
	pool *pgxpool.Pool
	name string
}

// claim leases the rows that are due, in order of writing. Each lease of a row is twice its last.
func (t table) claim(ctx context.Context, firstLease time.Duration) ([]Row, error) {
	rows, _ := t.pool.Query(ctx, `
		WITH due AS MATERIALIZED (
			SELECT id, n, due_at, length(body) AS size FROM `+t.name+`
			WHERE due_at <= statement_timestamp() ORDER BY due_at, n LIMIT $1 FOR UPDATE SKIP LOCKED
		), fitting AS (
			SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY due_at, n) AS total FROM due) sized WHERE total <= $2::bigint
		), leased AS (
			UPDATE `+t.name+` SET tries = tries + 1,
				due_at = statement_timestamp() + make_interval(secs => least($3::float8 * 2 ^ least(tries, 20), $4::float8))
			WHERE id = ANY (ARRAY(SELECT id FROM fitting)) RETURNING id, n, agent, body, written_at
		) SELECT id, agent, body, written_at FROM leased ORDER BY n`,
		batchRows, batchBytes, firstLease.Seconds(), longestLease.Seconds()) // CollectRows reports the error.
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
}

// remove locks in order, since two relays may hear of the same rows. It must wait
// for a lock: a claim also holds, for a moment, rows that it finds it cannot have.
func (t table) remove(ctx context.Context, ids []uuid.UUID) error {
	keys := make([]pgtype.UUID, len(ids))
	for i, id := range ids {
		keys[i] = pgtype.UUID{Bytes: id, Valid: true}
	}
	_, err := t.pool.Exec(ctx, `
		DELETE FROM `+t.name+` WHERE id = ANY (ARRAY(SELECT id FROM `+t.name+` WHERE id = ANY ($1::uuid[]) ORDER BY id FOR UPDATE))`, keys)
	return err
}

// install makes these tables and their functions as all the migrations would leave them.
//
//go:embed install.sql
var install string

// DDL is a script that makes only the outbox and its functions, or brings them
// up to date. It must run in one transaction.
func DDL(schema string) string {
	name := pgx.Identifier{schema}.Sanitize()
	// A role may own its schema and yet lack the right to create one, which IF NOT EXISTS would demand.
	return fmt.Sprintf(`SET LOCAL search_path = %[1]s;
DO $$ BEGIN IF current_schema() IS NULL THEN CREATE SCHEMA %[1]s; END IF; END $$;

%[2]s`, name, install)
}

// Install runs [DDL]. Any number of callers may do so at once.
func Install(ctx context.Context, pool *pgxpool.Pool, schema string) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		// The migrations take the same lock. While this waits for the table, the application's writes queue behind it.
		_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('semel migrations ' || $1, 0)),
			set_config('lock_timeout', '3s', true)`, schema)
		if err == nil {
			_, err = tx.Exec(ctx, DDL(schema))
		}
		return err
	})
}

// Check fails unless the role could relay this schema's rows. It changes nothing.
func Check(ctx context.Context, pool *pgxpool.Pool, schema string) error {
	name := pgx.Identifier{schema, "intake"}.Sanitize()
	_, err := pool.Exec(ctx, `UPDATE `+name+` SET tries = tries WHERE false; DELETE FROM `+name+` WHERE false`)
	return err
}

// Missing reports whether an error says that the outbox is not installed.
func Missing(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{pgerrcode.InvalidSchemaName, pgerrcode.UndefinedTable, pgerrcode.UndefinedFunction}, refusal.Code)
}
