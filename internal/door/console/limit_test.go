package console_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
)

// The clerk holds every role that the chief does, but only for the tool pay. All that the clerk must not read has the word hush in it.
const limitedConfiguration = `
agents:
  support-bot: {token: support-bot` + tokenTail + `, tools: ["*"]}
operators:
  chief: {token: chief` + tokenTail + `, roles: [finance, admin]}
  clerk: {token: clerk` + tokenTail + `, roles: [finance, admin], tools: [pay]}
x-usual: &usual
  http: {url: "PROVIDER/pay"}
  timeout: 1m
  reference: response.body.id
  approval: {when: "args.amount > 10000"}
  same_effect: {key: args.order, group: money}
  about: [args.order]
  owner: {role: finance}
  breaker: false
tools:
  pay: {<<: *usual}
  hush-pay: {<<: *usual, undo: {tool: pay, args: {order: back, amount: 1}, automatic_when: "true"}}
  hush-paused: {<<: *usual}
workers:
  hush-worker: {token: hush-worker` + tokenTail + `, tools: [hush-work]}
budgets:
  hush-budget: {tools: [pay, hush-pay], max: 1000, window: 1h}
`

type limitedSite struct {
	*site
	// hidden names what the clerk must not find: intents, plans, cases, a dead letter, tools and a customer.
	hidden []string
}

func newLimitedSite(t *testing.T) *limitedSite {
	t.Parallel()
	s := &limitedSite{site: &site{Site: testsite.New(t, teststack.Shared(t))}}
	s.url = s.start(limitedConfiguration)
	s.bot = must.Get(apiclient.New(s.url, "support-bot"+tokenTail))(t)
	s.api = must.Get(apiclient.New(s.url, "chief"+tokenTail))(t)
	rest := func(id, tool string, amount int, state intent.State) *intent.View {
		return s.rest(intent.Intent{ID: id, Tool: tool, Args: order(id, amount), Run: "shared"}, state)
	}
	for _, name := range []string{"hush-pay", "pay"} {
		s.Provider.Script(name+"-dead", faulty.Refuse(401))
		s.Provider.Script(name+"-doubt", faulty.Refuse(500))
		rest(name+"-done", name, 1, intent.Succeeded)
		rest(name+"-dead", name, 1, intent.Dead)
		rest(name+"-doubt", name, 1, intent.Unknown)
		rest(name+"-held", name, 48000, intent.Held)
		denied := rest(name+"-denied", name, 48000, intent.Held)
		must.Equal(t, "a denial", s.ask("chief", "POST /v1/cases/"+denied.Case.ID+"/decision", `{"decision":"deny","note":"no"}`).Status, 200)
	}
	s.Provider.Script("twins", faulty.RefuseWith(200, `{"id":"hush-reference"}`, nil))
	s.rest(intent.Intent{ID: "first", Tool: "hush-pay", Args: order("twins", 1)}, intent.Succeeded)
	second := s.rest(intent.Intent{ID: "second", Tool: "pay", Args: order("twins", 1)}, intent.Duplicate)
	must.Equal(t, "what its agent sees of the twin", second.Reference, "hush-reference")
	must.Equal(t, "an undo", s.ask("support-bot", "POST /v1/intents/first/undo?wait=1m", "").Status, 200)

	s.Provider.Script("hush-step", faulty.Refuse(422))
	must.Equal(t, "a plan", s.ask("support-bot", "POST /v1/plans?wait=1m", `{"id":"mixed","steps":[
		{"name":"a","tool":"pay","args":{"order":"step","amount":1}},{"name":"b","tool":"hush-pay","args":{"order":"hush-step","amount":1}}]}`).Status, 200)
	must.Equal(t, "a pause", s.ask("chief", "POST /v1/tools/hush-paused/pause", `{"note":"hush"}`).Status, 200)

	s.hidden = []string{"hush-pay", "hush-paused", "hush-pay-done", "hush-pay-dead", "hush-pay-doubt", "hush-pay-held", "mixed", s.unreadable("hush")}
	for _, closed := range []string{"false", "true"} {
		for _, c := range listOf[intent.Case](s, "chief", "/v1/cases?tool=hush-pay&closed="+closed) {
			s.hidden = append(s.hidden, c.ID)
		}
	}
	return s
}

func (s *limitedSite) ask(who, request, body string) servertest.Response {
	s.T.Helper()
	method, path, _ := strings.Cut(request, " ")
	return must.Get(servertest.Send(s.T.Context(), method, s.url+path, who+tokenTail, body))(s.T)
}

// listOf reads a list one item at a time, and wants every page to be full.
func listOf[T any](s *limitedSite, who, path string) (all []T) {
	s.T.Helper()
	for cursor := ""; ; {
		var page intent.Page[T]
		must.NoError(s.T, json.Unmarshal(s.ask(who, "GET "+path+"&limit=1"+cursor, "").Body, &page))
		must.Equal(s.T, "the items in a page of "+path, len(page.Items), 1)
		all = append(all, page.Items...)
		if page.Next == "" {
			return all
		}
		cursor = "&cursor=" + page.Next
	}
}

