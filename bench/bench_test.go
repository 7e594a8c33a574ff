package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/faulty"
)

func TestEveryContenderMakesOneEffectForEachJob(t *testing.T) {
	t.Parallel()
	profiles := t.TempDir()
	o, err := parseFlags([]string{"-rounds=1", "-count=30", "-flood=30", "-paced=4", "-river-pools=4", "-limit=3m", "-cpuprofile", profiles}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), o, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "fsync on") {
		t.Errorf("fsync is not on:\n%s", &out)
	}
	for _, sc := range scenarios(o) {
		for _, c := range sc.contenders {
			if !strings.Contains(out.String(), "| "+c.title+" |") {
				t.Errorf("no row for %s:\n%s", c.id, &out)
			}
			if info, err := os.Stat(filepath.Join(profiles, sc.id+"-"+c.id+".pprof")); err != nil || info.Size() == 0 {
				t.Errorf("no profile of %s: %v", c.id, err)
			}
		}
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
	for _, arg := range []string{"-rounds=0", "-rounds=51", "-count=2", "-count=50001", "-limit=0s", "-river-pools=8,8", "-river-pools=x", "-only=nobody", "stray"} {
		name, _, _ := strings.Cut(arg, "=")
		if _, err := parseFlags([]string{arg}, io.Discard); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", arg, err)
		}
	}
}
