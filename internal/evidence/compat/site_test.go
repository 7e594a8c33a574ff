package compat

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/api"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/server/notify"
	"github.com/semelhq/semel/tool"
)

const (
	// namespace is fixed, because keys are derived from it.
	namespace = "semel"
	// century is longer than a file may say. With it, a stored key, approval or twin is still good whenever the test runs.
	century = 100 * 365 * 24 * time.Hour

	// Each caller's token is its name.
	agent, stoppedAgent, operator, deputy, worker = "bot", "halted", "lead", "deputy", "billing"
)

// A site is an executor, with its API and its provider. The API can read before the executor runs.
type site struct {
	*testsite.Site
	streams  consumer.Streams
	tools    map[string]*tool.Tool
	executor *engine.Engine
	api      http.Handler

	hookIsDown atomic.Bool
	// hooked has the id of each event that the webhook took.
	hooked sync.Map
}

// open loads a dump, if there is one, and migrates.
func open(t *testing.T, dump string) *site {
	t.Helper()
	s := &site{Site: testsite.Unmigrated(t, teststack.Own(t)), streams: consumer.Streams{Namespace: namespace}}
	s.Namespace = namespace
	if dump != "" {
		load(t, s.DB, namespace, dump)
	}
	s.Migrate()
	must.NoError(t, s.streams.Ensure(t.Context(), s.JS))

	cfg := s.configure()
	receivers, err := notify.Receivers(cfg)
	must.NoError(t, err)
	s.tools = cfg.Tools
	admin := []string{access.AdminRole}
	known := catalog.New(catalog.Spec{Namespace: namespace, Tools: s.tools, WorkerTools: cfg.WorkerTools, Budgets: cfg.Budgets,
		Callers: map[string]access.Actor{
			agent: {Name: agent}, stoppedAgent: {Name: stoppedAgent}, worker: {Name: worker, Worker: true, Works: []string{"worked"}},
			operator: {Name: operator, Operator: true, Roles: admin}, deputy: {Name: deputy, Operator: true, Roles: admin},
		}})
	s.executor, err = engine.New(engine.Config{Pool: s.DB, Conn: s.JS.Conn(), Streams: s.streams, Slots: 16, Receivers: receivers,
		Log: zerolog.New(zerolog.SyncWriter(t.Output())).Level(zerolog.WarnLevel)}, known)
	must.NoError(t, err)
	s.executor.Service.Declare = cfg.Declare
	s.api = api.New(api.Config{Service: s.executor.Service, Ready: func(context.Context) error { return nil },
		CountEvent: func(string, string) {}, Webhook: func(name string) api.Webhook {
			return func(header http.Header, body []byte) (api.Event, error) {
				event, err := cfg.Webhooks[name].Read(header, body, time.Now())
				return api.Event(event), err
			}
		}})
	return s
}

func (s *site) configure() *config.Config {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event intent.Event
		if s.hookIsDown.Load() || json.NewDecoder(r.Body).Decode(&event) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.hooked.Store(event.ID, true)
	}))
	s.T.Cleanup(hook.Close)
	parse := func(provider string) *config.Config {
		cfg, err := config.Parse("stored.yaml", []byte(strings.NewReplacer("PROVIDER", provider, "HOOK", hook.URL).Replace(read(s.T, "testdata", "stored.yaml"))))
		must.NoError(s.T, err)
		cfg.Database.URL = s.DatabaseURL
		s.T.Cleanup(cfg.Close)
		return cfg
	}
	cfg, nominal := parse(s.Provider.URL()), parse("https://pay.example")
	for name, t := range cfg.Tools {
		t.Driver, t.Policy.Twins.Within = moved{t.Driver, nominal.Tools[name].Driver}, century
		if t.Contract.Retention > 0 {
			t.Contract.Retention = century
		}
		if t.Policy.Approval != nil {
			t.Policy.Approval.ValidFor = century
		}
	}
	return cfg
}

// A moved driver calls the test's provider, whose port is another each time, under the digest that one fixed address would have.
type moved struct {
	tool.Driver
	nominal tool.Driver
}

type movedRequest struct {
	tool.Request
	nominal tool.Request
}

func (m moved) Prepare(call intent.Call) (_ tool.Request, err error) {
	var r movedRequest
	if r.Request, err = m.Driver.Prepare(call); err == nil {
		r.nominal, err = m.nominal.Prepare(call)
	}
	return r, err
}

func (r movedRequest) Digest() classifier.Digest { return r.nominal.Digest() }

// run starts the executor, until the test ends.
func (s *site) run() { servertest.StartEngine(s.T, s.executor) }

// ask is a POST if it has a body. It sends again after a 503, as any client may.
func ask[T any](s *site, caller, path, body string) (answer T) {
	s.T.Helper()
	var got *httptest.ResponseRecorder
	teststack.Eventually(s.T, "an answer to "+path, func() bool {
		request := httptest.NewRequest(map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""], path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+caller)
		request.Header.Set("X-Signature", sign(body)) // Only the route of webhooks reads it.
		got = httptest.NewRecorder()
		s.api.ServeHTTP(got, request)
		return got.Code != http.StatusServiceUnavailable
	})
	if got.Code >= http.StatusMultipleChoices {
		s.T.Fatalf("%s %s: %d %s", path, body, got.Code, got.Body)
	}
	must.NoError(s.T, decode(got.Body, &answer))
	return answer
}

func sign(body string) string {
	mac := hmac.New(sha256.New, []byte("a-secret"))
	_, _ = mac.Write([]byte(body)) // A hash never fails to write.
	return hex.EncodeToString(mac.Sum(nil))
}

// decode keeps every digit.
func decode(from io.Reader, into any) error {
	decoder := json.NewDecoder(from)
	decoder.UseNumber()
	return decoder.Decode(into)
}

func (s *site) submit(message string) intent.View {
	s.T.Helper()
	return ask[intent.View](s, agent, "/v1/intents", message)
}

func (s *site) view(id string) intent.View {
	s.T.Helper()
	return ask[intent.View](s, operator, "/v1/intents/"+id, "")
}

func (s *site) cases() []intent.Case {
	s.T.Helper()
	return ask[intent.Page[intent.Case]](s, operator, "/v1/cases?limit=1000", "").Items
}

func (s *site) decide(id string, choice intent.Choice, more string) {
	s.T.Helper()
	ask[any](s, operator, "/v1/cases/"+id+"/decision", fmt.Sprintf(`{"decision": %q, "note": "checked"%s}`, choice, more))
}

// reportPaid sends the provider's event about a reference.
func (s *site) reportPaid(reference string) {
	s.T.Helper()
	ask[any](s, "", "/v1/hooks/hooked", fmt.Sprintf(`{"id": %q, "paid": true}`, reference))
}

// work does one job as the worker.
func (s *site) work() {
	s.T.Helper()
	type job struct {
		Receipt, Key string
		Args         json.RawMessage
	}
	var jobs []job
	teststack.Eventually(s.T, "the worker's job", func() bool {
		jobs = ask[struct{ Jobs []job }](s, worker, "/v1/work?wait=1s", `{"tools": {"worked": {}}, "most": 1}`).Jobs
		return len(jobs) > 0
	})
	s.pay(effect{jobs[0].Key, string(jobs[0].Args)})
	ask[any](s, worker, "/v1/work/answers", fmt.Sprintf(`{"answers": [{"receipt": %q, "verdict": "succeeded", "result": "done"}]}`, jobs[0].Receipt))
}
