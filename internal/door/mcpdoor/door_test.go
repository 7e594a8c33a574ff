package mcpdoor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var revisions = []string{newest, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

func TestADoubleCallMakesOneEffectAndAMeantRepeatTwo(t *testing.T) {
	s := newSite(t)
	url := s.start(usualTools, patient)
	for _, revision := range revisions {
		m, args := s.model(url, "bot", revision), fmt.Sprintf(`{"order":%q`, revision)
		first := m.is(m.call("pay", args+`}`), intent.Succeeded, intent.UseResult)
		must.Contain(s.T, first.text, first.Advice, `"state":"succeeded"`, `"result":{`)
		second := m.is(m.call("pay", args+`,"repeat_of":""}`), intent.Duplicate, intent.UseResult)
		must.Contain(s.T, second.text, `repeat_of set to "`+first.ID, `"result":{"id":"rec_`)
		s.effects(revision, 1)

		meant := fmt.Sprintf(`%s,"repeat_of":%q}`, args, first.ID)
		m.is(m.call("pay", meant), intent.Succeeded, intent.UseResult)
		m.is(m.call("pay", meant), intent.Duplicate, intent.UseResult)
		s.effects(revision, 2)
		if got := string(s.Provider.Requests(revision)[1].Body); got != args+"}" {
			t.Errorf("the provider got %s", got)
		}
	}
}

func TestCallsAtThreeExecutorsAtOnce(t *testing.T) {
	s := newSite(t)
	var models []*model
	for _, tools := range []string{usualTools, usualTools, "{}"} {
		models = append(models, s.model(s.start(tools, patient), "bot", newest))
	}
	for round := range 5 {
		order := fmt.Sprint("order-", round)
		var calls sync.WaitGroup
		for i := range 6 {
			calls.Go(func() {
				if a := models[i%3].call("pay", `{"order":"`+order+`"}`); a.Next != intent.UseResult || a.Result == nil {
					t.Errorf("a call was answered with %s", a.text)
				}
			})
		}
		calls.Wait()
		s.effects(order, 1)
	}
}

func TestTheListIsTheAgentsOwn(t *testing.T) {
	s := newSite(t)
	s.start(usualTools, patient)
	bare := s.start("{}", patient)
	for agent, want := range map[string]string{"bot": "pay peek secret semel_status semel_history", "peer": "pay semel_status semel_history"} {
		list, err := s.model(bare, agent, newest).session.ListTools(t.Context(), nil)
		must.NoError(s.T, err)
		var names []string
		for _, tool := range list.Tools {
			names = append(names, tool.Name)
		}
		if got := strings.Join(names, " "); got != want || list.CacheScope != "private" {
			t.Errorf("%s is shown %s, with the scope %s", agent, got, list.CacheScope)
		}
	}
	_, raw := s.post(bare, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	must.Contain(s.T, raw, "Pay an order.", `"maximum":99999999999999999999999},"repeat_of":{"type":"string"`, `"required":["order"]`, `"readOnlyHint":true`)
}

func TestOlderHandshakesByHand(t *testing.T) {
	s := newSite(t)
	url := s.start(usualTools, patient)
	for _, revision := range revisions[1:] {
		_, text := s.post(url, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"old","version":"1"}}}`)
		must.Contain(s.T, text, `"protocolVersion":"`+revision+`"`, `"tools":{}`, "semel_status")
		var headers []string
		if revision >= "2025-06-18" {
			headers = []string{"MCP-Protocol-Version", revision}
		}
		if status, text := s.post(url, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, headers...); status != http.StatusAccepted {
			t.Errorf("%s: status %d: %s", revision, status, text)
		}
		s.Provider.Script(revision, faulty.AnswerAfter(200, `{"n":18446744073709551617}`))
		_, text = s.post(url, "\ufeff"+rawCall(`{"order":"`+revision+`","amount":9007199254740993}`), headers...)
		must.Contain(s.T, text, `"amount":9007199254740993}`, `"result":{"n":18446744073709551617}`, `{\"n\":18446744073709551617}`)
		must.Contain(s.T, string(s.Provider.Requests(revision)[0].Body), "9007199254740993")
	}
}

