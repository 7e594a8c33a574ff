package fleet_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// number runs a query in the fleet's schema.
func (f *fleet) number(sql string, args ...any) (n int) {
	f.T.Helper()
	settings, err := pgx.ParseConfig(f.DatabaseURL)
	must.NoError(f.T, err)
	settings.RuntimeParams["search_path"] = f.Namespace
	conn, err := pgx.ConnectConfig(f.T.Context(), settings)
	must.NoError(f.T, err)
	defer func() { _ = conn.Close(f.T.Context()) }()
	must.NoError(f.T, conn.QueryRow(f.T.Context(), sql, args...).Scan(&n))
	return n
}

// tablesWith counts the tables in which some row holds a text, as text or as bytes.
func (f *fleet) tablesWith(text string) int {
	return f.number(`SELECT count(*) FROM pg_tables,
		LATERAL (SELECT query_to_xml(format('SELECT t::text FROM %I.%I t', schemaname, tablename), false, false, '')::text AS rows) dump
		WHERE schemaname = current_schema() AND (strpos(rows, $1) > 0 OR strpos(rows, encode(convert_to($1, 'UTF8'), 'hex')) > 0)`, text)
}

func TestPruningKeepsTheAnswerAndNothingThatTheAgentWrote(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const (
		private = "a-customers-private-words"
		note    = "an-operators-note"
		tools   = `pay: {http: {url: PAY}, timeout: 2m, about: [args.note], same_effect: {key: args.order, within: 1ms}}, lasting: ` + patient
		// These come first, fill more than a page, and can be twins for a day.
		spared = 300
	)
	message := func(id, text string) string {
		return fmt.Sprintf(`{"id":%q,"tool":"pay","reason":%q,"args":{"order":%[1]q,"note":%[2]q}}`, id, text)
	}
	plan := func(id, tool string) string {
		return fmt.Sprintf(`{"id":%q,"steps":[{"name":"s","tool":%q,"args":{"order":%[1]q,"note":%[3]q}}]}`, id, tool, private)
	}
	first := f.start(tools)
	var early []string
	for i := range spared {
		early = append(early, fmt.Sprintf(`{"id":"twin%d","tool":"lasting","run":"r","args":{"order":"twin%[1]d"}}`, i))
	}
	f.publish(append(early, private+" is unreadable")...)
	teststack.Eventually(t, "the twins", func() bool { return f.number("SELECT count(*) FROM intents WHERE state = 'succeeded'") == spared })

	f.Provider.Script("decided", faulty.LoseReply)
	f.Provider.Script("doubt", faulty.LoseReply)
	f.Provider.Script("dead", faulty.Refuse(http.StatusUnauthorized))
	f.publish(message("done", private), message("decided", private), message("dead", private), message("doubt", "kept"), plan("plan", "pay"), plan("stepless", "absent"))
	first.until("done", intent.Succeeded)
	first.until("plan~s", intent.Succeeded)
	first.until("doubt", intent.Unknown)
	first.until("dead", intent.Dead)
	decision := "/v1/cases/" + first.until("decided", intent.Unknown).Case.ID + "/decision"
	must.Equal(t, "deciding", first.Call(http.MethodPost, decision, operatorToken, `{"decision":"happened","note":"`+note+`"}`, nil), http.StatusOK)
	must.Equal(t, "discarding", first.Call(http.MethodPost, "/v1/dead/discard", operatorToken, `{"all":true,"note":"`+note+`"}`, nil), http.StatusOK)
	if n := f.tablesWith(private); n < 3 { // The outbox is a fourth only until its row has been sent.
		t.Fatalf("only %d tables hold the text before pruning", n)
	}
	teststack.Eventually(t, "all of it to be old enough", func() bool {
		return f.number(`SELECT (SELECT count(*) FROM journal WHERE at > now() - interval '1s') +
			(SELECT count(*) FROM dead_letters WHERE closed_at > now() - interval '1s')`) == 0
	})

	p, other := f.launch(f.DatabaseURL, tools, "prune: {payloads: 1s}"), f.start(tools, "prune: {payloads: 1s}")
	p.AwaitReady()
	teststack.Eventually(t, "the text and the closed cases to go", func() bool {
		return f.number("SELECT (SELECT count(*) FROM plans) + (SELECT count(*) FROM cases WHERE NOT open)") == 0 && f.tablesWith(private) == 0 && f.tablesWith(note) == 1
	})
	var trail intent.Page[intent.Act]
	p.Call(http.MethodGet, "/v1/audit?about="+private, operatorToken, "", &trail)
	if len(trail.Items) != 2 || trail.Items[0].Subject != "dead" || trail.Items[1].Note != note {
		t.Errorf("after pruning, the audit trail has %+v", trail.Items)
	}
	must.Equal(t, "intents left", f.number("SELECT count(*) FROM intents"), spared+1)
	must.Equal(t, "rows without their intent", f.number(`SELECT count(*) FROM (SELECT id FROM journal UNION SELECT id FROM payloads
		UNION SELECT intent FROM marks UNION SELECT subject FROM cases EXCEPT SELECT id FROM intents) stray`), 0)
	must.Equal(t, "the doubt", p.view("doubt").State, intent.Unknown)

	for id, state := range map[string]intent.State{"done": intent.Succeeded, "decided": intent.Succeeded, "dead": intent.Failed} {
		var view intent.View
		p.Call(http.MethodPost, "/v1/intents", agentToken, message(id, private), &view)
		if view.State != state || !view.Pruned || !view.SeenBefore {
			t.Errorf("%s, sent again: %+v", id, view)
		}
		must.Equal(t, "a changed payload", p.Call(http.MethodPost, "/v1/intents", agentToken, message(id, "changed"), nil), http.StatusConflict)
	}
	var view intent.PlanView
	p.Call(http.MethodPost, "/v1/plans", agentToken, plan("plan", "pay"), &view)
	must.Equal(t, "the plan, sent again", view.Pruned && view.State == intent.PlanSucceeded, true)
	must.Equal(t, "its step", p.view("plan~s").State, intent.Succeeded)
	must.Equal(t, "explaining", p.Call(http.MethodGet, "/v1/intents/done/explain", operatorToken, "", nil), http.StatusOK)
	must.Equal(t, "undoing", p.Call(http.MethodPost, "/v1/intents/done/undo", agentToken, "{}", nil), http.StatusConflict)
	f.publish(message("done", private), message("done", "changed"))
	f.awaitEvent(intent.EventConflict, "done")
	for _, order := range []string{"done", "decided", "plan"} {
		f.WantCounts(order, 1, 1)
	}
	f.WantCounts("dead", 1, 0)
	p.noStatementFailed()
	other.noStatementFailed()
}

