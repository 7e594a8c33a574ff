package fleet_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

const restoredTools = `pay: {http: {url: PAY}, timeout: 2m, same_effect: {key: args.order}}, held: {http: {url: PAY}, approval: {}}, other: ` + patient

func (p *process) post(path, body string, into any) {
	p.T.Helper()
	teststack.Eventually(p.T, "an answer to "+path, func() bool {
		status := p.Call(http.MethodPost, path, operatorToken, body, into)
		if status/100 == 4 {
			p.T.Fatalf("%s: status %d", path, status)
		}
		return status/100 == 2
	})
}

func (p *process) awaitRestore(state string) (status wire.Restore) {
	p.T.Helper()
	teststack.Eventually(p.T, "the ledger to be "+state, func() bool {
		return p.Call(http.MethodGet, "/v1/restore", operatorToken, "", &status) == http.StatusOK && status.State == state
	})
	return status
}

func (f *fleet) goBackTo(backup string) {
	f.T.Helper()
	must.NoError(f.T, f.Postgres.GoBackTo(backup))
	must.NoError(f.T, f.Postgres.Restart(f.T.Context()))
	f.DB.Reset() // The pool would hand out a broken connection that it has used in the last second.
}

// explanations is all that the API says of some intents.
func (p *process) explanations(ids ...string) (all []string) {
	for _, id := range ids {
		var explanation json.RawMessage
		must.Equal(p.T, "explaining "+id, p.Call(http.MethodGet, "/v1/intents/"+id+"/explain", operatorToken, "", &explanation), http.StatusOK)
		all = append(all, string(explanation))
	}
	return all
}

func TestWhatTheDatabaseForgetsIsWrittenBack(t *testing.T) {
	for name, way := range map[string]struct{ save, forget func(*fleet) }{
		"a base backup": {
			func(f *fleet) { must.NoError(f.T, f.Postgres.BackUp(f.T.Context(), "backup")) },
			func(f *fleet) { f.goBackTo("backup") },
		},
		"pg_restore under a live executor": {
			func(f *fleet) { must.NoError(f.T, f.Postgres.Run(f.T.Context(), "pg_dump", "-Fc", "-f", "dump")) },
			func(f *fleet) { must.NoError(f.T, f.Postgres.Run(f.T.Context(), "pg_restore", "--clean", "dump")) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, teststack.Own)
			p := f.start(restoredTools)
			approved, canceled := p.submit("approved", "held"), p.submit("canceled", "held")
			way.save(f)

			p.post("/v1/cases/"+approved.Case.ID+"/decision", `{"decision": "approve", "note": "fine"}`, nil)
			p.post("/v1/intents/canceled/cancel", `{}`, nil)
			p.post("/v1/tools/held/pause", `{"note": "enough"}`, nil)
			large := fmt.Sprintf(`{"id": "large", "tool": "pay", "args": {"order": "large", "text": %q}}`, strings.Repeat("x", 450<<10))
			must.Equal(t, "a copy past max_payload", p.Call(http.MethodPost, "/v1/intents?wait=1m", agentToken, large, nil), http.StatusOK)
			const plan = `{"id": "plan", "steps": [{"name": "a", "tool": "pay", "args": {"order": "a"}}, {"name": "b", "tool": "pay", "args": {"order": "b"}}]}`
			must.Equal(t, "the plan", p.Call(http.MethodPost, "/v1/plans?wait=1m", agentToken, plan, nil), http.StatusOK)
			p.until("approved", intent.Succeeded)
			ended := []string{"approved", "canceled", "large", "plan~a", "plan~b"}
			before := p.explanations(ended...)
			answer := make(chan struct{})
			f.Provider.Script("in-flight", faulty.HangUntil(answer))
			p.submit("in-flight", "other")
			f.AwaitRequests("in-flight", 1)

			way.forget(f)
			var report intent.Repair
			must.NoError(t, json.Unmarshal(f.awaitEvent(intent.EventLedgerRepaired, f.Namespace).Data, &report))
			must.Equal(t, "the report", report, intent.Repair{Intents: 6, Plans: 1, Cases: 2, Tools: 1})
			p.awaitRestore(wire.Running)
			for i, now := range p.explanations(ended...) {
				must.Equal(t, "the explanation of "+ended[i], now, before[i])
			}
			must.Equal(t, "approving what was canceled", p.Call(http.MethodPost, "/v1/cases/"+canceled.Case.ID+"/decision", operatorToken,
				`{"decision": "approve", "note": "fine"}`, nil), http.StatusConflict)
			must.Equal(t, "the audit trail", f.Count("audit WHERE action IN ('approve', 'cancel', 'pause_tool')"), 3)
			must.Equal(t, "paused tools", f.Count("flows WHERE stopped"), 1)
			var again intent.PlanView
			p.Call(http.MethodPost, "/v1/plans", agentToken, plan, &again)
			must.Equal(t, "the plan was seen before", again.SeenBefore, true)
			var twin intent.View
			p.Call(http.MethodPost, "/v1/intents", agentToken, `{"id": "twin", "tool": "pay", "args": {"order": "a"}}`, &twin)
			must.Equal(t, "the twin's", twin.SameAs, "plan~a")
			close(answer)
			p.until("in-flight", intent.Succeeded)
			for _, order := range []string{"approved", "large", "a", "b", "in-flight"} {
				f.WantCounts(order, 1, 1)
			}
			f.WantCounts("canceled", 0, 0)
		})
	}
}

