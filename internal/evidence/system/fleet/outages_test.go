package fleet_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestDatabaseCrashInMidCall(t *testing.T) {
	f := newFleet(t, teststack.Own)
	answer := make(chan struct{})
	f.Provider.Script("a", faulty.HangUntil(answer))
	p := f.start("pay: " + patient)
	p.submit("a", "pay")
	f.AwaitRequests("a", 1)

	must.NoError(t, f.Postgres.Crash())
	close(answer)
	f.publish(intentFor("b", "pay"))
	teststack.Eventually(t, "the outcome to be kept waiting", func() bool { return strings.Contains(p.Logged(), "not taking writes") })
	must.Equal(t, "readiness", p.Call(http.MethodGet, "/readyz", "", "", nil), http.StatusServiceUnavailable)
	must.Equal(t, "a submission", p.Call(http.MethodPost, "/v1/intents", agentToken, intentFor("c", "pay"), nil), http.StatusServiceUnavailable)
	f.WantCounts("b", 0, 0) // nothing is called that is not on record

	must.NoError(t, f.Postgres.Restart(t.Context()))
	p.until("a", intent.Succeeded)
	p.submit("c", "pay")
	for _, id := range []string{"a", "b", "c"} {
		f.awaitEvent("semel.intent.succeeded", id)
		f.WantCounts(id, 1, 1)
	}
}

// Whichever of an intent's two commits is cut off, before or after the server has it, a keyless tool is called once.
func TestDoubtfulCommit(t *testing.T) {
	cuts := map[string]func(*teststack.Proxy, string) <-chan struct{}{
		"answer lost": (*teststack.Proxy).LoseCommitReply,
		"commit lost": (*teststack.Proxy).LoseCommit,
	}
	commits := map[string]string{"admission": `"warrant":"first"`, "outcome": `"finding":"succeeded"`}
	for cutName, cut := range cuts {
		for commitName, match := range commits {
			t.Run(commitName+", "+cutName, func(t *testing.T) {
				f := newFleet(t, teststack.Shared)
				proxy := teststack.NewProxy(t, f.DatabaseURL)
				p := f.launch(proxy.URL(), "pay: "+patient)
				p.AwaitReady()
				happened := cut(proxy, match)
				must.Equal(t, "seen before", p.submit("a", "pay").SeenBefore, false)
				view := p.until("a", intent.Succeeded)
				<-happened
				f.awaitEvent("semel.intent.succeeded", "a")
				must.Equal(t, "the version", view.Version, 2)
				must.Equal(t, "the warrants", p.warrants("a"), "first")
				f.WantCounts("a", 1, 1)
			})
		}
	}
}

func TestWipedBroker(t *testing.T) {
	f := newFleet(t, teststack.Own)
	answer := make(chan struct{})
	f.Provider.Script("a", faulty.HangUntil(answer))
	p := f.start("pay: " + patient)
	f.publish(intentFor("a", "pay"))
	f.AwaitRequests("a", 1)

	must.NoError(t, f.NATS.Stop())
	close(answer)
	p.until("a", intent.Succeeded)
	p.submit("b", "pay")
	p.until("b", intent.Succeeded)
	must.Equal(t, "readiness without NATS", p.Call(http.MethodGet, "/readyz", "", "", nil), http.StatusOK)

	must.NoError(t, f.NATS.Restart(true))
	f.publish(intentFor("a", "pay"), intentFor("c", "pay"))
	for _, id := range []string{"a", "b", "c"} {
		f.awaitEvent("semel.intent.succeeded", id)
		f.WantCounts(id, 1, 1)
	}
}

func TestStartsBeforeItsServers(t *testing.T) {
	f := newFleet(t, teststack.Own)
	must.NoError(t, f.Postgres.Crash())
	must.NoError(t, f.NATS.Stop())
	p := f.launch(f.DatabaseURL, "pay: "+patient)
	teststack.Eventually(t, "it to be alive", func() bool { return p.Call(http.MethodGet, "/healthz", "", "", nil) == http.StatusOK })
	must.Equal(t, "readiness", p.Call(http.MethodGet, "/readyz", "", "", nil), http.StatusServiceUnavailable)

	must.NoError(t, f.Postgres.Restart(t.Context()))
	must.NoError(t, f.NATS.Restart(false))
	p.AwaitReady()
	f.publish(intentFor("a", "pay"))
	p.until("a", intent.Succeeded)
}

func TestWrongPasswordEndsItAndIsNotLogged(t *testing.T) {
	f := newFleet(t, teststack.Own)
	const password = "not-the-real-password"
	_, address, _ := strings.Cut(f.DatabaseURL, "@")
	p := f.launch("postgres://postgres:"+password+"@"+address, "pay: "+patient)
	<-p.Ended
	must.Equal(t, "the exit status", p.Cmd.ProcessState.ExitCode(), 1)
	if log := p.Logged(); strings.Contains(log, password) || !strings.Contains(log, "authentication failed") {
		t.Errorf("the log should name the cause and not the password")
	}
}

// A tableLock stops every transaction that touches a table, at a known point.
type tableLock struct {
	t     testing.TB
	pool  *pgxpool.Pool
	tx    pgx.Tx
	table string
}

func (f *fleet) lockTable(name string) *tableLock {
	l := &tableLock{t: f.T, pool: f.Pool(f.T), table: pgx.Identifier{f.Namespace, name}.Sanitize()}
	var err error
	l.tx, err = l.pool.Begin(f.T.Context())
	must.NoError(f.T, err)
	f.T.Cleanup(l.release)
	_, err = l.tx.Exec(f.T.Context(), "LOCK TABLE "+l.table)
	must.NoError(f.T, err)
	return l
}

func (l *tableLock) awaitWaiter() {
	teststack.Eventually(l.t, "a transaction to wait for "+l.table, func() (waits bool) {
		must.NoError(l.t, l.pool.QueryRow(l.t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = $1::regclass AND NOT granted)", l.table).Scan(&waits))
		return waits
	})
}

func (l *tableLock) release() { _ = l.tx.Rollback(context.Background()) } // it may be over already
