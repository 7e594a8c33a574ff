package fleet_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

const hookSecret = "whsec_MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1u"

// A bank accepts each payout with a 202, once the test has let it reply.
type bank struct {
	url      string
	keys     chan string
	replies  chan string
	requests atomic.Int32
}

func newBank(t *testing.T) *bank {
	b := &bank{keys: make(chan string, 16), replies: make(chan string, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.requests.Add(1)
		b.keys <- r.Header.Get("X-Ref")
		select {
		case reference := <-b.replies:
			w.WriteHeader(http.StatusAccepted)
			_, _ = fmt.Fprintf(w, `{"id": %q}`, reference)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *bank) tool(name, more string) string {
	return fmt.Sprintf(`%s: {http: {url: %q, headers: {X-Ref: "{{ key }}"}}, timeout: 2m, reference: response.body.id, %s}`, name, b.url, more)
}

const hooked = `webhook: {verify: {standard: ` + hookSecret + `}, key: event.body.key, reference: event.body.id, result: event.body.type,` +
	` found: 'event.body.type == "paid"', failed: 'event.body.type == "bounced"', pending: 'event.body.type == "queued"'}`

func (p *process) sendSigned(tool, body string, at time.Time) servertest.Response {
	p.T.Helper()
	signature := must.Get(must.Get(standardwebhooks.NewWebhook(hookSecret))(p.T).Sign("msg", at, []byte(body)))(p.T)
	return must.Get(servertest.Send(p.T.Context(), http.MethodPost, p.URL+"/v1/hooks/"+tool, "", body,
		"Webhook-Id", "msg", "Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10), "Webhook-Signature", signature))(p.T)
}

// report sends an event that names its intent by a field, and checks its outcome.
func (p *process) report(kind, field, value, outcome string) {
	p.T.Helper()
	response := p.sendSigned("payout", fmt.Sprintf(`{"type": %q, %q: %q}`, kind, field, value), time.Now())
	must.Equal(p.T, "the answer to "+kind, strings.TrimSpace(string(response.Body)), `{"outcome":"`+outcome+`"}`)
}

func TestEventsSettleIntentsInAnyOrder(t *testing.T) {
	f, b := newFleet(t, teststack.Shared), newBank(t)
	tools := b.tool("payout", hooked) + ", " + b.tool("plain", "")
	p, second := f.start(tools), f.start(tools)

	p.submit("late", "payout")
	key := <-b.keys
	b.replies <- "r1"
	p.until("late", intent.Pending)
	second.report("noted", "id", "r1", wire.EventInconclusive)
	second.report("paid", "key", key, wire.EventApplied)
	must.Equal(t, "the result, as soon as the event is answered", string(p.view("late").Result), `"paid"`)
	second.report("paid", "key", key, wire.EventApplied)
	second.report("queued", "key", key, wire.EventApplied)
	must.Equal(t, "its state after old events", p.view("late").State, intent.Succeeded)
	must.Equal(t, "cases after old events", f.Count("cases"), 0)
	second.report("bounced", "id", "r1", wire.EventApplied)
	must.Equal(t, "contradictions", f.Count("cases WHERE open AND kind = 'contradiction'"), 1)

	for _, early := range []struct {
		kind, field, outcome string
		want                 intent.State
	}{
		{"paid", "key", wire.EventApplied, intent.Succeeded}, {"bounced", "key", wire.EventApplied, intent.Failed},
		{"paid", "id", wire.EventUnmatched, intent.Succeeded}, {"bounced", "id", wire.EventUnmatched, intent.Failed},
	} {
		id := early.kind + "-" + early.field
		p.submit(id, "payout")
		names := map[string]string{"key": <-b.keys, "id": id}
		p.report(early.kind, early.field, names[early.field], early.outcome)
		b.replies <- id
		p.until(id, early.want)
	}

	b.replies <- "r2"
	p.submit("accepted", "plain")
	p.until("accepted", intent.Succeeded)
	must.Equal(t, "requests", b.requests.Load(), 6)
	must.Equal(t, "cases", f.Count("cases"), 1)
	metrics := must.Get(servertest.Send(t.Context(), http.MethodGet, second.URL+"/metrics", "", ""))(t)
	must.Contain(t, string(metrics.Body), `semel_webhook_events_total{outcome="applied",tool="payout"} 4`)
}

func TestABadEventChangesNothing(t *testing.T) {
	f, b := newFleet(t, teststack.Shared), newBank(t)
	p, other := f.start(b.tool("payout", hooked)), f.start(b.tool("plain", ""))
	b.replies <- "r1"
	p.submit("a", "payout")
	p.until("a", intent.Pending)
	const paid = `{"type": "paid", "id": "r1"}`
	now := time.Now()
	must.Equal(t, "unsigned", p.Call(http.MethodPost, "/v1/hooks/payout", operatorToken, paid, nil), http.StatusUnauthorized)
	must.Equal(t, "stale", p.sendSigned("payout", paid, now.Add(-time.Hour)).Status, http.StatusUnauthorized)
	must.Equal(t, "not JSON", p.sendSigned("payout", "type=paid", now).Status, http.StatusBadRequest)
	must.Equal(t, "a tool with no webhook", other.sendSigned("plain", paid, now).Status, http.StatusNotFound)
	must.Equal(t, "no tool", p.sendSigned("%00", paid, now).Status, http.StatusNotFound)
	must.Equal(t, "another executor's", other.sendSigned("payout", paid, now).Status, http.StatusServiceUnavailable)
	// The client waits for leave to send the body, or its writing would race with the refusal.
	waits := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}}
	large := must.Get(servertest.NewRequest(t.Context(), http.MethodPost, p.URL+"/v1/hooks/payout", "", strings.Repeat(" ", 1<<20+1), "Expect", "100-continue"))(t)
	must.Equal(t, "too large", must.Get(servertest.Do(waits, large))(t).Status, http.StatusRequestEntityTooLarge)
	p.report("paid", "other", "r1", wire.EventUnmatched)
	must.Equal(t, "the state", p.view("a").State, intent.Pending)
	metrics := must.Get(servertest.Send(t.Context(), http.MethodGet, p.URL+"/metrics", "", ""))(t)
	must.Contain(t, string(metrics.Body), `{outcome="refused",tool="payout"} 4`, `{outcome="unmatched",tool="payout"} 1`)
}

func TestAnEarlyEventSurvivesARestore(t *testing.T) {
	f, b := newFleet(t, teststack.Own), newBank(t)
	p := f.start(b.tool("payout", hooked))
	must.NoError(t, f.Postgres.BackUp(t.Context(), "backup"))
	p.submit("a", "payout")
	<-b.keys
	p.report("paid", "id", "r1", wire.EventUnmatched)

	must.NoError(t, f.Postgres.GoBackTo("backup"))
	must.Equal(t, "with no database", p.sendSigned("payout", `{"type": "bounced", "id": "r1"}`, time.Now()).Status, http.StatusServiceUnavailable)
	must.NoError(t, f.Postgres.Restart(t.Context()))
	f.awaitEvent(intent.EventLedgerRepaired, f.Namespace)
	p.awaitRestore(wire.Running)
	b.replies <- "r1"
	must.Equal(t, "the result", string(p.until("a", intent.Succeeded).Result), `"paid"`)
	must.Equal(t, "requests", b.requests.Load(), 1)
}

func TestAStripeRefundThatFailsLaterIsHeardOf(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	stripe := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id": "re_1", "object": "refund", "status": "succeeded"}`)
	}))
	t.Cleanup(stripe.Close)
	p := f.start(fmt.Sprintf(`refund: {preset: stripe.refund, with: {key: sk_test_0123, base_url: %q, webhook_secret: %s}}`, stripe.URL, hookSecret))
	p.Call(http.MethodPost, "/v1/intents", agentToken, `{"id": "a", "tool": "refund", "args": {"charge": "ch_1"}}`, nil)
	p.until("a", intent.Succeeded)
	for _, kind := range []string{"charge", "refund"} {
		body := fmt.Sprintf(`{"type": "%s.failed", "data": {"object": {"id": "re_1", "object": %[1]q, "status": "failed", "metadata": null}}}`, kind)
		now, mac := time.Now().Unix(), hmac.New(sha256.New, []byte(hookSecret))
		_, _ = fmt.Fprintf(mac, "%d.%s", now, body)
		response := must.Get(servertest.Send(t.Context(), http.MethodPost, p.URL+"/v1/hooks/refund", "", body, "Stripe-Signature", fmt.Sprintf("t=%d,v1=%x", now, mac.Sum(nil))))(t)
		must.Equal(t, "the status", response.Status, http.StatusOK)
		must.Equal(t, "contradicted by a failed "+kind, p.view("a").Contradicted, kind == "refund")
	}
}

func TestAWatchNoticesASecondEffect(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	var effects atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			effects.Add(1)
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = fmt.Fprintf(w, `{"n": %d}`, effects.Load())
	}))
	t.Cleanup(provider.Close)
	p := f.start(fmt.Sprintf(`pay: {http: {url: %q}, lookup: {http: {url: %[1]q}, found: response.body.n > 0, count: response.body.n, every: 20ms, watch: 1h}}`, provider.URL))
	p.submit("a", "pay")
	must.Equal(t, "contradicted by one effect", p.until("a", intent.Succeeded).Contradicted, false)
	effects.Add(1)
	p.AwaitView(operatorToken, "a", "contradicted", func(view intent.View) bool { return view.Contradicted })
}
