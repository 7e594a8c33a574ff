package api_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/api"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/memory"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// Each caller's token is its name.
var callers = map[string]access.Actor{
	"bot": {Name: "bot"}, "peer": {Name: "peer"}, "narrow": {Name: "narrow"},
	"lead":     {Name: "lead", Operator: true, Roles: []string{"finance"}},
	"boss":     {Name: "boss", Operator: true, Roles: []string{"admin"}},
	"mailroom": {Name: "mailroom", Operator: true, Tools: []string{"mail"}},
	"helpdesk": {Name: "helpdesk", Operator: true, Roles: []string{"support"}},
}

const (
	// pay and gated are tools. USUAL stands for what every tool here has.
	pay   = `pay: {USUAL, breaker: false}`
	gated = `gated: {USUAL, approval: {role: finance}}`
	usual = `http: {url: "PROVIDER/pay", headers: {X-Ref: "{{ key }}"}}, timeout: 1m, retry: {initial: 10ms, max: 50ms}, owner: {role: finance}`
)

// A site has its streams, and starts doors that a test can make unready or stopping.
type site struct {
	*testsite.Site
	streams consumer.Streams
	// pollEvery is so long that a waiter which is not woken fails its test.
	pollEvery time.Duration
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return siteOn(t, teststack.Shared(t))
}

func siteOn(t testing.TB, stack *teststack.Stack) *site {
	s := &site{testsite.New(t, stack), consumer.Streams{Namespace: stack.Namespace}, time.Hour}
	must.NoError(t, s.streams.Ensure(t.Context(), s.JS))
	return s
}

// A door is one executor's API.
type door struct {
	*site
	server   *httptest.Server
	contract *contract
	memory   *memory.Budget
	stopping chan struct{}
	unready  atomic.Bool
	log      logBuffer
}

type logBuffer struct {
	sync.Mutex
	text []byte
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *logBuffer) String() string {
	l.Lock()
	defer l.Unlock()
	return string(l.text)
}

func (s *site) parse(tools ...string) *config.Config {
	text := strings.ReplaceAll("tools: {"+strings.Join(tools, ", ")+"}", "USUAL", usual)
	cfg, err := config.Parse("semel.yaml", []byte(strings.ReplaceAll(text, "PROVIDER", s.Provider.URL())))
	must.NoError(s.T, err)
	return cfg
}

func (s *site) start(tools ...string) *door {
	t, d := s.T, &door{site: s, stopping: make(chan struct{})}
	known := catalog.New(catalog.Spec{Namespace: s.Namespace, Tools: s.parse(tools...).Tools, Callers: callers,
		Agents: map[string][]string{"bot": {"*"}, "peer": {"*"}, "narrow": {"pay"}}})
	pool, log := s.Pool(t), zerolog.New(&d.log).Level(zerolog.InfoLevel)
	e, err := engine.New(engine.Config{Pool: pool, Conn: s.JetStream(t).Conn(), Streams: s.streams, Slots: 256, Log: log}, known)
	must.NoError(t, err)
	d.memory = e.Memory()
	e.Service.PollEvery = cmp.Or(s.pollEvery, e.Service.PollEvery)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the executor logged:\n%s", &d.log)
		}
	})
	servertest.StartEngine(t, e)
	d.server = httptest.NewServer(api.New(api.Config{
		Service: e.Service, Stopping: d.stopping, Log: log,
		Ready: func(ctx context.Context) error {
			if d.unready.Load() {
				return io.ErrNoProgress
			}
			return pool.Ping(ctx)
		},
	}))
	t.Cleanup(d.server.Close)
	d.contract = contractOf(t, d.server)
	return d
}

type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   []byte
}

// call sends "METHOD path", and holds the response to the OpenAPI document. Any goroutine may use it.
func (d *door) call(who, request, body string) reply {
	d.T.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := servertest.NewRequest(d.T.Context(), method, d.server.URL+path, who, body)
	if err != nil {
		d.T.Error(err)
		return reply{t: d.T}
	}
	return d.send(r)
}

func (d *door) send(r *http.Request) reply {
	d.T.Helper()
	response, err := servertest.Do(d.server.Client(), r)
	got := reply{t: d.T, status: response.Status, header: response.Header, body: response.Body}
	if err == nil {
		err = d.contract.check(r, got)
	}
	if err != nil {
		d.T.Errorf("%s %s: %v", r.Method, r.URL, err)
	}
	return got
}

// as reads a reply that must have one of these statuses.
func as[T any](r reply, statuses ...int) (value T) {
	r.t.Helper()
	for _, status := range statuses {
		if r.status == status && json.Unmarshal(r.body, &value) == nil {
			return value
		}
	}
	r.t.Errorf("got %d %.600s; want a %T with a status of %v", r.status, r.body, value, statuses)
	return value
}

func (r reply) refused(status int, code, words string) {
	r.t.Helper()
	if p := as[wire.Problem](r, status); p.Code != code || p.Status != status || !strings.Contains(p.Detail, words) {
		r.t.Errorf("got %s; want the code %s and the words %q", bytes.TrimSpace(r.body), code, words)
	}
}

func intentFor(id, tool string) string {
	return fmt.Sprintf(`{"id":%q,"tool":%q,"args":{"order":%[1]q,"amount":100}}`, id, tool)
}

// rest submits an intent and waits until it is at rest, in this state.
func (d *door) rest(body string, state intent.State) intent.View {
	d.T.Helper()
	view := as[intent.View](d.call("bot", "POST /v1/intents?wait=1m", body), 200)
	must.Equal(d.T, "the state of "+view.ID, view.State, state)
	return view
}

func (d *door) view(id, query string) intent.View {
	d.T.Helper()
	return as[intent.View](d.call("boss", "GET /v1/intents/"+url.PathEscape(id)+query, ""), 200)
}

func (d *door) ends(id string, state intent.State) {
	d.T.Helper()
	must.Equal(d.T, "the end of "+id, d.view(id, "?wait=1m&until=final").State, state)
}

// kill makes dead intents, oldest first, which will succeed if they are replayed.
func (d *door) kill(ids ...string) {
	d.T.Helper()
	for _, id := range ids {
		d.Provider.Script(id, faulty.Refuse(401))
		d.rest(intentFor(id, "pay"), intent.Dead)
	}
}

func together(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { work(i) })
	}
	all.Wait()
}

func join[T any](items []T, word func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return strings.Join(words, " ")
}
