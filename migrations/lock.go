package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// lockWithin bounds all the tries to lock the tables.
	lockWithin = time.Minute
	// firstLockTimeout is longer than PostgreSQL's deadlock_timeout, after which an autovacuum gives way.
	firstLockTimeout = 5 * time.Second
	// nextLockTimeout is short, because a table's holder may be waiting for one that is already locked.
	nextLockTimeout = 200 * time.Millisecond

	lockNotAvailable = "55P03"
	deadlockDetected = "40P01"
)

// lockTables takes all of the schema's tables before any of them is changed.
//
// A migration that took each lock when it needed it would deadlock with running executors, which hold one table
// while they wait for the next. After a slow statement, PostgreSQL would choose the migration to fail every time.
func lockTables(ctx context.Context, tx pgx.Tx, schema string) error {
	rows, _ := tx.Query(ctx, `
		SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE nspname = $1 AND relkind = 'r' AND relname <> 'migrations' AND pg_has_role(relowner, 'USAGE') ORDER BY c.oid`, schema) // The rows carry the error.
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	giveUpAt := time.Now().Add(lockWithin)
	for {
		locked, err := lockInOrder(ctx, tx, tables)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != lockNotAvailable && refusal.Code != deadlockDetected {
			return err
		}
		busy := tables[locked]
		if time.Now().After(giveUpAt) {
			return fmt.Errorf("the table %s is still in use after %s; end any long transaction or dump that uses it, and migrate again", busy, lockWithin)
		}
		// The busy table goes first, so the order soon becomes the one in which others take them.
		tables = slices.Concat([]string{busy}, tables[:locked], tables[locked+1:])
	}
}

// lockInOrder says how many of the tables it had locked. If that is not all of them, it lets those go again.
func lockInOrder(ctx context.Context, tx pgx.Tx, tables []string) (locked int, err error) {
	err = pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) error {
		timeout := firstLockTimeout
		for _, table := range tables {
			if _, err := savepoint.Exec(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d; LOCK TABLE %s", timeout.Milliseconds(), table)); err != nil {
				return err
			}
			locked++
			timeout = nextLockTimeout
		}
		_, err := savepoint.Exec(ctx, "SET LOCAL lock_timeout = 0")
		return err
	})
	return locked, err
}
