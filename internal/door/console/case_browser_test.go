//go:build browser

package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
)

// briefly is how long an intent or an approval lasts in these tests. It only has to outlast the start of one attempt.
const briefly = 5 * time.Second

func (b *tab) seesNo(words string) {
	b.T.Helper()
	must.Equal(b.T, "the page has "+words, run(b, chromedp.Evaluate[bool](fmt.Sprintf("document.body.innerText.includes(%q)", words))), false)
}

func TestSendItAgainSaysWhenNothingWillBeSent(t *testing.T) {
	b := newFleet(t, configuration+`
  lease:
    http: {url: "PROVIDER/leases"}
    timeout: 1m
    approval: {valid_for: `+briefly.String()+`}
    owner: {role: finance}
`).browse()
	b.open("/console/sign-in?code=magic")
	b.Provider.Script("lapsed", faulty.LoseRequest)
	approval := b.rest(intent.Intent{ID: "lapsed", Tool: "lease", Args: order("lapsed", 1)}, intent.Held).Case.ID
	must.Get(b.api.Decide(t.Context(), approval, intent.Decision{Decision: intent.Approve, Note: "fine"}))(t)
	lapsed := must.Get(b.bot.Intent(t.Context(), "lapsed", patience()))(t).Case.ID
	b.Provider.Script("expired", faulty.LoseRequest)
	expired := b.rest(intent.Intent{ID: "expired", Tool: "pay", Args: order("expired", 1), ExpiresAt: time.Now().Add(briefly)}, intent.Unknown).Case.ID

	t.Log("An intent is canceled while its form is being filled in.")
	b.open("/console/cases/" + b.doubt("canceled", faulty.LoseRequest))
	b.sees("Semel makes one more attempt")
	b.write(note, "not in the books")
	must.Get(b.bot.Cancel(t.Context(), "canceled", "the customer withdrew"))(t)
	b.click("Send it again", 200)
	b.sees("Nothing will be sent, because it was canceled")
	b.seesNo("one more attempt")
	b.becomes("canceled", intent.Failed, 1, 0)

	t.Log("An expired one has no such button, and a form from before says that nothing will be sent.")
	b.open("/console/cases/" + expired)
	b.sees("It cannot be sent again: nothing will be sent, because it expired")
	b.seesNo("Send it again")
	b.write(note, "not in the books")
	run(b, chromedp.Evaluate[chromedp.Void](`document.getElementById("decide").insertAdjacentHTML("beforeend", '<button name="decision" value="retry">Send it again</button>')`))
	b.click("Send it again", 200)
	b.sees("Nothing will be sent, because it expired")
	b.seesNo("one more attempt")
	b.becomes("expired", intent.Failed, 1, 0)

	t.Log("One whose approval has lapsed goes to its approver first.")
	b.open("/console/cases/" + lapsed)
	b.sees("nothing will be sent until the role finance approves it, because its approval lapsed")
	b.write(note, "not in the books")
	b.click("Send it again", 200)
	b.sees("Nothing has been sent since")
	b.becomes("lapsed", intent.Held, 1, 0)
	b.click("Open that case", 200)
	b.write(note, "still right")
	b.click("Approve", 200)
	b.becomes("lapsed", intent.Succeeded, 2, 1)
}

func TestACanceledIntentSaysWhoWhenAndWhy(t *testing.T) {
	b := newFleet(t, configuration).browse()
	caseID := b.held("unwanted")
	b.open("/console/sign-in?code=magic")
	b.open("/console/intents/unwanted")
	run(b, chromedp.Click(labelled("Cancel this intent")))
	b.write(note, "the customer withdrew")
	b.click("Cancel it", 200)
	at := must.Get(b.api.Case(t.Context(), caseID))(t).Closed.At.UTC().Format(time.DateTime)
	b.sees("lead canceled it at " + at)
	b.sees("the customer withdrew")

	b.open("/console/cases/" + caseID)
	b.sees("Closed by lead")
	b.sees("At " + at)
	b.sees("the intent was canceled: the customer withdrew")
	b.seesNo("by itself")
	b.becomes("unwanted", intent.Failed, 0, 0)
}

func TestAnEmptiedPageOfTheInboxBecomesTheFirst(t *testing.T) {
	b := newFleet(t, configuration).browse()
	for i := range 52 {
		must.Get(b.bot.SubmitIntent(t.Context(), fmt.Appendf(nil, `{"id":"n%02d","tool":"pay","args":{"amount":%d}}`, i, 20000+i)))(t)
	}
	teststack.Eventually(t, "every case", func() bool { return len(must.Get(b.api.Cases(t.Context(), apiclient.Filter{}))(t).Items) == 52 })
	b.open("/console/sign-in?code=magic")
	b.click("Next page", 200)
	b.sees("Approval n51")
	deputy := b.as("deputy")
	for _, id := range []string{"n50", "n51"} {
		deputy.open("/console/cases/"+b.view(id).Case.ID).press("Deny", "note", "too much").is(200)
	}
	for range 2 { // The page refreshes by itself, and then it is loaded again.
		b.await(`document.querySelectorAll("#cases li").length == 50`)
		b.sees("Approval n00")
		b.seesNo("Nothing waits")
		b.load(200, chromedp.Reload())
	}
}

func TestThePagesOfControlsFitAPhone(t *testing.T) {
	b := newControlledSite(t).browse()
	lead, deputy, boss := b.as("lead"), b.as("deputy"), b.as("boss")
	b.rest(intent.Intent{ID: "refund-order-1030", Tool: "pay", Args: order("1030", 9000)}, intent.Succeeded)
	overBudget := b.rest(intent.Intent{ID: "refund-order-1031", Tool: "pay", Args: order("1031", 8000)}, intent.Held).Case.ID
	half, amended := b.held("refund-order-1042"), b.held("refund-order-1043")
	lead.open("/console/cases/"+half).press("Approve", "note", "I have seen the photos.\nThe carrier agrees \U0001F44D\U0001F3FD").is(200)
	deputy.open("/console/cases/"+amended).press("Approve with", "note", "Less the delivery fee.", "new.amount", "45000").is(200)
	doubt := b.doubt("refund-order-1057", faulty.LoseRequest)
	b.kill("refund-order-1071")
	b.held("refund-order-1080")
	lead.open("/console/intents/refund-order-1080").press("Cancel it", "note", "The customer withdrew.").is(200)
	b.askForWork()
	boss.open("/console/agents").press("Stop support-bot", "note", "It refunds in a loop.").is(200)

	visit := func(name, path string) {
		b.open("/console" + path)
		run(b, chromedp.Evaluate[chromedp.Void](`document.querySelectorAll("#side details").forEach(d => d.open = true)`))
		b.look(name)
	}
	b.open("/console")
	b.signIn("lead")
	for name, path := range map[string]string{
		"case-budget": "/cases/" + overBudget, "case-voted": "/cases/" + half, "case-amended": "/cases/" + amended, "case-retry": "/cases/" + doubt,
		"intent-dead": "/intents/refund-order-1071", "intent-canceled": "/intents/refund-order-1080", "inbox-closed": "?show=closed",
		"audit": "/audit", "budgets": "/budgets", "workers": "/workers",
	} {
		visit(name, path)
	}
	b.click("Sign out", 200)
	b.signIn("boss")
	visit("agents", "/agents")
	b.loseTheWitness()
	visit("inbox-stopped", "")
	visit("ledger-stopped", "/ledger")
	b.write(note, "NATS was lost with the database.")
	b.click("Accept the loss", 200)
	b.sees("The last repair")
	b.look("ledger")
}
