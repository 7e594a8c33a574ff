package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

func TestAKeyInAFieldMakesOneEffectThroughALostReply(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	// The provider makes an effect for each new key, and loses that reply.
	requestsByKey := map[string]int{}
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body map[string]string
		_ = json.NewDecoder(r.Body).Decode(&body)
		mu.Lock()
		defer mu.Unlock()
		requestsByKey[body["request_id"]]++
		if requestsByKey[body["request_id"]] == 1 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer provider.Close()
	cfg := servertest.Config(t, teststack.Shared(t), fmt.Sprintf(`
agents: {bot: {token: token-of-bot, tools: ["*"]}}
operators: {sam: {token: token-of-sam, roles: [admin]}}
tools: {pay: {http: {url: %q}, idempotency: {field: request_id, retention: 1h}, retry: {initial: 1ms}}}`, provider.URL))
	w := &world{T: t, url: servertest.Start(t, cfg, server.Options{})}

	w.submit(`{"id": "a", "run": "r", "tool": "pay", "args": {"order": "1", "request_id": "mine"}}`).is(0, "succeeded")
	w.submit(`{"id": "b", "run": "r", "tool": "pay", "args": {"order": "1", "request_id": "another"}}`).is(0, "duplicate")
	mu.Lock()
	defer mu.Unlock()
	must.Equal(t, "requests by key", fmt.Sprint(requestsByKey), fmt.Sprint(map[string]int{w.keyOf("a"): 2}))
}
