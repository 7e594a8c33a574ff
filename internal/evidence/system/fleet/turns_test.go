package fleet_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// publishInTransaction writes n intents of an agent in one transaction. Their ids are the prefix and a number from 0.
func (f *fleet) publishInTransaction(agent, prefix, tool string, n int) {
	f.Exec(`SELECT {schema}.publish($1, json_build_object('id', $2::text || n, 'tool', $3::text, 'args', json_build_object('order', $2::text || n))::text)
		FROM generate_series(0, $4::int - 1) n`, agent, prefix, tool, n)
}

func (f *fleet) awaitCount(what string, want int) {
	f.T.Helper()
	teststack.Eventually(f.T, fmt.Sprint(want, " ", what), func() bool { return f.Count(what) == want })
}

func (f *fleet) hostWith(text string) *process {
	p := &process{servertest.Host(f.T, servertest.Config(f.T, f.Stack, strings.ReplaceAll(text, "PAY", `"`+f.Provider.URL()+`/pay"`)), server.Options{})}
	p.AwaitReady()
	return p
}

const threeAgents = `agents: {a: {tools: ['*']}, b: {tools: ['*']}, c: {tools: ['*']}}
operators: {lead: {token: ` + operatorToken + `, roles: [admin]}}
`

func TestAgentsAndToolsTakeTurnsInASharedLimit(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const shared = "{http: {url: PAY}, limits: {concurrency: 1, group: account}}"
	p := f.hostWith(threeAgents + "tools: {pay: " + shared + ", mail: " + shared + "}")
	p.operate("tools/pay/pause", `{"note":"to queue"}`)
	p.operate("tools/mail/pause", `{"note":"to queue"}`)
	f.publishInTransaction("a", "a", "pay", 40)
	f.publishInTransaction("b", "b", "pay", 3)
	f.publishInTransaction("c", "c", "mail", 3)
	f.awaitCount("intents", 46)
	f.Exec(`UPDATE {schema}.flows SET stopped = false, facts = '{}'`) // Both at once.
	f.awaitCount("intents WHERE state = 'succeeded'", 46)

	const began = `journal j WHERE state = 'running'`
	must.Equal(t, "calls of a before the last of the others",
		f.Count(began+` AND id LIKE 'a%' AND at < (SELECT max(at) FROM {schema}.journal WHERE state = 'running' AND id NOT LIKE 'a%')`), 3)
	must.Equal(t, "calls that began while another was under way", f.Count(began+` AND EXISTS (
		SELECT FROM {schema}.journal o JOIN {schema}.intents i USING (id) WHERE o.state = 'running' AND o.at < j.at AND i.updated_at > j.at)`), 0)
}

func TestAPlanTakesTurnsStepByStep(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.hostWith(threeAgents + "tools: {pay: {http: {url: PAY}, limits: {concurrency: 1}}}")
	p.operate("tools/pay/pause", `{"note":"to queue"}`)
	f.Exec(`SELECT {schema}.publish('a', json_build_object('id', 'plan', 'steps', json_agg(
		json_build_object('name', 's' || n, 'tool', 'pay', 'args', json_build_object('order', 's' || n))))::text) FROM generate_series(1, 10) n`)
	f.publishInTransaction("b", "b", "pay", 1)
	f.awaitCount("intents", 2)
	p.operate("tools/pay/resume", `{"note":"go"}`)
	f.awaitCount("intents WHERE state = 'succeeded'", 11)
	must.Equal(t, "steps before the other agent's call",
		f.Count(`journal WHERE state = 'running' AND id LIKE 'plan~%' AND at < (SELECT at FROM {schema}.journal WHERE state = 'running' AND id = 'b0')`), 1)
}

func TestSlowChecksOfOneAgentKeepNoOtherInTheQueue(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.hostWith(threeAgents + `tools: {pay: {http: {url: PAY}, input: {properties: {text: {pattern: "^(?=(a+)+$)"}}}}}`)
	for n := range 400 {
		must.Get(f.JS.PublishAsync(f.streams.IntentSubject("a"), fmt.Appendf(nil, `{"id": "a%d", "tool": "pay", "args": {"text": "%s!"}}`, n, strings.Repeat("a", 40))))(t)
	}
	must.Get(f.JS.Publish(t.Context(), f.streams.IntentSubject("b"), []byte(intentFor("b0", "pay"))))(t)
	p.until("b0", intent.Succeeded)
	if checked := f.Count("intents WHERE state = 'failed'"); checked >= 100 {
		t.Errorf("%d slow checks came before the other agent's intent", checked)
	}
	teststack.Eventually(t, "an intent that was recorded unchecked to be refused", func() bool {
		return f.Count("intents WHERE code = 'invalid_args' AND version > 1") > 0
	})
	must.Equal(t, "attempts of the slow agent", f.Count("journal WHERE state = 'running' AND id LIKE 'a%'"), 0)
}

func TestAWorkerPullsAgentsInTurn(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.hostWith(threeAgents + "workers: {billing: {token: " + billingToken + ", tools: [refund]}}")
	f.publishInTransaction("a", "a", "refund", 20)
	f.publishInTransaction("b", "b", "refund", 2)
	f.publishInTransaction("c", "c", "refund", 1)
	f.awaitCount("intents", 23)
	var ids []string
	teststack.Eventually(t, "seven jobs", func() bool {
		var work wire.Work
		p.Call(http.MethodPost, "/v1/work", billingToken, `{"most": 1, "tools": `+keyedRefund+`}`, &work)
		for _, job := range work.Jobs {
			ids = append(ids, job.ID)
		}
		return len(ids) == 7
	})
	must.Equal(t, "the jobs", strings.Join(ids, " "), "a0 b0 c0 a1 b1 a2 a3")
}

func TestARevokedAgentsBacklogEndsWithoutTheRate(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const tools = "tools: {pay: {http: {url: PAY}, limits: {rate: 1/h}}}"
	before := f.hostWith(threeAgents + tools)
	f.publishInTransaction("a", "a", "pay", 300)
	f.publishInTransaction("b", "b", "pay", 2)
	before.until("b1", intent.Ready)
	before.until("a0", intent.Succeeded)
	before.Kill()
	f.hostWith("agents: {b: {tools: [pay]}}\n" + tools)
	f.awaitCount("intents WHERE state = 'dead'", 299)
	must.Equal(t, "intents of b that wait", f.Count("intents WHERE state = 'ready'"), 2)
}

func TestALineRunsInTheOrderOfPublishing(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	// A line has the ids with one first letter and one number, but for its last digit.
	all := f.hostThree(`pay: {http: {url: PAY}, timeout: 2m, order_by: "args.order.substring(0, args.order.size() - 1)"}`)
	streamed, messages := many("s", "pay", 100)
	written, _ := many("w", "pay", 600) // A relay takes fewer at a time.
	f.publishInTransaction("bot", "w", "pay", len(written))
	f.publish(messages...)
	f.awaitCount("intents WHERE state = 'succeeded'", len(streamed)+len(written))
	for _, ids := range [][]string{streamed, written} {
		for i := 1; i < len(ids); i++ {
			if i%10 > 0 && f.Provider.Requests(ids[i])[0].Time.Before(f.Provider.Requests(ids[i-1])[0].Time) {
				t.Errorf("%s overtook %s", ids[i], ids[i-1])
			}
		}
	}
	all[0].noStatementFailed()
}