// outside is all that the clerk must not change.
func (s *limitedSite) outside() (state string) {
	s.T.Helper()
	for _, path := range []string{"/v1/intents?tool=hush-pay", "/v1/cases?tool=hush-pay", "/v1/plans/mixed", "/v1/dead?code=unreadable"} {
		state += string(s.ask("chief", "GET "+path, "").Body)
	}
	var tools intent.Page[intent.ToolView]
	must.NoError(s.T, json.Unmarshal(s.ask("chief", "GET /v1/tools", "").Body, &tools))
	for _, t := range tools.Items {
		if t.Name != "pay" {
			state += fmt.Sprintln(t.Name, *t.Paused)
		}
	}
	return state
}

// The routes come from the OpenAPI document and the pages from the console's own links, so a new one is walked too.
func TestLimitedOperatorFindsNothingOfOtherTools(t *testing.T) {
	s := newLimitedSite(t)
	before := s.outside()

	var ids []string
	for _, v := range listOf[intent.View](s, "clerk", "/v1/intents?run=shared") {
		ids = append(ids, v.ID)
	}
	must.DeepEqual(t, ids, []string{"pay-denied", "pay-held", "pay-doubt", "pay-dead", "pay-done"})
	must.Equal(t, "the clerk's intents", len(listOf[intent.View](s, "clerk", "/v1/intents?agent=support-bot")), 8)
	must.Equal(t, "the clerk's dead letters", len(listOf[intent.DeadLetter](s, "clerk", "/v1/dead?since=2020-01-01T00:00:00Z")), 1)
	must.Equal(t, "the clerk's closed cases", len(listOf[intent.Case](s, "clerk", "/v1/cases?closed=true")), 1)

	s.walkConsole()
	s.walkAPI()
	must.Equal(t, "what is outside the limit", s.outside(), before)
	s.WantCounts("hush-pay-held", 0, 0)
	s.WantCounts("hush-pay-dead", 1, 0)
}

type schema struct {
	Ref        string `json:"$ref"`
	Properties map[string]json.RawMessage
}

type operation struct {
	Parameters  []struct{ Name, In string }
	RequestBody struct {
		Content map[string]struct{ Schema schema }
	}
}

// usualFields go into every body that takes them. Each of selectors goes into one, where NAME is what is asked about.
var (
	usualFields = map[string]string{"note": `"because"`, "decision": `"approve"`, "replaces": `"mixed~b","args":{}`, "rows": `[{"id":"NAME"}]`,
		"messages": `[{"agent":"support-bot","intent":"{\"id\":\"imported\",\"tool\":\"NAME\",\"args\":{}}"}]`}
	selectors  = map[string]string{"ids": `["NAME"]`, "tool": `"NAME"`, "about": `"NAME"`, "agent": `"support-bot"`, "run": `"shared"`, "all": "true"}
	hushedWord = regexp.MustCompile(`hush[\w-]*`)
	pathHole   = regexp.MustCompile(`\{\w+\}`)
)

// requests gives the ways to use an operation, each as a query and a body.
func (o operation) requests(schemas map[string]schema) (all [][2]string) {
	for _, p := range o.Parameters {
		if p.In == "query" && slices.Contains([]string{"tool", "subject", "about", "reference"}, p.Name) {
			all = append(all, [2]string{"?" + p.Name + "=NAME", ""})
		}
	}
	body, takesBody := o.RequestBody.Content["application/json"]
	if !takesBody {
		return append(all, [2]string{})
	}
	fields := body.Schema.Properties
	if ref := body.Schema.Ref; ref != "" {
		fields = schemas[ref[strings.LastIndexByte(ref, '/')+1:]].Properties
	}
	var usual []string
	for name := range fields {
		if value := usualFields[name]; value != "" {
			usual = append(usual, fmt.Sprintf("%q:%s", name, value))
		}
	}
	add := func(more ...string) {
		all = append(all, [2]string{"", "{" + strings.Join(slices.Concat(usual, more), ",") + "}"})
	}
	add()
	for name := range fields {
		if value := selectors[name]; value != "" {
			add(fmt.Sprintf("%q:%s", name, value))
			if fields["dry_run"] != nil {
				add(fmt.Sprintf("%q:%s", name, value), `"dry_run":true`)
			}
		}
	}
	return all
}

func (s *limitedSite) walkAPI() {
	var document struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas map[string]schema }
	}
	must.NoError(s.T, json.Unmarshal(s.ask("clerk", "GET /openapi.json", "").Body, &document))
	if len(document.Paths) < 20 {
		s.T.Fatalf("the document has only %d paths", len(document.Paths))
	}
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		if path == "/metrics" { // It takes no token, and SECURITY.md says that it names the tools.
			continue
		}
		for method, o := range document.Paths[path] {
			route, understood := strings.ToUpper(method)+" "+pathHole.ReplaceAllString(path, "NAME"), false
			for _, r := range o.requests(document.Components.Schemas) {
				understood = s.try(route+r[0], r[1]) || understood
			}
			if !understood {
				s.T.Errorf("%s took none of this test's requests; add what it needs to usualFields or selectors", route)
			}
		}
	}
}

