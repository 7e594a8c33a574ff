package console_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

// hostile has markup, a template's action, a change of direction, and characters that take no room.
const hostile = `</textarea></title>"'><script>alert(1)</script><img src=x onerror=alert(1)>{{.}}` + "\u202e\u200b\u2066\U000e0041"

// mischief puts hostile text wherever an agent, a provider or an operator can.
func (s *site) mischief() (caseID string) {
	quoted := string(must.Get(json.Marshal(hostile))(s.T))
	args := func(order string, amount string) []byte {
		return []byte(`{"order":"` + order + `","amount":` + amount + `,` + quoted + `:` + quoted + `,"nested":[{"a":` + quoted + `}],"bell":"\u0007\u0000\u202e"}`)
	}
	send := func(name, tool, amount string, step faulty.Step, state intent.State) *intent.View {
		s.Provider.Script(name, step)
		return s.rest(intent.Intent{ID: name + hostile, Tool: tool, Args: args(name, amount), Run: hostile, Reason: hostile}, state)
	}
	said := `{"id":` + quoted + `,"error":{"message":` + quoted + `}}`
	caseID = send("held", "pay", "9007199254740993", faulty.Succeed, intent.Held).Case.ID
	send("paid", "pay", "1", faulty.AnswerAfter(200, said), intent.Succeeded)
	send("dead", "pay", "1", faulty.RefuseWith(401, hostile, nil), intent.Dead)
	send("doubt", "pay", "1", faulty.AnswerAfter(500, said), intent.Unknown)
	send("tool", hostile, "1", faulty.Succeed, intent.Failed)
	settled := send("settled", "pay", "1", faulty.LoseReply, intent.Unknown).Case.ID
	must.Get(s.api.Decide(s.T.Context(), settled, intent.Decision{Decision: intent.Happened, Note: hostile, Reference: hostile, Result: []byte(quoted)}))(s.T)
	s.Provider.Script("step", faulty.RefuseWith(422, said, nil))
	must.Get(s.bot.SubmitPlan(s.T.Context(), must.Get(json.Marshal(intent.Plan{ID: hostile, Run: hostile, Reason: hostile,
		Steps: []intent.Step{{Name: hostile, Tool: "pay", Args: args("step", "1")}}}))(s.T)))(s.T)
	must.Get(s.bot.Plan(s.T.Context(), hostile, patience()))(s.T)
	s.unreadable(hostile + "\xff\x00")
	return caseID
}

// harmless fails on markup that is not the console's own, and on a hidden character in anything that is shown.
func (p *page) harmless() {
	p.t.Helper()
	for n := range p.root.Descendants() {
		shown := n.Type == html.TextNode && n.Parent.Data != "textarea"
		own := n.Data != "script" && n.Data != "img" || strings.HasPrefix(attribute(n, "src"), "/console/static/")
		if shown && strings.ContainsAny(n.Data, "\u202e\u200b\u2066\U000e0041\a\x00") || n.Type == html.ElementNode && (!own || attribute(n, "style")+attribute(n, "onerror") != "") {
			p.t.Fatalf("%s has %q %v in <%s>", p.Request.URL, n.Data, n.Attr, n.Parent.Data)
		}
	}
	policy := p.Header.Get("Content-Security-Policy")
	inOrder(p.t, policy, "default-src 'none'", "script-src 'self';", "form-action 'self'", "frame-ancestors 'none'")
	must.Equal(p.t, "an unsafe policy", strings.Contains(policy, "unsafe"), false)
	must.Equal(p.t, "caching", p.Header.Get("Cache-Control"), "no-store")
}

func TestTextStaysTextOnEveryPage(t *testing.T) {
	s := newSite(t)
	caseID := s.mischief()
	lead := s.as("lead")
	lead.open("/console/tools").press("Pause recharge", "note", hostile).harmless()
	lead.open("/console/dead").press("Dry run a replay").is(200, "1 would be").harmless()
	lead.open("/console/intents?id=no" + url.QueryEscape(hostile)).harmless()
	lead.open("/console/intents/no" + url.PathEscape(hostile)).is(404).harmless()
	lead.open("/console/cases/"+caseID).is(200, "9007199254740993", "<script>alert(1)</script>", "[U+202E][U+200B][U+2066][U+E0041]", "[U+0007][U+0000][U+202E]")
	inOrder(t, lead.open("/console/plans/?id="+url.QueryEscape(hostile)).source, `name="args"`, `\u202e\u200b`, "</textarea>")

	seen, queue := map[string]bool{"/console": true}, []string{"/console"}
	for ; len(queue) > 0; queue = queue[1:] {
		p := lead.open(queue[0]).is(200)
		p.harmless()
		for n := range p.root.Descendants() {
			if address, _, _ := strings.Cut(attribute(n, "href"), "#"); n.Data == "a" && address != "" && !seen[address] {
				seen[address], queue = true, append(queue, address)
			}
		}
	}
	for _, kind := range []string{"/cases/", "/intents/?id=", "/plans/?id=", "/dead/"} {
		found := false
		for address := range seen {
			found = found || strings.Contains(address, kind)
		}
		must.Equal(t, "a link to "+kind+" was followed", found, true)
	}
}

func TestEveryIDHasItsPage(t *testing.T) {
	s := newSite(t)
	lead := s.as("lead")
	for _, id := range []string{".", "..", "/", "a/../b", `a\b`, "a?b#c", "%2F", " spaced ", "返金"} {
		s.kill(id)
		shown := lead.open("/console/intents?id="+url.QueryEscape(id)).is(200, "Timeline")
		must.Equal(t, "the heading", rawText(shown.need("h1", "").FirstChild), id)
		shown.press("Dry run a replay").press("Replay 1", "note", "go").is(200, "Replayed 1")
		s.becomes(id, intent.Succeeded, 2, 1)
	}
}

func TestTheLargestArgumentsAreShownWholeAndSwellWithinBounds(t *testing.T) {
	s := newSite(t)
	lead := s.as("lead")
	for name, filler := range map[string]string{
		"hidden": `"` + strings.Repeat("a\u200b", 120_000) + `"`,
		"deep":   strings.Repeat("[", 60) + strings.Repeat("1,", 240_000) + "1" + strings.Repeat("]", 60),
	} {
		view := s.rest(intent.Intent{ID: name, Tool: "pay", Args: []byte(`{"filler":` + filler + `,"amount":77777}`)}, intent.Held)
		shown := lead.open("/console/cases/"+view.Case.ID).is(200, "The exact arguments", "scroll to read them all", "amount", "77777")
		must.Equal(t, name+" is within 3 MiB", len(shown.source) < 3<<20, true)
	}
}
