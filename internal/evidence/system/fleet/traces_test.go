package fleet_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/internal/server/otlp"
)

const (
	traceID     = "000102030405060708090a0b0c0d0e0f"
	agentSpan   = "1011121314151617"
	traceParent = "00-" + traceID + "-" + agentSpan + "-01"
	traceState  = "shop=a b,bank=2"
)

func (p *process) postTraced(path, body, parent, state string) {
	p.T.Helper()
	response := must.Get(servertest.Send(p.T.Context(), http.MethodPost, p.URL+path, agentToken, body, "Traceparent", parent, "Tracestate", state,
		"Content-Type", "application/json", "Accept", "application/json, text/event-stream"))(p.T)
	if response.Status/100 != 2 {
		p.T.Fatalf("%s: %d %s", path, response.Status, response.Body)
	}
}

// carried holds the provider's first n requests for an order to a traceparent, and to no tracestate.
func (f *fleet) carried(order string, n int, parent string) {
	f.T.Helper()
	f.AwaitRequests(order, n)
	for _, request := range f.Provider.Requests(order) {
		must.Equal(f.T, order+"'s traceparent", request.Header.Get("Traceparent"), parent)
		must.Equal(f.T, order+"'s tracestate", request.Header.Get("Tracestate"), "")
	}
}

func TestATraceContextPassesThroughEveryDoor(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.host(f.hostedConfig("", "", `pay: `+patient+`, own: {http: {url: PAY, headers: {traceparent: mine}}}`))
	p.AwaitReady()
	js := f.JetStream(t)

	p.postTraced("/v1/intents", intentFor("http", "pay"), traceParent, traceState)
	p.postTraced("/v1/intents", intentFor("http", "pay"), "00-"+traceID+"-2021222324252627-01", "") // a copy, and no conflict
	p.postTraced("/v1/plans", `{"id": "plan", "steps": [{"name": "a", "tool": "pay", "args": {"order": "a"}},
		{"name": "b", "tool": "pay", "args": {"order": "b"}}]}`, traceParent, traceState)
	const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay", "arguments": {"order": %q}, "_meta": {%s}}}`
	p.postTraced("/mcp", fmt.Sprintf(call, "mcp", `"traceparent": 7`), traceParent, traceState)
	p.postTraced("/mcp", fmt.Sprintf(call, "meta", `"traceparent": "`+traceParent+`", "tracestate": "`+traceState+`"`), "00-"+traceID+"-2021222324252627-01", "")
	_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: f.streams.IntentSubject("bot"), Data: []byte(intentFor("nats", "pay")),
		Header: nats.Header{"TraceParent": {traceParent}, "tracestate": {traceState}}})
	must.NoError(t, err)
	client, err := semel.NewClient(semel.ClientConfig{Conn: js.Conn(), Agent: "bot", Namespace: f.Namespace})
	must.NoError(t, err)
	_, err = client.Publish(tracing.With(t.Context(), traceParent, traceState), intent.Intent{ID: "go", Tool: "pay", Args: json.RawMessage(`{"order": "go"}`)})
	must.NoError(t, err)
	for _, order := range []string{"http", "a", "b", "mcp", "meta", "nats", "go"} {
		f.carried(order, 1, traceParent)
	}
	for subject, kind := range map[string]string{"nats": "semel.intent.succeeded", "plan": "semel.plan.succeeded"} {
		event := f.awaitEvent(kind, subject)
		must.Equal(t, subject+"'s event", event.TraceParent+" "+event.TraceState, traceParent+" "+traceState)
	}
	for _, message := range f.Messages(t, f.streams.Events()) {
		must.Equal(t, message.Subject+"'s header", message.Header.Get("traceparent")+" "+message.Header.Get("tracestate"), traceParent+" "+traceState)
	}

	p.postTraced("/v1/intents", intentFor("own", "own"), traceParent, traceState)
	f.carried("own", 1, "mine")
	p.postTraced("/v1/intents", intentFor("malformed", "pay"), "00-nonsense", traceState)
	f.carried("malformed", 1, "")
	p.postTraced("/v1/intents", intentFor("oversized", "pay"), traceParent, "a="+strings.Repeat("x", 255)+",b="+strings.Repeat("x", 255))
	f.carried("oversized", 1, traceParent)
}

func TestARetryOnAnotherExecutorKeepsTheTrace(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	first := f.start(`other: ` + patient)
	second := f.start(`pay: ` + keyed)
	f.Provider.Script("a", faulty.LoseReply)
	first.postTraced("/v1/intents", intentFor("a", "pay"), traceParent, traceState)
	second.until("a", intent.Succeeded)
	f.carried("a", 2, traceParent)
}

