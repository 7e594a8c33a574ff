package console_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
)

const hookSecret = "whsec_c2VtZWwtdGVzdC1zZWNyZXQtMDEyMzQ1Njc4OQ=="

// controlled is the usual configuration with two approvers, amending, a budget, a webhook and a worker.
var controlled = strings.Replace(configuration, `10000"}`, `10000", approvers: 2, amend: [amount, order]}`, 1) + `
  wire:
    http: {url: "PROVIDER/wires", headers: {X-Ref: "{{ key }}"}}
    timeout: 1m
    webhook: {verify: {standard: "` + hookSecret + `"}, key: event.body.key, found: "event.body.type == 'paid'", pending: "event.body.type == 'queued'", escalate_after: 1ms}
    owner: {role: finance, review_within: 1s}
workers:
  billing: {token: billing` + tokenTail + `, tools: [invoice, credit]}
budgets:
  daily: {tools: [pay], sum: args.amount, per: intent.agent, max: 15000, window: 1h}
`

func newControlledSite(t *testing.T) *site {
	t.Parallel()
	s := &site{Site: testsite.New(t, teststack.Shared(t))}
	s.url = s.start(controlled)
	s.bot = must.Get(apiclient.New(s.url, "support-bot"+tokenTail))(t)
	s.api = must.Get(apiclient.New(s.url, "lead"+tokenTail))(t)
	return s
}

