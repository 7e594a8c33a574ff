package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/server"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// Each token is its holder's name and this.
const tokenTail = "-0123456789abcdef"

const configuration = `
agents:
  support-bot: {token: support-bot` + tokenTail + `, tools: ["*"]}
  bot0: {tools: ["*"]}
  bot1: {tools: ["*"]}
  bot2: {tools: ["*"]}
operators:
  lead: {token: lead` + tokenTail + `, roles: [finance]}
  deputy: {token: deputy` + tokenTail + `, roles: [finance]}
  boss: {token: boss` + tokenTail + `, roles: [admin]}
  helpdesk: {token: helpdesk` + tokenTail + `, roles: [support]}
tools:
  pay:
    description: Refund part or all of an order. The amount is in cents.
    http: {url: "PROVIDER/pay", headers: {X-Ref: "{{ key }}"}}
    timeout: 1m
    reference: response.body.id
    approval: {when: "args.amount > 10000"}
    owner: {role: finance, escalate_to: admin}
    undo: {tool: recharge, args: {order: "back-{{ args.order }}", amount: "{{ args.amount }}"}, automatic_when: "args.amount <= 5000"}
    breaker: false
  recharge:
    http: {url: "PROVIDER/recharge"}
    idempotency: {header: Idempotency-Key, retention: 24h}
    retry: {initial: 10ms}
    timeout: 1m
    owner: {role: finance}
  payout:
    http: {url: "PROVIDER/payouts"}
    timeout: 1m
    approval: {}
    owner: {role: finance, review_within: 1s, escalate_to: admin}
  transfer:
    http: {url: "PROVIDER/transfers"}
    timeout: 1m
    classify: [{when: "response.status == 200", verdict: pending}]
    lookup: {http: {url: "PROVIDER/records"}, pending: "true", found: "false", absent: "false", escalate_after: 1s}
    owner: {role: finance, review_within: 1s}
  mail:
    http: {url: "PROVIDER/mail"}
    timeout: 1m
    owner: {role: support}
`

// A site is one namespace, its provider, and an executor.
type site struct {
	*testsite.Site
	url string
	// bot and api reach the executor as an agent, and as the finance lead.
	bot, api *apiclient.Client
	// front is nil unless the site is a fleet.
	front *balancer
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return siteOn(t, teststack.Shared(t))
}

func siteOn(t testing.TB, stack *teststack.Stack) *site {
	s := &site{Site: testsite.New(t, stack)}
	s.url = s.start(configuration)
	s.bot, s.api = must.Get(apiclient.New(s.url, "support-bot"+tokenTail))(t), must.Get(apiclient.New(s.url, "lead"+tokenTail))(t)
	return s
}

// start runs an executor until the test ends, and returns its URL. The code "magic" signs the lead in.
func (s *site) start(text string) string {
	t := s.T
	cfg := servertest.Config(t, s.Stack, strings.ReplaceAll(text, "PROVIDER", s.Provider.URL()))
	cfg.Database.MaxConns = 6
	return servertest.Start(t, cfg, server.Options{
		Links: map[string]string{"magic": "lead" + tokenTail}, Log: zerolog.New(zerolog.NewTestWriter(t)).Level(zerolog.WarnLevel)})
}

func order(id string, amount int) json.RawMessage {
	name, _ := json.Marshal(id)
	return fmt.Appendf(nil, `{"order":%s,"amount":%d}`, name, amount)
}

func patience() time.Time { return time.Now().Add(time.Minute) }

// rest submits an intent, and waits until it is at rest in this state.
func (s *site) rest(in intent.Intent, state intent.State) *intent.View {
	s.T.Helper()
	must.Get(s.bot.SubmitIntent(s.T.Context(), must.Get(json.Marshal(in))(s.T)))(s.T)
	view := must.Get(s.bot.Intent(s.T.Context(), in.ID, patience()))(s.T)
	must.Equal(s.T, "the state of "+in.ID, view.State, state)
	return view
}

// held and doubt return the id of the intent's case.
func (s *site) held(id string) string {
	s.T.Helper()
	return s.rest(intent.Intent{ID: id, Tool: "pay", Args: order(id, 48000), Run: "ticket-881",
		Reason: "The sofa arrived with a broken frame. The carrier confirms the damage, and has collected it."}, intent.Held).Case.ID
}

func (s *site) doubt(id string, step faulty.Step) string {
	s.T.Helper()
	s.Provider.Script(id, step)
	return s.rest(intent.Intent{ID: id, Tool: "pay", Args: order(id, 1500), Reason: "The customer was charged for delivery twice."}, intent.Unknown).Case.ID
}

// kill makes dead intents, which will succeed if they are replayed.
func (s *site) kill(ids ...string) {
	s.T.Helper()
	for _, id := range ids {
		s.Provider.Script(id, faulty.RefuseWith(401, `{"error":{"message":"the API key has expired"}}`, nil))
		s.rest(intent.Intent{ID: id, Tool: "pay", Args: order(id, 700)}, intent.Dead)
	}
}

// stall makes a plan whose refund stands and whose notice was refused, and returns its case's id.
func (s *site) stall(id string) string {
	s.T.Helper()
	s.Provider.Script("notice-"+id, faulty.RefuseWith(422, `{"error":{"message":"no such mailbox"}}`, nil))
	must.Get(s.bot.SubmitPlan(s.T.Context(), must.Get(json.Marshal(intent.Plan{ID: id, Reason: "The order was canceled before it shipped.", Steps: []intent.Step{
		{Name: "refund", Tool: "pay", Args: order(id, 1500)},
		{Name: "notify", Tool: "recharge", Args: order("notice-"+id, 0)},
		{Name: "close", Tool: "mail", Args: order("close-"+id, 0)},
	}}))(s.T)))(s.T)
	view := must.Get(s.bot.Plan(s.T.Context(), id, patience()))(s.T)
	must.Equal(s.T, "the state of "+id, view.State, intent.PlanStalled)
	return view.Case.ID
}

// overdue returns the id of a case of the role finance that has been escalated to admin.
func (s *site) overdue(id string) string {
	s.T.Helper()
	caseID := s.rest(intent.Intent{ID: id, Tool: "payout", Args: order(id, 250000)}, intent.Held).Case.ID
	teststack.Eventually(s.T, "an overdue case", func() bool { return s.view(id).Case.Overdue })
	return caseID
}

// unreadable returns the id of a dead letter with these bytes.
func (s *site) unreadable(body string) (id string) {
	s.T.Helper()
	must.Get(s.JS.Publish(s.T.Context(), s.Namespace+".intents.support-bot", []byte(body)))(s.T)
	teststack.Eventually(s.T, "a dead letter", func() bool {
		return s.DB.QueryRow(s.T.Context(), "SELECT id FROM "+s.Namespace+".dead_letters WHERE body = $1", []byte(body)).Scan(&id) == nil
	})
	return id
}

func (s *site) view(id string) *intent.View {
	s.T.Helper()
	return must.Get(s.api.Intent(s.T.Context(), id, time.Time{}))(s.T)
}

// becomes waits for a state, and then counts at the provider.
func (s *site) becomes(id string, state intent.State, requests, effects int) {
	s.T.Helper()
	executor := servertest.Executor{T: s.T, URL: s.url}
	executor.AwaitState("lead"+tokenTail, id, state)
	s.WantCounts(id, requests, effects)
}

// inOrder wants a text to hold these, one after another.
func inOrder(t testing.TB, text string, words ...string) {
	t.Helper()
	rest := text
	for _, word := range words {
		var found bool
		if _, rest, found = strings.Cut(rest, word); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%.4000s", word, text)
		}
	}
}
