// Package migrations holds all of Semel's DDL, numbered and embedded, and
// applies it to a namespace's schema.
//
// A released migration is never edited, and a new one only adds, so that an
// older executor keeps working during a rollout.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

//go:embed *.sql
var files embed.FS

// oldestServer is PostgreSQL 15, as server_version_num gives it.
const oldestServer = 150000

// Apply creates the schema if need be, brings it up to date, and returns the
// names of the migrations that it ran.
//
// Any number of callers may run it at once. All of it is one transaction under
// a transaction's lock, so it is safe behind a pooler in transaction mode, where
// the session locks and search paths of migration tools are not.
func Apply(ctx context.Context, pool *pgxpool.Pool, schema string) (ran []string, err error) {
	if Verify(ctx, pool, schema) == nil {
		return nil, nil
	}
	err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if err := prepare(ctx, tx, schema); err != nil {
			return err
		}
		var at int
		if err := tx.QueryRow(ctx, "SELECT coalesce(max(version), 0) FROM migrations").Scan(&at); err != nil {
			return err
		}
		if at == 0 {
			if err := requireUTF8(ctx, tx); err != nil {
				return err
			}
		}
		all := names()
		if at < len(all) { // Another caller may have done the work meanwhile.
			if err := lockTables(ctx, tx, schema); err != nil {
				return err
			}
		}
		for ; at < len(all); at++ {
			if err := run(ctx, tx, at+1, all[at]); err != nil {
				return fmt.Errorf("%s: %w", all[at], err)
			}
			ran = append(ran, all[at])
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("migrating the schema %q: %w", schema, err)
	}
	return ran, nil
}

// Verify fails unless every migration has been applied. A schema
// that is ahead of this program is fine.
func Verify(ctx context.Context, pool *pgxpool.Pool, schema string) error {
	table := pgx.Identifier{schema, "migrations"}.Sanitize()
	var exists bool
	if err := pool.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", table).Scan(&exists); err != nil {
		return err
	}
	var at int
	if exists {
		if err := pool.QueryRow(ctx, "SELECT coalesce(max(version), 0) FROM "+table).Scan(&at); err != nil {
			return err
		}
	}
	if at < len(names()) {
		return errors.New("the database is not migrated; run `semel migrate`")
	}
	return nil
}

// prepare takes the schema's lock and makes it this transaction's search path.
func prepare(ctx context.Context, tx pgx.Tx, schema string) error {
	var server int
	err := tx.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int
		FROM set_config('idle_in_transaction_session_timeout', '20s', true) idle,
		     set_config('statement_timeout', '0', true) unhurried,
		     set_config('standard_conforming_strings', 'on', true) strings,
		     pg_advisory_xact_lock(hashtextextended('semel migrations ' || $1, 0)) locked`, schema).Scan(&server)
	if err != nil {
		return err
	}
	if server < oldestServer {
		return fmt.Errorf("this is PostgreSQL %d; Semel needs 15 or later", server/10000)
	}
	// A role may own its schema and yet lack the right to create one, which
	// CREATE SCHEMA IF NOT EXISTS would demand.
	var exists bool
	if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", schema).Scan(&exists); err != nil {
		return err
	}
	name := pgx.Identifier{schema}.Sanitize()
	ddl := "SET LOCAL search_path = " + name + `;
		CREATE TABLE IF NOT EXISTS migrations (
			version integer PRIMARY KEY, name text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now())`
	if !exists {
		ddl = "CREATE SCHEMA " + name + "; " + ddl
	}
	_, err = tx.Exec(ctx, ddl)
	return err
}

// requireUTF8 is for a new namespace. No other encoding holds every id and keeps
// its spelling through a dump. It also sets the encoding that the namespace will record as its own.
func requireUTF8(ctx context.Context, tx pgx.Tx) error {
	var encoding string
	if err := tx.QueryRow(ctx, "SELECT current_setting('server_encoding')").Scan(&encoding); err != nil {
		return err
	}
	if encoding != "UTF8" {
		return fmt.Errorf("the database's encoding is %s, and a new namespace needs UTF8; "+
			"give Semel a database made by CREATE DATABASE semel ENCODING 'UTF8' TEMPLATE template0", encoding)
	}
	_, err := tx.Exec(ctx, "SET LOCAL client_encoding = 'UTF8'")
	return err
}

func run(ctx context.Context, tx pgx.Tx, version int, name string) error {
	ddl, err := files.ReadFile(name)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, string(ddl)); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, "INSERT INTO migrations (version, name) VALUES ($1, $2)", version, name)
	return err
}

// names lists the migrations in order. A migration's version is its place in the list, from 1.
func names() []string {
	all, _ := fs.Glob(files, "*.sql") // the pattern is well formed
	return all
}
