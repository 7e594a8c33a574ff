package mcptool_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/driver/mcptool"
	"github.com/semelhq/semel/tool"
)

// A quirk answers a request in the server's place.
type quirk func(w http.ResponseWriter, r *http.Request)

func answerWith(status int, body string, headers ...string) quirk {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// answerRequest gives a message that has the request's id, and one more member.
func answerRequest(status int, member string) quirk {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct{ ID json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&request)
		answerWith(status, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, request.ID, member), "Content-Type", "application/json")(w, r)
	}
}

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func protocolError(code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message)
}

const toolCount = 40

// A site is a server of an older revision that is written out by hand, and Semel's tools t0 to t39 for it.
type site struct {
	*testing.T
	config *config.Config

	mu sync.Mutex
	// quirks and counts go by the protocol's method, or else by that of HTTP.
	quirks map[string]quirk
	counts map[string]int
	// sessions has the number of calls in each session.
	sessions map[string]int
	// listed has more keys of each tool's listing, and result replaces the usual one.
	listed, result string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, quirks: map[string]quirk{}, counts: map[string]int{}, sessions: map[string]int{}}
	web := httptest.NewServer(s)
	t.Cleanup(func() { _ = web.Config.Close() })
	text := "database: postgres://127.0.0.1/unused\nnats: nats://127.0.0.1\ntools:\n"
	for i := range toolCount {
		text += fmt.Sprintf("  t%d: {mcp: {url: %q, tool: t%[1]d}, lookup: {mcp: {tool: find}, found: 'true'}}\n", i, web.URL+"/a-secret-in-the-path/mcp")
	}
	s.config = must.Get(config.Parse("test.yaml", []byte(text)))(t)
	t.Cleanup(s.config.Close)
	return s
}

func (s *site) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *site) set(q quirk, methods ...string) {
	s.change(func() {
		for _, method := range methods {
			s.quirks[method] = q
		}
	})
}

func (s *site) count(method string) (n int) {
	s.change(func() { n = s.counts[method] })
	return n
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	message := struct {
		ID     json.RawMessage
		Method string
	}{Method: r.Method}
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &message)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var answer quirk
	s.change(func() {
		s.counts[message.Method]++
		answer = s.quirks[message.Method]
		if answer == nil {
			answer = s.usualAnswer(message.Method, message.ID, r.Header.Get("Mcp-Session-Id"))
		}
	})
	answer(w, r)
}