func TestWhatIsRefusedSaysWhy(t *testing.T) {
	s := newSite(t)
	url := s.start(usualTools, patient)
	for args, cause := range map[string]string{
		`{"order":"x","order":"y"}`:                     "repeated",
		`{"order":"x","repeat_of":"a","repeat_of":"b"}`: "repeated",
		`{"order":"x","repeat_of":5}`:                   "must be a string",
		`{"order":"\ud800"}`:                            "surrogate",
		"{\"order\":\"\xff\"}":                          "UTF-8",
		`[1]`:                                           "must be an object",
		`{"order":5}`:                                   "invalid_args",
		`{"order":"` + strings.Repeat("x", intent.MaxSize) + `"}`: "512 KiB",
	} {
		_, text := s.post(url, rawCall(args))
		must.Contain(s.T, text, cause, `"isError":true`)
	}
	for _, meta := range []string{`"semel/id":"a\ud800"`, "\"semel/id\":\"a\xff\"", `"semel/run":"a\ud800"`} {
		_, text := s.post(url, rawCall(`{"order":"x"},"_meta":{`+meta+`}`))
		must.Contain(s.T, text, "U+FFFD", `"isError":true`)
	}
	for _, c := range []struct {
		status  int
		body    string
		headers []string
	}{
		{401, rawCall(`{"order":"x"}`), []string{"Authorization", "Bearer nobody"}},
		{403, rawCall(`{"order":"x"}`), []string{"Authorization", "Bearer token-of-sam"}},
		{403, rawCall(`{"order":"x"}`), []string{"Origin", "https://other.example"}},
		{403, rawCall(`{"order":"x"}`), []string{"Origin", "null"}},
		{413, rawCall(`{"order":"x"}`) + strings.Repeat(" ", 4*intent.MaxSize), nil},
		{200, `{"jsonrpc":"2.0","id":1,"method":"ping"}`, []string{"Origin", "https://semel.example"}},
		{200, `{"jsonrpc":"2.0","id":1,"method":"ping"}`, []string{"Origin", "http://localhost:6274"}},
	} {
		if status, text := s.post(url, c.body, c.headers...); status != c.status {
			t.Errorf("with %v: status %d, want %d: %s", c.headers, status, c.status, text)
		}
	}
	peer := s.model(url, "peer", newest)
	must.Contain(s.T, peer.is(peer.call("secret", `{"order":"x"}`), intent.Failed, intent.Stop).text, "not_permitted")
	must.Contain(s.T, peer.is(peer.call("pai", `{"order":"x"}`), intent.Failed, intent.Replan).text, "use one of pay")
	if made := s.Provider.Ledger(); len(made) > 0 {
		t.Errorf("the provider made %v", made)
	}
}

func TestGivenIdsStatusAndHistory(t *testing.T) {
	s := newSite(t)
	url := s.start(usualTools, patient)
	m, peer := s.model(url, "bot", newest), s.model(url, "peer", newest)
	m.is(m.call("pay", `{"order":"a"}`, "semel/id", "one", "semel/run", "r"), intent.Succeeded, intent.UseResult)
	must.Contain(s.T, m.call("pay", `"{\"order\":\"a\"}"`, "semel/id", "one", "semel/run", "r").text, `"seen_before":true`)
	m.is(m.call("pay", `{"order":"a"}`, "semel/id", "two"), intent.Succeeded, intent.UseResult)
	s.effects("a", 2)
	if a := m.call("pay", `{"order":"b"}`, "semel/id", "one", "semel/run", "r"); !a.isError || !strings.Contains(a.text, "arg") {
		t.Errorf("a conflict was answered with %s", a.text)
	}
	s.effects("b", 0)

	m.is(m.call("semel_status", `{"id":"one"}`), intent.Succeeded, intent.UseResult)
	must.Contain(s.T, peer.call("semel_status", `{"id":"one"}`).text, "no call on record")
	must.Contain(s.T, m.call("semel_status", `{"idd":"one"}`).text, `takes one argument`)
	must.Contain(s.T, m.call("semel_history", `{}`).text, `"id":"one"`, `"id":"two"`)
	must.Contain(s.T, m.call("semel_history", `{"limit":1}`).text, `"id":"two"`, `],"next":"`)
	must.Contain(s.T, m.call("semel_history", `{}`, "semel/run", "r").text, `{"items":[{"id":"one"`)
	must.Contain(s.T, peer.call("semel_history", `{}`).text, `{"items":[]}`)
}

