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
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/semelhq/semel/internal/cli/drill"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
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
	*testsite.Site
	front   *httptest.Server
	records string
	args    string
}

// newSandbox puts the provider behind wrap, if that is given.
func newSandbox(t *testing.T, options faulty.Options, wrap func(*sandbox, http.Handler) http.Handler) *sandbox {
	s := &sandbox{T: t, Site: testsite.Unmigrated(t, teststack.Shared(t)), records: tempFile(t, "")}
	s.Provider = teststack.Provider(t, options)
	s.args = "\ufeff{\r\n\"order\": \"{{ trial }}\", \"amount\": 5\r\n}\r\n"
	behind, _ := url.Parse(s.Provider.URL())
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
		for _, effect := range s.Provider.Ledger()[written:] {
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
	text := fmt.Sprintf(drillConfig, s.DatabaseURL, s.NATSURL, s.Provider.URL()) + strings.NewReplacer("URL", s.front.URL, "ca: CA", "ca: "+strconv.Quote(ca)).Replace(tool)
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
	if n := len(s.Provider.Requests("")); n > 0 {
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
	pool := s.Pool(s.T)
	defer pool.Close()
	if err := pool.QueryRow(s.Context(), "SELECT count(*) FROM pg_namespace WHERE nspname = $1", namespace).Scan(&schemas); err != nil || schemas > 0 || namespace == "" {
		s.Errorf("the schema %q is left: %v", namespace, err)
	}
	for name := range s.JetStream(s.T).StreamNames(s.Context()).Name() {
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
			duplicates += max(s.Provider.Effects(t.Value)-meant, 0)
		}
	}
	if r.Duplicates == nil || *r.Duplicates != duplicates || r.Completed != completed || r.Unresolved != unresolved || r.Interventions != unresolved || r.Missed != 0 {
		s.Errorf("want %d duplicates, %d completed and %d unresolved", duplicates, completed, unresolved)
	}
}

func (s *sandbox) drillSQL(in *teststack.Stack, more string) {
	pool, table := in.Pool(s.T), in.Namespace+".credits"
	if _, err := pool.Exec(s.Context(), fmt.Sprintf("CREATE SCHEMA %s; CREATE TABLE %s (name text)", in.Namespace, table)); err != nil {
		s.Fatal(err)
	}
	s.drill(0, "ppppnnpn", "    sql: {query: 'INSERT INTO "+table+" VALUES ($1)', params: [args.order]"+more+"}\n")
	var rows, names int
	if err := pool.QueryRow(s.Context(), "SELECT count(*), count(DISTINCT name) FROM "+table).Scan(&rows, &names); err != nil || rows != 6 || names != 6 {
		s.Errorf("%d rows for %d trials, want 6: %v", rows, names, err)
	}
}

// likeStripe gives the provider the shape of Stripe's refunds.
func likeStripe(s *sandbox, provider http.Handler) http.Handler {
	refunds := func(keep func(faulty.Effect) bool) []any {
		list := []any{}
		for _, e := range s.Provider.Ledger() {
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
