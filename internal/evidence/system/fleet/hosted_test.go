package fleet_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/server"
)

// hostedConfig has further keys in its database and nats sections.
func (f *fleet) hostedConfig(database, nats, tools string) *config.Config {
	f.T.Helper()
	servers := fmt.Sprintf("database: {url: %q, %s}\nnats: {url: %q, %s}\nnamespace: %s\n", f.DatabaseURL, database, f.NATSURL, nats, f.Namespace)
	return must.Get(config.Parse("semel.yaml", []byte(servers+f.callersAndTools(tools))))(f.T)
}

// host runs an executor in this process until the test ends.
func (f *fleet) host(cfg *config.Config) *process {
	f.T.Helper()
	return &process{servertest.Host(f.T, cfg, server.Options{})}
}

// refusesToStart wants an error with this part.
func (f *fleet) refusesToStart(cfg *config.Config, part string) {
	f.T.Helper()
	ctx, stop := context.WithCancel(f.T.Context())
	defer stop()
	cfg.Listen = "127.0.0.1:0"
	if err := server.Run(ctx, cfg, server.Options{Ready: stop}); err == nil || !strings.Contains(err.Error(), part) {
		f.T.Errorf("got %v, want an error with %q", err, part)
	}
}

// tourTools makes the table that the tool "note" writes to.
func (f *fleet) tourTools() string {
	_, err := f.Pool(f.T).Exec(f.T.Context(), fmt.Sprintf("CREATE SCHEMA %[1]s; CREATE TABLE %[1]s.noted (id text)", f.Namespace))
	must.NoError(f.T, err)
	return `pay: ` + patient + `, keyed: {http: {url: PAY}, retry: {initial: 20ms}, idempotency: {header: Idempotency-Key, retention: 1h}},
		asked: {http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, lookup: {http: {url: RECORDS}, found: "size(response.body.data) > 0", every: 50ms}},
		note: {sql: {query: "INSERT INTO ` + f.Namespace + `.noted VALUES ($1)", params: [args.order]}}`
}

// tour takes intents, whose ids begin with lap, through every door and most kinds of statement.
func (f *fleet) tour(p *process, lap string) {
	t, pool := f.T, f.Pool(f.T)
	t.Helper()
	f.Provider.Script(lap+"retried", faulty.Refuse(http.StatusTooManyRequests), faulty.LoseReply)
	f.Provider.Script(lap+"asked", faulty.LoseReply)
	f.Provider.Script(lap+"doubt", faulty.LoseReply)
	f.Provider.Script(lap+"dead", faulty.Refuse(http.StatusUnauthorized))
	f.publish(intentFor(lap+"retried", "keyed"), lap+" is unreadable", intentFor(lap+"asked", "asked"))
	p.submit(lap+"doubt", "pay")
	p.submit(lap+"dead", "pay")
	p.submit(lap+"note", "note")
	must.Equal(t, "a tool that nobody has", p.submit(lap+"stray", "absent").State, intent.Failed)
	_, err := pool.Exec(t.Context(), "SELECT "+f.Namespace+".publish('bot', '"+intentFor(lap+"published", "pay")+"')")
	must.NoError(t, err)
	var plan intent.PlanView
	p.Call(http.MethodPost, "/v1/plans?wait=1m&until=final", agentToken, fmt.Sprintf(`{"id": "%[1]splan", "steps": [
		{"name": "a", "tool": "pay", "args": {"order": "%[1]sa"}}, {"name": "b", "tool": "pay", "args": {"order": "%[1]sb"}}]}`, lap), &plan)
	must.Equal(t, "the plan", plan.State, intent.PlanSucceeded)

	for _, id := range []string{"retried", "asked", "note", "published"} {
		f.awaitEvent("semel.intent.succeeded", lap+id)
	}
	f.awaitEvent("semel.case.opened", lap+"doubt")
	p.until(lap+"dead", intent.Dead)
	must.Equal(t, "the warrants", p.warrants(lap+"retried"), "first not_executed same_key")
	f.WantCounts(lap+"retried", 3, 1)
	f.WantCounts(lap+"dead", 1, 0)
	for _, order := range []string{"asked", "doubt", "published", "a", "b"} {
		f.WantCounts(lap+order, 1, 1)
	}
	var notes int
	must.NoError(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM "+f.Namespace+".noted WHERE id = $1", lap+"note").Scan(&notes))
	must.Equal(t, "the sql tool's rows", notes, 1)
	for _, path := range []string{"/v1/intents", "/v1/cases", "/v1/dead", "/v1/tools", "/v1/plans/" + lap + "plan"} {
		must.Equal(t, path, p.Call(http.MethodGet, path, operatorToken, "", nil), http.StatusOK)
	}
}

// noStatementFailed looks at the log, since most failed statements are tried again and show nowhere else.
func (p *process) noStatementFailed() {
	p.T.Helper()
	if strings.Contains(p.Logged(), "SQLSTATE") {
		p.T.Error("a statement failed")
	}
}
