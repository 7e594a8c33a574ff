package faulty

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/must"
)

const (
	refund     = `{"order":"a","amount":1500}`
	firstReply = `200 {"id":"rec_1","order":"a","amount":1500,"key":"ref"}`
	noRecords  = `200 {"data":[],"has_more":false}`
	cut        = "no answer"
)

// Fresh connections keep net/http from sending anything twice.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

func start(t testing.TB, options Options) *Provider {
	t.Helper()
	p, err := Start(options)
	must.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

// send returns the answer as "STATUS BODY", or cut.
func send(ctx context.Context, method, url, body string) string {
	request, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	request.Header.Set("X-Ref", "ref")
	request.Header.Set("Idempotency-Key", "key")
	response, err := client.Do(request)
	if err != nil {
		return cut
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return strings.TrimSpace(fmt.Sprintf("%d %s %s", response.StatusCode, text, response.Header.Get("Retry-After")))
}

func post(ctx context.Context, p *Provider, body string) string {
	return send(ctx, http.MethodPost, p.URL()+"/a%2Fb?x=1", body)
}

func postLater(ctx context.Context, p *Provider) <-chan string {
	reply := make(chan string, 1)
	go func() { reply <- post(ctx, p, refund) }()
	return reply
}

func TestSteps(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step    Step
		reply   string
		effects int
	}{
		"succeed":      {Succeed, firstReply, 1},
		"lose reply":   {LoseReply, cut, 1},
		"lose request": {LoseRequest, cut, 0},
		"refuse":       {Refuse(402), `402 {"error":{"message":"Payment Required","type":"refused"}}`, 0},
		"refuse with":  {RefuseWith(429, "slow", http.Header{"retry-after": {"7"}}), "429 slow 7", 0},
		"answer after": {AnswerAfter(500, "oops"), "500 oops", 1},
		"commit late":  {CommitLate(time.Millisecond), firstReply, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, Options{})
			p.Script("a", c.step)
			must.DeepEqual(t, post(t.Context(), p, refund), c.reply)
			must.DeepEqual(t, p.Effects("a"), c.effects)
			must.DeepEqual(t, len(p.Requests("a")), 1)
		})
	}
}

func TestScriptThenAlwaysThenEveryOrder(t *testing.T) {
	t.Parallel()
	p := start(t, Options{})
	p.Always("", Refuse(503))
	p.Always("a", Succeed)
	p.Script("a", Refuse(400), Refuse(401))
	p.Script("b", Refuse(402))
	var statuses []string
	for _, order := range strings.Fields("a a a a b b c") {
		statuses = append(statuses, post(t.Context(), p, "order="+order)[:3])
	}
	must.DeepEqual(t, strings.Join(statuses, " "), "400 401 200 200 402 503 503")
}

func TestRecordsAreFaithful(t *testing.T) {
	t.Parallel()
	p := start(t, Options{})
	must.DeepEqual(t, post(t.Context(), p, "order=a&amount=1500"), firstReply)
	must.DeepEqual(t, post(t.Context(), p, `{"order":7,"amount":123456789012345678901}`),
		`200 {"id":"rec_2","order":"7","amount":123456789012345678901,"key":"ref"}`)
	must.DeepEqual(t, post(t.Context(), p, "{broken")[:3], "200")

	r := p.Requests("a")[0]
	must.DeepEqual(t, fmt.Sprintf("%s %s %s %s", r.Method, r.Path, r.Header.Get("X-Ref"), r.Body), "POST /a%2Fb?x=1 ref order=a&amount=1500")
	ledger := p.Ledger()
	must.DeepEqual(t, len(ledger), 3)
	must.DeepEqual(t, fmt.Sprintln(ledger[0].Order, ledger[0].Amount, ledger[1].ID), "a 1500 rec_2\n")
}

func TestHangingAnswersWhenTheGateOpens(t *testing.T) {
	t.Parallel()
	p, gate := start(t, Options{}), make(chan struct{})
	p.Script("a", HangUntil(gate), HangAfter)
	reply := postLater(t.Context(), p)
	must.NoError(t, p.AwaitEffects(t.Context(), "a", 1))

	ctx, leave := context.WithCancel(t.Context())
	never := postLater(ctx, p)
	must.NoError(t, p.AwaitEffects(t.Context(), "a", 2))
	leave()
	must.DeepEqual(t, <-never, cut)

	must.DeepEqual(t, len(reply), 0)
	close(gate)
	must.DeepEqual(t, <-reply, firstReply)
}