func (p *process) decide(caseID, decision string) {
	p.T.Helper()
	body := fmt.Sprintf(`{"decision":%q,"note":"checked"}`, decision)
	must.Equal(p.T, "deciding "+decision, p.Call(http.MethodPost, "/v1/cases/"+caseID+"/decision", operatorToken, body, nil), http.StatusOK)
}

func (p *process) explain(id string) (explanation intent.Explanation) {
	p.T.Helper()
	must.Equal(p.T, "explaining "+id, p.Call(http.MethodGet, "/v1/intents/"+id+"/explain", operatorToken, "", &explanation), http.StatusOK)
	return explanation
}

func TestPruningKeepsWhatQualifiesAState(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const tools = `pay: {http: {url: PAY}, timeout: 2m, retry: {initial: 10ms}, reference: response.body.id, approval: {},
			same_effect: {key: args.order, within: 1ms}, undo: {tool: back, args: {order: back}, automatic_when: "true"}},
		back: ` + patient + `,
		asked: {http: {url: PAY}, timeout: 2m,
			lookup: {http: {method: POST, url: PAY, body: {order: lookup}}, found: "true", every: 10ms, escalate_after: 1ms}}`
	first := f.start(tools)
	hasCase := func(v intent.View) bool { return v.Case != nil }

	f.Provider.Script("undone", faulty.Refuse(http.StatusTooManyRequests))
	approval := first.submit("undone", "pay").Case.ID
	f.publish(`{"id":"copy","tool":"pay","args":{"order":"undone","amount":9000}}`)
	first.until("copy", intent.Duplicate)
	first.decide(approval, "approve")
	first.until("undone", intent.Succeeded)
	must.Equal(t, "undoing", first.Call(http.MethodPost, "/v1/intents/undone/undo", agentToken, "{}", nil)/100, 2)
	first.AwaitView(operatorToken, "undone", "undone", func(v intent.View) bool { return v.Undone })

	// An operator says that it did not happen, while the lookup that finds it is on its way.
	found := make(chan struct{})
	f.Provider.Script("contradicted", faulty.LoseReply)
	f.Provider.Script("lookup", faulty.Refuse(http.StatusServiceUnavailable), faulty.HangUntil(found))
	first.submit("contradicted", "asked")
	f.AwaitRequests("lookup", 2)
	first.decide(first.AwaitView(operatorToken, "contradicted", "before a person", hasCase).Case.ID, "not_happened")
	close(found)
	first.decide(first.AwaitView(operatorToken, "contradicted", "contradicted", func(v intent.View) bool { return v.Contradicted && hasCase(v) }).Case.ID, "acknowledge")

	teststack.Eventually(t, "all of it to be old enough", func() bool { return f.Count("journal WHERE at > now() - interval '1s'") == 0 })
	before := map[string]intent.View{"undone": first.view("undone"), "copy": first.view("copy"), "contradicted": first.view("contradicted")}
	approvals := first.explain("undone").Authorized.Approvals
	p := f.start(tools, "prune: {payloads: 1s}")
	teststack.Eventually(t, "every intent to be pruned", func() bool { return f.Count("intents") == 0 })

	for id, want := range map[string]string{
		"undone":       `succeeded, 2 attempts, reference "rec_1", same as "" [], undone true, contradicted false`,
		"copy":         `duplicate, 0 attempts, reference "rec_1", same as "undone" [amount], undone true, contradicted false`,
		"contradicted": `failed, 1 attempts, reference "", same as "" [], undone false, contradicted true`,
	} {
		v, was := p.view(id), before[id]
		must.Equal(t, id, fmt.Sprintf("%s, %d attempts, reference %q, same as %q %v, undone %t, contradicted %t",
			v.State, v.Attempts, v.Reference, v.SameAs, v.Differs, v.Undone, v.Contradicted), want)
		if !v.Pruned || v.Next != was.Next || !v.CreatedAt.Equal(was.CreatedAt) || !v.UpdatedAt.Equal(was.UpdatedAt) {
			t.Errorf("%s was %+v\nand is %+v", id, was, v)
		}
	}
	if len(approvals) != 1 || approvals[0].By != "lead" {
		t.Fatalf("the approvals were %+v", approvals)
	}
	approvals[0].Note = ""
	must.DeepEqual(t, p.explain("undone").Authorized.Approvals, approvals)
	f.WantCounts("undone", 2, 1)
	f.WantCounts("back", 1, 1)
	f.WantCounts("contradicted", 1, 1)
}
