package fleet_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

const (
	annToken, annsOtherToken, bobToken = "ann-0123456789abcdef", "ann-fedcba9876543210", "bob-0123456789abcdef"

	fourEyes = `payout: {http: {url: PAY}, approval: {role: risk, approvers: "args.amount > 50 ? 2 : 1", amend: [amount]}}`
)

func (f *fleet) startWithApprovers(tools, budgets string) *process {
	f.T.Helper()
	approvers := fmt.Sprintf("operators: {ann: {token: [%s, %s], roles: [risk]}, bob: {token: %s, roles: [risk]}, ", annToken, annsOtherToken, bobToken)
	text := servertest.Settings(f.Stack) + strings.Replace(f.callersAndTools(tools), "operators: {", approvers, 1) + "budgets: {" + budgets + "}\n"
	p := &process{servertest.Spawn(f.T, text)}
	p.AwaitReady()
	return p
}

func (p *process) approve(token, caseID, more string) int {
	return p.Call(http.MethodPost, "/v1/cases/"+caseID+"/decision", token, `{"decision": "approve", "note": "fine"`+more+`}`, nil)
}

// account says how much of the only budget is spent, and how much of that is unsettled.
func (p *process) account() string {
	var page intent.Page[intent.BudgetView]
	must.Equal(p.T, "the status of the budgets", p.Call(http.MethodGet, "/v1/budgets", operatorToken, "", &page), http.StatusOK)
	return fmt.Sprint(page.Items[0].Accounts)
}

func TestABudgetHoldsInARaceThroughAKill(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const budget = "daily: {tools: [pay], sum: args.amount, per: intent.agent, max: 2050, window: 24h}"
	executors := []*process{f.startWithApprovers("pay: "+keyed, budget), f.startWithApprovers("pay: "+keyed, budget), f.startWithApprovers("pay: "+keyed, budget)}
	victim, survivor := executors[0], executors[1]
	never := make(chan struct{})
	defer close(never)
	for _, id := range []string{"lost-1", "lost-2"} {
		f.Provider.Script(id, faulty.HangUntil(never))
		victim.submit(id, "pay")
		f.AwaitRequests(id, 1)
	}

	var senders sync.WaitGroup
	for i := range 90 {
		senders.Go(func() {
			message := intentFor(fmt.Sprint("race-", i), "pay")
			if answer, err := servertest.Send(t.Context(), http.MethodPost, executors[i%3].URL+"/v1/intents", agentToken, message); err != nil || answer.Status/100 != 2 {
				f.publish(message)
			}
		})
	}
	teststack.Eventually(t, "the race to be under way", func() bool { return len(f.Provider.Ledger()) > 2 })
	victim.Kill()
	senders.Wait()
	teststack.Eventually(t, "every intent to be at rest", func() bool { return f.Count("intents WHERE state IN ('succeeded', 'held')") == 92 })
	must.Equal(t, "the effects", len(f.Provider.Ledger()), 20)
	must.Equal(t, "the account", survivor.account(), "[{bot 2000 0 50}]")
}

func TestTwoApproversHoldInARaceThroughAKill(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	executors := []*process{f.startWithApprovers(fourEyes, ""), f.startWithApprovers(fourEyes, ""), f.startWithApprovers(fourEyes, "")}
	victim, survivor := executors[0], executors[1]
	var cases []string
	for i := range 10 {
		cases = append(cases, survivor.submit(fmt.Sprint("payout-", i), "payout").Case.ID)
	}
	var clicks sync.WaitGroup
	click := func(token string, on []*process) {
		for _, id := range cases {
			for _, p := range on {
				clicks.Go(func() { // The executor that is killed gives no answer.
					_, _ = servertest.Send(t.Context(), http.MethodPost, p.URL+"/v1/cases/"+id+"/decision", token, `{"decision": "approve", "note": "fine"}`)
				})
			}
		}
	}
	click(annToken, executors)
	click(annsOtherToken, executors)
	teststack.Eventually(t, "the race to be under way", func() bool { return f.Count("audit") > 0 })
	victim.Kill()
	clicks.Wait()
	must.Equal(t, "the intents that are still held", f.Count("intents WHERE state = 'held'"), len(cases))
	must.Equal(t, "the effects of one person's approvals", len(f.Provider.Ledger()), 0)

	click(bobToken, executors[1:])
	click(annToken, executors[1:])
	clicks.Wait()
	for i := range cases {
		survivor.until(fmt.Sprint("payout-", i), intent.Succeeded)
		f.WantCounts(fmt.Sprint("payout-", i), 1, 1)
	}
	must.Equal(t, "the approvals on record", f.Count("audit"), 2*len(cases))
}

