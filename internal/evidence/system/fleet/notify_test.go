package fleet_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

type delivery struct {
	header http.Header
	body   []byte
}

// receiver refuses its first requests, with any Retry-After, and returns its URL and a way to read all that came.
func receiver(t *testing.T, refusals int, retryAfter ...string) (string, func() []delivery) {
	var mu sync.Mutex
	var all []delivery
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if all = append(all, delivery{r.Header, body}); len(all) <= refusals {
			w.Header()["Retry-After"] = retryAfter
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []delivery {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}

func TestWebhookIsSignedAndSentAgain(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const secret = "whsec_c2VtZWwgdGVzdHMgc2lnbiB3aXRoIHRoaXM="
	const deadHook = "token-of-a-dead-hook"
	address, received := receiver(t, 1)
	p := f.start("pay: "+keyless, "public_url: https://semel.example", "notify:",
		fmt.Sprintf("- {events: ['semel.*'], slack: 'http://127.0.0.1:%d/%s'}", teststack.FreePort(t), deadHook),
		fmt.Sprintf("- {events: ['semel.case.*'], role: finance, webhook: {url: %q, secret: %s}}", address, secret),
		fmt.Sprintf("- {events: ['semel.case.*'], agent: other, webhook: {url: %q, secret: %s}}", address, secret),
		fmt.Sprintf("- {events: [semel.case.opened], role: admin, webhook: {url: %q, secret: %s}}", address, secret))
	f.Provider.Script("a", faulty.LoseReply)
	p.submit("a", "pay")
	view := p.until("a", intent.Unknown)
	teststack.Eventually(t, "a second delivery", func() bool { return len(received()) >= 2 })
	teststack.Eventually(t, "the dead receiver to be tried", func() bool { return strings.Contains(p.Logged(), "connection refused") })

	verifier, err := standardwebhooks.NewWebhook(secret)
	must.NoError(t, err)
	published := f.awaitEvent(intent.EventCaseOpened, "a")
	must.Equal(t, "deliveries", len(received()), 2)
	for _, d := range received() {
		must.NoError(t, verifier.Verify(d.body, d.header))
		var event struct{ ID, Type, Link string }
		must.NoError(t, json.Unmarshal(d.body, &event))
		must.Equal(t, "the event's id", event.ID, published.ID)
		must.Equal(t, "webhook-id", d.header.Get("Webhook-Id"), published.ID)
		must.Equal(t, "the link", event.Link, "https://semel.example/console/cases/"+view.Case.ID)
	}
	must.Equal(t, "the hook's URL in the log", strings.Contains(p.Logged(), deadHook), false)
}

func TestSlackGetsADigestWithNoMentions(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	address, received := receiver(t, 0)
	p := f.start("pay: {http: {url: PAY}, approval: {}}", "public_url: https://semel.example",
		fmt.Sprintf("notify: [{events: [semel.case.opened], slack: %q}]", address+"/hook"))
	const n = 40
	var burst []string
	for i := range n {
		burst = append(burst, intentFor(fmt.Sprint("<!channel> @here `<https://evil.example|x> ", i), "pay"))
	}
	f.publish(burst...)
	f.awaitEvent(intent.EventCaseOpened, fmt.Sprint("<!channel> @here `<https://evil.example|x> ", n-1))
	pool := f.Pool(t)
	teststack.Eventually(t, "the outbox to empty", func() (empty bool) {
		must.NoError(t, pool.QueryRow(t.Context(), "SELECT NOT EXISTS (SELECT FROM "+f.Namespace+".outbox)").Scan(&empty))
		return empty
	})
	p.Kill()

	var told int
	for _, d := range received() {
		var message struct{ Text string }
		must.NoError(t, json.Unmarshal(d.body, &message))
		events := 1
		_, _ = fmt.Sscanf(message.Text, "*Semel: %d events*", &events) // a lone event has no such line
		told += events
		for _, live := range []string{"<!", "@here", "<https://evil"} {
			must.Equal(t, "Slack can read "+live, strings.Contains(message.Text, live), false)
		}
		must.Equal(t, "a link to a case", strings.Contains(message.Text, "<https://semel.example/console/cases/case-"), true)
	}
	must.Equal(t, "events told", told, n)
	if len(received()) > n/4 {
		t.Errorf("%d events took %d messages", n, len(received()))
	}
}

// answering is a receiver that always gives one answer, and counts its requests.
func answering(t *testing.T, status int, retryAfter string) (string, *atomic.Int32) {
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func (f *fleet) untilNotices(where string, n int) {
	f.T.Helper()
	teststack.Eventually(f.T, fmt.Sprint(n, " notices where ", where), func() bool {
		return f.number("SELECT count(*) FROM outbox WHERE destination <> '' AND "+where) == n
	})
}

func TestAReceiverThatIsBusyOrGone(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	busy, toBusy := answering(t, http.StatusTooManyRequests, "86400")
	gone, toGone := answering(t, http.StatusGone, "")
	p := f.start("pay: "+keyless, "notify:",
		fmt.Sprintf("- {events: [semel.intent.succeeded], webhook: {url: %q, secret: a-secret}}", busy),
		fmt.Sprintf("- {events: [semel.intent.succeeded], webhook: {url: %q, secret: a-secret}}", gone))
	for i, id := range []string{"a", "b"} {
		p.submit(id, "pay")
		f.untilNotices("tries = 1 AND due_at BETWEEN now() + '50 minutes' AND now() + '61 minutes'", i+1)
		f.untilNotices("true", i+1)
	}
	must.Equal(t, "requests to the busy one", toBusy.Load(), 1)
	must.Equal(t, "requests to the one that is gone", toGone.Load(), 2)
	teststack.Eventually(t, "the 410 in the log", func() bool { return strings.Contains(p.Logged(), "answered 410") })
}

func TestWhatWaitedSurvivesAChangeOfFilters(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	changed, received := receiver(t, 1, "3600")
	other, receivedByOther := receiver(t, 0)
	removed, _ := answering(t, http.StatusServiceUnavailable, "3600")
	hook := func(events, address string) string {
		return fmt.Sprintf("- {events: [%q], webhook: {url: %q, secret: a-secret}}", events, address)
	}
	p := f.start("pay: "+keyless, "notify:", hook("semel.intent.succeeded", changed), hook("semel.intent.*", removed))
	p.submit("a", "pay")
	f.untilNotices("tries = 1", 2)
	p.Kill()

	f.number("UPDATE outbox SET due_at = now() WHERE destination <> '' RETURNING tries")
	f.start("pay: "+keyless, "notify:", hook("semel.*", other), hook("semel.case.*", changed))
	f.untilNotices("true", 1)
	must.Equal(t, "deliveries", len(received()), 2)
	must.Equal(t, "the event", string(received()[1].body), string(received()[0].body))
	must.Equal(t, "deliveries of what waited for others", len(receivedByOther()), 0)
}
