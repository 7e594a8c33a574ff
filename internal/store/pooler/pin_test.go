package pooler_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/store/pooler"
	"github.com/semelhq/semel/migrations"
)

func TestMain(m *testing.M) { teststack.Main(m) }

const (
	id     = "refund-müller"
	insert = `INSERT INTO semel.dedupe (id, agent, run, tool, fingerprint) VALUES ($1, '', '', '', sha256(''))`
)

// A database is one test's own. Its schema is "semel".
type database struct {
	*teststack.Stack
	t *testing.T
}

func newDatabase(t *testing.T, encoding string) database {
	stack := teststack.Shared(t)
	admin := stack.Pool(t)
	must.Get(admin.Exec(t.Context(), fmt.Sprintf("CREATE DATABASE %s ENCODING '%s' LOCALE 'C' TEMPLATE template0", stack.Namespace, encoding)))(t)
	t.Cleanup(func() {
		must.Get(admin.Exec(context.Background(), "DROP DATABASE "+stack.Namespace+" WITH (FORCE)"))(t)
	})
	address := must.Get(url.Parse(stack.DatabaseURL))(t)
	address.Path = stack.Namespace
	return database{&teststack.Stack{DatabaseURL: address.String(), Namespace: stack.Namespace}, t}
}

// exec uses a new connection, whose settings are not pinned.
func (d database) exec(sql string, args ...any) {
	d.t.Helper()
	conn := must.Get(pgx.Connect(d.t.Context(), d.DatabaseURL))(d.t)
	defer func() { _ = conn.Close(d.t.Context()) }()
	must.Get(conn.Exec(d.t.Context(), sql, args...))(d.t)
}

func (d database) setDefault(setting string) {
	d.exec("ALTER DATABASE " + d.Namespace + " SET " + setting)
}

// migrateUpToIdentity makes the schema as it was before it had one.
func (d database) migrateUpToIdentity() {
	script := `CREATE SCHEMA semel; SET search_path = semel;
		CREATE TABLE migrations (version integer PRIMARY KEY, name text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now());`
	for i, path := range must.Get(filepath.Glob("../../../migrations/000[1-6]*.sql"))(d.t) {
		script += fmt.Sprintf("%s; INSERT INTO migrations VALUES (%d, '', '2026-01-01Z');", must.Get(os.ReadFile(path))(d.t), i+1)
	}
	d.exec(script)
}

func pinned(t *testing.T, address string) *pgxpool.Pool {
	settings := must.Get(pgxpool.ParseConfig(address))(t)
	pooler.Adapt(settings)
	pooler.Pin(settings, "semel")
	pool := must.Get(pgxpool.NewWithConfig(t.Context(), settings))(t)
	t.Cleanup(pool.Close)
	return pool
}

func (d database) migrate() *pgxpool.Pool {
	pool := pinned(d.t, d.DatabaseURL)
	must.Get(migrations.Apply(d.t.Context(), pool, "semel"))(d.t)
	return pool
}

func text(t *testing.T, pool *pgxpool.Pool, query string, args ...any) (value string) {
	t.Helper()
	must.NoError(t, pool.QueryRow(t.Context(), query, args...).Scan(&value))
	return value
}

func wantStored(t *testing.T, pool *pgxpool.Pool) {
	t.Helper()
	must.Equal(t, "the id", text(t, pool, "SELECT id FROM semel.dedupe WHERE id = $1", id), id)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestIdsKeepTheirSpellingThroughAnUpgradeAndAfter(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ server, written, upgraded, later string }{
		{"UTF8", "UTF8", "UTF8", "LATIN1"},
		{"UTF8", "UTF8", "LATIN1", "LATIN1"},
		{"UTF8", "LATIN1", "LATIN1", "UTF8"},
		{"LATIN1", "LATIN1", "LATIN1", "UTF8"},
		{"LATIN1", "UTF8", "UTF8", "LATIN1"},
		{"SQL_ASCII", "SQL_ASCII", "SQL_ASCII", "LATIN1"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			d := newDatabase(t, c.server)
			d.migrateUpToIdentity()
			d.setDefault("client_encoding = " + c.written)
			d.exec(insert, id)
			d.setDefault("client_encoding = " + c.upgraded)
			pool := d.migrate()
			wantStored(t, pool)
			must.Equal(t, "the identity of every copy", text(t, pool, "SELECT id::text FROM semel.identity"), "090b71bf-ccb8-797f-ff36-75527225d6e2")
			d.setDefault("client_encoding = " + c.later)
			wantStored(t, pinned(t, d.DatabaseURL))
		})
	}
}

func TestANewNamespaceIsUTF8(t *testing.T) {
	t.Parallel()
	_, err := migrations.Apply(t.Context(), pinned(t, newDatabase(t, "LATIN1").DatabaseURL), "semel")
	wantError(t, err, "is LATIN1, and a new namespace needs UTF8")

	d := newDatabase(t, "UTF8")
	d.setDefault("client_encoding = LATIN1")
	must.Equal(t, "the stored bytes", text(t, d.migrate(), "SELECT encode(convert_to($1, 'UTF8'), 'hex')", "ü"), "c3bc")
}

func TestAnotherSpellingOrLedgerIsRefused(t *testing.T) {
	t.Parallel()
	old, restored := newDatabase(t, "LATIN1"), newDatabase(t, "UTF8")
	old.migrateUpToIdentity()
	dumped := text(t, old.migrate(), "SELECT encode(convert_to(canary, 'UTF8'), 'hex') FROM semel.identity")
	pool := restored.migrate()
	must.NoError(t, pool.Ping(t.Context()))

	restored.exec("UPDATE semel.identity SET id = gen_random_uuid()")
	pool.Reset()
	wantError(t, pool.Ping(t.Context()), "now holds the ledger")
	restored.exec("UPDATE semel.identity SET server_encoding = 'LATIN1', canary = convert_from(decode($1, 'hex'), 'UTF8')", dumped)
	wantError(t, pinned(t, restored.DatabaseURL).Ping(t.Context()), "ENCODING 'LATIN1'")
}

func TestDefaultsDoNotReachAConnection(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, "UTF8")
	for _, setting := range []string{"statement_timeout = '1min'", "lock_timeout = '1min'", "bytea_output = escape", "DateStyle = German",
		"standard_conforming_strings = off", "default_transaction_isolation = serializable"} {
		d.setDefault(setting)
	}
	got := text(t, d.migrate(), `SELECT string_agg(setting, '|' ORDER BY lower(name)) FROM pg_settings WHERE name IN
		('statement_timeout', 'lock_timeout', 'bytea_output', 'DateStyle', 'standard_conforming_strings', 'transaction_isolation')`)
	must.Equal(t, "the settings", got, "hex|ISO, MDY|0|on|0|read committed")
}