// hook sends the provider's event about the first attempt of an intent of the tool wire.
func (s *site) hook(id, kind string) {
	s.T.Helper()
	key := must.Get(s.api.Explain(s.T.Context(), id))(s.T).Attempts[0].Key
	body, now := fmt.Sprintf(`{"type": %q, "key": %q}`, kind, key), time.Now()
	signature := must.Get(must.Get(standardwebhooks.NewWebhook(hookSecret))(s.T).Sign("msg", now, []byte(body)))(s.T)
	answer := must.Get(servertest.Send(s.T.Context(), http.MethodPost, s.url+"/v1/hooks/wire", "", body,
		"Webhook-Id", "msg", "Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10), "Webhook-Signature", signature))(s.T)
	must.Equal(s.T, "the answer to an event", answer.Status, 200)
}

func (s *site) askForWork() {
	s.T.Helper()
	answer := must.Get(servertest.Send(s.T.Context(), http.MethodPost, s.url+"/v1/work", "billing"+tokenTail, `{"tools": {"invoice": {}}, "most": 1}`))(s.T)
	must.Equal(s.T, "the answer to a worker", answer.Status, 200)
}

// loseTheWitness makes the database look restored, from a time of another witness, and waits until calls are stopped.
func (s *site) loseTheWitness() {
	s.T.Helper()
	s.Exec("UPDATE {schema}.incarnation SET stream = '2001-01-01'")
	teststack.Eventually(s.T, "a stopped ledger", func() bool { return must.Get(s.api.Restore(s.T.Context()))(s.T).State == "stopped" })
}

func TestTwoApproversAnAmendmentAndABudget(t *testing.T) {
	s := newControlledSite(t)
	first := s.plan("p", `"steps": [{"name": "a", "tool": "pay", "args": {"order": "a", "amount": 48000}}]`).Case.ID

	lead, deputy := s.as("lead"), s.as("deputy")
	otherTab := lead.open("/console/cases/" + first)
	lead.open("/console/cases/"+first).is(200, "0 of 2 approvals", "2 must approve").
		press("Approve", "note", "fine").is(200, "1 of 2 approvals (lead)", "stays held until 1 more", "You have approved this").lacks("Approved by", "2 must approve")
	otherTab.press("Approve", "note", "once more").is(409, "each person counts once", "once more")
	lead.open("/console/").is(200, "1 of 2 approvals, with yours")

	form := deputy.open("/console/cases/"+first).is(200, "New amount (now 48000)", `New order (now "a"; type it without quotes)`)
	form.press("Approve", "note", "less", "new.amount", "20000").is(400, `press "Approve with these changes"`)
	form.press("Approve with", "note", "less").is(400, "No argument has a new value")
	form.press("Approve with", "note", "less", "new.amount", "20,000").is(400, "no separators").
		press("Approve with", "new.amount", "20000").is(200, "Approved by deputy, who changed the arguments")
	lead.open("/console/cases/"+first).follow("Open that case").
		is(200, "1 of 2 approvals (deputy)", "A person changed amount", "no longer counts").lacks("What the agent asked for").
		press("Approve", "note", "fine").is(200, "Approved by lead", "2 of 2 approvals")

	// A budget is weighed only once the attempt has a slot, which may be in a later commit.
	overBudget := must.Get(s.bot.Plan(t.Context(), "p", patience()))(t).Case.ID
	held := lead.open("/console/cases/"+overBudget).is(200, "go past its budget?", "20000 of the budget daily, which has 15000 left for support-bot", "5000 over")
	held.follow("See the budget").is(200, "daily", "15000 left")
	held.press("Approve", "note", "this once").is(200, "leave to go past a budget")

	must.Equal(t, "the plan's state", must.Get(s.bot.Plan(t.Context(), "p", patience()))(t).State, intent.PlanSucceeded)
	lead.open("/console/plans/p").is(200, "its effect stands", "A person changed amount").lacks("was not done")
	lead.open("/console/intents/p~a").is(200, "It took effect", "from 48000 to 20000").lacks("What the agent asked for")
	s.WantCounts("a", 1, 1)
	lead.open("/console/budgets").is(200, "At most 15000 in 1h", "support-bot", "0 left", "20000 spent")
	lead.open("/console/audit").is(200, "lead approved p~a", "this once", "deputy changed the arguments of p~a").
		press("Filter", "operator", "deputy").is(200, "less").lacks("this once").follow("p~a").is(200, "Timeline")
}

func TestTheOwnerCorrectsADeadIntent(t *testing.T) {
	s := newControlledSite(t)
	s.kill("typo")
	s.as("boss").open("/console/intents/typo").is(200).lacks("Correct its arguments")
	s.as("lead").open("/console/intents/typo").press("Replay with these", "note", "the wrong order", "new.order", "1042").is(200, `"order" from "typo" to "1042"`)
	s.becomes("typo", intent.Succeeded, 1, 0)
	s.WantCounts("1042", 1, 1)
}

func TestAStoppedAgentOrToolHoldsBackARetry(t *testing.T) {
	s := newSite(t)
	address := "/console/cases/" + s.doubt("lost", faulty.LoseRequest)
	lead, boss := s.as("lead"), s.as("boss")
	lead.open("/console/agents").is(200, "Only an admin", "support-bot").lacks("Stop support-bot")
	stale := boss.open("/console/agents")
	boss.open("/console/agents").press("Stop support-bot", "note", "it loops").is(200, "support-bot stopped", "boss stopped it at", "it loops")
	stale.press("Stop support-bot", "note", "my own words").is(409, "boss had already stopped", "my own words")

	lead.open(address).is(200, "stopped by boss", "Send it again", "nothing will be sent until the agent support-bot is resumed").
		press("Send it again", "note", "not there").is(200, "Nothing has been sent since", "stopped by boss", "it loops")
	s.becomes("lost", intent.Ready, 1, 0)
	inOrder(t, s.view("lost").Advice, "has not happened yet", "agent is stopped")
	boss.open("/console/agents").press("Resume support-bot", "note", "mended").is(200).lacks("stopped it at")
	s.becomes("lost", intent.Succeeded, 2, 1)
	lead.open(address).is(200, "It took effect").lacks("Nothing has been sent")

	paused := s.doubt("paused", faulty.LoseRequest)
	must.Get(s.api.PauseTool(t.Context(), "pay", "an audit"))(t)
	decided := must.Get(s.api.Decide(t.Context(), paused, intent.Decision{Decision: intent.NotHappened, Retry: true, Note: "not there"}))(t)
	must.Equal(t, "what the API says", *decided.RetryObstacle, intent.Obstacle{Message: "nothing will be sent until the tool pay is resumed"})
}

func TestPagesTellOfWorkersAndWebhooks(t *testing.T) {
	s := newControlledSite(t)
	lead := s.as("lead")
	s.askForWork()
	lead.open("/console/workers").is(200, "credit nobody is asking", "billing", "not in the last week", "invoice Workers", "billing", "ago")
	must.Get(s.bot.SubmitIntent(t.Context(), []byte(`{"id": "owed", "tool": "credit"}`)))(t)
	lead.open("/console/intents/owed").is(200, "It waits for a worker", "None has asked").follow("See who may").is(200, "billing")

	s.Provider.Script("sent", faulty.LoseReply)
	address := "/console/cases/" + s.rest(intent.Intent{ID: "sent", Tool: "wire", Args: order("sent", 1)}, intent.Unknown).Case.ID
	lead.open(address).is(200, "Whether the provider's webhook will still tell")
	s.hook("sent", "paid")
	lead.open(address).is(200, "Closed by itself", "It took effect", "the provider's webhook said that it took effect").
		follow("See the whole timeline").is(200, "A webhook says found")
}

func TestAnAdminAcceptsALossOfCommits(t *testing.T) {
	s := newSite(t)
	s.held("unfinished")
	lead, boss := s.as("lead"), s.as("boss")
	lead.open("/console/ledger").is(200, "Calls are running").lacks("The last repair")
	s.loseTheWitness()
	lead.open("/console/tools").is(200, "All calls are stopped")
	lead.open("/console").is(200, "All calls are stopped").follow("See the ledger").is(200, "has since been wiped", "Only an admin").lacks("Accept the loss")
	stale := boss.open("/console/ledger")
	boss.open("/console").follow("All calls stopped").is(200, "accept the loss").follow("See the ledger").press("Accept the loss", "note", "NATS was lost too").is(200)
	teststack.Eventually(t, "a running ledger", func() bool { return must.Get(s.api.Restore(t.Context()))(t).State == "running" })
	stale.press("Accept the loss", "note", "my own words").is(409, "no longer stopped")
	lead.open("/console/ledger").is(200, "Calls are running", "The last repair", "boss accepted", "(1)").follow("Read why").is(200, "boss accepted a loss", "NATS was lost too")
	lead.open("/console/cases/"+must.Get(s.bot.Intent(t.Context(), "unfinished", patience()))(t).Case.ID).is(200, "any call that the database lost", "at any time before")
	s.becomes("unfinished", intent.Unknown, 0, 0)
}

func TestAnAmendmentThatChangesNothingIsNoLeaveToPassABudget(t *testing.T) {
	s := newControlledSite(t)
	s.rest(intent.Intent{ID: "fits", Tool: "pay", Args: order("fits", 9000)}, intent.Succeeded)
	over := s.rest(intent.Intent{ID: "over", Tool: "pay", Args: order("over", 9000)}, intent.Held).Case.ID
	refused := s.as("lead").open("/console/cases/"+over).press("Approve with", "note", "less", "new.amount", "9000.0", "new.order", "over").is(400, "the ones that it has already")
	s.becomes("over", intent.Held, 0, 0)
	refused.press("Approve with", "new.amount", "900").is(200)
	s.becomes("over", intent.Succeeded, 1, 1)
}

func TestTheInboxDoesNotCountALapsedApproval(t *testing.T) {
	s := newFleet(t, strings.Replace(controlled, "approvers: 2", "approvers: 2, valid_for: 1s", 1))
	id, lead := s.held("big"), s.as("lead")
	lead.open("/console/cases/"+id).press("Approve", "note", "fine").is(200)
	teststack.Eventually(t, "a lapsed approval", func() bool { return len(must.Get(s.api.Case(t.Context(), id))(t).ApprovedBy) == 0 })
	lead.open("/console/").is(200, "0 of 2 approvals").lacks("with yours")
	listed := must.Get(s.api.Cases(t.Context(), apiclient.Filter{}))(t)
	must.Equal(t, "the approvals in the API's list", len(listed.Items[0].ApprovedBy), 0)
}

func TestADryRunSaysThatABudgetMayNotHoldThemAll(t *testing.T) {
	s := newControlledSite(t)
	const warning = "If together they do not fit a budget"
	s.kill("one")
	lead := s.as("lead")
	lead.open("/console/dead").press("Dry run a replay").is(200, "1 would be replayed").lacks(warning)
	s.kill("two")
	lead.open("/console/dead").press("Dry run a replay").is(200, "2 would be replayed", warning)
}
