package cli

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/drill"
	"github.com/semelhq/semel/internal/faulty"
	"github.com/semelhq/semel/internal/teststack"
)

// The drill starts its own program again, which here is the test binary.
func init() {
	if os.Getenv(drill.ChildVariable) != "" {
		os.Exit(Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
}

const (
	drillSecret = "sk_test_not_to_be_shown"
	// The tool's own keys follow, from line 9.
	drillConfig = `database: {url: %q, max_conns: 3}
nats: %q
notify: [{events: ["semel.*"], webhook: {url: "%s/page", secret: whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}}]
tools:
  pay:
    timeout: 5s
    retry: {initial: 50ms}
    owner: {role: finance, review_within: 1ms}
`
	drillHTTP   = "    http: {url: URL/pay, tls: {ca: CA}, headers: {X-Ref: '{{ key }}', Authorization: Bearer " + drillSecret + "}}\n"
	drillKey    = "    idempotency: {header: Idempotency-Key, retention: 24h}\n"
	drillLookup = `    lookup:
      http: {url: "URL/records?key={{ key }}"}
      found: size(response.body.data) > 0
      absent: size(response.body.data) == 0
      every: 100ms
`
	drillSettles = "      settles_within: 500ms\n"
)

// A sandbox is a provider behind TLS, whose true records are also in a file for --count.
type sandbox struct {
	*testing.T
	stack    *teststack.Stack
	provider *faulty.Provider
	front    *httptest.Server
	records  string
	args     string
}

// newSandbox puts the provider behind wrap, if that is given.
func newSandbox(t *testing.T, options faulty.Options, wrap func(*sandbox, http.Handler) http.Handler) *sandbox {
	s := &sandbox{T: t, stack: teststack.Shared(t), provider: teststack.Provider(t, options), records: tempFile(t, "")}
	s.args = "\ufeff{\r\n\"order\": \"{{ trial }}\", \"amount\": 5\r\n}\r\n"
	behind, _ := url.Parse(s.provider.URL())
	var handler http.Handler = httputil.NewSingleHostReverseProxy(behind)
	if wrap != nil {
		handler = wrap(s, handler)
	}
	var mu sync.Mutex
	written := 0
	s.front = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if "https://"+r.Host != s.front.URL {
			t.Errorf("a request came for the host %s", r.Host)
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		mu.Lock()
		defer mu.Unlock()
		file, _ := os.OpenFile(s.records, os.O_APPEND|os.O_WRONLY, 0)
		for _, effect := range s.provider.Ledger()[written:] {
			_, _ = fmt.Fprintln(file, effect.Order)
			written++
		}
		_ = file.Close()
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	t.Cleanup(s.front.Close)
	return s
}

func (s *sandbox) count() string { return `--count=grep -c "$SEMEL_TRIAL" ` + s.records }

func (s *sandbox) line(tool string, flags ...string) []string {
	ca := tempFile(s.T, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.front.Certificate().Raw})))
	text := fmt.Sprintf(drillConfig, s.stack.DatabaseURL, s.stack.NATSURL, s.provider.URL()) + strings.NewReplacer("URL", s.front.URL, "ca: CA", "ca: "+strconv.Quote(ca)).Replace(tool)
	return append([]string{"drill", "pay", "-c", tempFile(s.T, text), "--args", tempFile(s.T, s.args), "--yes"}, flags...)
}

func (s *sandbox) drill(code int, results, tool string, flags ...string) drill.Report {
	s.Helper()
	return s.judged(run(s.T, "", s.line(tool, append(flags, "--json")...)...).is(code), results)
}

// judged checks the trials' results, given in their order as p, f and n, or . for any.
func (s *sandbox) judged(r result, results string) drill.Report {
	s.Helper()
	report := decode[drill.Report](r)
	names := []string{"lost_reply", "lost_request", "late_commit", "restart", "key_honored", "key_expiry", "changed_argument", "genuine_second"}
	for i, name := range names {
		if t := report.Trials[i]; t.Name != name || results[i] != '.' && t.Result[0] != drill.Result(results)[i] {
			s.Errorf("%s is %s, want %s to be %c", t.Name, t.Result, name, results[i])
		}
	}
	if !strings.HasPrefix(r.stderr, "This drill makes real effects") || strings.Contains(r.stdout+r.stderr, drillSecret) {
		s.Error("it did not warn first, or it showed the secret")
	}
	if n := len(s.provider.Requests("")); n > 0 {
		s.Errorf("a receiver was sent %d events", n)
	}
	s.leftNothing(r.stderr)
	return report
}

func (s *sandbox) leftNothing(progress string) {
	s.Helper()
	_, rest, _ := strings.Cut(progress, "Setting up the namespace ")
	namespace, _, _ := strings.Cut(rest, ".")
	var schemas int
	pool := s.stack.Pool(s.T)
	defer pool.Close()
	if err := pool.QueryRow(s.Context(), "SELECT count(*) FROM pg_namespace WHERE nspname = $1", namespace).Scan(&schemas); err != nil || schemas > 0 || namespace == "" {
		s.Errorf("the schema %q is left: %v", namespace, err)
	}
	for name := range s.stack.JetStream(s.T).StreamNames(s.Context()).Name() {
		if strings.HasPrefix(name, strings.ToUpper(namespace)) {
			s.Errorf("the stream %s is left", name)
		}
	}
}

