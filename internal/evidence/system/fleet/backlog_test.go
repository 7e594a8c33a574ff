package fleet_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// A tally counts a pool's round trips, and its commits of transactions that may write.
type tally struct{ trips, commits atomic.Int64 }

func (c *tally) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.trips.Add(1)
	return ctx
}

func (c *tally) TraceBatchStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	c.trips.Add(1)
	if queries := data.Batch.QueuedQueries; strings.EqualFold(queries[len(queries)-1].SQL, "commit") && !strings.Contains(queries[0].SQL, "read only") {
		c.commits.Add(1)
	}
	return ctx
}

func (*tally) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*tally) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*tally) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

// tallied runs an executor with eight slots, and another with no tools for its API.
func (f *fleet) tallied(tools string) (*tally, *semel.Executor, *process) {
	t, counts := f.T, &tally{}
	settings := f.Pool(t).Config()
	settings.ConnConfig.Tracer = counts
	pool, err := pgxpool.NewWithConfig(t.Context(), settings)
	must.NoError(t, err)
	t.Cleanup(pool.Close)
	e, err := semel.NewExecutor(semel.Config{Pool: pool, Conn: f.JetStream(t).Conn(), Namespace: f.Namespace, Slots: 8,
		Tools: slices.Collect(maps.Values(f.hostedConfig("", "", tools).Tools))})
	must.NoError(t, err)
	servertest.StartEngine(t, e)
	t.Cleanup(f.Provider.Close) // or the executor would wait for the calls that hang
	p := f.host(f.hostedConfig("max_conns: 4", "", ""))
	p.AwaitReady()
	return counts, e, p
}

func TestBacklogsNeitherStarveOthersNorSpin(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const hangs = "http: {url: PAY}, timeout: 10m"
	counts, _, p := f.tallied(strings.ReplaceAll(`paced: {H, limits: {rate: 1/h}}, few: {H, limits: {concurrency: 1}}, paused: {H}, hung: {H},
		broken: {H, breaker: {after: 1, probe: 5m}}, clock: {H, retry: {initial: 10ms}}`, "H", hangs))
	f.Provider.Always("", faulty.HangBefore)
	f.Provider.Script("trip", faulty.Refuse(http.StatusUnauthorized))
	p.submit("trip", "broken")
	p.until("trip", intent.Dead)
	p.operate("tools/paused/pause", `{"note":"an audit"}`)

	const backlog = 60 // many times the slots; together, more than one pass reads
	ids := map[string][]string{}
	for _, tool := range []string{"paced", "few", "paused", "broken", "hung"} {
		var messages []string
		ids[tool], messages = many(tool, tool, backlog)
		f.publish(messages...)
		teststack.Eventually(t, "the backlog of "+tool, func() bool {
			waiting := p.tool(tool).Counts
			return waiting[intent.Ready]+waiting[intent.Running] == backlog
		})
	}
	teststack.Eventually(t, "calls to hang", func() bool { return f.requests(ids["hung"]) > 1 })
	good, messages := many("good", "clock", 20)
	for _, id := range good {
		f.Provider.Script(id, faulty.Refuse(http.StatusTooManyRequests), faulty.Succeed)
	}
	f.publish(messages...)
	for _, id := range good {
		p.until(id, intent.Succeeded)
	}
	for tool, want := range map[string]int{"paced": 1, "few": 1, "paused": 0, "broken": 0} {
		must.Equal(t, "requests of "+tool, f.requests(ids[tool]), want)
	}

	began, before := time.Now(), counts.trips.Load()
	time.Sleep(2 * time.Second) // the span that is measured: a slow machine only makes the count lower
	trips, took := counts.trips.Load()-before, time.Since(began)
	if t.Logf("%d round trips in %s", trips, took); float64(trips) > 20+5*took.Seconds() {
		t.Errorf("with nothing that could start, the executor made %d round trips in %s", trips, took)
	}
}

func TestAClosedBreakerCostsNoCommit(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	counts, e, _ := f.tallied("pay: " + patient)
	const n = 30
	before := counts.commits.Load()
	for i := range n {
		view, err := e.Do(t.Context(), "bot", intent.Intent{ID: fmt.Sprint(i), Tool: "pay", Args: fmt.Appendf(nil, `{"order":"%d"}`, i)})
		must.NoError(t, err)
		must.Equal(t, "the state", view.State, intent.Succeeded)
	}
	// Besides two for each intent, an executor now and then says that it has its tools.
	if commits := counts.commits.Load() - before; commits < 2*n || commits > 2*n+n/3 {
		t.Errorf("%d intents took %d commits", n, commits)
	}
	var rows int
	must.NoError(t, f.Pool(t).QueryRow(t.Context(), "SELECT count(*) FROM "+f.Namespace+".flows").Scan(&rows))
	must.Equal(t, "rows written for the breaker", rows, 0)
}
