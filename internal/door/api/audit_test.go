package api_test

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

// listAll follows a list to its end, in small pages.
func listAll[T any](d *door, who, path string) (all []T) {
	d.T.Helper()
	for cursor, more := "", true; more; more = cursor != "" {
		page := as[intent.Page[T]](d.call(who, "GET "+path+"&limit=2&cursor="+cursor, ""), 200)
		all, cursor = append(all, page.Items...), page.Next
	}
	return all
}

func (d *door) acts(who, query string) string {
	d.T.Helper()
	return join(listAll[intent.Act](d, who, "/v1/audit?"+query), func(a intent.Act) string { return a.Action + ":" + a.Subject })
}

// unaudited has the routes that take a POST, and leave no entry here.
var unaudited = []string{
	"/v1/intents", "/v1/plans", "/v1/work", "/v1/work/answers", "/v1/guard", "/v1/hooks/{tool}", // No operator may use these.
	"/v1/restore/accept", // It needs a ledger that has stopped, as in TestWhenBothStoresForgetAnAdminMustAccept.
	"/v1/erase",          // TestAnErasureLeavesNoCopyAndNoRestoreBringsOneBack counts its entries.
}

func TestEveryRouteOfAnOperatorLeavesAnEntry(t *testing.T) {
	d := newSite(t).start(gated, `pay: {USUAL, breaker: false, undo: {tool: gated, args: {order: back}}}`,
		`keyed: {USUAL, idempotency: {header: Idempotency-Key, retention: 1h}}`)
	held, canceled := d.rest(intentFor("held", "gated"), intent.Held), d.rest(intentFor("canceled", "gated"), intent.Held)
	d.rest(intentFor("selected", "gated"), intent.Held)
	d.kill("replayed", "discarded")
	d.rest(intentFor("undone", "pay"), intent.Succeeded)
	d.Provider.Script("recovered", faulty.LoseReply, faulty.Refuse(503), faulty.Refuse(503), faulty.Refuse(503))
	d.rest(intentFor("recovered", "keyed"), intent.Unknown)
	for _, id := range []string{"resumed", "abandoned"} {
		d.Provider.Script(id, faulty.Refuse(422))
		as[intent.PlanView](d.call("bot", "POST /v1/plans?wait=1m", fmt.Sprintf(`{"id":%q,"steps":[{"name":"a","tool":"pay","args":{"order":%[1]q}}]}`, id)), 200)
	}
	d.Exec(`INSERT INTO {schema}.dead_letters (id, received_at, agent, subject, reason, body) VALUES ('letter', now(), 'bot', '', 'old', '{')`)

	var used []string
	for i, step := range []struct{ who, path, fields, want string }{
		{"lead", "/v1/cases/" + held.Case.ID + "/decision", `"decision":"approve",`, "approve:held"},
		{"lead", "/v1/intents/" + canceled.ID + "/cancel", ``, "cancel:canceled"},
		{"lead", "/v1/intents/undone/undo", ``, "undo:undone"},
		{"lead", "/v1/plans/resumed/resume", `"replaces":"resumed~a","args":{"order":"better"},`, "resume_plan:resumed"},
		{"lead", "/v1/plans/abandoned/undo", ``, "undo_plan:abandoned"},
		{"lead", "/v1/dead/replay", `"ids":["replayed"],`, "replay:replayed"},
		{"lead", "/v1/dead/discard", `"ids":["discarded"],`, "discard:discarded"},
		{"boss", "/v1/dead/discard", `"ids":["letter"],`, "discard:letter"},
		{"lead", "/v1/recover", `"ids":["recovered"],"limit":1,`, "recover:recovered"},
		{"lead", "/v1/dead/import", messages(intentFor("imported", "pay")) + `,`, "import:imported"},
		{"lead", "/v1/tools/pay/reconcile", `"apply":true,"rows":[{"id":"imported","reference":"r1"}],`, "reconcile:imported"},
		{"lead", "/v1/cancel", `"ids":["selected"],`, "cancel:selected"},
		{"boss", "/v1/agents/bot/stop", ``, "stop_agent:bot"},
		{"boss", "/v1/agents/bot/resume", ``, "resume_agent:bot"},
		{"lead", "/v1/tools/pay/pause", ``, "pause_tool:pay"},
		{"lead", "/v1/tools/pay/resume", ``, "resume_tool:pay"},
	} {
		note := fmt.Sprint("step ", i)
		body := fmt.Sprintf(`{%s"note":%q}`, step.fields, note)
		d.call("helpdesk", "POST "+step.path, body) // It lacks the role.
		d.call(step.who, "POST "+step.path, `{"dry_run":true,`+body[1:])
		must.Equal(t, "entries before "+step.want, d.Count("audit"), i)
		for range 2 {
			as[any](d.call(step.who, "POST "+step.path, body), 200, 202)
			must.Equal(t, "entries after "+step.want, d.Count("audit"), i+1)
		}
		last := as[intent.Page[intent.Act]](d.call("helpdesk", "GET /v1/audit?limit=1", ""), 200).Items[0]
		must.Equal(t, "the entry", fmt.Sprint(last.Action, ":", last.Subject, " ", last.Operator, " ", last.Note), step.want+" "+step.who+" "+note)
		used = append(used, step.path)
	}
	for path, item := range d.contract.paths {
		pattern := regexp.MustCompile("^" + segment.ReplaceAllString(path, "[^/]+") + "$")
		if item.(map[string]any)["post"] != nil && !slices.Contains(unaudited, path) && !slices.ContainsFunc(used, pattern.MatchString) {
			t.Errorf("nothing shows that POST %s leaves an entry in the audit trail; add a step for it here", path)
		}
	}
}

