package ledger_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/store/ledger"
)

// openWithSteppedClock gives the ledger a clock that is ahead by as many hours as the sequence "hours" says.
func openWithSteppedClock(t *testing.T) *book {
	t.Parallel()
	stack := teststack.Shared(t)
	config := must.Get(pgxpool.ParseConfig(stack.DatabaseURL))(t)
	config.ConnConfig.RuntimeParams["search_path"] = stack.Namespace + ", pg_catalog"
	pool := must.Get(pgxpool.NewWithConfig(t.Context(), config))(t)
	t.Cleanup(pool.Close)
	b := openOn(t, stack, pool)
	must.NoError(t, b.exec(`CREATE SEQUENCE {schema}.hours MINVALUE -1 START 0;
		CREATE FUNCTION {schema}.clock_timestamp() RETURNS timestamptz LANGUAGE plpgsql AS
		$$ BEGIN RETURN pg_catalog.clock_timestamp() + interval '1 hour' * (SELECT last_value FROM {schema}.hours); END $$`))
	pool.Reset() // The statements that are prepared already name the true clock.
	return b
}

// A lookup that took such a step for time that has passed would clear a request that can still take effect.
func TestAStepOfTheClockDuringAWaitForALockShowsInTheSkew(t *testing.T) {
	t.Parallel()
	for _, hours := range []int{1, -1} {
		t.Run(fmt.Sprint(hours), func(t *testing.T) {
			b := openWithSteppedClock(t)
			name, _ := record.ClaimKey.Of("a").Lock()
			holder := must.Get(b.pool.Begin(t.Context()))(t)
			defer func() { _ = holder.Rollback(context.Background()) }()
			must.Get(holder.Exec(t.Context(), "SELECT pg_advisory_xact_lock($1)", ledger.LockID(b.schema, name)))(t)

			var running sync.WaitGroup
			defer running.Wait()
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			running.Go(func() { b.Run(ctx) })
			asked, results := rules.Ask(b.admission(`{"id": "a", "tool": "none"}`)), make(chan ledger.Result, 1)
			b.Submit(ctx, rules.Input{Command: asked}, func(result ledger.Result) { results <- result })
			teststack.Eventually(t, "a batch to wait for the lock", func() (waits bool) {
				const isBlocking = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid)))"
				must.NoError(t, holder.QueryRow(ctx, isBlocking).Scan(&waits))
				return waits
			})
			must.NoError(t, b.exec(fmt.Sprintf("SELECT setval('{schema}.hours', %d)", hours)))
			must.NoError(t, holder.Rollback(ctx))

			result := <-results
			must.NoError(t, result.Err)
			step := time.Duration(hours) * time.Hour
			must.Equal(t, "how far the step's time is ahead", time.Until(asked.Answer.Intent.CreatedAt).Round(time.Hour), step)
			must.Equal(t, "the skew", result.Clock.Skew().Round(time.Hour), step)
		})
	}
}
