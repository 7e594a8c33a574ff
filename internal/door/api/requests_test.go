package api_test

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestWhoMayDoWhat(t *testing.T) {
	d := newSite(t).start(pay, gated)
	held := d.rest(intentFor("a", "gated"), intent.Held)
	as[intent.PlanView](d.call("bot", "POST /v1/plans?wait=1m", `{"id":"p","steps":[{"name":"s","tool":"gated"}]}`), 200)

	for path, item := range d.contract.paths {
		for method, operation := range item.(map[string]any) {
			request := strings.ToUpper(method) + " " + segment.ReplaceAllString(path, "a")
			if !strings.HasPrefix(path, "/v1/") {
				must.Equal(t, request, d.call("", request, "").status, 200)
				continue
			}
			if strings.HasPrefix(path, "/v1/hooks/") { // A signature stands in for a token.
				d.call("", request, "{}").refused(404, "not_found", "has a webhook")
				continue
			}
			d.call("", request, "{}").refused(401, "unauthorized", "Authorization: Bearer")
			d.call("stranger", request, "{}").refused(401, "unauthorized", "no agent, worker or operator")
			forOperators := regexp.MustCompile(`^/v1/(agents|audit|budgets|cancel|cases|dead|erase|recover|restore|tools/)`).MatchString(path)
			must.Equal(t, request+" is said to be for operators", operation.(map[string]any)["description"] == "For operators.", forOperators)
			if forOperators {
				d.call("bot", request, "{}").refused(403, "forbidden", "for operators")
			}
		}
	}
	d.call("lead", "POST /v1/intents", intentFor("b", "pay")).refused(403, "forbidden", "only agents submit")
	d.call("lead", "POST /v1/plans", "{}").refused(403, "forbidden", "only agents submit")
	for _, request := range []string{"GET /v1/intents/a?wait=1m", "GET /v1/intents/a/explain", "POST /v1/intents/a/cancel", "POST /v1/intents/a/undo", "GET /v1/plans/p", "POST /v1/plans/p/undo"} {
		d.call("peer", request, "").refused(404, "not_found", "there is no")
	}
	d.call("peer", "POST /v1/plans/p/resume", `{"replaces":"p~s"}`).refused(404, "not_found", "there is no plan")
	for _, query := range []string{"", "?agent=bot"} {
		must.Equal(t, "another agent's list", len(as[intent.Page[intent.View]](d.call("peer", "GET /v1/intents"+query, ""), 200).Items), 0)
	}
	must.Equal(t, "what differs", strings.Join(as[wire.Problem](d.call("peer", "POST /v1/intents?wait=1m", intentFor("a", "gated")), 409).Differs, " "), "agent")
	d.call("helpdesk", "POST /v1/intents/a/cancel", "").refused(403, "forbidden", "finance")
	d.call("helpdesk", "POST /v1/cases/"+held.Case.ID+"/decision", `{"decision":"approve","note":"n"}`).refused(403, "forbidden", "finance")
	must.Equal(t, "the state", d.view("a", "").State, intent.Held)
	d.WantCounts("a", 0, 0)
}