func TestAnMCPToolGetsTheTrace(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	heard := make(chan string, 1)
	far := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, nil)
	far.AddTool(&mcp.Tool{Name: "pay", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		heard <- fmt.Sprintf("%v %v", r.Params.Meta["traceparent"], r.Params.Meta["tracestate"])
		return &mcp.CallToolResult{}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return far }, nil))
	t.Cleanup(func() { _ = web.Config.Close() })
	p := f.host(f.hostedConfig("", "", fmt.Sprintf(`pay: {mcp: {tool: pay, url: %q}}`, web.URL)))
	p.AwaitReady()
	p.postTraced("/v1/intents", intentFor("a", "pay"), traceParent, traceState)
	p.until("a", intent.Succeeded)
	must.Equal(t, "_meta", <-heard, traceParent+" <nil>")
}

func TestSpansReachACollector(t *testing.T) {
	stack := teststack.Shared(t)
	var mu sync.Mutex
	var spans []*tracepb.Span
	var posts int
	var lookupParent string
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/records" {
			lookupParent = r.Header.Get("Traceparent")
			_, _ = io.WriteString(w, `{"data": [1]}`)
			return
		}
		if posts++; posts == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		must.Equal(t, "the export", r.URL.Path+" "+r.Header.Get("X-Team"), "/v1/traces a b")
		var data tracepb.TracesData
		packed, err := gzip.NewReader(r.Body)
		if err != nil {
			t.Error(err)
			return
		}
		body, _ := io.ReadAll(packed)
		must.Equal(t, "decoding", proto.Unmarshal(body, &data), nil)
		must.Equal(t, "a span shows arguments", strings.Contains(string(body), "private"), false)
		spans = append(spans, data.ResourceSpans[0].ScopeSpans[0].Spans...)
	}))
	t.Cleanup(collector.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "X-Team=a%20b")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
	traces, stop := otlp.Start(t.Context(), zerolog.Nop())
	t.Cleanup(stop)

	f := fleetOn(t, stack)
	cfg := f.hostedConfig("", "", `pay: `+keyed+`,
		asked: {http: {url: PAY}, lookup: {http: {url: "`+collector.URL+`/records?key={{ key }}"}, found: "size(response.body.data) > 0", every: 50ms}}`)
	p := &process{servertest.Host(t, cfg, server.Options{Traces: traces})}
	p.AwaitReady()
	f.Provider.Script("private1", faulty.LoseReply)
	f.Provider.Script("private2", faulty.LoseReply)
	p.postTraced("/v1/intents", `{"id": "a", "tool": "pay", "args": {"order": "private1"}}`, traceParent, traceState)
	p.postTraced("/v1/intents", `{"id": "b", "tool": "asked", "args": {"order": "private2"}}`, "", "")
	event := f.awaitEvent("semel.intent.succeeded", "a")
	teststack.Eventually(t, "six spans", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(spans) == 6
	})

	mu.Lock()
	defer mu.Unlock()
	own, parent := map[string]string{}, map[string]string{}
	for _, span := range spans {
		has := map[string]string{}
		for _, a := range span.Attributes {
			has[a.Key] = a.Value.GetStringValue()
		}
		name := strings.Join(strings.Fields(has["semel.id"]+" "+span.Name+" "+has["semel.warrant"]+" "+has["semel.verdict"]+has["semel.finding"]), " ")
		own[name], parent[name] = fmt.Sprintf("00-%x-%x-01", span.TraceId, span.SpanId), fmt.Sprintf("00-%x-%x-01", span.TraceId, span.ParentSpanId)
	}
	must.Equal(t, "the admission's parent", parent["a semel.admit"], traceParent)
	must.Equal(t, "the event's parent", event.TraceParent, own["a semel.admit"])
	// Each attempt has another traceparent, and the second still counts as the same request.
	for i, name := range []string{"a semel.attempt first unknown", "a semel.attempt same_key succeeded"} {
		must.Equal(t, name+"'s parent", parent[name], own["a semel.admit"])
		must.Equal(t, name+" at the provider", f.Provider.Requests("private1")[i].Header.Get("Traceparent"), own[name])
	}
	must.Equal(t, "an intent with no context begins a trace", own["b semel.admit"] != "" && !strings.Contains(own["b semel.admit"], traceID), true)
	must.Equal(t, "the lookup's parent", parent["b semel.lookup found"], own["b semel.admit"])
	must.Equal(t, "the lookup at the provider", lookupParent, own["b semel.lookup found"])
}
