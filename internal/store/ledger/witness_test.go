package ledger

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/store/witness"
)

func (l byHand) exec(sql string) {
	l.t.Helper()
	_, err := l.config.Pool.Exec(l.t.Context(), l.sql(sql))
	must.NoError(l.t, err)
}

// reincarnate writes the incarnation's row without signing it, as a restore does, and repairs the ledger.
func (l byHand) reincarnate() {
	l.t.Helper()
	l.exec(`UPDATE {schema}.incarnation SET only_row = true`)
	must.NoError(l.t, l.keepOnce(l.t.Context()))
}

// forget takes the database back to before any intent, but for its checkpoint, and repairs it.
func (l byHand) forget() {
	l.t.Helper()
	l.exec(`TRUNCATE {schema}.dedupe, {schema}.marks, {schema}.payloads, {schema}.intents, {schema}.journal, {schema}.unwitnessed;
		UPDATE {schema}.incarnation SET through = 0`)
	l.reincarnate()
}

// admission is that of the intent "a".
func (l byHand) admission() rules.Command {
	return rules.Ask(rules.NewAdmit("bot", must.Get(intent.Parse([]byte(`{"id": "a", "tool": "pay"}`)))(l.t)))
}

// commitOnly takes the admission through the stages before confirm.
func (l byHand) commitOnly(slot string) *batch {
	l.t.Helper()
	requests := []*request{l.newRequest(l.t.Context(), rules.Input{Command: l.admission(), Slot: slot}, func(Result) {})}
	b := newBatch(l.Ledger, requests, locksOf(requests))
	must.NoError(l.t, l.transact(l.t.Context(), func(t *transaction) error {
		must.NoError(l.t, b.lock(t))
		b.step()
		return b.write(t)
	}))
	return b
}

// state is that of the intent "a" in the database, or empty.
func (l byHand) state() (state intent.State) {
	l.t.Helper()
	err := l.config.Pool.QueryRow(l.t.Context(), l.sql(`SELECT state FROM {schema}.intents WHERE id = 'a'`)).Scan(&state)
	if !errors.Is(err, pgx.ErrNoRows) {
		must.NoError(l.t, err)
	}
	return state
}

func TestALateCommitOfALostIncarnationBeginsNoCall(t *testing.T) {
	l := openByHand(t)
	late := l.commitOnly("pay")
	l.forget()
	if err := late.confirm(t.Context(), nil); !errors.Is(err, witness.ErrSuperseded) {
		t.Errorf("confirming it gave %v", err)
	}
	must.Equal(t, "the intent", l.state(), "")
}

func TestALateCommitThatARestartKeptIsConfirmedAndWitnessed(t *testing.T) {
	l := openByHand(t)
	late := l.commitOnly("pay")
	l.reincarnate()
	must.NoError(t, late.confirm(t.Context(), nil))
	l.forget()
	must.Equal(t, "the intent", l.state(), intent.Running)
}

func TestACommitWhoseExecutorDiedIsWitnessedByAnother(t *testing.T) {
	for name, c := range map[string]struct {
		then func(byHand)
		want intent.State
	}{
		"nobody":             {func(byHand) {}, ""},
		"a read":             {func(l byHand) { must.Get(l.Read(l.t.Context(), record.IntentKey.Of("a")))(l.t) }, intent.Ready},
		"a second admission": {func(l byHand) { l.do(l.admission()) }, intent.Ready},
		"its attempt":        {func(l byHand) { l.doInSlot(rules.Tick{ID: "a"}, "pay") }, intent.Running},
		"the sweep": {func(l byHand) {
			l.exec(`UPDATE {schema}.unwitnessed SET at = at - interval '1m'`)
			must.NoError(l.t, l.keepOnce(l.t.Context()))
		}, intent.Ready},
	} {
		t.Run(name, func(t *testing.T) {
			l := openByHand(t)
			l.commitOnly("")
			c.then(l)
			l.forget()
			must.Equal(t, "the intent", l.state(), c.want)
		})
	}
}

