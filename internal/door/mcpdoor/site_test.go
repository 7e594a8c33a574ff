package mcpdoor_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

func TestMain(m *testing.M) { teststack.Main(m) }

const (
	newest = "2026-07-28"
	// In these PAY stands for the provider's endpoint.
	usualTools = `
  pay:
    description: Pay an order.
    http: {url: PAY}
    timeout: 2m
    input: {required: [order], additionalProperties: false, properties: {order: {type: string}, amount: {maximum: 99999999999999999999999}}}
  peek: {http: {url: PAY}, effect: read}
  secret: {http: {url: PAY}}`
	patient = "wait: 1m"
)

// A site is one namespace, its provider, and the executors that a test starts.
type site struct {
	*testing.T
	*testsite.Site
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{t, testsite.New(t, teststack.Shared(t))}
}

// start runs an executor, and returns the URL of its door.
func (s *site) start(tools, settings string) string {
	s.Helper()
	cfg := servertest.Config(s.T, s.Stack, fmt.Sprintf("public_url: https://semel.example\nmcp: {%s}\n"+
		"agents: {bot: {token: token-of-bot, tools: ['*']}, peer: {token: token-of-peer, tools: [pay]}}\n"+
		"operators: {sam: {token: token-of-sam, roles: [admin]}}\ntools: %s\n",
		settings, strings.ReplaceAll(tools, "PAY", `"`+s.Provider.URL()+`"`)))
	return servertest.Start(s, cfg, server.Options{}) + "/mcp"
}

func (s *site) effects(order string, want int) {
	s.Helper()
	if got := s.Provider.Effects(order); got != want {
		s.Errorf("the provider made %d effects for %s; want %d", got, order, want)
	}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer token-of-"+string(b))
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

// A model calls tools through the SDK's client.
type model struct {
	*site
	session *mcp.ClientSession
}

func (s *site) model(url, agent, revision string) *model {
	s.Helper()
	return s.modelOn(&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(agent)}}, revision)
}

func (s *site) modelOn(transport mcp.Transport, revision string) *model {
	s.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(s.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	must.NoError(s.T, err)
	s.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		s.Fatalf("the handshake agreed on %s; want %s", got, revision)
	}
	return &model{s, session}
}

type answer struct {
	intent.View
	text    string
	isError bool
}

// call takes the names and values of _meta after the arguments. It may run on any goroutine.
func (m *model) call(tool, args string, meta ...string) (a answer) {
	m.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args), Meta: mcp.Meta{}}
	for i := 0; i < len(meta); i += 2 {
		params.Meta[meta[i]] = meta[i+1]
	}
	result, err := m.session.CallTool(m.Context(), params)
	if err != nil {
		m.Errorf("calling %s: %v", tool, err)
		return a
	}
	a.text, a.isError = result.Content[0].(*mcp.TextContent).Text, result.IsError
	if structured, _ := json.Marshal(result.StructuredContent); tool != "semel_history" && json.Unmarshal(structured, &a.View) != nil {
		m.Errorf("%s is no view", structured)
	}
	return a
}

func (m *model) is(a answer, state intent.State, next intent.Next) answer {
	m.Helper()
	if a.State != state || a.Next != next || a.isError != (state == intent.Failed) {
		m.Fatalf("want %s and %s, but isError is %t and the text is %s", state, next, a.isError, a.text)
	}
	return a
}

// post sends raw bytes as bot. Headers are names and values.
func (s *site) post(url, body string, headers ...string) (int, string) {
	s.Helper()
	headers = append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	request := must.Get(servertest.NewRequest(s.Context(), http.MethodPost, url, "token-of-bot", body, headers...))(s.T)
	response := must.Get(servertest.Do(http.DefaultClient, request))(s.T)
	return response.Status, string(response.Body)
}

func rawCall(args string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"pay","arguments":` + args + `}}`
}
