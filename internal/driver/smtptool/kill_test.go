package smtptool_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-smtp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

const agentToken = "agent-0123456789abcdef"

func TestMain(m *testing.M) { servertest.Main(m, servertest.Serve) }

type executor struct{ *servertest.Executor }

// start runs an executor whose one tool is named act.
func start(t *testing.T, stack *teststack.Stack, declaration string) *executor {
	e := servertest.Spawn(t, servertest.Settings(stack)+fmt.Sprintf("agents: {bot: {token: %s, tools: [act]}}\n"+
		"tools: {act: {%s, timeout: 3s, retry: {initial: 20ms}}}", agentToken, declaration))
	e.AwaitReady()
	return &executor{e}
}

func (e *executor) submit(id, args string) {
	e.Call(http.MethodPost, "/v1/intents", agentToken, fmt.Sprintf(`{"id": %q, "tool": "act", "args": %s}`, id, args), nil)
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
	first.AwaitView(agentToken, "lost", "with its owner", withItsOwner)
	first.submit("killed", killed)
	teststack.Eventually(t, "the second mail", func() bool { return len(box.kept()) == 2 })
	first.Kill()

	second := start(t, stack, declaration)
	second.submit("lost", lost)
	second.submit("killed", killed)
	for _, id := range []string{"lost", "killed"} {
		must.Equal(t, "attempts of "+id, second.AwaitView(agentToken, id, "with its owner", withItsOwner).Attempts, 1)
	}
	second.submit("two", `{"to": "ann@example.com, eve@example.com"}`)
	refused := second.AwaitView(agentToken, "two", "failed", func(view intent.View) bool { return view.State == intent.Failed })
	must.Equal(t, "code", string(refused.Error.Code), "invalid_args")
	must.Equal(t, "mails", len(box.kept()), 2)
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
	first.Kill()
	start(t, stack, declaration).AwaitView(agentToken, "pay", "a success", func(view intent.View) bool { return view.State == intent.Succeeded })
	mu.Lock()
	defer mu.Unlock()
	must.Equal(t, "effects", len(effects), 1)
	must.Equal(t, "tokens that were used", len(bearer), 2)
}
