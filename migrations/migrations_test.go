package migrations_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

func TestMain(m *testing.M) { teststack.Main(m) }

func exec(t *testing.T, pool *pgxpool.Pool, sql string) {
	t.Helper()
	_, err := pool.Exec(t.Context(), sql)
	must.NoError(t, err)
}

func files(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob("*.sql")
	must.NoError(t, err)
	return names
}

func TestManyCallersMigrateOnce(t *testing.T) {
	t.Parallel()
	s := teststack.Shared(t)
	ran := make([][]string, 8)
	start := make(chan struct{})
	var callers sync.WaitGroup
	for i := range ran {
		pool := s.Pool(t)
		must.NoError(t, pool.Ping(t.Context()))
		callers.Go(func() {
			<-start
			var err error
			ran[i], err = migrations.Apply(t.Context(), pool, s.Namespace)
			if err != nil {
				t.Error(err)
			}
		})
	}
	close(start)
	callers.Wait()
	if got, want := slices.Concat(ran...), files(t); !slices.Equal(got, want) {
		t.Errorf("between them they ran %v, want %v", got, want)
	}
	must.NoError(t, migrations.Verify(t.Context(), s.Pool(t), s.Namespace))
}

func TestVerifyFindsASchemaBehind(t *testing.T) {
	t.Parallel()
	s := teststack.Shared(t)
	pool := s.Pool(t)
	behind := func(what string) {
		t.Helper()
		if err := migrations.Verify(t.Context(), pool, s.Namespace); err == nil || !strings.Contains(err.Error(), "is not migrated") {
			t.Errorf("%s: got %v, want to be told to migrate", what, err)
		}
	}
	behind("no schema")
	exec(t, pool, "CREATE SCHEMA "+s.Namespace) // which also shows that Verify made none
	behind("an empty schema")

	_, err := migrations.Apply(t.Context(), pool, s.Namespace)
	must.NoError(t, err)
	must.NoError(t, migrations.Verify(t.Context(), pool, s.Namespace))

	table := s.Namespace + ".migrations"
	exec(t, pool, "DELETE FROM "+table+" WHERE version = (SELECT max(version) FROM "+table+")")
	behind("one migration short")
}

func TestASchemaThatIsAheadIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := teststack.Shared(t)
	pool := s.Pool(t)
	_, err := migrations.Apply(t.Context(), pool, s.Namespace)
	must.NoError(t, err)
	exec(t, pool, "INSERT INTO "+s.Namespace+".migrations (version, name) VALUES (9999, '9999_later.sql')")

	must.NoError(t, migrations.Verify(t.Context(), pool, s.Namespace))
	if ran, err := migrations.Apply(t.Context(), pool, s.Namespace); err != nil || len(ran) > 0 {
		t.Errorf("ran %v with the error %v, want nothing", ran, err)
	}
}

func TestAFailedMigrationLeavesNothing(t *testing.T) {
	t.Parallel()
	s := teststack.Shared(t)
	pool := s.Pool(t)
	exec(t, pool, "CREATE SCHEMA "+s.Namespace+"; CREATE TABLE "+s.Namespace+".outbox ()")
	if _, err := migrations.Apply(t.Context(), pool, s.Namespace); err == nil || !strings.Contains(err.Error(), "outbox") {
		t.Fatalf("got %v, want an error that names the table in the way", err)
	}
	var tables int
	must.NoError(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM pg_tables WHERE schemaname = $1", s.Namespace).Scan(&tables))
	if tables != 1 {
		t.Errorf("the schema has %d tables, want only the one that was there", tables)
	}
}

func TestNamespacesThatNeedQuotes(t *testing.T) {
	t.Parallel()
	pool := teststack.Own(t).Pool(t) // these names are not the test's own on a shared server
	for _, schema := range []string{"order", "user", "select", "Mixed-Case", `a"b.c`} {
		ran, err := migrations.Apply(t.Context(), pool, schema)
		must.NoError(t, err)
		if !slices.Equal(ran, files(t)) {
			t.Errorf("%s: ran %v, want every migration", schema, ran)
		}
		must.NoError(t, migrations.Verify(t.Context(), pool, schema))
		exec(t, pool, "SELECT FROM "+pgx.Identifier{schema, "intents"}.Sanitize())
	}
}
