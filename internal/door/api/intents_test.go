package api_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestOddIDsWorkPercentEncoded(t *testing.T) {
	d := newSite(t).start(gated)
	for _, id := range []string{"/", "a/explain", "a//b/", ".", "..", "../x", "50%", "%2F", "a b+c?d#e", "订单/7"} {
		d.rest(intentFor(id, "gated"), intent.Held)
		path := "/v1/intents/" + url.PathEscape(id)
		for _, spelling := range []string{path, strings.ReplaceAll(path, ".", "%2E")} {
			must.Equal(t, "the id", as[intent.View](d.call("bot", "GET "+spelling, ""), 200).ID, id)
		}
		must.Equal(t, "the id explained", as[intent.Explanation](d.call("bot", "GET "+path+"/explain", ""), 200).Intent.ID, id)
		must.Equal(t, "once canceled", as[intent.View](d.call("bot", "POST "+path+"/cancel", ""), 200).State, intent.Failed)
	}
}

func TestValuesGoOutAsTheyCame(t *testing.T) {
	d := newSite(t).start(pay)
	const args, result = `{"order":"a","n":9007199254740993,"text":"<a>&\u0000"}`, `{"n":12345678901234567890.10,"text":"<b>&"}`
	d.Provider.Script("a", faulty.AnswerAfter(200, result))
	body := `{"id":"a","tool":"pay","args":` + args + `}`
	for _, got := range []reply{d.call("bot", "POST /v1/intents?wait=1m", body), d.call("bot", "GET /v1/intents/a", ""), d.call("bot", "GET /v1/intents", "")} {
		must.Contain(t, string(got.body), args)
		must.Contain(t, string(got.body), result)
	}
}

func TestListsFilterAndPage(t *testing.T) {
	d := newSite(t).start(pay, gated, `mail: {USUAL, reference: response.body.id}`)
	d.rest(`{"id":"a","tool":"pay","run":"r","args":{"order":"a"}}`, intent.Succeeded)
	b := d.rest(intentFor("b", "gated"), intent.Held)
	c := d.rest(intentFor("c", "mail"), intent.Succeeded)
	d.rest(`{"id":"d","tool":"pay","run":"r","args":{"order":"a"}}`, intent.Duplicate)
	as[intent.View](d.call("peer", "POST /v1/intents?wait=1m", intentFor("e", "nothing")), 200)
	at := b.CreatedAt.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano) // with a plus that is not escaped
	for query, want := range map[string]string{
		"": "e d c b a", "state=held,failed,held": "e b", "tool=pay": "d a", "agent=peer": "e", "run=r&state=succeeded": "a",
		"reference=" + c.Reference: "c", "since=" + at: "e d c b", "until=" + at: "a",
	} {
		var all []intent.View
		for cursor, more := "", true; more; more = cursor != "" {
			page := as[intent.Page[intent.View]](d.call("boss", "GET /v1/intents?limit=2&cursor="+cursor+"&"+query, ""), 200)
			all, cursor = append(all, page.Items...), page.Next
		}
		must.Equal(t, query, join(all, func(v intent.View) string { return v.ID }), want)
	}
	twin := as[intent.Page[intent.View]](d.call("bot", "GET /v1/intents?state=duplicate", ""), 200).Items[0]
	must.Equal(t, "a listed duplicate's result", string(twin.Result), string(d.view("a", "").Result))
}

func TestExplain(t *testing.T) {
	d := newSite(t).start(`keyed: {USUAL, approval: {role: finance}, idempotency: {header: Idempotency-Key, retention: 1h}}`)
	explain := func() intent.Explanation {
		return as[intent.Explanation](d.call("bot", "GET /v1/intents/a/explain", ""), 200)
	}
	d.Provider.Script("a", faulty.Refuse(429), faulty.LoseReply)
	held := d.rest(intentFor("a", "keyed"), intent.Held)
	must.Contain(t, explain().Waiting, "the role finance is to decide "+held.Case.ID)
	as[intent.Case](d.call("lead", "POST /v1/cases/"+held.Case.ID+"/decision", `{"decision":"approve","note":"the item came back","result":null}`), 200)
	d.ends("a", intent.Succeeded)
	d.WantCounts("a", 3, 1)

	e := explain()
	must.Equal(t, "approvals", join(e.Authorized.Approvals, func(a intent.Approval) string { return a.By + ": " + a.Note }), "lead: the item came back")
	must.Equal(t, "attempts", join(e.Attempts, func(a intent.Attempt) string { return fmt.Sprintf("%d/%s/%s/%d", a.N, a.Warrant, a.Verdict, a.Status) }),
		"1/first/transient/429 2/not_executed/unknown/0 3/same_key/succeeded/200")
	for i, because := range []string{"no earlier attempt", "attempt 1 was refused", "same key"} {
		must.Contain(t, e.Attempts[i].Because, because)
		must.Equal(t, "the key", e.Attempts[i].Key, d.Provider.Requests("a")[i].Header.Get("Idempotency-Key"))
	}
	must.Equal(t, "evidence", join(e.Evidence, func(e intent.Evidence) string { return string(e.Source) + "/" + e.Finding }), "response/transient response/unknown response/succeeded")
	must.Contain(t, join(e.History, func(h intent.Happening) string { return h.What }), "decided as approve: the item came back")
	must.Equal(t, "waiting", e.Waiting, "")
}

