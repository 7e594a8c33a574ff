package migrations_test

import (
	"os"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

// An executor's batch reads one table and then another. Neither it nor the migration may fail, whichever it reads first.
func TestAnUpgradeDoesNotDeadlockWithABatch(t *testing.T) {
	t.Parallel()
	for _, tables := range [][2]string{{"dedupe", "intents"}, {"intents", "dedupe"}} {
		t.Run(tables[0], func(t *testing.T) {
			t.Parallel()
			s := teststack.Shared(t)
			pool := s.Pool(t)
			firstRelease := "CREATE SCHEMA " + s.Namespace + "; SET LOCAL search_path = " + s.Namespace + `;
				CREATE TABLE migrations (version integer PRIMARY KEY, name text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now());
				INSERT INTO migrations SELECT n, n FROM generate_series(1, 5) n;`
			for _, name := range files(t)[:5] {
				firstRelease += string(must.Get(os.ReadFile(name))(t))
			}
			exec(t, pool, firstRelease)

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
