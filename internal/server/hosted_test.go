package server_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/server"
)

// hostedConfig has further keys in its database and nats sections.
func (f *fleet) hostedConfig(database, nats, tools string) *config.Config {
	f.t.Helper()
	tools = strings.NewReplacer("PAY", `"`+f.provider.URL()+`/pay"`, "RECORDS", `"`+f.provider.URL()+`/records?key={{ key }}"`).Replace(tools)
	cfg, err := config.Parse("semel.yaml", fmt.Appendf(nil, "database: {url: %q, %s}\nnats: {url: %q, %s}\nnamespace: %s\n"+
		"agents: {bot: {token: %s, tools: ['*']}}\noperators: {lead: {token: %s, roles: [admin]}}\ntools: {%s}\n",
		f.DatabaseURL, database, f.NATSURL, nats, f.Namespace, agentToken, operatorToken, tools))
	must(f.t, err)
	return cfg
}

// host runs an executor in this process until the test ends.
func (f *fleet) host(cfg *config.Config) *process {
	t := f.t
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &process{t: t, url: "http://" + listener.Addr().String(), log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	must(t, err)
	go func() {
		defer close(p.ended)
		if err := server.Run(t.Context(), cfg, server.Options{Listener: listener, Log: zerolog.New(log)}); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		<-p.ended
		_ = log.Close()
		if t.Failed() {
			t.Logf("the executor's log:\n%s", p.logged())
		}
	})
	return p
}

// refusesToStart wants an error with this part.
func (f *fleet) refusesToStart(cfg *config.Config, part string) {
	f.t.Helper()
	ctx, stop := context.WithCancel(f.t.Context())
	defer stop()
	cfg.Listen = "127.0.0.1:0"
	if err := server.Run(ctx, cfg, server.Options{Ready: stop}); err == nil || !strings.Contains(err.Error(), part) {
		f.t.Errorf("got %v, want an error with %q", err, part)
	}
}

// tourTools makes the table that the tool "note" writes to.
func (f *fleet) tourTools() string {
	_, err := f.Pool(f.t).Exec(f.t.Context(), fmt.Sprintf("CREATE SCHEMA %[1]s; CREATE TABLE %[1]s.noted (id text)", f.Namespace))
	must(f.t, err)
	return `pay: ` + patient + `, keyed: {http: {url: PAY}, retry: {initial: 20ms}, idempotency: {header: Idempotency-Key, retention: 1h}},
		asked: {http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, lookup: {http: {url: RECORDS}, found: "size(response.body.data) > 0", every: 50ms}},
		note: {sql: {query: "INSERT INTO ` + f.Namespace + `.noted VALUES ($1)", params: [args.order]}}`
}

// tour takes intents, whose ids begin with lap, through every door and most kinds of statement.
func (f *fleet) tour(p *process, lap string) {
	t, pool := f.t, f.Pool(f.t)
	t.Helper()
	f.provider.Script(lap+"retried", faulty.Refuse(http.StatusTooManyRequests), faulty.LoseReply)
	f.provider.Script(lap+"asked", faulty.LoseReply)
	f.provider.Script(lap+"doubt", faulty.LoseReply)
	f.provider.Script(lap+"dead", faulty.Refuse(http.StatusUnauthorized))
	f.publish(intentFor(lap+"retried", "keyed"), lap+" is unreadable", intentFor(lap+"asked", "asked"))
	p.submit(lap+"doubt", "pay")
	p.submit(lap+"dead", "pay")
	p.submit(lap+"note", "note")
	equal(t, "a tool that nobody has", p.submit(lap+"stray", "absent").State, intent.Failed)
	_, err := pool.Exec(t.Context(), "SELECT "+f.Namespace+".publish('bot', '"+intentFor(lap+"published", "pay")+"')")
	must(t, err)
	var plan intent.PlanView
	p.call(http.MethodPost, "/v1/plans?wait=1m&until=final", agentToken, fmt.Sprintf(`{"id": "%[1]splan", "steps": [
		{"name": "a", "tool": "pay", "args": {"order": "%[1]sa"}}, {"name": "b", "tool": "pay", "args": {"order": "%[1]sb"}}]}`, lap), &plan)
	equal(t, "the plan", plan.State, intent.PlanSucceeded)

	for _, id := range []string{"retried", "asked", "note", "published"} {
		f.awaitEvent("semel.intent.succeeded", lap+id)
	}
	f.awaitEvent("semel.case.opened", lap+"doubt")
	p.until(lap+"dead", intent.Dead)
	equal(t, "the warrants", p.warrants(lap+"retried"), "first not_executed same_key")
	f.counts(lap+"retried", 3, 1)
	f.counts(lap+"dead", 1, 0)
	for _, order := range []string{"asked", "doubt", "published", "a", "b"} {
		f.counts(lap+order, 1, 1)
	}
	var notes int
	must(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM "+f.Namespace+".noted WHERE id = $1", lap+"note").Scan(&notes))
	equal(t, "the sql tool's rows", notes, 1)
	for _, path := range []string{"/v1/intents", "/v1/cases", "/v1/dead", "/v1/tools", "/v1/plans/" + lap + "plan"} {
		equal(t, path, p.call(http.MethodGet, path, operatorToken, "", nil), http.StatusOK)
	}
}

// noStatementFailed looks at the log, since most failed statements are tried again and show nowhere else.
func (p *process) noStatementFailed() {
	p.t.Helper()
	if strings.Contains(p.logged(), "SQLSTATE") {
		p.t.Error("a statement failed")
	}
}
