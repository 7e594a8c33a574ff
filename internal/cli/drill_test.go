package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/cli/drill"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var keepsKeys = faulty.Options{KeepsKeys: time.Hour}

var drills = map[string]func(*testing.T){
	"an honest provider, whatever would hold its intents": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{KeepsKeys: time.Hour, Lag: 200 * time.Millisecond}, nil)
		const holds = "    approval: {}\n    limits: {rate: 1/h}\n    order_by: '1'\n    breaker: {after: 1, probe: 5m}\n    same_effect: {key: args.amount, repeat: approval}\n"
		tool := drillHTTP + strings.Replace(drillKey, "24h", "7s", 1) + drillLookup + drillSettles + holds
		r := s.drill(0, "pppppppp", tool, s.count(), "--wait-for-expiry", "--costs", tempFile(t, "\ufeffcall: 7\r\nduplicate: 1000\r\n"))
		s.figures(r, 7, 0)
		if *r.Duplicates != 0 || *r.DuplicatesAvoided != 3 || *r.CostPerCorrectTask != float64(r.Calls) || r.RecoverySeconds < 5 {
			t.Error("want no duplicate, 3 avoided, the cost of the calls, and a recovery past the timeout")
		}
		if sent := s.Provider.Requests(r.Trials[5].Value); len(sent) != 2 || sent[1].Time.Sub(sent[0].Time) < time.Second {
			t.Errorf("key_expiry made %d requests, or did not wait", len(sent))
		}
	},
	"one that sends events": func(t *testing.T) {
		if trial := drillWebhook(t, 0, "sha256="); trial.Result != drill.Passed || *trial.Effects != 1 {
			t.Errorf("want a pass with one effect, got %+v", trial)
		}
	},
	"one that signs its events in another way": func(t *testing.T) {
		if trial := drillWebhook(t, 3, "v1="); trial.Result != drill.Failed || trial.FalseLine.Key != "tools.pay.webhook" {
			t.Errorf("want the webhook blamed, got %+v", trial)
		}
	},
	"one that ignores keys": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		r := s.drill(3, "fpnffnpp", drillHTTP+drillKey, s.count(), "--wait-for-expiry")
		s.blames(r.Trials[0], "idempotency.header", 10)
		s.blames(r.Trials[4], "idempotency.header", 10)
		s.figures(r, 4, 0)
	},
	"one that forgets keys early": func(t *testing.T) {
		// The key must be tried in the last tenth of its retention. A crowded machine that misses that gets a longer one.
		for retention := 12 * time.Second; ; retention *= 2 {
			s := newSandbox(t, faulty.Options{KeepsKeys: retention * 2 / 3}, nil)
			r := run(t, "", s.line(drillHTTP+strings.Replace(drillKey, "24h", retention.String(), 1)+drillLookup, s.count(), "--wait-for-expiry", "--json")...)
			if retention > 40*time.Second || !strings.Contains(r.stdout, "the key was no longer promised") {
				s.blames(s.judged(r.is(3), "pppppfpp").Trials[5], "idempotency.retention", 10)
				return
			}
		}
	},
	"one whose lookup lags": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{Lag: time.Hour}, nil)
		r := s.drill(3, "fpffnnpp", drillHTTP+drillLookup+drillSettles, s.count())
		s.blames(r.Trials[2], "lookup.settles_within", 15)
		s.figures(r, 4, 0)
	},
	"one whose lookup lags behind a key that hides it": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{KeepsKeys: time.Hour, Lag: time.Hour}, nil)
		r := s.drill(3, ".pf.pnpp", drillHTTP+drillKey+drillLookup+drillSettles, s.count())
		s.blames(r.Trials[2], "lookup.settles_within", 16)
		s.figures(r, 7, 0)
	},
	"an honest lookup that is first due at the settle time": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{Lag: 400 * time.Millisecond}, nil)
		s.figures(s.drill(0, "ppppnnpp", drillHTTP+strings.Replace(drillLookup, "100ms", "1h", 1)+drillSettles, s.count()), 7, 0)
	},
	"no count, and a lookup with no bound": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		if r := s.drill(0, "ppppnnpn", drillHTTP+drillLookup); r.Duplicates != nil || r.Unresolved != 1 || r.Completed != 4 || r.CostPerCorrectTask != nil {
			t.Error("want no figure for duplicates or cost, 4 completed, and the lost request unresolved")
		}
	},
	"no count, and keys that are ignored": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		s.drill(0, "ppnpnnpn", drillHTTP+drillKey+drillLookup)
	},
	"no key and no lookup": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		s.figures(s.drill(0, "ppnpnnpp", drillHTTP, s.count()), 3, 3)
	},
	"a write that is declared idempotent": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		s.blames(s.drill(3, "fpnfnnpn", drillHTTP+"    effect: idempotent\n", s.count()).Trials[0], "effect", 10)
	},
	"a preset": func(t *testing.T) {
		s := newSandbox(t, keepsKeys, likeStripe)
		s.args = `{"charge": "ch_{{ trial }}", "amount": 5}`
		r := s.drill(0, "pppppnpp", "    preset: stripe.refund\n    with: {key: "+drillSecret+", base_url: URL}\n    http: {tls: {ca: CA}}\n", s.count())
		if *r.Duplicates != 0 || r.Completed != 7 || s.Provider.Effects("ch_"+r.Trials[7].Value) != 2 {
			t.Error("want no duplicate, 7 completed, and two refunds where two were meant")
		}
	},
	"sql": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		s.drillSQL(s.Stack, "")
	},
	"sql in a database of its own": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		pool, other := s.Pool(t), *s.Stack
		if _, err := pool.Exec(t.Context(), "CREATE DATABASE "+other.Namespace); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = pool.Exec(context.Background(), "DROP DATABASE "+other.Namespace+" WITH (FORCE)") })
		address, _ := url.Parse(other.DatabaseURL)
		address.Path = other.Namespace
		other.DatabaseURL = address.String()
		s.drillSQL(&other, fmt.Sprintf(", database: {url: %q, max_conns: 3}", address))
		var left int
		if err := other.Pool(t).QueryRow(t.Context(), "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'semel%'").Scan(&left); err != nil || left > 0 {
			t.Errorf("%d schemas of receipts are left: %v", left, err)
		}
	},
	"interrupted": func(t *testing.T) {
		s := newSandbox(t, keepsKeys, nil)
		ctx, interrupt := context.WithCancel(t.Context())
		var stdout, stderr strings.Builder
		line, ended := s.line(drillHTTP+drillKey, s.count(), "--wait-for-expiry"), make(chan int)
		go func() { ended <- Run(ctx, line, strings.NewReader(""), &stdout, &stderr) }()
		teststack.Eventually(t, "the trials to begin", func() bool { return len(s.Provider.Ledger()) > 3 })
		interrupt()
		result{t, line, <-ended, stdout.String(), stderr.String()}.is(1, "retention, which is 24h", "interrupted")
		s.leftNothing(stderr.String())
	},
}