func TestBadRequestsNameTheirCure(t *testing.T) {
	d := newSite(t).start(pay)
	for _, c := range []struct{ request, body, code, words string }{
		{"POST /v1/intents", `{"id":"p","steps":[{"name":"s","tool":"pay"}]}`, "unreadable", "POST /v1/plans"},
		{"POST /v1/plans", intentFor("a", "pay"), "unreadable", "POST /v1/intents"},
		{"POST /v1/intents", "", "unreadable", "empty"},
		{"POST /v1/intents?wait=5", intentFor("a", "pay"), "unreadable", "such as 30s"},
		{"POST /v1/intents?wait=6m", intentFor("a", "pay"), "unreadable", "at most 5m"},
		{"POST /v1/intents?wiat=5s", intentFor("a", "pay"), "unreadable", "wait"},
		{"POST /v1/intents?until=final", intentFor("a", "pay"), "unreadable", "add wait"},
		{"POST /v1/plans/p/resume", `{"args":{}}`, "unreadable", "replaces"},
		{"GET /v1/intents/a?wait=1s&until=2030-01-01T00:00:00Z", "", "unreadable", `"final"`},
		{"GET /v1/intents?until=final", "", "unreadable", "RFC 3339"},
		{"GET /v1/intents?limit=1001", "", "unreadable", "1 to 1000"},
		{"GET /v1/intents?tool=a&tool=b", "", "unreadable", "repeated"},
		{"GET /v1/intents?tool=%zz", "", "unreadable", "percent-encode"},
		{"GET /v1/intents?tool=%00", "", "invalid", "control character"},
		{"GET /v1/intents?run=%ff", "", "invalid", "UTF-8"},
		{"GET /v1/intents?state=done", "", "invalid", "succeeded"},
		{"GET /v1/intents?cursor=abc", "", "invalid", "`next`"},
		{"GET /v1/tools?limit=1", "", "unreadable", "takes none"},
		{"GET /v1/cases?overdue=maybe", "", "unreadable", "true or false"},
		{"GET /v1/cases?kind=odd", "", "invalid", "unknown_outcome"},
		{"GET /v1/dead?code=odd", "", "invalid", "exhausted"},
		{"POST /v1/dead/replay", "", "invalid", "nothing is selected"},
		{"POST /v1/dead/replay", `{"note":"n","all":false,"ids":null}`, "invalid", "nothing is selected"},
		{"POST /v1/dead/replay", "\ufeff{\"all\":true}\r\n", "invalid", "a note is required"},
		{"POST /v1/dead/replay", "\xff\xfe{\x00}\x00", "unreadable", "UTF-16"},
		{"POST /v1/dead/replay", `{"all":true,"note":"n","dryrun":true}`, "unreadable", `did you mean "dry_run"`},
		{"POST /v1/dead/replay", `{"All":true,"note":"n"}`, "unreadable", `"All"`},
		{"POST /v1/dead/replay", `{"dry_run":true,"dry_run":false}`, "unreadable", "dry_run"},
		{"POST /v1/dead/replay", `{"all":true}{}`, "unreadable", "exactly one"},
		{"POST /v1/dead/replay", `[]`, "unreadable", "object"},
		{"POST /v1/dead/replay", `{"ids":"a"}`, "unreadable", "array of strings"},
		{"POST /v1/dead/replay", `{"since":"yesterday"}`, "unreadable", "RFC 3339"},
		{"POST /v1/dead/replay", `{"rate":-1}`, "unreadable", "50/s"},
		{"POST /v1/dead/replay", `{"all":true,"note":"n","limit":-1}`, "invalid", "negative"},
		{"POST /v1/dead/replay", `{"all":true,"note":"n","force":true}`, "invalid", `only with "ids"`},
		{"POST /v1/recover", `{"all":true,"note":"n","new_key":true}`, "invalid", "new_key"},
		{"POST /v1/dead/import", `{"messages":[{"agent":"a","Intent":""}]}`, "unreadable", `item 1: unknown field "Intent"`},
		{"POST /v1/dead/import", `{"messages":[],"not_executed":true}`, "invalid", "a note is required"},
	} {
		who := "lead"
		if strings.HasPrefix(c.request, "POST /v1/intents") || strings.HasPrefix(c.request, "POST /v1/plans") {
			who = "bot"
		}
		d.call(who, c.request, c.body).refused(400, c.code, c.words)
	}
	d.WantCounts("a", 0, 0)

	d.call("bot", "GET /v2/intents", "").refused(404, "not_found", "/openapi.json")
	wrong := d.call("bot", "DELETE /v1/intents", "")
	wrong.refused(405, "method_not_allowed", "POST or GET")
	must.Equal(t, "Allow", wrong.header.Get("Allow"), "POST, GET")
	for _, id := range []string{"%00", "%ff", "%20", strings.Repeat("x", 5000)} {
		for _, request := range []string{"GET /v1/intents/ID", "GET /v1/intents/ID/explain", "POST /v1/intents/ID/cancel", "POST /v1/intents/ID/undo", "GET /v1/plans/ID",
			"POST /v1/plans/ID/undo", "GET /v1/cases/ID", "POST /v1/cases/ID/decision", "GET /v1/dead/ID", "GET /v1/tools/ID/suggestions"} {
			d.call("lead", strings.Replace(request, "ID", id, 1), "").refused(404, "not_found", "there is no")
		}
	}
}

func TestLargeBodiesAreRefused(t *testing.T) {
	d := newSite(t).start(pay)
	never, unblock := io.Pipe()
	defer func() { _ = unblock.Close() }()
	for length, body := range map[int64]io.Reader{1 << 30: never, -1: strings.NewReader(strings.Repeat(" ", intent.MaxSize+1))} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.server.URL+"/v1/intents", body)
		must.NoError(t, err)
		r.ContentLength = length
		r.Header.Set("Authorization", "bearer bot")
		d.send(r).refused(413, "too_large", "512 KiB")
	}
}

func TestNothingIsServedBeforeReady(t *testing.T) {
	d := newSite(t).start(pay)
	d.unready.Store(true)
	early := d.call("bot", "POST /v1/intents", intentFor("a", "pay"))
	early.refused(503, "unavailable", "starting")
	must.Equal(t, "Retry-After", early.header.Get("Retry-After"), "1")
	must.Equal(t, "/readyz", d.call("", "GET /readyz", "").status, 503)
	must.Equal(t, "/healthz", d.call("", "GET /healthz", "").status, 200)
	d.unready.Store(false)
	must.Equal(t, "seen before", d.rest(intentFor("a", "pay"), intent.Succeeded).SeenBefore, false)
}

func TestAFaultIsLoggedAndNotShown(t *testing.T) {
	d := newSite(t).start(pay)
	d.rest(intentFor("a", "pay"), intent.Succeeded)
	d.Exec(`UPDATE {schema}.intents SET facts = 'broken'`)
	got := d.call("bot", "GET /v1/intents/a", "")
	got.refused(500, "internal", "log")
	must.Equal(t, "the cause is shown", strings.Contains(string(got.body), "cut short"), false)
	must.Contain(t, d.log.String(), "cut short")
}

func TestADatabaseThatIsAway(t *testing.T) {
	t.Parallel()
	d := siteOn(t, teststack.Own(t)).start(pay)
	d.rest(intentFor("a", "pay"), intent.Succeeded)
	must.NoError(t, d.Postgres.Crash())
	requests := []string{"GET /v1/intents/a", "GET /v1/intents", "GET /v1/cases", "GET /v1/dead", "GET /v1/tools", "GET /readyz", "POST /v1/intents/a/cancel"}
	together(len(requests), func(i int) {
		got := d.call("lead", requests[i], "")
		got.refused(503, "unavailable", "same request again")
		must.Equal(t, "Retry-After", got.header.Get("Retry-After"), "1")
	})
	must.NoError(t, d.Postgres.Restart(t.Context()))
	teststack.Eventually(t, "reads to work again", func() bool { return d.call("bot", "GET /v1/intents/a", "").status == 200 })
}
