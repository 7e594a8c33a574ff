package smtptool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-smtp"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// asExecutor names a configuration. With it set, the test binary is an executor, which a test can kill.
const asExecutor = "SEMEL_TEST_EXECUTOR"

const agentToken = "agent-0123456789abcdef"

func TestMain(m *testing.M) {
	path := os.Getenv(asExecutor)
	if path == "" {
		teststack.Main(m)
		return
	}
	go func() { // the test holds the pipe, so this process never outlives it
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	cfg, err := config.Load(path)
	if err == nil {
		err = server.Run(context.Background(), cfg, server.Options{Log: zerolog.New(os.Stderr).Level(zerolog.ErrorLevel)})
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

type executor struct {
	t    *testing.T
	url  string
	kill func()
}

// start runs an executor whose one tool is named act.
func start(t *testing.T, stack *teststack.Stack, declaration string) *executor {
	listen, path := fmt.Sprintf("127.0.0.1:%d", teststack.FreePort(t)), filepath.Join(t.TempDir(), "semel.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, "database: %q\nnats: %q\nnamespace: %s\nlisten: %s\nagents: {bot: {token: %s, tools: [act]}}\n"+
		"tools: {act: {%s, timeout: 3s, retry: {initial: 20ms}}}", stack.DatabaseURL, stack.NATSURL, stack.Namespace, listen, agentToken, declaration), 0o600))
	var log strings.Builder
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), asExecutor+"="+path), &log
	_, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	e := &executor{t, "http://" + listen, sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })}
	t.Cleanup(func() {
		if e.kill(); t.Failed() || strings.Contains(log.String(), "DATA RACE") {
			t.Errorf("the executor's log:\n%s", log.String())
		}
	})
	teststack.Eventually(t, "the executor to be ready", func() bool {
		_, ok := e.call(http.MethodGet, "/readyz", "")
		return ok
	})
	return e
}

func (e *executor) call(method, path, body string) (view intent.View, ok bool) {
	request, err := http.NewRequest(method, e.url+path, strings.NewReader(body))
	must(e.t, err)
	request.Header.Set("Authorization", "Bearer "+agentToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return view, false
	}
	defer func() { _ = response.Body.Close() }()
	_ = json.NewDecoder(response.Body).Decode(&view) // not every answer is one
	return view, response.StatusCode/100 == 2
}

func (e *executor) submit(id, args string) intent.View {
	view, _ := e.call(http.MethodPost, "/v1/intents", fmt.Sprintf(`{"id": %q, "tool": "act", "args": %s}`, id, args))
	return view
}

func (e *executor) until(id, what string, holds func(intent.View) bool) (view intent.View) {
	e.t.Helper()
	teststack.Eventually(e.t, id+" to be "+what, func() bool {
		view, _ = e.call(http.MethodGet, "/v1/intents/"+id, "")
		return holds(view)
	})
	return view
}

func withItsOwner(view intent.View) bool { return view.State == intent.Unknown && view.Case != nil }

func TestOneMailThroughALostReplyAndAKill(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	var box *postbox
	box = &postbox{at: func(step string, conn *smtp.Conn) error {
		switch {
		case step != "kept":
			return nil
		case len(box.kept()) == 2:
			<-t.Context().Done()
		}
		return conn.Conn().Close()
	}}
	declaration := `smtp: {url: "` + box.open(t).url + `", ` + fields + login + "}"
	const lost, killed = `{"to": "lost@example.com"}`, `{"to": "killed@example.com"}`

	first := start(t, stack, declaration)
	first.submit("lost", lost)
	first.until("lost", "with its owner", withItsOwner)
	first.submit("killed", killed)
	teststack.Eventually(t, "the second mail", func() bool { return len(box.kept()) == 2 })
	first.kill()

	second := start(t, stack, declaration)
	second.submit("lost", lost)
	second.submit("killed", killed)
	for _, id := range []string{"lost", "killed"} {
		equal(t, "attempts of "+id, second.until(id, "with its owner", withItsOwner).Attempts, 1)
	}
	second.submit("two", `{"to": "ann@example.com, eve@example.com"}`)
	refused := second.until("two", "failed", func(view intent.View) bool { return view.State == intent.Failed })
	equal(t, "code", string(refused.Error.Code), "invalid_args")
	equal(t, "mails", len(box.kept()), 2)
}

// The second executor has a token of its own, and must still take its request for the same one.
func TestOneEffectThroughAKillWithOAuth2(t *testing.T) {
	t.Parallel()
	var (
		mu              sync.Mutex
		tokens          int
		effects, bearer = map[string]bool{}, map[string]bool{}
	)
	arrived := make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/token" {
			tokens++
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"access_token": "issued-token-%d"}`, tokens)
			return
		}
		first := len(effects) == 0
		effects[r.Header.Get("Idempotency-Key")], bearer[r.Header.Get("Authorization")] = true, true
		if first {
			close(arrived)
			<-r.Context().Done()
		}
	}))
	t.Cleanup(provider.Close)
	stack := teststack.Shared(t)
	declaration := strings.ReplaceAll(`idempotency: {header: Idempotency-Key, retention: 1h},
  http: {url: "BASE/pay", auth: {oauth2: {token_url: "BASE/token", client_id: semel, client_secret: client-secret}}}`, "BASE", provider.URL)

	first := start(t, stack, declaration)
	first.submit("pay", "{}")
	teststack.Eventually(t, "the request", func() bool {
		select {
		case <-arrived:
			return true
		default:
			return false
		}
	})
	first.kill()
	start(t, stack, declaration).until("pay", "a success", func(view intent.View) bool { return view.State == intent.Succeeded })
	mu.Lock()
	defer mu.Unlock()
	equal(t, "effects", len(effects), 1)
	equal(t, "tokens that were used", len(bearer), 2)
}