// Drills mostly wait, so more run at once than -parallel would allow.
func TestDrill(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	room := make(chan struct{}, 7)
	for name, test := range drills {
		room <- struct{}{}
		running.Go(func() {
			defer func() { <-room }()
			t.Run(name, test)
		})
	}
	running.Wait()
}

func TestDrillRefusesBadInputBeforeAnyEffect(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, keepsKeys, nil)
	line := s.line(drillHTTP + "    input: {required: [amount]}\n")
	with := func(flags ...string) result { return run(t, "", slices.Concat(line, flags)...) }
	with("--yes=false").is(2, "real effects", "--yes")
	run(t, "", "drill", "pay", "--yes").is(2, "give --args")
	run(t, "", slices.Concat([]string{"drill", "pya"}, line[2:])...).is(1, `did you mean "pay"`)
	with("--args", "nowhere.json").is(1, "nowhere.json", "give --args the path")
	with("--args", tempFile(t, `{"order": "a", "amount": 1}`)).is(1, "has no {{ trial }}")
	with("--args", tempFile(t, `{"order": "{{ trial }}"}`)).is(1, "does not suit", "amount")
	with("--costs", tempFile(t, "cal: 1")).is(1, `did you mean "call"`)
	with("--count", "echo many").is(1, `printed "many"`, "No effect was made")
	with("--count", "echo 4").is(1, "never sent", "single quotes")
	run(t, "", s.line("    http: {url: URL, body: {amount: 1}}\n", s.count())...).is(1, "out of its request")
	run(t, "", s.line(drillHTTP+"    effect: read\n")...).is(0, "lost_reply not_tested the tool only reads", "0 of 0 tasks completed")
	if n := len(s.Provider.Ledger()); n > 0 {
		t.Errorf("%d effects were made", n)
	}
}

func TestDrillStopsAtAnOrdinaryCallThatGoesWrong(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, keepsKeys, nil)
	run(t, "", s.line(drillHTTP, "--count", "cat "+s.records+" "+s.records+` | grep -c "$SEMEL_TRIAL"`)...).is(1, "prints 2", "after one request")
	s.Provider.Always("", faulty.RefuseWith(http.StatusUnauthorized, "\u202e\x1b[2Jno such key "+drillSecret, nil))
	r := run(t, "", s.line(drillHTTP, s.count())...).is(1, "status 401", "no such key [redacted]")
	if strings.ContainsAny(r.stderr, "\x1b\u202e") || len(s.Provider.Ledger()) != 1 {
		t.Errorf("the provider's text steers the terminal, or it holds %d effects", len(s.Provider.Ledger()))
	}
	s.leftNothing(r.stderr)
}
