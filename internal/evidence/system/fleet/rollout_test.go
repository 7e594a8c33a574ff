package fleet_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

func TestMigrateFalseWaitsForTheCommand(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	f.refusesToStart(f.hostedConfig("migrate: false", "", "pay: "+patient), "run `semel migrate`")
	var made bool
	must.NoError(t, f.Pool(t).QueryRow(t.Context(), "SELECT to_regnamespace($1) IS NOT NULL", f.Namespace).Scan(&made))
	must.Equal(t, "the schema was made", made, false)

	cfg := f.hostedConfig("migrate: false", "", "pay: "+patient)
	_, err := server.Migrate(t.Context(), cfg)
	must.NoError(t, err)
	p := f.host(cfg)
	p.AwaitReady()
	p.submit("a", "pay")
	p.until("a", intent.Succeeded)
}

// With one connection, each statement that was prepared before the migration is used again after it.
func TestTheNextSchemaSuitsThisExecutor(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	tools, pool := f.tourTools(), f.Pool(t)
	old := f.host(f.hostedConfig("max_conns: 1", "", tools))
	old.AwaitReady()
	f.tour(old, "before-")

	rows, _ := pool.Query(t.Context(), "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname = $1", f.Namespace)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must.NoError(t, err)
	for _, table := range tables {
		_, err := pool.Exec(t.Context(), "ALTER TABLE "+table+" ADD COLUMN added_later integer NOT NULL DEFAULT 0")
		must.NoError(t, err)
	}
	_, err = pool.Exec(t.Context(), "INSERT INTO "+f.Namespace+".migrations (version, name) SELECT max(version) + 1, 'next.sql' FROM "+f.Namespace+".migrations")
	must.NoError(t, err)
	f.tour(old, "after-")
	old.noStatementFailed()

	for id, database := range map[string]string{"migrating": "migrate: true", "verifying": "migrate: false"} {
		restarted := f.host(f.hostedConfig(database, "", tools))
		restarted.AwaitReady()
		restarted.submit(id, "pay")
		restarted.until(id, intent.Succeeded)
		restarted.noStatementFailed()
	}
}

func TestExecutorsThatDisagreeSaySo(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	f.start("pay: " + keyless + ", same: " + patient)
	p := f.start("pay: " + keyed + ", same: " + patient)
	p.awaitSeries(map[string]float64{`semel_tool_disagreements{tool="pay"}`: 1, `semel_tool_disagreements{tool="same"}`: 0})
	teststack.Eventually(t, "a warning that names the key", func() bool { return strings.Contains(p.Logged(), "idempotency.retention") })
}
