package fleet_test

import (
	"net/http"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// refuseIntents makes PostgreSQL refuse each row of intents that meets a condition, as it would refuse bad data.
// The condition may count in the sequence tries, which no rollback takes back.
func (f *fleet) refuseIntents(condition string) {
	f.T.Helper()
	f.Exec(`CREATE SEQUENCE {schema}.tries;
		CREATE FUNCTION {schema}.refuse_as_data() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF ` + condition + ` THEN RAISE data_exception; END IF;
			RETURN NEW; END $$;
		CREATE TRIGGER refuse_as_data BEFORE INSERT OR UPDATE ON {schema}.intents FOR EACH ROW EXECUTE FUNCTION {schema}.refuse_as_data()`)
}

func TestASuccessWhoseResultCannotBeStoredIsRecordedWithoutIt(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.start(`pay: ` + patient + `, asked: {http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, timeout: 2m,
		lookup: {http: {url: RECORDS}, found: "size(response.body.data) > 0", every: 50ms}}`)
	f.refuseIntents(`position('rec_' IN NEW.result) > 0`)
	f.Provider.Script("asked", faulty.LoseReply)
	for _, id := range []string{"pay", "asked"} {
		p.submit(id, id)
		view := p.until(id, intent.Succeeded)
		if view.Next != intent.UseResult || view.Result != nil || !view.ResultTruncated || view.Case != nil {
			t.Errorf("%s: got %+v; want a success that says its result is missing", id, view)
		}
		f.WantCounts(id, 1, 1)
	}
	must.Equal(t, "cases", f.Count("cases"), 0)
}

func TestASuccessWhoseCommitFailsIsRecordedInTheEnd(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		failures    string
		keepsResult bool
	}{"twice": {"2", true}, "five times": {"5", false}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, teststack.Shared)
			p := f.start("pay: " + patient)
			f.refuseIntents(`NEW.state = 'succeeded' AND nextval('{schema}.tries') <= ` + c.failures)
			p.submit("a", "pay")
			view := p.until("a", intent.Succeeded)
			must.Equal(t, "it has its result", view.Result != nil, c.keepsResult)
			must.Equal(t, "it says that its result is missing", view.ResultTruncated, !c.keepsResult)
			must.Equal(t, "every failure was met", f.Number("SELECT last_value - "+c.failures+" FROM {schema}.tries") > 0, true)
			must.Equal(t, "cases", f.Count("cases"), 0)
			f.WantCounts("a", 1, 1)
		})
	}
}

// A step's success and the next step share a commit, so the one must not be lost with the other.
func TestAStepsSuccessIsRecordedThoughTheNextStepCannotBe(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.start("pay: " + patient)
	f.refuseIntents(`NEW.id = 'p~b'`)
	const plan = `{"id":"p","steps":[{"name":"a","tool":"pay","args":{"order":"a"}},{"name":"b","tool":"pay","args":{"order":"b"}}]}`
	must.Equal(t, "submitting", p.Call(http.MethodPost, "/v1/plans", agentToken, plan, nil)/100, 2)
	must.Contain(t, string(p.until("p~a", intent.Succeeded).Result), "rec_1")
	f.WantCounts("b", 0, 0)

	f.Exec("DROP TRIGGER refuse_as_data ON {schema}.intents")
	// The first executor leaves a tick that has failed alone for half a minute.
	f.start("pay: "+patient).until("p~b", intent.Succeeded)
	f.WantCounts("a", 1, 1)
	f.WantCounts("b", 1, 1)
}
