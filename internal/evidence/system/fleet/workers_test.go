package fleet_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

const (
	billingToken = "billing-0123456789abcdef"
	spareToken   = "spare-0123456789abcdef"

	workersConfig = `
workers:
  billing: {token: ` + billingToken + `, tools: [refund, payout, back]}
  spare: {token: ` + spareToken + `, tools: [refund, payout, note]}
agents: {bot: {token: ` + agentToken + `, tools: ['*'], runs: [note, payout]}}
operators: {lead: {token: ` + operatorToken + `, roles: [admin]}}
tools:
  payout: {worker: billing, approval: {}}
  wire: {http: {url: "http://127.0.0.1:1/never"}, same_effect: {key: args.order, group: money}}
`
	keyedRefund = `{"refund": {"timeout": "1m", "idempotency": {"retention": "1h"}, "retry": {"initial": "10ms"}}}`
)

func (f *fleet) startForWorkers() *process {
	p := &process{servertest.Host(f.T, servertest.Config(f.T, f.Stack, workersConfig), server.Options{})}
	p.AwaitReady()
	return p
}

func (p *process) pull(token, tools, wait string) []wire.Job {
	p.T.Helper()
	var work wire.Work
	must.Equal(p.T, "asking for work", p.Call(http.MethodPost, "/v1/work?wait="+wait, token, `{"most": 4, "tools": `+tools+`}`, &work), http.StatusOK)
	return work.Jobs
}

func (p *process) awaitJob(token, tools string) wire.Job {
	p.T.Helper()
	var jobs []wire.Job
	teststack.Eventually(p.T, "a job", func() bool {
		jobs = p.pull(token, tools, "1s")
		return len(jobs) > 0
	})
	must.Equal(p.T, "jobs", len(jobs), 1)
	return jobs[0]
}

// answer returns why the answer was refused, if it was. fields are its JSON members besides the receipt.
func (p *process) answer(token string, job wire.Job, fields string) string {
	p.T.Helper()
	var taken wire.TakenAnswers
	body := fmt.Sprintf(`{"answers": [{"receipt": %q, %s}]}`, job.Receipt, fields)
	must.Equal(p.T, "answering", p.Call(http.MethodPost, "/v1/work/answers", token, body, &taken), http.StatusOK)
	return taken.Items[0].Refused
}

func (p *process) guard(tools, message string) (guarded wire.Guarded, status int) {
	p.T.Helper()
	status = p.Call(http.MethodPost, "/v1/guard?wait=1s", agentToken, `{"tools": `+tools+`, "intent": `+message+`}`, &guarded)
	return guarded, status
}

func (p *process) awaitGuardsJob(tools, message string) wire.Job {
	p.T.Helper()
	var guarded wire.Guarded
	teststack.Eventually(p.T, "the guard's job", func() bool {
		guarded, _ = p.guard(tools, message)
		return guarded.Job != nil
	})
	return *guarded.Job
}

func TestAnIntentWaitsForAWorkerWhichMayAnswerAnyExecutor(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	first, second := f.startForWorkers(), f.startForWorkers()
	const large = `{"id": "a", "tool": "refund", "args": {"n": 12345678901234567890}}`
	first.Call(http.MethodPost, "/v1/intents", agentToken, large, nil)
	must.Equal(t, "attempts with no worker", first.until("a", intent.Ready).Attempts, 0)

	lost := second.awaitJob(billingToken, keyedRefund)
	must.Contain(t, string(lost.Args), "12345678901234567890")
	must.Equal(t, "jobs for another worker meanwhile", len(first.pull(spareToken, keyedRefund, "0s")), 0)
	must.Contain(t, first.answer(spareToken, lost, `"verdict": "semantic"`), "given to another")
	must.Equal(t, "the refusal", first.answer(billingToken, lost, `"verdict": "unknown"`), "")

	again := first.awaitJob(spareToken, keyedRefund)
	must.Equal(t, "the second attempt's key", again.Key, lost.Key)
	second.answer(spareToken, again, `"verdict": "succeeded", "result": {"id": "re_1"}, "reference": "re_1"`)
	second.answer(spareToken, again, `"verdict": "semantic"`)
	must.Equal(t, "the result", string(first.until("a", intent.Succeeded).Result), `{"id":"re_1"}`)
	must.Equal(t, "the warrants", first.warrants("a"), "first same_key")
}

func TestAWorkerThatDiesLeavesADoubtWhichNoDeclarationLoosens(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	p.submit("a", "refund")
	job := p.awaitJob(billingToken, `{"refund": {"timeout": "100ms"}}`)
	p.until("a", intent.Unknown)
	for _, looser := range []string{keyedRefund, `{"refund": {"effect": "read"}}`} {
		p.pull(billingToken, looser, "0s")
		p.post("/v1/recover", `{"ids": ["a"], "note": "try"}`, nil)
		must.Equal(t, "jobs under "+looser, len(p.pull(billingToken, looser, "200ms")), 0)
	}
	p.answer(billingToken, job, `"verdict": "succeeded", "result_truncated": true`)
	// A slow commit may have left an attempt before this one unsent.
	must.Equal(t, "the last attempt", p.until("a", intent.Succeeded).Attempts, job.Attempt)
}

func TestAWorkerLooksUpAndUndoes(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	const tools = `{"back": {}, "refund": {"lookup": {"every": "10ms"}, "undo": {"tool": "back", "args": {"of": "{{ result.id }}"}, "automatic_when": "true"}}}`
	p.submit("a", "refund")
	p.answer(billingToken, p.awaitJob(billingToken, tools), `"verdict": "unknown"`)
	lookup := p.awaitJob(billingToken, tools)
	must.Equal(t, "the job", lookup.Kind, "lookup")
	must.Contain(t, p.answer(billingToken, lookup, `"verdict": "succeeded"`), `needs a "finding"`)
	p.answer(billingToken, lookup, `"finding": "found", "result": {"id": "re_1"}`)
	p.post("/v1/intents/a/undo", `{}`, nil)
	undo := p.awaitJob(billingToken, tools)
	must.Equal(t, "the undo", undo.Tool+" "+string(undo.Args), `back {"of":"re_1"}`)
}