func TestAnAnswerOfWaitOutlastsRepeatWithin(t *testing.T) {
	s := newSite(t)
	hasty := s.model(s.start(usualTools, "wait: 1ms, repeat_within: 1us"), "bot", newest)
	m := s.model(s.start(usualTools, "wait: 1m, repeat_within: 1us"), "bot", newest)
	m.is(m.call("pay", `{"order":"quick"}`), intent.Succeeded, intent.UseResult)
	m.is(m.call("pay", `{"order":"quick"}`), intent.Succeeded, intent.UseResult)

	gate := make(chan struct{})
	s.Provider.Script("slow", faulty.HangUntil(gate))
	first := m.is(hasty.call("pay", `{"order":"slow"}`), intent.Running, intent.Wait)
	must.Contain(s.T, first.text, `call semel_status with the id "`+first.ID)
	s.awaitNewest(m, `"version":2`) // the record that it was told to wait
	close(gate)
	m.is(m.call("semel_status", `{"id":"`+first.ID+`"}`), intent.Succeeded, intent.UseResult)
	m.is(m.call("pay", `{"order":"slow"}`), intent.Duplicate, intent.UseResult)
	s.effects("slow", 1)
}

func (s *site) awaitNewest(m *model, want string) {
	s.Helper()
	teststack.Eventually(s.T, "the newest call to show "+want, func() bool { return strings.Contains(m.call("semel_history", `{"limit":1}`).text, want) })
}

func TestCancelingStopsOnlyTheWaitingAndADuplicateWaitsForItsTwin(t *testing.T) {
	for _, revision := range revisions[:2] {
		t.Run(revision, func(t *testing.T) {
			s := newSite(t)
			m, gate := s.model(s.start(usualTools, patient), "bot", revision), make(chan struct{})
			s.Provider.Script("a", faulty.HangUntil(gate))
			m.cancelInMidCall("a")
			again := make(chan answer)
			go func() { again <- m.call("pay", `{"order":"a"}`) }()
			s.awaitNewest(m, `"state":"duplicate"`)
			close(gate)
			must.Contain(s.T, string(m.is(<-again, intent.Duplicate, intent.UseResult).Result), "rec_1")
			s.effects("a", 1)
		})
	}
}

func (m *model) cancelInMidCall(order string) {
	m.Helper()
	ctx, cancel := context.WithCancel(m.Context())
	go func() {
		_ = m.Provider.AwaitRequests(ctx, order, 1)
		cancel()
	}()
	if _, err := m.session.CallTool(ctx, &mcp.CallToolParams{Name: "pay", Arguments: json.RawMessage(`{"order":"` + order + `"}`)}); err == nil {
		m.Fatal("a call that was canceled got an answer")
	}
}

func TestWhileTheDatabaseIsAwayTheAnswerIsToWait(t *testing.T) {
	t.Parallel()
	stack := teststack.Own(t)
	s := &site{t, testsite.New(t, stack)}
	m := s.model(s.start(usualTools, patient), "bot", newest)
	must.NoError(s.T, stack.Postgres.Crash())
	a := m.is(m.call("pay", `{"order":"a"}`), "", intent.Wait)
	must.Contain(s.T, a.text, "may still take effect", "Do not call again", `semel_status with the id "`+a.ID, `"unconfirmed":true`)
	must.NoError(s.T, stack.Postgres.Restart(t.Context()))
	teststack.Eventually(t, "a call that ignores the advice to end", func() bool { return m.call("pay", `{"order":"a"}`).Next == intent.UseResult })
	s.effects("a", 1)
}
