package migrations_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

func createAsTheFirstRelease(t *testing.T, pool *pgxpool.Pool, schema string) {
	t.Helper()
	ddl := "CREATE SCHEMA " + schema + "; SET LOCAL search_path = " + schema + `;
		CREATE TABLE migrations (version integer PRIMARY KEY, name text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now());
		INSERT INTO migrations SELECT n, n FROM generate_series(1, 5) n;`
	for _, name := range files(t)[:5] {
		ddl += string(must.Get(os.ReadFile(name))(t))
	}
	exec(t, pool, ddl)
}

func TestOlderExecutorsNeedNoNewGrant(t *testing.T) {
	t.Parallel()
	s := teststack.Shared(t)
	pool := s.Pool(t)
	named := strings.NewReplacer("{schema}", s.Namespace, "{role}", s.Namespace+"_executor").Replace
	createAsTheFirstRelease(t, pool, s.Namespace)
	exec(t, pool, named("CREATE ROLE {role}; GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role}"))
	defer exec(t, pool, named("DROP OWNED BY {role}; DROP ROLE {role}"))
	must.Get(migrations.Apply(t.Context(), pool, s.Namespace))(t)

	beginAttempt := named(`SET LOCAL ROLE {role};
		INSERT INTO {schema}.intents (created_at, updated_at, check_at, version, waits, id, agent, tool, run, state, code, reference, fingerprint, facts)
		VALUES (now(), now(), now(), 1, false, gen_random_uuid(), 'bot', 'pay', '', 'running', '', '', '', '')`)
	exec(t, pool, beginAttempt)
	exec(t, pool, named("INSERT INTO {schema}.agents VALUES ('bot', true, '{}')"))
	if _, err := pool.Exec(t.Context(), beginAttempt); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Errorf("for a stopped agent it got %v, want a refusal", err)
	}
}

// An executor's batch reads one table and then another. Neither it nor the migration may fail, whichever it reads first.
func TestAnUpgradeDoesNotDeadlockWithABatch(t *testing.T) {
	t.Parallel()
	for _, tables := range [][2]string{{"dedupe", "intents"}, {"intents", "dedupe"}} {
		t.Run(tables[0], func(t *testing.T) {
			t.Parallel()
			s := teststack.Shared(t)
			pool := s.Pool(t)
			createAsTheFirstRelease(t, pool, s.Namespace)

			batch := must.Get(pool.Begin(t.Context()))(t)
			defer func() { _ = batch.Rollback(t.Context()) }() // It may have committed.
			must.Get(batch.Exec(t.Context(), "SELECT FROM "+s.Namespace+"."+tables[0]))(t)
			migrated := make(chan error, 1)
			go func() {
				_, err := migrations.Apply(t.Context(), pool, s.Namespace)
				migrated <- err
			}()
			teststack.Eventually(t, "the migration to wait for the batch", func() (waits bool) {
				must.NoError(t, pool.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = $1::regclass AND NOT granted)", s.Namespace+"."+tables[0]).Scan(&waits))
				return waits
			})
			must.Get(batch.Exec(t.Context(), "SELECT FROM "+s.Namespace+"."+tables[1]))(t)
			must.NoError(t, batch.Commit(t.Context()))
			must.NoError(t, <-migrated)
		})
	}
}
