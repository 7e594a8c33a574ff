package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// asExecutor names a configuration. With it set, the test binary is an executor, which a test can kill or freeze.
const asExecutor = "SEMEL_TEST_EXECUTOR"

func TestMain(m *testing.M) {
	if provider := os.Getenv(asMCPServer); provider != "" {
		_ = mcpServer(provider).Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
		return
	}
	if path := os.Getenv(asExecutor); path != "" {
		if err := serve(path); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	teststack.Main(m)
}

func serve(path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { // the test holds the pipe, so this process never outlives it
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	return server.Run(ctx, cfg, server.Options{Log: zerolog.New(os.Stderr).With().Timestamp().Logger()})
}

const (
	agentToken    = "agent-0123456789abcdef"
	operatorToken = "operator-0123456789abcdef"
)

// In these tools PAY stands for the provider's endpoint, and RECORDS for its lookup.
const (
	keyless = `{http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, timeout: 3s, retry: {initial: 20ms, max: 100ms}}`
	keyed   = `{http: {url: PAY}, timeout: 3s, retry: {initial: 20ms, max: 100ms}, idempotency: {header: Idempotency-Key, retention: 1h}}`
	patient = `{http: {url: PAY}, timeout: 2m}`
)

// A fleet is one namespace, its provider, and the executors that a test starts.
type fleet struct {
	*teststack.Stack
	t        *testing.T
	provider *faulty.Provider
	streams  consumer.Streams
}

func newFleet(t *testing.T, stack func(testing.TB) *teststack.Stack) *fleet {
	t.Helper()
	t.Parallel()
	s := stack(t)
	return &fleet{s, t, teststack.Provider(t, faulty.Options{KeepsKeys: time.Hour}), consumer.Streams{Namespace: s.Namespace}}
}

// A process is a running executor.
type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	url, log string
	ended    chan struct{}
}

// start runs an executor with these tools, and waits until it is ready. more is further lines of configuration.
func (f *fleet) start(tools string, more ...string) *process {
	f.t.Helper()
	p := f.launch(f.DatabaseURL, tools, more...)
	p.awaitReady()
	return p
}

func (f *fleet) launch(database, tools string, more ...string) *process {
	t, folder := f.t, f.t.TempDir()
	t.Helper()
	listen := fmt.Sprintf("127.0.0.1:%d", teststack.FreePort(t))
	tools = strings.NewReplacer("PAY", `"`+f.provider.URL()+`/pay"`, "RECORDS", `"`+f.provider.URL()+`/records?key={{ key }}"`).Replace(tools)
	text := fmt.Sprintf("database: %q\nnats: %q\nnamespace: %s\nlisten: %s\nagents: {bot: {token: %s, tools: ['*']}}\n"+
		"operators: {lead: {token: %s, roles: [admin]}}\ntools: {%s}\n%s\n",
		database, f.NATSURL, f.Namespace, listen, agentToken, operatorToken, tools, strings.Join(more, "\n"))
	path := filepath.Join(folder, "semel.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))

	p := &process{t: t, url: "http://" + listen, log: filepath.Join(folder, "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	must(t, err)
	p.cmd = exec.Command(os.Args[0])
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), asExecutor+"="+path), log
	_, err = p.cmd.StdinPipe()
	must(t, err)
	must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.kill()
		_ = log.Close()
		if t.Failed() || strings.Contains(p.logged(), "DATA RACE") {
			t.Errorf("the executor's log:\n%s", p.logged())
		}
	})
	return p
}

func (p *process) logged() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.ended
}

func (p *process) awaitReady() {
	p.t.Helper()
	teststack.Eventually(p.t, "the executor to be ready", func() bool {
		select {
		case <-p.ended:
			p.t.Fatal("the executor has ended")
		default:
		}
		return p.call(http.MethodGet, "/readyz", "", "", nil) == http.StatusOK
	})
}

// call returns the status, or 0 if no response came.
func (p *process) call(method, path, token, body string, into any) int {
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.url+path, strings.NewReader(body))
	must(p.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer func() { _ = response.Body.Close() }()
	if into != nil && response.StatusCode < 300 && json.NewDecoder(response.Body).Decode(into) != nil {
		return 0
	}
	return response.StatusCode
}

func intentFor(id, tool string) string {
	return fmt.Sprintf(`{"id":%q,"tool":%q,"args":{"order":%[1]q,"amount":100}}`, id, tool)
}

func (p *process) submit(id, tool string) (view intent.View) {
	p.t.Helper()
	if status := p.call(http.MethodPost, "/v1/intents", agentToken, intentFor(id, tool), &view); status/100 != 2 {
		p.t.Fatalf("submitting %s: status %d", id, status)
	}
	return view
}

func (p *process) view(id string) (view intent.View) {
	p.call(http.MethodGet, "/v1/intents/"+url.PathEscape(id), operatorToken, "", &view)
	return view
}

func (p *process) until(id string, state intent.State) (view intent.View) {
	p.t.Helper()
	teststack.Eventually(p.t, fmt.Sprintf("%s to be %s", id, state), func() bool {
		view = p.view(id)
		return view.State == state
	})
	return view
}

func (p *process) warrants(id string) string {
	var explanation intent.Explanation
	p.call(http.MethodGet, "/v1/intents/"+url.PathEscape(id)+"/explain", operatorToken, "", &explanation)
	var warrants []string
	for _, attempt := range explanation.Attempts {
		warrants = append(warrants, attempt.Warrant)
	}
	return strings.Join(warrants, " ")
}

func (f *fleet) publish(messages ...string) {
	f.t.Helper()
	js := f.JetStream(f.t)
	for _, message := range messages {
		teststack.Eventually(f.t, "JetStream to take a message", func() bool {
			_, err := js.Publish(f.t.Context(), f.streams.IntentSubject("bot"), []byte(message))
			return err == nil
		})
	}
}

func (f *fleet) awaitEvent(eventType, subject string) (event intent.Event) {
	f.t.Helper()
	js := f.JetStream(f.t)
	teststack.Eventually(f.t, eventType+" for "+subject, func() bool {
		if _, err := js.Stream(f.t.Context(), f.streams.Events()); err != nil {
			return false
		}
		for _, message := range f.Messages(f.t, f.streams.Events()) {
			if bytes.Contains(message.Data, []byte(eventType)) && json.Unmarshal(message.Data, &event) == nil && event.Type == eventType && event.Subject == subject {
				return true
			}
		}
		return false
	})
	return event
}

func (f *fleet) awaitRequests(order string, n int) {
	f.t.Helper()
	teststack.Eventually(f.t, fmt.Sprintf("request %d for %s", n, order), func() bool { return len(f.provider.Requests(order)) >= n })
}

// counts holds the provider's own records to what is wanted.
func (f *fleet) counts(order string, requests, effects int) {
	f.t.Helper()
	if r, e := len(f.provider.Requests(order)), f.provider.Effects(order); r != requests || e != effects {
		f.t.Errorf("%s: the provider saw %d requests and made %d effects; want %d and %d", order, r, e, requests, effects)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