func TestAStoppedAgentWaitsOnEveryExecutorAndIsCanceledInBulk(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	a, b := f.start("pay: "+patient+", other: "+patient), f.start("pay: "+patient+", other: "+patient)
	a.post("/v1/agents/bot/stop", `{"note": "it pays strangers"}`, nil)
	must.Equal(t, "a new intent", b.submit("unwanted", "pay").State, intent.Ready)
	must.Equal(t, "another", b.submit("wanted", "other").State, intent.Ready)

	var result intent.BulkResult
	b.post("/v1/cancel", `{"agent": "bot", "dry_run": true}`, &result)
	must.Equal(t, "the dry run's items", len(result.Items), 2)
	b.post("/v1/cancel", `{"agent": "bot", "tool": "pay", "note": "none of these"}`, &result)
	must.DeepEqual(t, result.Items, []intent.BulkItem{{ID: "unwanted", Action: intent.Cancel, Why: "it ends as canceled, with no effect", Tool: "pay"}})
	f.WantCounts("wanted", 0, 0)

	b.post("/v1/agents/bot/resume", `{"note": "mended"}`, nil)
	a.until("wanted", intent.Succeeded)
	f.WantCounts("wanted", 1, 1)
	f.WantCounts("unwanted", 0, 0)
}

func TestARepairWritesTheControlsBack(t *testing.T) {
	f := newFleet(t, teststack.Own)
	p := f.startWithApprovers(fourEyes+", pay: "+patient, "daily: {tools: [pay, payout], sum: args.amount, max: 1000, window: 24h}")
	p.submit("early", "pay")
	p.until("early", intent.Succeeded)
	amended, half := p.submit("amended", "payout"), p.submit("half", "payout")
	must.NoError(t, f.Postgres.BackUp(t.Context(), "backup"))

	must.Equal(t, "the amendment", p.approve(annToken, amended.Case.ID, `, "args": {"amount": 7.5}`), http.StatusOK)
	p.until("amended", intent.Succeeded)
	must.Contain(t, string(f.Provider.Requests("amended")[0].Body), `"amount":7.5`)
	must.Equal(t, "the first approval", p.approve(annToken, half.Case.ID, ""), http.StatusOK)
	p.post("/v1/agents/bot/stop", `{"note": "enough"}`, nil)

	f.goBackTo("backup")
	f.awaitEvent(intent.EventLedgerRepaired, f.Namespace)
	p.awaitRestore(wire.Running)
	must.Equal(t, "the account", p.account(), "[{ 107.5 0 892.5}]")
	view := p.view("amended")
	must.Equal(t, "the amended intent", fmt.Sprint(string(view.Args), view.Differs), `{"amount":7.5,"order":"amended"}[amount]`)
	var open intent.Case
	p.Call(http.MethodGet, "/v1/cases/"+half.Case.ID, bobToken, "", &open)
	must.DeepEqual(t, open.ApprovedBy, []string{"ann"})
	must.Equal(t, "the second approval", p.approve(bobToken, half.Case.ID, ""), http.StatusOK)
	must.Equal(t, "what waits for the stopped agent", p.view("half").State, intent.Ready)
	var agents json.RawMessage
	p.Call(http.MethodGet, "/v1/agents", operatorToken, "", &agents)
	must.Contain(t, string(agents), `"stopped_by":"lead"`)
}

