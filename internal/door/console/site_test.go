package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/servertest"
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
    owner: {role: finance}
  mail:
    http: {url: "PROVIDER/mail"}
    timeout: 1m
    owner: {role: support}
`

// A site is one namespace, its provider, and an executor.
type site struct {
	*teststack.Stack
	t        testing.TB
	provider *faulty.Provider
	url      string
	// bot and api reach the executor as an agent, and as the finance lead.
	bot, api *apiclient.Client
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return siteOn(t, teststack.Shared(t))
}

func siteOn(t testing.TB, stack *teststack.Stack) *site {
	s := &site{Stack: stack, t: t, provider: teststack.Provider(t, faulty.Options{KeepsKeys: time.Hour})}
	s.url = s.start(configuration)
	s.bot, s.api = get(apiclient.New(s.url, "support-bot"+tokenTail))(t), get(apiclient.New(s.url, "lead"+tokenTail))(t)
	return s
}

// start runs an executor until the test ends, and returns its URL. The code "magic" signs the lead in.
func (s *site) start(text string) string {
	t := s.t
	cfg := get(config.Parse("semel.yaml", []byte(strings.ReplaceAll(text, "PROVIDER", s.provider.URL()))))(t)
	cfg.Database.URL, cfg.NATS.URL, cfg.Namespace, cfg.Database.MaxConns = s.DatabaseURL, s.NATSURL, s.Namespace, 6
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
	s.t.Helper()
	get(s.bot.SubmitIntent(s.t.Context(), get(json.Marshal(in))(s.t)))(s.t)
	view := get(s.bot.Intent(s.t.Context(), in.ID, patience()))(s.t)
	equal(s.t, "the state of "+in.ID, view.State, state)
	return view
}

// held and doubt return the id of the intent's case.
func (s *site) held(id string) string {
	s.t.Helper()
	return s.rest(intent.Intent{ID: id, Tool: "pay", Args: order(id, 48000), Run: "ticket-881",
		Reason: "The sofa arrived with a broken frame. The carrier confirms the damage, and has collected it."}, intent.Held).Case.ID
}

func (s *site) doubt(id string, step faulty.Step) string {
	s.t.Helper()
	s.provider.Script(id, step)
	return s.rest(intent.Intent{ID: id, Tool: "pay", Args: order(id, 1500), Reason: "The customer was charged for delivery twice."}, intent.Unknown).Case.ID
}

// kill makes dead intents, which will succeed if they are replayed.
func (s *site) kill(ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		s.provider.Script(id, faulty.RefuseWith(401, `{"error":{"message":"the API key has expired"}}`, nil))
		s.rest(intent.Intent{ID: id, Tool: "pay", Args: order(id, 700)}, intent.Dead)
	}
}

// stall makes a plan whose refund stands and whose notice was refused, and returns its case's id.
func (s *site) stall(id string) string {
	s.t.Helper()
	s.provider.Script("notice-"+id, faulty.RefuseWith(422, `{"error":{"message":"no such mailbox"}}`, nil))
	get(s.bot.SubmitPlan(s.t.Context(), get(json.Marshal(intent.Plan{ID: id, Reason: "The order was canceled before it shipped.", Steps: []intent.Step{
		{Name: "refund", Tool: "pay", Args: order(id, 1500)},
		{Name: "notify", Tool: "recharge", Args: order("notice-"+id, 0)},
		{Name: "close", Tool: "mail", Args: order("close-"+id, 0)},
	}}))(s.t)))(s.t)
	view := get(s.bot.Plan(s.t.Context(), id, patience()))(s.t)
	equal(s.t, "the state of "+id, view.State, intent.PlanStalled)
	return view.Case.ID
}

// overdue returns the id of a case of the role finance that has been escalated to admin.
func (s *site) overdue(id string) string {
	s.t.Helper()
	caseID := s.rest(intent.Intent{ID: id, Tool: "payout", Args: order(id, 250000)}, intent.Held).Case.ID
	teststack.Eventually(s.t, "an overdue case", func() bool { return s.view(id).Case.Overdue })
	return caseID
}

// unreadable returns the id of a dead letter with these bytes.
func (s *site) unreadable(body string) (id string) {
	s.t.Helper()
	get(s.JetStream(s.t).Publish(s.t.Context(), s.Namespace+".intents.support-bot", []byte(body)))(s.t)
	pool := s.Pool(s.t)
	teststack.Eventually(s.t, "a dead letter", func() bool {
		return pool.QueryRow(s.t.Context(), "SELECT id FROM "+s.Namespace+".dead_letters WHERE body = $1", []byte(body)).Scan(&id) == nil
	})
	return id
}

func (s *site) view(id string) *intent.View {
	s.t.Helper()
	return get(s.api.Intent(s.t.Context(), id, time.Time{}))(s.t)
}

// becomes waits for a state, and then counts at the provider.
func (s *site) becomes(id string, state intent.State, requests, effects int) {
	s.t.Helper()
	teststack.Eventually(s.t, fmt.Sprintf("%s to be %s", id, state), func() bool {
		view, err := s.api.Intent(s.t.Context(), id, time.Time{}) // a plan's step may be still to come
		return err == nil && view.State == state
	})
	equal(s.t, "requests for "+id, len(s.provider.Requests(id)), requests)
	equal(s.t, "effects of "+id, s.provider.Effects(id), effects)
}

func (s *site) exec(sql string, args ...any) {
	s.t.Helper()
	get(s.Pool(s.t).Exec(s.t.Context(), strings.ReplaceAll(sql, "{schema}", s.Namespace), args...))(s.t)
}

// get turns a call's two results into one, or fails the test.
func get[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		if err != nil {
			t.Helper()
			t.Fatal(err)
		}
		return value
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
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