func TestALateCommitOutlivesItsClient(t *testing.T) {
	t.Parallel()
	p, gate := start(t, Options{}), make(chan struct{})
	p.Script("a", Step{CommitGate: gate})
	ctx, leave := context.WithCancel(t.Context())
	reply := postLater(ctx, p)
	must.NoError(t, p.AwaitRequests(t.Context(), "a", 1))
	leave()
	must.DeepEqual(t, <-reply, cut)
	must.DeepEqual(t, p.Effects("a"), 0)
	close(gate)
	must.NoError(t, p.AwaitEffects(t.Context(), "a", 1))
}

func TestKeys(t *testing.T) {
	t.Parallel()
	p, gate := start(t, Options{KeepsKeys: time.Hour}), make(chan struct{})
	p.Script("a", Refuse(429), Step{CommitGate: gate, Drop: true})
	must.DeepEqual(t, post(t.Context(), p, refund)[:3], "429")
	must.DeepEqual(t, post(t.Context(), p, refund), cut)
	must.DeepEqual(t, post(t.Context(), p, refund)[:3], "409")
	close(gate)
	must.NoError(t, p.AwaitEffects(t.Context(), "a", 1))
	must.DeepEqual(t, post(t.Context(), p, refund), firstReply)
	must.DeepEqual(t, post(t.Context(), p, `{"order":"a","amount":1}`),
		`400 {"error":{"message":"This key was first used with another body.","type":"idempotency_error"}}`)
	must.DeepEqual(t, p.Effects("a"), 1)
}

func TestKeysExpireOrAreIgnored(t *testing.T) {
	t.Parallel()
	for _, keeps := range []time.Duration{0, time.Nanosecond} {
		p := start(t, Options{KeepsKeys: keeps, Latency: time.Millisecond})
		post(t.Context(), p, refund)
		post(t.Context(), p, refund)
		must.DeepEqual(t, p.Effects("a"), 2)
	}
}

func TestLookups(t *testing.T) {
	t.Parallel()
	const found = `200 {"data":[{"id":"rec_1","order":"a","amount":1500,"key":"ref"}],"has_more":false}`
	look := func(p *Provider, query string) string {
		return send(t.Context(), http.MethodGet, p.URL()+"/records?"+query, "")
	}
	p, lagging := start(t, Options{}), start(t, Options{Lag: time.Hour})
	post(t.Context(), p, refund)
	post(t.Context(), lagging, refund)
	must.DeepEqual(t, look(lagging, "order=a"), noRecords)
	must.DeepEqual(t, look(p, "order=a"), found)
	must.DeepEqual(t, look(p, "order=b"), noRecords)
	p.AnswerLookups(503, "down")
	must.DeepEqual(t, look(p, "key=ref"), "503 down")
	p.AnswerLookupsTruly()
	must.DeepEqual(t, look(p, "key=ref"), found)
	must.DeepEqual(t, [3]int{p.Lookups("a"), p.Lookups("ref"), p.Lookups("")}, [3]int{1, 2, 4})
}

func TestCloseReleasesEveryone(t *testing.T) {
	t.Parallel()
	p := start(t, Options{})
	p.Always("a", CommitLate(time.Hour))
	reply := postLater(t.Context(), p)
	must.NoError(t, p.AwaitRequests(t.Context(), "a", 1))
	p.Close()
	must.DeepEqual(t, <-reply, cut)
	must.DeepEqual(t, fmt.Sprint(p.AwaitEffects(t.Context(), "a", 1)), `order "a" has 0 of 1 effects: the provider was closed`)
}

func TestOneKeyMakesOneEffectInARace(t *testing.T) {
	t.Parallel()
	p := start(t, Options{KeepsKeys: time.Hour})
	var senders sync.WaitGroup
	for range 32 {
		senders.Go(func() { post(t.Context(), p, refund) })
	}
	senders.Wait()
	must.DeepEqual(t, len(p.Requests("a")), 32)
	must.DeepEqual(t, p.Effects("a"), 1)
}

// BenchmarkPost leaves the network out, to show the cost of the records as they grow.
func BenchmarkPost(b *testing.B) {
	p := start(b, Options{KeepsKeys: time.Hour})
	for n := 0; b.Loop(); n++ {
		request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, "/", strings.NewReader(fmt.Sprintf(`{"order":"o%d","amount":1}`, n)))
		request.Header.Set("Idempotency-Key", fmt.Sprint(n))
		p.serve(httptest.NewRecorder(), request)
	}
}