func TestWhatIsPrunedKeepsItsAnswer(t *testing.T) {
	d := newSite(t).start(pay)
	d.rest(intentFor("a", "pay"), intent.Succeeded)
	as[intent.PlanView](d.call("bot", "POST /v1/plans?wait=1m", `{"id":"p","steps":[{"name":"s","tool":"pay"}]}`), 200)
	d.Exec(`UPDATE {schema}.dedupe SET final_state = 'succeeded'; TRUNCATE {schema}.intents, {schema}.plans, {schema}.payloads, {schema}.journal`)
	view := as[intent.Explanation](d.call("bot", "GET /v1/intents/a/explain", ""), 200).Intent
	must.Equal(t, "a pruned success", view.Pruned && view.State == intent.Succeeded && d.view("p~s", "").Pruned, true)
	must.Equal(t, "a pruned plan", as[intent.PlanView](d.call("bot", "GET /v1/plans/p", ""), 200).Pruned, true)
	for _, request := range [][2]string{{"peer", "GET /v1/intents/a"}, {"bot", "GET /v1/intents/p"}, {"bot", "GET /v1/plans/a"}} {
		d.call(request[0], request[1], "").refused(404, "not_found", "there is no")
	}
}

func TestAPlanIsResumedAndUndone(t *testing.T) {
	d := newSite(t).start(`pay: {USUAL, undo: {tool: void, args: {order: "undo-{{ args.order }}"}, automatic_when: "true"}}`, `void: {USUAL}`)
	move := func(path, body string, want intent.PlanState) {
		t.Helper()
		must.Equal(t, path, as[intent.PlanView](d.call("bot", "POST /v1/plans"+path+"?wait=1m", body), 200).State, want)
	}
	d.Provider.Script("b", faulty.Refuse(422))
	move("", `{"id":"p","steps":[{"name":"a","tool":"pay","args":{"order":"a"}},{"name":"b","tool":"pay","args":{"order":"b"}}]}`, intent.PlanStalled)
	d.call("bot", "POST /v1/plans/p/resume", `{"replaces":"p~z"}`).refused(409, "conflict", "not a step")
	move("/p/resume", `{"replaces":"p~b","args":{"order":"c"}}`, intent.PlanSucceeded)
	move("/p/undo", `{"note":"returned"}`, intent.PlanUndone)
	must.Equal(t, "effects", join(d.Provider.Ledger(), func(e faulty.Effect) string { return e.Order }), "a c undo-c undo-a")
}

func TestToolsOfTheWholeFleet(t *testing.T) {
	s := newSite(t)
	s.start(`gated: {USUAL, approval: {role: finance}, idempotency: {header: Idempotency-Key, retention: 24h}}`).rest(intentFor("a", "gated"), intent.Held)
	d := s.start(pay)
	list := func(who string) string {
		return join(as[intent.Page[intent.ToolView]](d.call(who, "GET /v1/tools", ""), 200).Items, func(v intent.ToolView) string {
			if v.Contract == nil {
				return v.Name + v.Owner + "/" + v.Effect
			}
			return fmt.Sprintf("%s/%s/%s/%s/%v", v.Name, v.Owner, v.Contract.Timeout, v.Contract.Retention, v.Counts)
		})
	}
	must.Equal(t, "for an agent", list("bot"), "gated/write pay/write")
	must.Equal(t, "for a narrow agent", list("narrow"), "pay/write")
	must.Equal(t, "for an operator", list("helpdesk"), "gated/finance/1m/24h/map[held:1] pay/finance/1m//map[]")
}

func TestCasesFilterAndEscalate(t *testing.T) {
	d := newSite(t).start(pay, gated, `hasty: {http: {url: "PROVIDER/pay"}, approval: {role: finance}, owner: {role: finance, review_within: 1s, escalate_to: admin}}`)
	list := func(query string) string {
		return join(as[intent.Page[intent.Case]](d.call("helpdesk", "GET /v1/cases?"+query, ""), 200).Items, func(c intent.Case) string { return c.Subject })
	}
	d.Provider.Script("b", faulty.LoseReply)
	a := d.rest(intentFor("a", "gated"), intent.Held)
	d.rest(intentFor("b", "pay"), intent.Unknown)
	d.rest(intentFor("c", "hasty"), intent.Held)
	teststack.Eventually(t, "the case to be escalated", func() bool { return list("role=admin") == "c" })
	next := as[intent.Page[intent.Case]](d.call("helpdesk", "GET /v1/cases?limit=1", ""), 200).Next
	for query, want := range map[string]string{"": "a b c", "cursor=" + next: "b c", "role=finance": "a b c", "kind=approval": "a c",
		"tool=pay": "b", "subject=a": "a", "overdue=true": "c", "overdue=false": "a b", "closed=true": ""} {
		must.Equal(t, query, list(query), want)
	}
	closed := as[intent.Case](d.call("lead", "POST /v1/cases/"+a.Case.ID+"/decision", `{"decision":"deny","note":"no"}`), 200)
	must.Equal(t, "the closing", *closed.Closed, *as[intent.Case](d.call("boss", "GET /v1/cases/"+a.Case.ID, ""), 200).Closed)
	must.Equal(t, "closed, and open", list("closed=true")+"; "+list(""), "a; b c")
}
