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
		tools   = `pay: {http: {url: PAY}, timeout: 2m, same_effect: {key: args.order, within: 1ms}}, lasting: ` + patient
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
	must.Equal(t, "deciding", first.Call(http.MethodPost, decision, operatorToken, `{"decision":"happened","note":"`+private+`"}`, nil), http.StatusOK)
	must.Equal(t, "discarding", first.Call(http.MethodPost, "/v1/dead/discard", operatorToken, `{"all":true,"note":"`+private+`"}`, nil), http.StatusOK)
	if n := f.tablesWith(private); n < 4 {
		t.Fatalf("only %d tables hold the text before pruning", n)
	}
	teststack.Eventually(t, "all of it to be old enough", func() bool {
		return f.number(`SELECT (SELECT count(*) FROM journal WHERE at > now() - interval '1s') +
			(SELECT count(*) FROM dead_letters WHERE closed_at > now() - interval '1s')`) == 0
	})

	p, other := f.launch(f.DatabaseURL, tools, "prune: {payloads: 1s}"), f.start(tools, "prune: {payloads: 1s}")
	p.AwaitReady()
	teststack.Eventually(t, "the text and the closed cases to go", func() bool {
		return f.number("SELECT (SELECT count(*) FROM plans) + (SELECT count(*) FROM cases WHERE NOT open)") == 0 && f.tablesWith(private) == 0
	})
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