func TestABackupFromBeforeOtherRestoresIsRepaired(t *testing.T) {
	f := newFleet(t, teststack.Own)
	p := f.start(restoredTools)
	must.NoError(t, f.Postgres.BackUp(t.Context(), "older"))
	p.submit("first", "pay")
	must.NoError(t, f.Postgres.BackUp(t.Context(), "newer"))
	for _, backup := range []string{"newer", "older"} {
		p.submit(backup, "pay")
		p.until(backup, intent.Succeeded)
		f.goBackTo(backup)
		p.awaitRestore(wire.Running)
	}
	for _, id := range []string{"first", "newer", "older"} {
		must.Equal(t, id+" was seen before", p.submit(id, "pay").SeenBefore, true)
		p.until(id, intent.Succeeded)
		f.WantCounts(id, 1, 1)
	}
}

func TestWhenBothStoresForgetAnAdminMustAccept(t *testing.T) {
	f := newFleet(t, teststack.Own)
	p := f.start(restoredTools)
	waiting := p.submit("waiting", "held")
	const plan = `{"id": "plan", "steps": [{"name": "a", "tool": "held", "args": {"order": "a"}}, {"name": "b", "tool": "pay", "args": {"order": "b"}}]}`
	p.Call(http.MethodPost, "/v1/plans", agentToken, plan, nil)
	must.NoError(t, f.Postgres.BackUp(t.Context(), "backup"))
	for _, id := range []string{waiting.Case.ID, p.view("plan~a").Case.ID} {
		p.post("/v1/cases/"+id+"/decision", `{"decision": "approve", "note": "fine"}`, nil)
	}
	p.until("waiting", intent.Succeeded)
	p.until("plan~b", intent.Succeeded)
	p.Kill()
	must.NoError(t, f.NATS.Restart(true))
	f.goBackTo("backup")

	p = f.launch(f.DatabaseURL, restoredTools)
	must.Contain(t, p.awaitRestore(wire.Stopped).Why, "wiped")
	ready := must.Get(servertest.Send(t.Context(), http.MethodGet, p.URL+"/readyz", "", ""))(t)
	must.Equal(t, "/readyz", ready.Status, http.StatusServiceUnavailable)
	must.Contain(t, string(ready.Body), "wiped")
	must.Equal(t, "the admin's cases", f.Count("cases WHERE open AND kind = 'ledger_stopped' AND role = 'admin'"), 1)
	must.Equal(t, "an agent's accepting", p.Call(http.MethodPost, "/v1/restore/accept", agentToken, `{"note": "go on"}`, nil), http.StatusForbidden)
	f.publish(intentFor("queued", "pay"))

	p.post("/v1/restore/accept", `{"note": "NATS is gone for good"}`, nil)
	p.until("queued", intent.Succeeded)
	must.Equal(t, "the audit trail", f.Count("audit WHERE action = 'accept_restore' AND note = 'NATS is gone for good'"), 1)
	must.Equal(t, "the warrants of what had been held", p.warrants("waiting"), "forgotten")
	must.Equal(t, "the admin's cases afterwards", f.Count("cases WHERE open AND kind = 'ledger_stopped'"), 0)
	p.until("waiting", intent.Unknown)
	p.post("/v1/cases/"+p.until("plan~a", intent.Unknown).Case.ID+"/decision", `{"decision": "happened", "note": "seen"}`, nil)
	p.until("plan~b", intent.Unknown)
	for _, order := range []string{"waiting", "a", "b", "queued"} {
		f.WantCounts(order, 1, 1)
	}
}

