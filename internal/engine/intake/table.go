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

// A claim is the rows that one relay has leased, in order of writing, and the times at which those leases end.
type claim struct {
	rows []Row
	ends []time.Time
}

// claim leases the rows that are due. Each lease of a row is twice its last.
//
// So that rows are admitted in order, it takes none while another relay has a row on its first or second lease,
// and it takes those whose first or second lease has run out before all others. own are the ends of this relay's leases.
func (t table) claim(ctx context.Context, firstLease time.Duration, own []time.Time) (c claim, err error) {
	var isDue bool
	err = t.pool.QueryRow(ctx, `SELECT coalesce(min(due_at) <= statement_timestamp(), false) FROM `+t.name).Scan(&isDue)
	if err != nil || !isDue {
		return c, err
	}
	var ids []pgtype.UUID
	// A batch is one transaction. Its second statement sees the leases of whoever had the lock before.
	// It returns no bodies, because a relay that froze while reading them would keep the lock.
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('semel intake ' || $1, 0))`, t.name)
	batch.Queue(`
		WITH blocking AS (
			SELECT FROM `+t.name+` WHERE tries IN (1, 2) AND due_at > statement_timestamp() AND due_at <> ALL($5::timestamptz[]) ORDER BY n LIMIT 1
		), again AS MATERIALIZED (
			SELECT id, n, length(body) AS size FROM `+t.name+`
			WHERE tries IN (1, 2) AND coalesce(due_at <= statement_timestamp(), false) AND NOT EXISTS (SELECT FROM blocking) ORDER BY n LIMIT $1 FOR UPDATE SKIP LOCKED
		), others AS MATERIALIZED (
			SELECT id, n, due_at, length(body) AS size FROM `+t.name+`
			WHERE tries NOT IN (1, 2) AND due_at <= statement_timestamp() AND NOT EXISTS (SELECT FROM blocking)
			ORDER BY due_at, n LIMIT $1 - (SELECT count(*) FROM again) FOR UPDATE SKIP LOCKED
		), fitting AS (
			SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY due_at, n) AS total FROM (
				SELECT id, n, '-infinity' AS due_at, size FROM again UNION ALL SELECT * FROM others) due) sized WHERE total <= $2::bigint
		) UPDATE `+t.name+` SET tries = tries + 1,
			due_at = statement_timestamp() + make_interval(secs => least($3::float8 * 2 ^ least(tries, 20), $4::float8))
		WHERE id = ANY (ARRAY(SELECT id FROM fitting)) RETURNING id, due_at`,
		batchRows, batchBytes, firstLease.Seconds(), longestLease.Seconds(), append([]time.Time{}, own...),
	).Query(func(rows pgx.Rows) error {
		var id pgtype.UUID
		var end time.Time
		_, err := pgx.ForEachRow(rows, []any{&id, &end}, func() error {
			ids = append(ids, id)
			if !slices.ContainsFunc(c.ends, end.Equal) {
				c.ends = append(c.ends, end)
			}
			return nil
		})
		return err
	})
	if err := t.pool.SendBatch(ctx, batch).Close(); err != nil || len(ids) == 0 {
		return claim{}, err
	}
	rows, _ := t.pool.Query(ctx, `SELECT id, agent, body, written_at FROM `+t.name+` WHERE id = ANY ($1::uuid[]) ORDER BY n`, ids) // CollectRows reports the error.
	c.rows, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
	return c, err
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