func TestADatabaseThatAnotherCopyHasSupersededStops(t *testing.T) {
	l := openByHand(t)
	must.Get(l.config.Witness.Begin(t.Context(), newEpoch(), witness.Fence{}))(t)
	must.NoError(t, l.keepOnce(t.Context()))
	must.Contain(t, must.Get(l.Standing(t.Context()))(t).Stopped, "another copy")
}

func TestAWitnessThatWasTrimmedPastTheCheckpointCannotRepair(t *testing.T) {
	l := openByHand(t)
	l.attempt()
	stream := must.Get(l.config.Witness.Look(t.Context()))(t)
	l.streams.WitnessBytes = 1
	must.NoError(t, witness.New(l.stack.JetStream(t), l.streams).Trim(t.Context(), stream, nil))
	l.forget()
	must.Contain(t, must.Get(l.Standing(t.Context()))(t).Stopped, "no longer reaches back")
}

func TestTheWaitForASynchronousStandbyIsNeverCutOff(t *testing.T) {
	l := openByHandOn(t, teststack.Own)
	l.transactionWithin = 500 * time.Millisecond
	setStandby := func(names string) {
		l.exec(`ALTER SYSTEM SET synchronous_standby_names = '` + names + `'`)
		must.NoError(t, l.stack.Postgres.Run(t.Context(), "psql", "-c", "SELECT pg_reload_conf()"))
	}
	// The server learns of the setting at its start. A repair would then wait too, so the row is signed in its place.
	l.exec(`ALTER SYSTEM SET synchronous_standby_names = 'absent'`)
	must.NoError(t, l.stack.Postgres.Restart(t.Context()))
	l.config.Pool.Reset()
	l.exec(`SET LOCAL synchronous_commit = local; UPDATE {schema}.incarnation SET ` + signRow)

	began := make(chan *rules.Job, 1)
	go func() {
		_, job := l.attempt()
		began <- job
	}()
	teststack.Eventually(t, "the commit to have waited well past its limit", func() (waits bool) {
		const query = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND now() - query_start > interval '2s')`
		return l.config.Pool.QueryRow(t.Context(), query).Scan(&waits) == nil && waits
	})
	must.Equal(t, "what others see meanwhile", l.state(), "")
	must.Equal(t, "calls meanwhile", len(began), 0)
	setStandby("")
	<-began
	must.Equal(t, "the intent", l.state(), intent.Running)
}

func TestALateCommitDoesNotUndoWhatFollowedIt(t *testing.T) {
	l := openByHand(t)
	var epoch witness.Epoch
	must.NoError(t, l.config.Pool.QueryRow(t.Context(), l.sql(`SELECT epoch FROM {schema}.incarnation`)).Scan(&epoch))
	late := l.commitOnly("")
	l.doInSlot(rules.Tick{ID: "a"}, "pay")
	l.reincarnate()
	must.NoError(t, late.confirm(t.Context(), nil))
	l.exec(fmt.Sprintf(`UPDATE {schema}.incarnation SET epoch = %d`, epoch)) // The backup is from before the restart.
	l.forget()
	must.Equal(t, "the intent", l.state(), intent.Running)
}

func TestAStepIsToldHowFarTheClocksDiffer(t *testing.T) {
	l := openByHand(t)
	requests := []*request{l.newRequest(t.Context(), rules.Input{Command: l.admission(), Slot: "pay"}, func(Result) {})}
	b := newBatch(l.Ledger, requests, locksOf(requests))
	must.NoError(t, l.transact(t.Context(), b.lock))
	b.clock.local = b.clock.database.Add(-time.Hour)
	b.step()
	must.Equal(t, "the attempt's skew", time.Duration(b.commit.Intents.Get("a").Attempts[0].BeganSkew), time.Hour)
}