func TestWorkGoesOnWithoutTheWitnessWhichThenCatchesUp(t *testing.T) {
	f := newFleet(t, teststack.Own)
	p := f.start(restoredTools)
	must.NoError(t, f.Postgres.BackUp(t.Context(), "backup"))
	must.NoError(t, f.NATS.Stop())
	p.submit("unwitnessed", "pay")
	p.until("unwitnessed", intent.Succeeded)
	if status := p.awaitRestore(wire.Running); status.Unwitnessed == 0 {
		t.Error("the gap is not on record")
	}
	must.NoError(t, f.NATS.Restart(false))
	teststack.Eventually(t, "the witness to catch up", func() bool { return strings.Contains(p.Logged(), "the witness has caught up") })

	f.goBackTo("backup")
	p.awaitRestore(wire.Running)
	must.Equal(t, "it was seen before", p.submit("unwitnessed", "pay").SeenBefore, true)
	must.Equal(t, "its warrants", p.warrants("unwitnessed"), "first")
	f.WantCounts("unwitnessed", 1, 1)
}

func TestARestartWaitsForAWitnessThatIsAway(t *testing.T) {
	for name, c := range map[string]struct {
		worksMeanwhile bool
		want           string
	}{"idle": {false, wire.Running}, "at work": {true, wire.Stopped}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, teststack.Own)
			p := f.start(restoredTools)
			must.NoError(t, f.Postgres.BackUp(t.Context(), "backup"))
			must.NoError(t, f.NATS.Stop())
			if c.worksMeanwhile {
				p.submit("lost", "pay")
			}
			f.goBackTo("backup")
			must.Contain(t, p.awaitRestore(wire.Stopped).Why, "cannot be read")
			must.NoError(t, f.NATS.Restart(false))
			teststack.Eventually(t, "the witness to be read", func() bool {
				var status wire.Restore
				p.Call(http.MethodGet, "/v1/restore", operatorToken, "", &status)
				return status.State == c.want && !strings.Contains(status.Why, "cannot be read")
			})
		})
	}
}

func TestAnEffectThatTheRestoreUndidIsNotCalledDone(t *testing.T) {
	f := newFleet(t, teststack.Own)
	must.NoError(t, f.Postgres.Run(t.Context(), "psql", "-c", "CREATE TABLE noted (what text)"))
	p := f.start(`note: {sql: {query: "INSERT INTO public.noted VALUES ($1)", params: [args.order]}}`)
	p.submit("kept", "note")
	p.until("kept", intent.Succeeded)
	must.NoError(t, f.Postgres.BackUp(t.Context(), "backup"))
	p.submit("gone", "note")
	p.until("gone", intent.Succeeded)

	f.goBackTo("backup")
	p.awaitRestore(wire.Running)
	teststack.Eventually(t, "a contradiction", func() bool { return p.view("gone").Contradicted })
	must.Equal(t, "what the agent is to do", p.view("gone").Next, intent.Stop)
	must.Equal(t, "and with what the backup has", p.view("kept").Next, intent.UseResult)
	must.Equal(t, "open cases", f.Count("cases WHERE open AND kind = 'contradiction'"), 1)
}
