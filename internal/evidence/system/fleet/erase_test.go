package fleet_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

const (
	ada = "ada@example.com"
	// adasSecret stands for what is about her, and does not have her address.
	adasSecret  = "the-diagnosis"
	erasedTools = `pay: {http: {url: PAY}, about: [args.to], same_effect: {key: args.order}},
  held: {http: {url: PAY}, about: [args.to], approval: {amend: [text]}},
  broken: {sql: {query: "SELECT FROM \"the-diagnosis\""}, about: [args.to]},
  note: {sql: {query: "SELECT $1::text AS noted, nextval('public.notes')", params: [args.text]}, about: [args.to]}`
)

var encodedBytes = regexp.MustCompile(`\\x[0-9a-f]+|"[A-Za-z0-9+/]{8,}={0,2}"`)

// decoded adds what a text holds as hexadecimal or base64, at any depth.
func decoded(text []byte) []byte {
	all := slices.Clone(text)
	for _, encoded := range encodedBytes.FindAll(text, -1) {
		inner, err := hex.DecodeString(string(encoded[2:]))
		if encoded[0] == '"' {
			inner, err = base64.StdEncoding.DecodeString(strings.Trim(string(encoded), `"`))
		}
		if err == nil {
			all = append(all, decoded(inner)...)
		}
	}
	return all
}

