package fleet_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// pagesInALine runs an executor that has pay and some other tools. Once the statement
// has run and its intents are recorded, it counts the pages that each intent of a line costs.
func pagesInALine(t *testing.T, otherTools int, statement string) int {
	f := fleetOn(t, teststack.Shared(t))
	f.Migrate()
	tools := []string{lined}
	for i := range otherTools {
		tools = append(tools, fmt.Sprintf("t%d: %s", i, patient))
	}
	settings := f.DB.Config()
	settings.AfterRelease = func(conn *pgx.Conn) bool {
		_, err := conn.Exec(context.Background(), "SELECT pg_stat_force_next_flush()")
		return err == nil
	}
	pool := must.Get(pgxpool.NewWithConfig(t.Context(), settings))(t)
	t.Cleanup(pool.Close)
	for _, table := range []string{"intents", "dedupe", "payloads", "journal", "marks", "outbox", "intake"} { // A vacuum's pages would be counted too.
		f.Exec(`ALTER TABLE {schema}.` + table + ` SET (autovacuum_enabled = off)`)
	}
	f.Exec(statement)
	e := must.Get(semel.NewExecutor(semel.Config{Pool: pool, Conn: f.JS.Conn(), Namespace: f.Namespace,
		Tools: slices.Collect(maps.Values(f.hostedConfig("", "", strings.Join(tools, ", ")).Tools))}))(t)
	servertest.StartEngine(t, e)
	teststack.Eventually(t, "the backlog to be recorded", func() bool {
		return f.Count("intake") == 0 && f.Number(`SELECT count(*) FROM pg_stat_user_tables WHERE schemaname = $1 AND relname = 'outbox' AND n_tup_ins > n_tup_del`, f.Namespace) == 0
	})

	// Only the scheduler's sweep reads the index flows_stopped. What a sweep costs follows the time that passes, and not the work, so it is left out.
	read := func() (pages, sweeps int) {
		must.NoError(t, f.DB.QueryRow(t.Context(), `SELECT
			(SELECT sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read)::int FROM pg_statio_user_tables WHERE schemaname = $1),
			(SELECT idx_scan FROM pg_stat_user_indexes WHERE schemaname = $1 AND indexrelname = 'flows_stopped')`, f.Namespace).Scan(&pages, &sweeps))
		return pages, sweeps
	}
	afterSweep := func() (pages, sweeps int) {
		_, last := read()
		teststack.Eventually(t, "a sweep", func() bool {
			pages, sweeps = read()
			return sweeps > last
		})
		return pages, sweeps
	}
	idlePages, idleSweeps := afterSweep()
	pagesBefore, sweepsBefore := afterSweep()
	perSweep := (pagesBefore - idlePages) / (sweepsBefore - idleSweeps)

	ids, messages := many("a", "pay", 60)
	f.publish(messages...)
	f.AwaitRequests(ids[len(ids)-1], 1)
	pages, sweeps := read()
	return (pages - pagesBefore - perSweep*(sweeps-sweepsBefore)) / len(ids)
}

func TestWorkThatWaitsCostsOtherWorkLittle(t *testing.T) {
	t.Parallel()
	const backlog = `SELECT {schema}.publish('peer', json_build_object('id', 'w' || n, 'tool', %s, 'args', json_build_object('n', n))::text) FROM generate_series(1, %d) n`
	plain := pagesInALine(t, 0, "")
	for name, c := range map[string]struct {
		tools     int
		statement string
	}{
		"500 idle tools": {500, ""},
		"20 paused tools with 300 intents each": {20, `INSERT INTO {schema}.flows SELECT 't' || n, true, '{"pause": {"by": "lead"}}' FROM generate_series(0, 19) n;` +
			fmt.Sprintf(backlog, `'t' || n % 20`, 6000)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pages := pagesInALine(t, c.tools, c.statement)
			t.Logf("%d pages an intent, and %d with nothing else", pages, plain)
			if pages >= 2*plain {
				t.Error("that is not under twice as many")
			}
		})
	}
}
