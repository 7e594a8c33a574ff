package teststack

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/must"
)

// Metered is like [Own], but its PostgreSQL counts what statements cost, for [Stack.Cost].
// The counts do not depend on the machine's load. Autovacuum is off, so plans change only if the test analyzes.
func Metered(t testing.TB) *Stack {
	t.Helper()
	s := Own(t)
	s.metered = true
	s.exec(t, "ALTER SYSTEM SET shared_preload_libraries = 'pg_stat_statements'")
	s.exec(t, "ALTER SYSTEM SET autovacuum = off")
	must.Succeed(t, "restart PostgreSQL", s.Postgres.Restart(t.Context()))
	s.exec(t, "CREATE EXTENSION pg_stat_statements")
	return s
}

// A Cost is what PostgreSQL did for some work.
type Cost struct {
	Pages   int    // touched, whether or not they were in memory
	Rows    int    // returned or written
	WAL     int    // in bytes
	Batches int    // transactions that took the ledger's locks
	Top     string // the statements that touched the most pages
}

func (c Cost) String() string {
	return fmt.Sprintf("%d pages, %d rows, %d bytes of WAL\n%s", c.Pages, c.Rows, c.WAL, c.Top)
}

const selectCost = `
	SELECT coalesce(sum(pages), 0)::bigint, coalesce(sum(rows), 0)::bigint, coalesce(sum(wal_bytes), 0)::bigint,
	       coalesce(sum(calls) FILTER (WHERE query LIKE '%pg_advisory_xact_lock%'), 0)::bigint,
	       coalesce(string_agg(format('%8s pages, %s rows, %s calls: %s', pages, rows, calls, left(regexp_replace(query, '\s+', ' ', 'g'), 150)), E'\n' ORDER BY place)
	                FILTER (WHERE place <= 5), '')
	FROM (SELECT *, row_number() OVER (ORDER BY pages DESC) AS place
	      FROM pg_stat_statements, LATERAL (SELECT shared_blks_hit + shared_blks_read) p (pages)) ranked`

// Cost runs work on a [Metered] stack, and returns what all statements cost meanwhile.
// It leaves out those of [Stack.Pool], so the work may fill tables and poll through that.
func (s *Stack) Cost(t testing.TB, work func()) (c Cost) {
	t.Helper()
	pool := s.Pool(t)
	defer pool.Close()
	_, err := pool.Exec(t.Context(), "SELECT pg_stat_statements_reset()")
	must.Succeed(t, "reset the counts", err)
	work()
	must.Succeed(t, "read the counts", pool.QueryRow(t.Context(), selectCost).Scan(&c.Pages, &c.Rows, &c.WAL, &c.Batches, &c.Top))
	return c
}

// WantWithinTwice fails the test if the cost has more than twice the pages or the rows of the plain one.
func (c Cost) WantWithinTwice(t testing.TB, what string, plain Cost) {
	t.Helper()
	t.Logf("%s: %d pages and %d rows, against %d and %d", what, c.Pages, c.Rows, plain.Pages, plain.Rows)
	if plain.Pages == 0 || c.Pages > 2*plain.Pages || c.Rows > 2*plain.Rows {
		t.Errorf("%s: %v\nThe plain figures are %v", what, c, plain)
	}
}

func (s *Stack) exec(t testing.TB, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.DatabaseURL)
	must.Succeed(t, "connect to PostgreSQL", err)
	defer func() { _ = conn.Close(t.Context()) }()
	_, err = conn.Exec(t.Context(), sql)
	must.Succeed(t, sql, err)
}
