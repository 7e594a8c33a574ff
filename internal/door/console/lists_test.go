package console_test

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/store/query"
)

func TestAnEmptiedPageOfAListBecomesTheFirst(t *testing.T) {
	s := newSite(t)
	s.kill("dead")
	lead := s.as("lead")
	lead.open("/console/cases/"+s.held("denied")).press("Deny", "note", "too much").is(200)
	early, late := base64.RawURLEncoding.EncodeToString([]byte("1.a")), base64.RawURLEncoding.EncodeToString([]byte("9000000000000000.a"))
	for path, item := range map[string]string{
		"?cursor=" + late: "Dead letters pay", "?show=closed&cursor=" + early: "Approval denied", "/dead?cursor=" + late: "dead",
		"/intents?cursor=" + early: "denied", "/intents?q=de&cursor=" + early: "denied", "/audit?cursor=" + early: "lead denied",
	} {
		must.Equal(t, "the rows of "+path, lead.open("/console"+path).is(200).lacks("First page").find("li", item) != nil, true)
	}
}

func TestSearch(t *testing.T) {
	s := newSite(t)
	paid := s.rest(intent.Intent{ID: "alpha", Tool: "pay", Args: order("alpha", 1), Run: "r 1"}, intent.Succeeded)
	s.rest(intent.Intent{ID: "beta", Tool: "mail", Run: "r 1"}, intent.Succeeded)
	caseID := s.held("gamma")
	s.stall("delta")
	v := s.as("helpdesk")
	search := func(name, value string) *page {
		return v.open("/console/intents?" + url.Values{name: {value}}.Encode())
	}
	search("q", "r 1").is(200, "beta", "alpha").lacks("gamma")
	search("q", " "+paid.Reference+"\t").is(200, "alpha").lacks("beta")
	search("tool", "mail").is(200, "beta").lacks("alpha")
	search("state", "held").is(200, "gamma").lacks("alpha")
	search("q", " alpha ").is(200, "Timeline")
	search("q", "delta").is(200, "Steps")
	search("q", caseID).is(200, "Approve this call to pay?")
	search("q", "LPH").is(200, "alpha", `{"order":"alpha"`).lacks("beta", "only back to")
	search("q", "elt").is(200, "Plans", "delta stalled", "3 steps", "Intents", "delta~notify", "delta~refund")
	search("q", "%").is(200, "No intent matches")
	s.rest(intent.Intent{ID: "alphabet", Tool: "mail"}, intent.Succeeded)
	search("q", "alpha").is(200, "alphabet").follow("Open alpha").is(200, "Timeline")
	search("id", "alpha").is(200, "Timeline")
	v.open("/console/intents?q=alp&tool=mail").is(200, "alphabet").lacks("pay for")
	search("state", "done").is(400, "is not a state")
	search("q", "a\x00b").is(400, "The text to search for holds a control character")
	search("until", "x").is(400, "time")
	search("cursor", "x").is(400, "cursor")
	v.open("/console/nowhere").is(404, "no such page")
}

func TestASearchSaysWhereItsBoundCutIt(t *testing.T) {
	s := newSite(t)
	s.Exec(fmt.Sprintf(`INSERT INTO {schema}.intents (created_at, updated_at, version, waits, id, agent, tool, run, state, code, reference, fingerprint, facts)
		SELECT now() - interval '1h' + n * interval '1ms', now(), 1, false, 'order-' || n || '-paid', 'bot0', 'pay', '', 'succeeded', '', '', sha256(''), '\x01000000ffdb8ff9ce03007b7d'
		FROM generate_series(1, %d) n`, query.MaxSearched+20))
	s.Exec(`UPDATE {schema}.intents SET run = 'old-run', reference = 'old-reference' WHERE id = 'order-7-paid'`)
	s.Exec(`INSERT INTO {schema}.payloads SELECT id, '{}', '{}', '' FROM {schema}.intents WHERE length(id) <= 13`)
	lead := s.as("lead")
	lead.open("/console/intents?q=-70-").is(200, "only back to", "50,000", "order-70-paid")
	lead.open("/console/intents?q=-7-").is(200, "only back to", "No intent matches among").
		follow("Search the earlier ones").is(200, "from before", "order-7-paid").lacks("only back to")
	for _, whole := range []string{"old-run", "old-reference"} {
		lead.open("/console/intents?q="+whole).is(200, "order-7-paid")
	}
	lead.open("/console/intents?q=-7-&tool=mail").is(200, "No intent matches").lacks("only back to")
}

func TestSearchMarksAContradictedFailure(t *testing.T) {
	s := newSite(t)
	const asked = `  asked:
    http: {url: "PROVIDER/asked"}
    lookup: {http: {method: POST, url: "PROVIDER/find", body: {order: lookup}}, found: "true", every: 10ms, escalate_after: 1ms}
    owner: {role: finance}
`
	s.Provider.Script("lost", faulty.LoseReply)
	s.Provider.Always("lookup", faulty.Refuse(500))
	s.bot = must.Get(apiclient.New(s.start(configuration+asked), "support-bot"+tokenTail))(t)
	doubt := s.rest(intent.Intent{ID: "lost", Tool: "asked", Args: order("lost", 1)}, intent.Unknown).Case.ID
	// The owner says that it did not happen while a lookup, which will find it, is under way.
	found := make(chan struct{})
	s.Provider.Always("lookup", faulty.HangUntil(found))
	must.NoError(t, s.Provider.AwaitEffects(t.Context(), "lookup", 1))
	lead := s.as("lead")
	lead.open("/console/cases/"+doubt).press("It did not happen", "note", "absent").is(200)
	lead.open("/console/intents?state=failed").is(200, "lost").lacks("contradicted")
	close(found)
	teststack.Eventually(t, "the contradiction", func() bool { return s.view("lost").Contradicted })
	lead.open("/console/intents?state=failed").is(200, "lost failed contradicted by later evidence")
}

