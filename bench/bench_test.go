package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/faulty"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	os.Exit(m.Run())
}

func TestEveryScenarioRunsWithItsEffectsChecked(t *testing.T) {
	t.Parallel()
	profiles := t.TempDir()
	args := strings.Fields("-rounds=1 -count=12 -flood=30 -paced=2 -waves=2 -finished=100 -lossy=20 -idle=10ms -river-pools=4 -limit=3m")
	play := func(t *testing.T, wants []string, more ...string) {
		t.Parallel()
		o, err := parseFlags(slices.Concat(args, more), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := run(t.Context(), o, &out, io.Discard); err != nil {
			t.Fatal(err)
		}
		for _, sc := range scenarios(o) {
			for _, c := range sc.contenders {
				wants = append(wants, "| "+c.title+" |")
			}
			for _, target := range targets {
				unmeasured := fmt.Sprint("| ", target.what, " | ", target.bound, " ", target.limit, " |  |")
				needsProc := strings.HasSuffix(target.figure, ".memory") && runtime.GOOS != "linux"
				if strings.HasPrefix(target.figure, sc.id+".") && !needsProc && strings.Contains(out.String(), unmeasured) {
					t.Errorf("%s was not measured", target.figure)
				}
			}
		}
		for _, want := range append(wants, "fsync on") {
			if !strings.Contains(out.String(), want) {
				t.Errorf("no %q in:\n%s", want, &out)
			}
		}
	}
	t.Run("speed", func(t *testing.T) { play(t, nil, "-scenario=waiting,flood,latency") })
	t.Run("fleet", func(t *testing.T) {
		play(t, []string{
			"has 100 finished intents and 10 waiting",
			"| Semel, in process | 0 | 18 | 2 | 0 |", "| River, pool of 4 | 2 | 20 | 0 | 0 |",
			"| DBOS | 0 | 18 | 0 | 2 |", "| DBOS, with step retries | 2 | 20 | 0 | 0 |",
		}, "-scenario=scaling,idle,lost,large", "-cpuprofile", profiles)
		if info, err := os.Stat(filepath.Join(profiles, "scaling-semel_fleet_4.pprof")); err != nil || info.Size() == 0 {
			t.Errorf("no profile: %v", err)
		}
	})
}

func TestTargetsAreJudgedByTheirFigures(t *testing.T) {
	t.Parallel()
	got := judge(map[string]float64{
		"waiting.semel_intents.ratio": 2, "flood.semel_intents.ratio": 0.99, "latency.semel_intents.ratio": 0.9, "waiting.semel_plans.step": 1.4,
		"scaling.semel_fleet_4.rate": 900, "scaling.semel_fleet_1.rate": 200, "large.semel_large.rate": 900, "idle.semel_library.statements": 5,
	})
	for _, want := range []string{
		"at least 2 | 2.00 | met", "at least 1 | 0.99 | **missed**", "at most 1.3 | 1.40 | **missed**", "at most 1 | 0.90 | met",
		"at least 3.6 | 4.50 | met", "at least 0.8 |  | not measured", "under 5 | 5.00 | **missed**",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestTheSteadyRateLeavesOutBothEnds(t *testing.T) {
	t.Parallel()
	var effects []faulty.Effect
	for _, second := range []int64{0, 50, 51, 52, 53, 54, 55, 99} {
		effects = append(effects, slices.Repeat([]faulty.Effect{{Time: time.Unix(second, 0)}}, 4)...)
	}
	if got := steadyRate(effects, 4, 0); got != 4 {
		t.Errorf("waves of 4, a second apart, gave %v a second", got)
	}
}

// A scripted system reports success after doing whatever its function does.
type scripted func(ctx context.Context, id string) error

func (s scripted) do(ctx context.Context, id string) error { return s(ctx, id) }
func (scripted) stop() error                               { return nil }

func (s scripted) contender() contender {
	return contender{id: "scripted", jobs: 1, start: func(context.Context, *stack, string) (system, error) { return s, nil }}
}

func TestATurnMeasuresAndChecks(t *testing.T) {
	t.Parallel()
	s, err := startStack(t.Context(), false, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.stop(); err != nil {
			t.Error(err)
		}
	})
	if _, err := s.admin.Exec(t.Context(), "CREATE TABLE rows (id text)"); err != nil {
		t.Fatal(err)
	}
	checkTap(t, s)
	// Each job commits two writes and a read, and then asks for these refunds.
	turn := func(refunds func(id string) []refund) (sample, error) {
		if err := s.newProvider(faulty.Options{}); err != nil {
			t.Fatal(err)
		}
		caller := newCaller(s)
		c := scripted(func(ctx context.Context, id string) error {
			for _, sql := range []string{"INSERT INTO rows VALUES ($1)", "SELECT $1::text", "DELETE FROM rows WHERE id = $1"} {
				if _, err := s.admin.Exec(ctx, sql, id); err != nil {
					return err
				}
			}
			for _, r := range refunds(id) {
				if err := caller.call(ctx, r); err != nil {
					return err
				}
			}
			return nil
		}).contender()
		r := &runner{stack: s}
		return r.turn(t.Context(), load{count: 30, primers: primers, drive: closedLoop(submitters)}, c, "")
	}
	right := func(id string) refund { return refund{Order: order(id, 0), Amount: amount} }

	// Autovacuum may add a transaction for each catalog that it analyzes.
	got, err := turn(func(id string) []refund { return []refund{right(id)} })
	if err != nil || got[commits] < 2 || got[commits] >= 3 || got[wal] <= 0 {
		t.Errorf("two writes and a read for each job gave %+v, %v", got, err)
	}
	for want, refunds := range map[string]func(string) []refund{
		"has 0 effects for order-": func(string) []refund { return nil },
		"has 2 effects for order-": func(id string) []refund { return []refund{right(id), right(id)} },
		"120 effects for 60 jobs":  func(id string) []refund { return []refund{right(id), {Order: "stray"}} },
		"refunded 7":               func(id string) []refund { return []refund{{Order: order(id, 0), Amount: 7}} },
	} {
		if _, err := turn(refunds); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func checkTap(t *testing.T, s *stack) {
	tap, err := startTap(t.Context(), s.databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgx.Connect(t.Context(), tap.url)
	if err != nil {
		t.Fatal(err)
	}
	for _, sql := range []string{"BEGIN", "SELECT 1", "COMMIT", "SELECT 1; SELECT 2", "-- ping"} {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Error(err)
		}
	}
	_ = conn.Close(t.Context())
	tap.stop()
	if statements, transactions := tap.statements.Load(), tap.transactions.Load(); statements != 6 || transactions != 3 {
		t.Errorf("6 statements in 3 transactions were counted as %d in %d", statements, transactions)
	}
}

func TestTheTableHasMediansAndRatiosToTheFastestRiver(t *testing.T) {
	t.Parallel()
	r := &runner{figures: map[string]float64{}}
	got := r.tables(load{}, []result{
		{semelIntents(), []sample{{900, 30, 50, 0.1, 4000}, {300, 10, 70, 0.3, 3000}, {600, 20, 60, 0.2, 5000}}},
		{semelPlans(), []sample{{500, 72, 90, 0.1, 4500}}},
		{riverJobs(8), []sample{{400, 1, 1, 1, 1}}},
		{riverJobs(16), []sample{{200, 1, 1, 1, 1}}},
	})
	for _, want := range []string{
		"| Semel, through JetStream | 600 | 20.00 | 60.0 | 300 to 900 | 1.50 |",
		"| Semel, through JetStream | 0.200 | 4000 |",
		"| River, pool of 16 | 200 | 1.00 | 1.0 | 200 to 200 | 0.50 |",
		"24.0 ms, which is 1.20 times",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	var latencies []time.Duration
	for i := range time.Duration(200) {
		latencies = append(latencies, 200-i)
	}
	if got := quantile(latencies, 0.99); got != 198 {
		t.Errorf("p99 of 1 to 200 is %d", got)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{"-rounds=0", "-rounds=51", "-count=2", "-count=50001", "-limit=0s", "-river-pools=8,8", "-river-pools=x", "-only=river,nobody", "-scenario=nothing", "-waves=1", "-idle=0s", "stray"} {
		name, _, _ := strings.Cut(arg, "=")
		if _, err := parseFlags([]string{arg}, io.Discard); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", arg, err)
		}
	}
}