// holders names the tables and streams that have any of some texts.
func (f *fleet) holders(texts ...string) string {
	t, pool := f.T, f.Pool(f.T)
	var names []string
	look := func(name string, all []byte) {
		all = bytes.ToLower(decoded(all))
		if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(all, []byte(text)) }) {
			names = append(names, name)
		}
	}
	rows, _ := pool.Query(t.Context(), `SELECT tablename FROM pg_tables WHERE schemaname = $1 ORDER BY 1`, f.Namespace)
	for _, table := range must.Get(pgx.CollectRows(rows, pgx.RowTo[string]))(t) {
		var all string
		must.NoError(t, pool.QueryRow(t.Context(), f.Expand(`SELECT coalesce(string_agg(x::text, ' '), '') FROM {schema}.`+table+` x`)).Scan(&all))
		look(table, []byte(all))
	}
	for name, stream := range map[string]string{"DEAD": f.streams.Dead(), "EVENTS": f.streams.Events(), "INTENTS": f.streams.Intents(), "WITNESS": f.streams.Witness()} {
		var all []byte
		for _, m := range f.Messages(t, stream) {
			all = fmt.Append(all, m.Header, string(m.Data))
		}
		look(name, all)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (p *process) send(id, tool, order, to, text string) (view intent.View) {
	p.T.Helper()
	body := fmt.Sprintf(`{"id": %q, "tool": %q, "reason": %[5]q, "args": {"order": %[3]q, "to": %[4]q, "text": %[5]q}}`, id, tool, order, to, text)
	must.Equal(p.T, "submitting "+id, p.Call(http.MethodPost, "/v1/intents?wait=1m", agentToken, body, &view)/100, 2)
	return view
}

// erase gives the ids that were erased, and those that were left.
func (p *process) erase(value string, dryRun bool) string {
	p.T.Helper()
	report := must.Get(intent.Erase{}.Whole(func(request intent.Erase) (answer intent.Erasure, _ error) {
		body := fmt.Sprintf(`{"about": %q, "note": "request 7", "dry_run": %t, "cursor": %q}`, value, dryRun, request.Cursor)
		must.Equal(p.T, "erasing", p.Call(http.MethodPost, "/v1/erase", operatorToken, body, &answer), http.StatusOK)
		return answer, nil
	}))(p.T)
	var left []string
	for _, l := range report.Left {
		p.T.Log(l)
		left = append(left, l.What)
	}
	slices.Sort(report.Erased)
	return strings.Join(report.Erased, " ") + "; left: " + strings.Join(left, " ")
}

func (f *fleet) awaitEmptyOutbox() {
	teststack.Eventually(f.T, "the outbox to be sent", func() bool { return f.Count("outbox") == 0 })
}

func TestAnErasureLeavesNoCopyAndNoRestoreBringsOneBack(t *testing.T) {
	f := newFleet(t, teststack.Own)
	must.NoError(t, f.Postgres.Run(t.Context(), "psql", "-c", "CREATE SEQUENCE notes"))
	p := f.start(erasedTools, `budgets: {each: {tools: [held], per: args.to, max: 5, window: 1h}}`)
	must.NoError(t, f.Postgres.BackUp(t.Context(), "empty"))
	p.send("paid", "pay", "1", "Ada <ADA@example.com>", adasSecret)
	p.send("twin", "pay", "1", "other@example.com", adasSecret)
	p.send("noted", "note", "2", ada, adasSecret)
	approved := p.send("approved", "held", "3", ada, adasSecret)
	waiting := p.send("waiting", "held", "4", ada, "later")
	must.Equal(t, "what quotes the provider", p.send("dead", "broken", "0", ada, "").State, intent.Dead)
	p.post("/v1/dead/discard", `{"ids": ["dead"], "note": "`+adasSecret+`"}`, nil)
	f.publish(`{"to": "ada\u0040example.com", "text": "` + adasSecret)
	teststack.Eventually(t, "the dead letter", func() bool { return f.Count("dead_letters") == 1 })
	must.NoError(t, f.Postgres.BackUp(t.Context(), "halfway"))
	p.post("/v1/cases/"+approved.Case.ID+"/decision", `{"decision": "approve", "note": "`+adasSecret+`", "args": {"text": "`+adasSecret+`!"}}`, nil)
	p.until("approved", intent.Succeeded)
	p.post("/v1/tools/broken/pause", `{"note": "for `+ada+`"}`, nil)
	plan := `{"id": "plan", "reason": "` + adasSecret + `", "steps": [{"name": "a", "tool": "pay", "args": {"order": "5", "to": "` + ada + `"}},
		{"name": "b", "tool": "pay", "args": {"order": "6", "text": "` + adasSecret + strings.Repeat(" ", 450<<10) + `"}}]}`
	must.Equal(t, "the plan", p.Call(http.MethodPost, "/v1/plans?wait=1m", agentToken, plan, nil), http.StatusOK)
	p.send("bob", "pay", "7", "bob@example.com", "stays")
	bob := p.explanations("bob")[0]
	f.awaitEmptyOutbox()

	const all = "approved dead noted paid plan plan~a plan~b twin; left: waiting"
	before := f.holders(adasSecret)
	must.Equal(t, "the dry run", p.erase(ada, true), all)
	must.Equal(t, "what has her data", before, "DEAD EVENTS WITNESS audit cases dead_letters intents journal payloads receipts")
	must.Equal(t, "and after a dry run", f.holders(adasSecret), before)
	must.Equal(t, "the erasure", p.erase(ada, false), all)
	must.Equal(t, "what has her data then", f.holders(adasSecret), "")
	p.post("/v1/cases/"+waiting.Case.ID+"/decision", `{"decision": "deny", "note": "no"}`, nil)
	must.Equal(t, "the next erasure", p.erase(ada, false), "waiting; left: ")

	for _, backup := range []string{"", "halfway", "empty"} {
		if backup != "" {
			f.goBackTo(backup)
			p.awaitRestore(wire.Running)
		}
		t.Log("the backup is", backup)
		must.Equal(t, "what has her data or her address", f.holders(ada, adasSecret), "")
		must.Equal(t, "another's intent", p.explanations("bob")[0], bob)
		again := p.send("paid", "pay", "1", "Ada <ADA@example.com>", adasSecret)
		must.Equal(t, "the same id", fmt.Sprint(again.State, again.SeenBefore, again.Erased, len(again.Args)), "succeededtrue true 0")
		must.Equal(t, "what her account has spent", f.Count("accounts WHERE total = 1"), 1)
		must.Contain(t, p.explanations("approved")[0], `"by":"lead"`, `"kind":"erased"`)
		must.Equal(t, "undoing an intent", p.Call(http.MethodPost, "/v1/intents/paid/undo", agentToken, `{}`, nil), http.StatusConflict)
		must.Equal(t, "undoing a plan", p.Call(http.MethodPost, "/v1/plans/plan/undo", agentToken, `{}`, nil), http.StatusConflict)
		must.Equal(t, "erasures on record", f.Count("audit WHERE action = 'erase' AND note = 'request 7'"), 2)
	}
	teststack.Eventually(t, "the restore to be found to have undone an erased effect", func() bool { return p.view("noted").Contradicted })

	equal, other := p.send("equal", "pay", "1", "Ada <ADA@example.com>", adasSecret), p.send("other", "pay", "1", ada, "more")
	must.Equal(t, "an equal call", equal.SameAs+" "+string(equal.Next), "paid use_result")
	must.Equal(t, "another call for that order", other.SameAs+" "+string(other.Next), "paid stop")
	must.Contain(t, other.Advice, "nobody can tell")
	for _, order := range []string{"1", "3", "5", "6", "7"} {
		f.WantCounts(order, 1, 1)
	}
}

func TestAnErasureFindsWhatIsOlderThanAboutOrPruned(t *testing.T) {
	f := newFleet(t, teststack.Own)
	const without = `pay: {http: {url: PAY}, same_effect: false}, other: {http: {url: PAY}}`
	p := f.start(without)
	p.send("pruned", "pay", "1", ada, adasSecret)
	must.NoError(t, f.Postgres.BackUp(t.Context(), "backup"))
	p.Kill()
	p = f.start(without, "prune: {payloads: 1s}")
	teststack.Eventually(t, "pruning", func() bool { return p.view("pruned").Pruned })
	p.Kill()
	p = f.start(without)
	p.send("older", "pay", "2", ada, adasSecret)
	p.send("for-"+ada, "pay", "3", ada, adasSecret)
	p.send("mentions", "other", "4", ada, "stays")
	p.send("near", "pay", "5", "x."+ada, "stays")
	p.Kill()

	p = f.start(strings.Replace(without, "same_effect", "about: [args.to], same_effect", 1))
	for body, status := range map[string]int{
		`{"about": " ", "note": "why"}`: 400, `{"about": "x"}`: 400, `{"about": "x", "note": "for x"}`: 400, `{"about": "x", "note": "why", "cursor": "x"}`: 400,
	} {
		must.Equal(t, body, p.Call(http.MethodPost, "/v1/erase", operatorToken, body, nil), status)
	}
	f.awaitEmptyOutbox()
	must.Equal(t, "the erasure", p.erase(ada, false), "for-"+ada+" older; left: mentions for-"+ada)
	must.Equal(t, "what has her data", f.holders(adasSecret), "")
	f.goBackTo("backup")
	p.awaitRestore(wire.Running)
	must.Equal(t, "and after a restore", f.holders(adasSecret), "")
	must.Equal(t, "what was pruned", p.send("pruned", "pay", "1", ada, adasSecret).SeenBefore, true)
	f.WantCounts("1", 1, 1)
}