func (s *site) usualAnswer(method string, id json.RawMessage, session string) quirk {
	result := "{}"
	switch _, known := s.sessions[session]; {
	case method == "initialize":
		session = fmt.Sprint("session-", s.counts[method])
		s.sessions[session] = 0
		result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"far","version":"1"}}`
	case !known:
		return answerWith(http.StatusBadRequest, protocolError(-32000, "Bad Request: No valid session ID provided"))
	case id == nil:
		return answerWith(http.StatusAccepted, "")
	case method == "tools/list":
		result = `{"tools":[{"name":"find","annotations":7}`
		for i := range toolCount {
			result += fmt.Sprintf(`,{"name":"t%d","description":"Far.","inputSchema":{"type":"object"}%s}`, i, s.listed)
		}
		result += "]}"
	case method == "tools/call" && s.result != "":
		result = s.result
	case method == "tools/call":
		s.sessions[session]++
		result = fmt.Sprintf(`{"calls":%d}`, s.sessions[session])
	}
	return answerWith(http.StatusOK, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result), "Content-Type", "application/json", "Mcp-Session-Id", session)
}

func (s *site) call(agent string, number int) tool.Reply {
	call := callWith(`{}`)
	call.Agent = agent
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	return must.Get(s.config.Tools[fmt.Sprint("t", number)].Driver.Prepare(call))(s.T).Send(ctx)
}

// wantCalls makes a call, and says how many its session must then have had.
func (s *site) wantCalls(agent string, number, calls int) {
	s.Helper()
	if reply := s.call(agent, number); string(reply.Result) != fmt.Sprintf(`{"calls":%d}`, calls) {
		s.Fatalf("want call %d of a session; got %s %s", calls, reply.Result, reply.Detail)
	}
}

func (s *site) wantNotSent(verdict classifier.Verdict, words string) tool.Reply {
	s.Helper()
	before := s.count("tools/call")
	reply := s.call("ann", 0)
	if reply.Verdict != verdict || !reply.NotSent || s.count("tools/call") != before || !strings.Contains(reply.Detail, words) || strings.Contains(reply.Detail, "secret") {
		s.Errorf("want %s, not sent, with %q; got %+v", verdict, words, reply)
	}
	return reply
}

func TestEachAgentKeepsASessionAndAllShareAList(t *testing.T) {
	s := newSite(t)
	var tools []*tool.Tool
	for _, one := range s.config.Tools {
		tools = append(tools, one)
	}
	ctx, stop := context.WithCancel(t.Context())
	looks := 0
	mcptool.Follow(ctx, tools, func(one *tool.Tool, err error) {
		if description, _ := one.Driver.(*mcptool.Driver).Describe(); err != nil || description != "Far." {
			t.Errorf("%s is %q: %v", one.Name, description, err)
		}
		looks++
		stop()
	})
	for i := range 4 {
		s.wantCalls("ann", i, i+1)
		s.wantCalls("bob", 10+i, i+1)
	}
	s.config.Close()
	got := []int{looks, s.count("initialize"), s.count("tools/list"), s.count(http.MethodDelete)}
	if want := []int{toolCount, 3, 1, 3}; !slices.Equal(got, want) {
		t.Errorf("looks, handshakes, lists and ended sessions are %v; want %v", got, want)
	}
}

func TestAForgottenSessionIsReplacedBeforeTheCall(t *testing.T) {
	s := newSite(t)
	for range 3 { // The first time no ping has been answered yet, and later one has.
		s.wantCalls("ann", 0, 1)
		s.change(func() { clear(s.sessions) })
		s.wantCalls("ann", 0, 1)
		s.wantCalls("ann", 0, 2)
		s.change(func() { clear(s.sessions) })
	}
	if calls := s.count("tools/call"); calls != 9 {
		t.Errorf("9 attempts made %d calls", calls)
	}
}

func TestWhatAStatusSaysOfACall(t *testing.T) {
	s := newSite(t)
	for name, c := range map[string]struct {
		answer  quirk
		verdict classifier.Verdict
		kept    bool
	}{
		"a bare 404":           {answerWith(404, "session not found"), classifier.Transient, false},
		"a bare 400":           {answerWith(400, ""), classifier.Transient, false},
		"a transport's 404":    {answerWith(404, protocolError(-32001, "Session not found")), classifier.Transient, false},
		"a transport's 400":    {answerWith(400, protocolError(-32000, "Bad Request: Server not initialized")), classifier.Transient, false},
		"a tool's 404":         {answerWith(404, protocolError(-32603, "no such checkout session")), classifier.Unknown, true},
		"a tool's 400":         {answerWith(400, protocolError(-32000, "the second step failed")), classifier.Unknown, true},
		"a long error":         {answerWith(400, protocolError(-32602, strings.Repeat("x", 70_000))), classifier.Unknown, true},
		"an error in a stream": {answerWith(404, "data: "+protocolError(-32603, "failed")+"\n\n", "Content-Type", "text/event-stream"), classifier.Unknown, true},
		"a long 404 page":      {answerWith(404, strings.Repeat("<p>", 30_000), "Content-Type", "text/html"), classifier.Transient, false},
		"a task":               {answerRequest(200, `"result":{"task":{"status":"working"}}`), classifier.Unknown, true},
		"a tool's own session": {answerRequest(400, `"error":{"code":-32000,"message":"Session not found"}`), classifier.Unknown, true},
		"a rate limit":         {answerWith(403, "", "Retry-After", "1"), classifier.Transient, true},
		"a redirect":           {answerWith(307, "", "Location", "/done"), classifier.Unknown, true},
		"a garbled answer":     {answerWith(200, "{", "Content-Type", "application/json"), classifier.Unknown, true},
		"a web page":           {answerWith(200, "<p>", "Content-Type", "text/html"), classifier.Unknown, true},
	} {
		s.wantCalls(name, 0, 1)
		s.set(c.answer, "tools/call")
		if reply := s.call(name, 0); reply.Verdict != c.verdict || reply.NotSent {
			t.Errorf("%s: %+v", name, reply)
		}
		s.set(nil, "tools/call")
		s.wantCalls(name, 0, map[bool]int{false: 1, true: 2}[c.kept])
	}
}

func TestOneCallThatGoesWrongHarmsNoOther(t *testing.T) {
	s := newSite(t)
	s.wantCalls("ann", 0, 1)
	proceed, replies := make(chan struct{}), make(chan tool.Reply)
	s.set(func(w http.ResponseWriter, r *http.Request) {
		<-proceed
		answerWith(http.StatusTooManyRequests, "")(w, r)
	}, "tools/call")
	go func() { replies <- s.call("ann", 0) }()
	teststack.Eventually(t, "the slow call", func() bool { return s.count("tools/call") == 2 })
	for _, wrong := range []quirk{answerWith(200, "{", "Content-Type", "application/json"), answerWith(404, "")} {
		s.set(wrong, "tools/call")
		s.call("ann", 1)
	}
	close(proceed)
	if reply := <-replies; reply.Status != http.StatusTooManyRequests {
		t.Errorf("its answer was lost: %+v", reply)
	}
}

func TestARefusalThatNamesItsRequestCountsOnceAPingBearsItOut(t *testing.T) {
	s := newSite(t)
	s.wantCalls("ann", 0, 1)
	s.set(func(w http.ResponseWriter, r *http.Request) {
		s.change(func() { clear(s.sessions) })
		answerRequest(404, `"error":{"code":-32001,"message":"Session not found"}`)(w, r)
	}, "tools/call")
	must.Equal(t, "the verdict", s.call("ann", 0).Verdict, classifier.Transient)
}

func TestASchemasFaultQuotesNoSecret(t *testing.T) {
	s := newSite(t)
	long := strings.Repeat("long-secret-", 40)
	s.config.Secrets.Add("short-secret", long)
	s.set(answerRequest(200, `"result":{"tools":[{"name":"t0","inputSchema":{"properties":{"a":{"const":"short-secret"},"b":{"const":"`+long+`"}}}}]}`), "tools/list")
	s.wantCalls("ann", 0, 1)
	fault := fmt.Sprint(s.config.Tools["t0"].Policy.Validate(callWith(`{"a":1,"b":1}`).Args))
	must.Contain(t, fault, "args.b: value must be")
	if strings.Contains(fault, "-secret") {
		t.Errorf("the fault is %s", fault)
	}
}

func TestAnOutageIsFoundBeforeTheCallAndKeepsTheSession(t *testing.T) {
	s := newSite(t)
	s.wantCalls("ann", 0, 1)
	s.set(answerWith(502, "no upstream"), "ping", "tools/list", "tools/call")
	s.wantNotSent(classifier.Transient, "no upstream")
	s.set(nil, "ping", "tools/list", "tools/call")
	s.wantCalls("ann", 0, 2)
}

func TestAServerThatIgnoresWhatItDoesNotKnow(t *testing.T) {
	s := newSite(t)
	s.set(silence, "server/discover", "ping")
	for i := range 3 {
		s.wantCalls("ann", 0, i+1)
	}
	if discovers, pings := s.count("server/discover"), s.count("ping"); discovers != 1 || pings != 1 {
		t.Errorf("it was sent server/discover %d times, and ping %d times", discovers, pings)
	}
}

func TestAHandshakeThatIsRefused(t *testing.T) {
	s := newSite(t)
	s.set(answerWith(307, "", "Location", "/a-secret-in-the-path/mcp/?key=secret"), "server/discover", "initialize")
	s.wantNotSent(classifier.Fatal, `redirects to "/…/mcp/"`)

	s.set(answerWith(404, "Cannot POST /a-secret-in-the-path/mcp"), "server/discover", "initialize", http.MethodGet)
	s.wantNotSent(classifier.Transient, "404")
	s.set(answerWith(200, "event: endpoint\ndata: /message\n\n", "Content-Type", "text/event-stream"), http.MethodGet)
	s.wantNotSent(classifier.Fatal, "HTTP+SSE")

	for _, status := range []int{403, 429, 503} {
		s.set(answerWith(status, "", "Retry-After", "7"), "server/discover", "initialize")
		before := s.count("initialize")
		reply := s.wantNotSent(classifier.Transient, fmt.Sprint(status))
		answer := s.config.Tools["t0"].Driver.Lookup(t.Context(), callWith(`{}`))
		if reply.RetryAfter != 7*time.Second || answer.RetryAfter != 7*time.Second || s.count("initialize") != before {
			t.Errorf("a %d with Retry-After was not obeyed: %+v, %+v", status, reply, answer)
		}
	}
}

func TestAToolThatRunsOnlyAsATask(t *testing.T) {
	s := newSite(t)
	s.change(func() { s.listed = `,"execution":{"taskSupport":"required"},"annotations":{"idempotentHint":true}` })
	s.wantNotSent(classifier.Fatal, "taskSupport: required")
	s.change(func() { s.listed = strings.Replace(s.listed, "required", "optional", 1) })
	s.wantCalls("ann", 0, 1)
	if one := s.config.Tools["t0"]; !one.Driver.(*mcptool.Driver).Overwrites() || one.Contract.Effect != classifier.Write {
		t.Error("the hint must be known, and must leave the tool a write")
	}
}

func TestWhatIsKeptOfAResult(t *testing.T) {
	s := newSite(t)
	s.change(func() { s.result = `{"isError":true,"content":[{"type":"text","text":"no such\nfolder"}]}` })
	if reply := s.call("ann", 0); reply.Detail != "the tool answered with an error: no such folder" || !reply.ToolError {
		t.Errorf("an error: %+v", reply)
	}
	const small = `{"type":"image","mimeType":"image/png","data":"AAAA"}`
	large := strings.Replace(small, "AAAA", strings.Repeat("A", tool.MaxResult), 1)
	s.change(func() { s.result = `{"content":[` + small + `,` + large + `]}` })
	want := `{"content":[` + small + `,{"type":"text","text":"[image of 1048625 bytes left out: a result is at most 1 MiB]"}]}`
	if reply := s.call("ann", 0); string(reply.Result) != want || !reply.Truncated {
		t.Errorf("a result that is too large: %.300s", reply.Result)
	}
}