func TestAReplayTouchesOnlyWhatItsDryRunShowed(t *testing.T) {
	s := newSite(t)
	s.kill("first", "second", "third")
	s.as("helpdesk").open("/console/dead").press("Dry run a replay").is(200, "0 would be replayed", `3: it needs the role "finance"`)

	lead := s.as("lead")
	list := lead.open("/console").follow("Dead letters pay").follow("See the dead letters").is(200, "first", "the API key has expired", "second", "third")
	list.press("Dry run a replay", "limit", "9999").is(400, "from 1 to 1000")
	list.press("Dry run a replay", "limit", "1").is(200, "1 would be replayed", "There are more", "first").lacks("second").
		follow("Leave these").is(200, "1 would be replayed", "second").lacks("first", "third")
	lead.forge("/console/dead?action=replay", "note", "all of them").is(400, "make a dry run first")
	trial := list.press("Dry run a replay").is(200, "3 would be replayed", "first", "second", "third")
	s.kill("later")
	lead.open("/console/intents/third").press("Discard it", "note", "not wanted").is(200)

	_, values := trial.form("Replay 3")
	s.as("helpdesk").forge("/console/dead?action=replay", "ids", values.Get("ids"), "note", "go").is(200, "Replayed 0", "3 skipped")
	trial.press("Replay 3").is(400, "A note is required")
	again := trial.press("Replay 3", "note", "new key in place", "rate", "fast").is(400, "2 would be replayed", "new key in place")
	again.press("Replay 2", "rate", "0/s").is(400, "above 0")
	s.becomes("first", intent.Dead, 1, 0)
	again.press("Replay 2", "rate", "100/s").is(200, "Replayed 2")
	s.becomes("first", intent.Succeeded, 2, 1)
	s.becomes("second", intent.Succeeded, 2, 1)
	s.becomes("third", intent.Failed, 1, 0)
	s.becomes("later", intent.Dead, 1, 0)

	id := s.unreadable(`{"id": broken`)
	lead.open("/console/dead/"+id).is(200, "needs the role admin").lacks("Dry run")
	boss := s.as("boss")
	boss.open("/console/dead?code=unreadable").lacks("later").follow(id).is(200, `{"id": broken`).
		press("Dry run a discard").press("Discard 1", "note", "junk").is(200, "Discarded 1")
	boss.open("/console/dead").is(200, "later").lacks(id).follow("Closed messages").is(200, id, "Discarded by boss").
		follow(id).is(200, "Discarded by boss", "junk", `{"id": broken`).lacks("Dry run")
	lead.open("/console/dead?tool=mail").press("Dry run a replay").is(200, "0 would be replayed", "No dead letter matches")
}

func TestTheOverviewCountsAndPauses(t *testing.T) {
	s := newSite(t)
	s.kill("old", "new")
	for _, id := range []string{"ancient", "morning", "now"} {
		s.rest(intent.Intent{ID: id, Tool: "pay", Args: order(id, 1)}, intent.Succeeded)
	}
	s.Exec("UPDATE {schema}.intents SET created_at = created_at - interval '25h' WHERE id IN ('old', 'ancient')")
	s.Exec("UPDATE {schema}.intents SET created_at = created_at - interval '5h' WHERE id = 'morning'")
	morning := s.view("morning").CreatedAt.UTC().Truncate(time.Hour).Format("15:04")

	lead := s.as("lead")
	var overview *page
	teststack.Eventually(t, "the count", func() bool {
		overview = lead.open("/console/tools")
		return !strings.Contains(overview.source, "Counting")
	})
	overview.is(200, "mail", "No intent in the last day", "pay", "never sent again: finance is asked", "2 dead",
		"From "+morning+" UTC: 1 succeeded", "2 succeeded 1 dead", "recharge", "under the same key", "closed").lacks("Pause mail")

	s.as("helpdesk").forge("/console/tools", "tool", "recharge", "action", "pause", "note", "no").is(403, `needs the role "finance"`)
	overview.press("Pause recharge").is(400, "A note is required").press("Pause recharge", "note", "an audit").is(200, "recharge paused", "by lead: an audit")
	overview.press("Pause recharge", "note", "my own words").is(409, "lead had already paused", "my own words")
	must.Get(s.bot.SubmitIntent(t.Context(), []byte(`{"id":"waits","tool":"recharge","args":{"order":"waits"}}`)))(t)
	lead.open("/console/intents/waits").is(200, "Its tool is paused by lead").follow("See the tool").is(200, "by lead: an audit")
	s.becomes("waits", intent.Ready, 0, 0)
	lead.open("/console/tools").press("Resume recharge", "note", "done").is(200).lacks("an audit")
	s.becomes("waits", intent.Succeeded, 1, 1)
}