func TestTheFileWinsOverCode(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	const tools = `{"payout": {"approval": {"when": "false"}}}`
	guarded, status := p.guard(tools, intentFor("a", "payout"))
	if status != http.StatusOK || guarded.Job != nil || guarded.View.State != intent.Held {
		t.Fatalf("status %d: %+v", status, guarded)
	}
	p.post("/v1/cases/"+guarded.View.Case.ID+"/decision", `{"decision": "approve", "note": "fine"}`, nil)
	var view intent.View
	p.Call(http.MethodGet, "/v1/intents/a?wait=1m&until=actionable", agentToken, "", &view)
	must.Equal(t, "the state once it is approved", view.State, intent.Ready)
	p.answer(agentToken, p.awaitGuardsJob(tools, intentFor("a", "payout")), `"verdict": "succeeded", "result": 7`)
	guarded, _ = p.guard(tools, intentFor("a", "payout"))
	if guarded.Job != nil || string(guarded.View.Result) != "7" {
		t.Errorf("called again, it gets %+v", guarded)
	}
}

func TestAGuardDoesNotChooseTheOwnerOfAWorkersTool(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	p.pull(billingToken, `{"payout": {"owner": {"role": "finance"}}}`, "0s")
	p.guard(`{"payout": {"owner": {"role": "nobody"}}}`, intentFor("a", "payout"))
	var tools intent.Page[intent.ToolView]
	p.Call(http.MethodGet, "/v1/tools", operatorToken, "", &tools)
	must.Equal(t, "the owner of "+tools.Items[0].Name, tools.Items[0].Owner, "finance")
}

func TestAGuardGoesByItsOwnContractBesideAWorkers(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	const keyed = `{"note": {"idempotency": {"retention": "1h"}, "retry": {"initial": "10ms"}}}`
	p.pull(spareToken, `{"note": {}}`, "0s")
	p.answer(agentToken, p.awaitGuardsJob(keyed, intentFor("a", "note")), `"verdict": "unknown"`)
	must.Equal(t, "the next attempt", p.awaitGuardsJob(keyed, intentFor("a", "note")).Attempt, 2)
}

func TestAGuardFinishesTheTwinThatItsAgentLeft(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	const tools = `{"note": {"timeout": "100ms", "idempotency": {"retention": "1h"}, "same_effect": {"key": "args.order"}}}`
	const replanned = `{"id": "b", "tool": "note", "args": {"order": "a", "amount": 100}}`
	crashed := p.awaitGuardsJob(tools, intentFor("a", "note"))
	job := p.awaitGuardsJob(tools, replanned)
	must.Equal(t, "the job", job.ID+" "+job.Key, "a "+crashed.Key)
	p.answer(agentToken, job, `"verdict": "succeeded", "result": 7`)
	var view intent.View
	p.Call(http.MethodGet, "/v1/intents/b?wait=1m&until=settled", agentToken, "", &view)
	must.Equal(t, "the duplicate", fmt.Sprint(view.State, " ", view.Next, " ", string(view.Result)), "duplicate use_result 7")
}

func TestArgumentsThatBreakADeclaredSchemaMakeNoJob(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	guarded, _ := p.guard(`{"note": {"input": {"type": "object", "required": ["text"]}}}`, intentFor("a", "note"))
	if guarded.Job != nil || guarded.View.Error.Code != intent.CodeInvalidArgs {
		t.Errorf("it gets %+v", guarded)
	}
}

func TestADeclarationReachesNothingOfAnothers(t *testing.T) {
	p := newFleet(t, teststack.Shared).startForWorkers()
	for _, c := range []struct{ token, tools, want string }{
		{agentToken, `{"note": {}}`, `may not run the tool "note"`},
		{operatorToken, `{"refund": {}}`, "may run no tool"},
		{spareToken, `{"back": {}}`, `may not run the tool "back"`},
		{spareToken, `{"payout": {}}`, "another worker"},
		{billingToken, `{"wire": {}}`, "Semel call the tool"},
		{billingToken, `{"refund": {"undo": {"tool": "wire"}}}`, "cannot make that an undo"},
		{billingToken, `{"refund": {"same_effect": {"key": "args.order", "group": "money"}}}`, "cannot join"},
		{billingToken, `{"refund": {"http": {"url": "http://127.0.0.1:1"}}}`, `tools.refund: unknown key "http"`},
		{billingToken, `{"refund": {"timeout": "soon"}}`, "tools.refund.timeout"},
		{billingToken, `[]`, "must be an object"},
	} {
		var problem wire.Problem
		reply := must.Get(servertest.Send(t.Context(), http.MethodPost, p.URL+"/v1/work", c.token, `{"most": 1, "tools": `+c.tools+`}`))(t)
		must.NoError(t, json.Unmarshal(reply.Body, &problem))
		must.Contain(t, problem.Detail, c.want)
	}
	p.pull(billingToken, `{"refund": {"description": "${PATH} $${PATH}"}}`, "0s")
	var tools intent.Page[intent.ToolView]
	p.Call(http.MethodGet, "/v1/tools", agentToken, "", &tools)
	must.Equal(t, "the description", tools.Items[0].Description, "${PATH} $${PATH}")
	must.Equal(t, "a worker's reading", p.Call(http.MethodGet, "/v1/intents", billingToken, "", nil), http.StatusForbidden)
}