// The first release writes as these statements do: it sets none of the columns that it does not know.
func TestTheDatabaseRefusesTheFirstReleaseWhereItCouldWeakenAControl(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.startWithApprovers(fourEyes+", pay: "+patient+", plain: {http: {url: PAY}, approval: {}}", "daily: {tools: [pay], max: 1, window: 24h}")
	p.submit("spent", "pay")
	p.until("spent", intent.Succeeded)
	p.submit("over", "pay")
	p.submit("two", "payout")
	p.submit("plain", "plain")
	isRefused := func(sql string, args ...any) bool {
		tx := must.Get(f.Pool(t).Begin(t.Context()))(t)
		defer func() { must.NoError(t, tx.Rollback(t.Context())) }()
		_, err := tx.Exec(t.Context(), f.Expand(sql), args...)
		if err != nil {
			must.Contain(t, err.Error(), "this executor is too old")
		}
		return err != nil
	}
	const change = `UPDATE {schema}.intents SET version = version + 1 WHERE id = $1`
	const begin = `INSERT INTO {schema}.intents (created_at, updated_at, check_at, version, waits, id, agent, tool, run, state, code, reference, fingerprint, facts)
		VALUES (now(), now(), now(), 1, false, 'new', 'bot', $1, '', 'running', '', '', '', '')`
	for id, want := range map[string]bool{"spent": true, "over": true, "two": true, "plain": false} {
		must.Equal(t, "a change to "+id+" is refused", isRefused(change, id), want)
	}
	for tool, want := range map[string]bool{"pay": true, "payout": true, "plain": false} {
		must.Equal(t, "an attempt of "+tool+" is refused", isRefused(begin, tool), want)
	}
	p.post("/v1/agents/bot/stop", `{"note": "enough"}`, nil)
	must.Equal(t, "a stopped agent's attempt is refused", isRefused(begin, "plain"), true)
}

func TestArgumentsOfAnotherTypeOrWithNullsGetRoundNoControl(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.startWithApprovers(`payout: {http: {url: PAY}, approval: {role: risk, approvers: "args.abroad == true ? 2 : 1"}}, pay: {http: {url: PAY}, about: [args.order]}`,
		`daily: {tools: [pay], sum: "args.abroad == true ? args.amount : 0", per: "args.?iban.orValue('main')", max: 100, window: 24h}`)
	send := func(id, tool, more string) (view intent.View) {
		p.Call(http.MethodPost, "/v1/intents?wait=1m", agentToken, fmt.Sprintf(`{"id": %q, "tool": %q, "args": {"order": %[1]q, "amount": 100, %[3]s}}`, id, tool, more), &view)
		return view
	}
	must.Equal(t, "a text for the approvers", send("a", "payout", `"abroad": "true"`).State, intent.Failed)
	must.Equal(t, "a text for the sum", send("b", "pay", `"abroad": "true"`).State, intent.Held)
	must.Equal(t, "the first", send("c", "pay", `"abroad": true`).State, intent.Succeeded)
	must.Equal(t, "a null for the account", send("d", "pay", `"abroad": true, "iban": null`).State, intent.Held)
	must.Equal(t, "the effects", len(f.Provider.Ledger()), 1)

	send("erased", "pay", `"abroad": true, "iban": "DE89"`)
	p.post("/v1/erase", `{"about": "erased", "note": "on request"}`, nil)
	must.Equal(t, "the accounts that name an erased argument", f.Count("accounts WHERE per = 'DE89'"), 0)
	var page intent.Page[intent.BudgetView]
	p.Call(http.MethodGet, "/v1/budgets?per=DE89", operatorToken, "", &page)
	must.Equal(t, "what is left in it", page.Items[0].Accounts[0].Left, "0")
}
