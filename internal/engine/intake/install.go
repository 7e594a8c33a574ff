package intake

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// install is what the migrations come to for these tables and their functions.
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
	const noSchema, noTable, noFunction = "3F000", "42P01", "42883"
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{noSchema, noTable, noFunction}, refusal.Code)
}