func TestAboutFindsIntentsAndEntries(t *testing.T) {
	d := newSite(t).start(gated, `mail: {USUAL, about: [args.customer, args.to], approval: {when: "has(args.hold)"},
		input: {type: object, properties: {order: {type: string}}}, same_effect: {key: args.order}, undo: {tool: gated, args: {order: back}}}`)
	long := strings.Repeat("é", 300)
	send := func(id, args string, state intent.State) intent.View {
		return d.rest(fmt.Sprintf(`{"id":%q,"tool":"mail","args":{%s}}`, id, args), state)
	}
	first := send("first", `"order":"a","customer":1042.0,"to":["Jo <JO@Example.com>","jo@example.com",null,{}]`, intent.Succeeded)
	must.Equal(t, "the values", strings.Join(first.About, " "), "1042 jo@example.com")
	must.Equal(t, "the time of its effect", first.SucceededAt, first.UpdatedAt)
	send("twin", `"order":"a","customer":"1042"`, intent.Duplicate)
	send("invalid", `"order":7,"customer":1042`, intent.Failed)
	send("nobody", `"order":"b"`, intent.Succeeded)
	send("long", `"order":"c","customer":"`+long+`1"`, intent.Succeeded)
	held := send("held", `"order":"d","hold":true,"to":"jo@example.com, al@example.com"`, intent.Held)
	as[intent.Case](d.call("lead", "POST /v1/cases/"+held.Case.ID+"/decision", `{"decision":"approve","note":"fine"}`), 200)
	d.ends("held", intent.Succeeded)
	must.Equal(t, "its approvers", strings.Join(d.view("held", "").Approvers, " "), "lead")
	between := d.view("held", "").UpdatedAt.Format(time.RFC3339Nano)
	as[intent.View](d.call("lead", "POST /v1/intents/first/undo", ""), 200)
	must.Equal(t, "the time of its effect, after a change", d.view("first", "").SucceededAt, first.SucceededAt)
	as[intent.ToolStatus](d.call("lead", "POST /v1/tools/gated/pause", `{"note":"stop"}`), 200)
	as[intent.View](d.call("bot", "POST /v1/intents/"+d.rest(intentFor("own", "gated"), intent.Held).ID+"/cancel", ""), 200)

	for query, want := range map[string]string{
		"1042": "first~undo invalid twin first", "1042.0&state=failed,duplicate": "invalid twin", "1042&tool=gated": "first~undo", "104": "",
		url.QueryEscape("J <Jo@example.COM>"): "first~undo held first", "al@example.com": "held", "%00": "",
		url.QueryEscape(long + "1"): "long", url.QueryEscape(long + "2"): "",
	} {
		must.Equal(t, "about="+query, join(listAll[intent.View](d, "boss", "/v1/intents?about="+query), func(v intent.View) string { return v.ID }), want)
	}
	must.Equal(t, "those of a limited operator's tool", len(listAll[intent.View](d, "mailroom", "/v1/intents?about=1042")), 3)
	must.Equal(t, "another agent's", len(listAll[intent.View](d, "peer", "/v1/intents?about=1042")), 0)

	for query, want := range map[string]string{
		"operator=lead": "pause_tool:gated undo:first approve:held", "operator=boss": "", "agent=bot": "undo:first approve:held", "tool=gated": "pause_tool:gated",
		"about=JO@example.com": "undo:first approve:held", "about=1042": "undo:first", "about=1042&tool=gated": "",
		"since=" + between: "pause_tool:gated undo:first", "until=" + between + "&about=jo@example.com": "approve:held",
	} {
		must.Equal(t, query, d.acts("helpdesk", query), want)
	}
	must.Equal(t, "a limited operator's", d.acts("mailroom", ""), "undo:first approve:held")
	must.Equal(t, "a limited operator's, by about", d.acts("mailroom", "about=1042"), "undo:first")
	must.Equal(t, "a limited operator's, of another tool", d.acts("mailroom", "tool=gated"), "")
	d.call("bot", "GET /v1/audit", "").refused(403, "forbidden", "operators")
	must.Equal(t, "entries that hold a value", d.Count("audit a WHERE a::text LIKE '%example.com%'"), 0)
}