// try wants each hidden name to get the answer that an unused name gets. It reports whether the request was well formed.
func (s *limitedSite) try(request, body string) (understood bool) {
	answer := func(name string) string {
		got := s.ask("clerk", strings.ReplaceAll(request, "NAME", name), strings.ReplaceAll(body, "NAME", name))
		understood = understood || got.Status != http.StatusBadRequest
		text := fmt.Sprintf("%d %s", got.Status, strings.ReplaceAll(string(got.Body), name, "NAME"))
		if strings.Contains(text, "hush") || got.Status >= 500 {
			s.T.Errorf("%s %s, about %s, gave %.1000s", request, body, name, text)
		}
		return text
	}
	absent := answer("unused")
	if !strings.Contains(request+body, "NAME") {
		return understood
	}
	for _, name := range s.hidden {
		if got := answer(name); got != absent {
			s.T.Errorf("%s %s, about %s, gave %.1000s; an unused name gives %s", request, body, name, got, absent)
		}
	}
	for _, name := range []string{"second", "first~undo", "mixed~a", "pay", "support-bot"} {
		if strings.HasPrefix(request, "GET ") || name == "support-bot" {
			answer(name)
		}
	}
	return understood
}

// walkConsole has the clerk open every page that the chief can reach, and send every form that is on one.
func (s *limitedSite) walkConsole() {
	chief, clerk := s.as("chief"), s.as("clerk")
	_, signOut := clerk.open("/console").form("Sign out")
	check := func(p *page, sent string) {
		echoes := hushedWord.FindAllString(sent, -1)
		isNews := func(word string) bool { return !slices.Contains(echoes, word) }
		if slices.ContainsFunc(hushedWord.FindAllString(p.source, -1), isNews) || p.StatusCode >= 500 {
			s.T.Errorf("%s gave %d:\n%s", sent, p.StatusCode, textOf(p.root))
		}
	}
	paths, forms := []string{"/console", "/console/intents?id=hush-pay-done"}, map[string]url.Values{}
	for i := 0; i < len(paths); i++ {
		p := chief.open(paths[i])
		for n := range p.need("main", "").Parent.Descendants() {
			link := attribute(n, "href")
			if n.Type == html.ElementNode && n.Data == "button" {
				action, values := p.formOf(n)
				values.Del("page_id")
				if attribute(formAround(n), "method") != "post" {
					link = action + "?" + values.Encode()
				} else if action != "/console/sign-out" {
					forms[action+" "+values.Encode()] = values
				}
			}
			if strings.HasPrefix(link, "/console") && !slices.Contains(paths, link) {
				paths = append(paths, link)
			}
		}
		seen := clerk.open(paths[i])
		named := must.Get(base64.RawURLEncoding.DecodeString(seen.Request.URL.Query().Get("ids")))(s.T)
		check(seen, paths[i]+" "+string(named))
		if strings.Contains(seen.Request.URL.Path, "hush") {
			seen.is(404)
		}
	}
	if len(paths) < 25 || len(forms) < 15 {
		s.T.Fatalf("the walk found only %d pages and %d forms", len(paths), len(forms))
	}
	for _, text := range []string{"ush", "-", "shared", "twins", "hush-step", "hush-reference", "ixed"} {
		chief.open("/console/intents?q="+text).is(200, "hush")
		found := clerk.open("/console/intents?q="+text).is(200).lacks("hush-pay", "Plans", "first succeeded")
		check(found, text)
	}
	clerk.open("/console/intents/second").is(200, "first")
	clerk.open("/console/intents/first~undo").is(200, "undoes first")
	clerk.open("/console/intents/mixed~a").is(200)
	for sent, values := range forms {
		action, _, _ := strings.Cut(sent, " ")
		values.Set("form_token", signOut.Get("form_token"))
		values.Set("note", "because")
		ids := must.Get(base64.RawURLEncoding.DecodeString(values.Get("ids")))(s.T)
		check(clerk.send(http.MethodPost, action, values), sent+" "+string(ids))
	}
}

func TestACaseWarnsOfWhatAWithheldPlanMayDo(t *testing.T) {
	s := newLimitedSite(t)
	s.Provider.Script("last", faulty.Refuse(422))
	correction := s.plan("p", `"on_failure": "undo", "steps": [{"name": "a", "tool": "hush-pay", "args": {"order": "a", "amount": 1}},
		{"name": "b", "tool": "pay", "args": {"order": "b", "amount": 1}}, {"name": "c", "tool": "pay", "args": {"order": "last", "amount": 1}}]`).Case
	clerk := s.as("clerk")
	clerk.open("/console/cases/"+correction.ID).is(200, "Acknowledge", "whose other steps may then run or be undone")

	s.Provider.Script("refused", faulty.Refuse(422))
	stall := s.plan("q", `"steps": [{"name": "a", "tool": "hush-pay", "args": {"order": "q", "amount": 1}}, {"name": "b", "tool": "pay", "args": {"order": "refused", "amount": 1}}]`).Case
	clerk.open("/console/cases/"+stall.ID).is(200, "Acknowledge", "If a step has stalled it", "If an undo has", "goes on undoing").lacks("Or resume the plan")
}
