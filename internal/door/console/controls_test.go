package console_test

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
)

func TestPagesTellOfAPartialApprovalAnAmendmentAndABudget(t *testing.T) {
	t.Parallel()
	s := &site{Site: testsite.New(t, teststack.Shared(t))}
	s.url = s.start(strings.Replace(configuration, `10000"}`, `10000", approvers: 2, amend: [amount]}`, 1) +
		"budgets: {daily: {tools: [pay], sum: args.amount, max: 15000, window: 1h}}")
	s.bot = must.Get(apiclient.New(s.url, "support-bot"+tokenTail))(t)
	deputy := must.Get(apiclient.New(s.url, "deputy"+tokenTail))(t)
	first := s.plan("p", `"steps": [{"name": "a", "tool": "pay", "args": {"order": "a", "amount": 48000}}]`).Case.ID

	lead := s.as("lead")
	lead.open("/console/cases/"+first).is(200, "0 of 2 approvals", "2 must approve").
		press("Approve", "note", "fine").is(200, "1 of 2 approvals (lead)", "stays held").lacks("Approved by")
	lead.open("/console/").is(200, "1 of 2 approvals")

	must.Get(deputy.Decide(t.Context(), first, intent.Decision{Decision: intent.Approve, Note: "less", Args: []byte(`{"amount": 20000}`)}))(t)
	lead.open("/console/cases/"+first).is(200, "Approved by deputy, who changed the arguments", "still waits").follow("Open that case").
		is(200, "1 of 2 approvals (deputy)", "A person changed amount", "no longer counts").lacks("What the agent asked for").
		press("Approve", "note", "fine").is(200, "Approved by lead", "2 of 2 approvals")

	// A budget is weighed only once the attempt has a slot, which may be in a later commit.
	overBudget := must.Get(s.bot.Plan(t.Context(), "p", patience()))(t).Case.ID
	lead.open("/console/cases/"+overBudget).is(200, `of the budget "daily"`).press("Approve", "note", "this once").is(200, "leave to go past a budget")

	must.Equal(t, "the plan's state", must.Get(s.bot.Plan(t.Context(), "p", patience()))(t).State, intent.PlanSucceeded)
	lead.open("/console/plans/p").is(200, "its effect stands", "A person changed amount").lacks("was not done")
	lead.open("/console/intents/p~a").is(200, "It took effect", "from 48000 to 20000").lacks("What the agent asked for")
	s.WantCounts("a", 1, 1)
}