func (s *sandbox) blames(t drill.Trial, key string, line int) {
	s.Helper()
	if l := t.FalseLine; l == nil || l.Key != "tools.pay."+key || l.Line != line || !strings.Contains(t.Why, fmt.Sprintf("%s:%d: %s is false", l.File, line, l.Key)) {
		s.Errorf("%s blames %+v, want %s on line %d", t.Name, l, key, line)
	}
}

// figures checks a report's, and its duplicates against the provider's own ledger.
func (s *sandbox) figures(r drill.Report, completed, unresolved int) {
	s.Helper()
	duplicates := 0
	for _, t := range r.Trials {
		if meant := 1 + strings.Count(t.Name, "second"); t.Value != "" {
			duplicates += max(s.provider.Effects(t.Value)-meant, 0)
		}
	}
	if r.Duplicates == nil || *r.Duplicates != duplicates || r.Completed != completed || r.Unresolved != unresolved || r.Interventions != unresolved || r.Missed != 0 {
		s.Errorf("want %d duplicates, %d completed and %d unresolved", duplicates, completed, unresolved)
	}
}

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
		if sent := s.provider.Requests(r.Trials[5].Value); len(sent) != 2 || sent[1].Time.Sub(sent[0].Time) < time.Second {
			t.Errorf("key_expiry made %d requests, or did not wait", len(sent))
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
		if *r.Duplicates != 0 || r.Completed != 7 || s.provider.Effects("ch_"+r.Trials[7].Value) != 2 {
			t.Error("want no duplicate, 7 completed, and two refunds where two were meant")
		}
	},
	"sql": func(t *testing.T) {
		s := newSandbox(t, faulty.Options{}, nil)
		pool, table := s.stack.Pool(t), s.stack.Namespace+".credits"
		if _, err := pool.Exec(t.Context(), fmt.Sprintf("CREATE SCHEMA %s; CREATE TABLE %s (name text)", s.stack.Namespace, table)); err != nil {
			t.Fatal(err)
		}
		s.drill(0, "ppppnnpn", "    sql: {query: 'INSERT INTO "+table+" VALUES ($1)', params: [args.order]}\n")
		var rows, names int
		if err := pool.QueryRow(t.Context(), "SELECT count(*), count(DISTINCT name) FROM "+table).Scan(&rows, &names); err != nil || rows != 6 || names != 6 {
			t.Errorf("%d rows for %d trials, want 6: %v", rows, names, err)
		}
	},
	"interrupted": func(t *testing.T) {
		s := newSandbox(t, keepsKeys, nil)
		ctx, interrupt := context.WithCancel(t.Context())
		var stdout, stderr strings.Builder
		line, ended := s.line(drillHTTP+drillKey, s.count(), "--wait-for-expiry"), make(chan int)
		go func() { ended <- Run(ctx, line, strings.NewReader(""), &stdout, &stderr) }()
		teststack.Eventually(t, "the trials to begin", func() bool { return len(s.provider.Ledger()) > 3 })
		interrupt()
		result{t, line, <-ended, stdout.String(), stderr.String()}.is(1, "retention, which is 24h", "interrupted")
		s.leftNothing(stderr.String())
	},
}

// likeStripe gives the provider the shape of Stripe's refunds.
func likeStripe(s *sandbox, provider http.Handler) http.Handler {
	refunds := func(keep func(faulty.Effect) bool) []any {
		list := []any{}
		for _, e := range s.provider.Ledger() {
			if keep(e) {
				list = append(list, map[string]any{"id": e.ID, "status": "succeeded", "metadata": map[string]string{"semel": e.Key}})
			}
		}
		return list
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		charge, key := r.FormValue("charge"), r.FormValue("metadata[semel]")
		if r.Method == http.MethodGet {
			_ = json.NewEncoder(w).Encode(map[string]any{"has_more": false, "data": refunds(func(e faulty.Effect) bool { return e.Order == charge })})
			return
		}
		inner, answer := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("order="+charge)), httptest.NewRecorder()
		inner.Header = http.Header{"X-Ref": {key}, "Idempotency-Key": r.Header["Idempotency-Key"]}
		if provider.ServeHTTP(answer, inner); answer.Code != http.StatusOK {
			http.Error(w, answer.Body.String(), answer.Code)
			return
		}
		_ = json.NewEncoder(w).Encode(refunds(func(e faulty.Effect) bool { return e.Key == key })[0])
	})
}

// Drills mostly wait, so they all run at once, whatever -parallel allows.
func TestDrill(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range drills {
		running.Go(func() { t.Run(name, test) })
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
	if n := len(s.provider.Ledger()); n > 0 {
		t.Errorf("%d effects were made", n)
	}
}

func TestDrillStopsAtAnOrdinaryCallThatGoesWrong(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, keepsKeys, nil)
	run(t, "", s.line(drillHTTP, "--count", "cat "+s.records+" "+s.records+` | grep -c "$SEMEL_TRIAL"`)...).is(1, "prints 2", "after one request")
	s.provider.Always("", faulty.RefuseWith(http.StatusUnauthorized, "\u202e\x1b[2Jno such key "+drillSecret, nil))
	r := run(t, "", s.line(drillHTTP, s.count())...).is(1, "status 401", "no such key [redacted]")
	if strings.ContainsAny(r.stderr, "\x1b\u202e") || len(s.provider.Ledger()) != 1 {
		t.Errorf("the provider's text steers the terminal, or it holds %d effects", len(s.provider.Ledger()))
	}
	s.leftNothing(r.stderr)
}
