package fleet_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// A plan of three steps and its undo make eight commits. The executor is killed
// at each, once just before it commits and once just after.
func TestKilledAtEachCommitOfAPlan(t *testing.T) {
	const key = `timeout: 1s, retry: {attempts: 20, initial: 10ms, max: 50ms}, idempotency: {header: Idempotency-Key, retention: 1h}`
	const tools = `void: {http: {url: PAY}, ` + key + `}, pay: {http: {url: PAY}, ` + key +
		`, undo: {tool: void, args: {order: "undo-{{ args.order }}", of: "{{ result.id }}"}, automatic_when: "true"}}`
	// Each commit is known by the journal row that it writes.
	commits := [][2]string{
		{"~a", "running"}, {"~a", "succeeded"}, {"~b", "succeeded"}, {"~c", "succeeded"},
		{"", "undoing"}, {"~c~undo", "succeeded"}, {"~b~undo", "succeeded"}, {"~a~undo", "succeeded"},
	}
	for _, commit := range commits {
		for _, lands := range []bool{false, true} {
			t.Run(fmt.Sprintf("p%s %s, committed %t", commit[0], commit[1], lands), func(t *testing.T) {
				f := newFleet(t, teststack.Shared)
				doomed := f.start(tools)
				trap := f.trapCommit("p"+commit[0], commit[1], lands)
				driven := make(chan struct{})
				go func() {
					defer close(driven)
					drivePlan(doomed)
				}()
				trap.awaitWaiter()
				doomed.Kill()
				<-driven
				trap.release()

				survivor := f.start(tools)
				teststack.Eventually(t, "the plan to be undone", func() bool { return drivePlan(survivor) })
				var effects []string
				for _, effect := range f.Provider.Ledger() {
					effects = append(effects, effect.Order)
				}
				if want := []string{"a", "b", "c", "undo-c", "undo-b", "undo-a"}; !slices.Equal(effects, want) {
					t.Errorf("the provider made %v; want %v", effects, want)
				}
			})
		}
	}
}

// drivePlan does as a client that is unsure would: it sends the plan, and then its undo, again.
func drivePlan(p *process) (undone bool) {
	const plan = `{"id": "p", "steps": [{"name": "a", "tool": "pay", "args": {"order": "a"}},
		{"name": "b", "tool": "pay", "args": {"order": "b"}, "from": {"after": "a.id"}}, {"name": "c", "tool": "pay", "args": {"order": "c"}}]}`
	var view intent.PlanView
	p.Call(http.MethodPost, "/v1/plans?wait=30s&until=final", agentToken, plan, &view)
	if view.State == intent.PlanSucceeded {
		p.Call(http.MethodPost, "/v1/plans/p/undo?wait=30s&until=final", agentToken, "", &view)
	}
	return view.State == intent.PlanUndone
}

// trapCommit holds up, within COMMIT, the first transaction that journals a
// given state. On release that transaction commits, or fails.
func (f *fleet) trapCommit(id, state string, lands bool) *tableLock {
	_, err := f.Pool(f.T).Exec(f.T.Context(), fmt.Sprintf(`
		CREATE TABLE %[1]s.gate ();
		CREATE SEQUENCE %[1]s.caught;
		CREATE FUNCTION %[1]s.trap() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN
			IF nextval('%[1]s.caught') = 1 THEN
				SET LOCAL lock_timeout = 0;
				PERFORM FROM %[1]s.gate;
				IF NOT %[4]t THEN RAISE 'the executor died before its commit'; END IF;
			END IF;
			RETURN NULL;
		END $$;
		CREATE CONSTRAINT TRIGGER trap AFTER INSERT ON %[1]s.journal INITIALLY DEFERRED FOR EACH ROW
			WHEN (NEW.id = '%[2]s' AND NEW.state = '%[3]s') EXECUTE FUNCTION %[1]s.trap()`, f.Namespace, id, state, lands))
	must.NoError(f.T, err)
	return f.lockTable("gate")
}
