package pooler

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// followedSettings are those that PgBouncer carries from one server connection to the next, as it does client_encoding.
	followedSettings = `SET DateStyle = 'ISO, MDY'; SET TimeZone = 'UTC'; SET standard_conforming_strings = on`

	// sessionSettings are for a direct connection, since behind a pooler they would reach its other clients.
	// Every caller has a deadline of its own. default_transaction_read_only is left
	// alone, because that is how an operator stops the writes to a former primary.
	sessionSettings = `SET statement_timeout = 0; SET lock_timeout = 0; SET bytea_output = hex;
		SET IntervalStyle = postgres; SET extra_float_digits = 1; SET default_transaction_isolation = 'read committed';
		SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout'`

	// readIdentity sets the ledger's encoding, and then reads the canary as it would an id.
	readIdentity = `SELECT set_config('client_encoding', coalesce(client_encoding, current_setting('server_encoding')), false) FROM %[1]s;
		SELECT id, canary, server_encoding, current_setting('server_encoding') FROM %[1]s`

	// canary is what the migration stored.
	canary = "ü"

	pinnedKey = "settings are pinned"
)

// Pin has a pool give each connection the settings that a schema's ledger depends on,
// whatever the URL, the role or the server says. The pool refuses a database that spells
// ids otherwise than they were stored, or that holds another ledger than it first met.
// Hooks that the pool already has run first.
func Pin(settings *pgxpool.Config, schema string) {
	p := &pinner{schema: schema, table: pgx.Identifier{schema, "identity"}.Sanitize()}
	prepare, accept := settings.PrepareConn, settings.BeforeAcquire //nolint:staticcheck // A program's pool may have it, and PrepareConn would hide it.
	settings.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (bool, error) {
		if prepare != nil {
			if fit, err := prepare(ctx, conn); !fit || err != nil {
				return fit, err
			}
		} else if accept != nil && !accept(ctx, conn) {
			return false, nil
		}
		err := p.pin(ctx, conn.PgConn())
		return err == nil, err
	}
}

type pinner struct {
	schema, table string
	// ledger is the id of the first ledger that the pool met.
	ledger atomic.Pointer[string]
}

// pin does its work once for a connection. Until the schema is migrated the encoding
// stays as it came, for the migration to record, and each use of the connection looks again.
func (p *pinner) pin(ctx context.Context, conn *pgconn.PgConn) error {
	if conn.CustomData()[pinnedKey] != nil {
		return nil
	}
	if err := applySettings(ctx, conn); err != nil {
		return err
	}
	found := conn.ExecParams(ctx, "SELECT WHERE to_regclass($1) IS NOT NULL", [][]byte{[]byte(p.table)}, nil, nil, nil).Read()
	if found.Err != nil {
		return found.Err
	}
	if found.CommandTag.RowsAffected() == 0 {
		if p.ledger.Load() != nil {
			return fmt.Errorf("the table %s has gone; let the restore finish, or run `semel migrate`", p.table)
		}
		return nil
	}
	if err := p.checkIdentity(ctx, conn); err != nil {
		return err
	}
	conn.CustomData()[pinnedKey] = true
	return nil
}

func applySettings(ctx context.Context, conn *pgconn.PgConn) error {
	pooled, err := isPooled(ctx, conn)
	if err != nil {
		return err
	}
	if pooled {
		return conn.Exec(ctx, followedSettings).Close()
	}
	return conn.Exec(ctx, followedSettings+";"+sessionSettings).Close()
}

func (p *pinner) checkIdentity(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, fmt.Sprintf(readIdentity, p.table)).ReadAll()
	if err != nil {
		return err
	}
	if len(results[1].Rows) == 0 {
		return errors.New("the table " + p.table + " is empty; let the restore finish, or restore that table too")
	}
	row := results[1].Rows[0]
	id, spelled, was, is := string(row[0]), string(row[1]), string(row[2]), string(row[3])
	if spelled != canary {
		return fmt.Errorf("the schema %s was written in a %s database, and in this %s one its %q reads as %q, so an id outside ASCII would run again; "+
			"restore the dump as it was made, into a database from CREATE DATABASE semel ENCODING '%[2]s' LOCALE 'C' TEMPLATE template0",
			p.schema, was, is, canary, spelled)
	}
	p.ledger.CompareAndSwap(nil, &id)
	if first := *p.ledger.Load(); id != first {
		return fmt.Errorf("the database now holds the ledger %s, and this executor began on %s; check where its URL leads, or restart the executor", id, first)
	}
	return nil
}
