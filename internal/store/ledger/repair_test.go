package ledger

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/tool"
)

func (l byHand) standing() Standing { return must.Get(l.Standing(l.t.Context()))(l.t) }

// loseLastCopies leaves the checkpoint past the end of the stream, as a power cut of NATS does.
func (l byHand) loseLastCopies() {
	l.exec(`UPDATE {schema}.incarnation SET through = through + 100, ` + signRow)
}

func TestADatabaseMadeFromATemplateIsAnotherIncarnation(t *testing.T) {
	l := openByHandOn(t, teststack.Own)
	config := l.config.Pool.Config().ConnConfig
	original := config.Database
	connect := func(database string) *pgx.Conn {
		config.Database = database
		conn := must.Get(pgx.ConnectConfig(t.Context(), config))(t)
		t.Cleanup(func() { _ = conn.Close(t.Context()) })
		return conn
	}
	l.config.Pool.Reset() // A template must have no connections.
	must.Get(connect("template1").Exec(t.Context(), `CREATE DATABASE copied TEMPLATE `+pgx.Identifier{original}.Sanitize()))(t)
	for database, want := range map[string]string{original: stateOpen, "copied": stateComparing} {
		var in incarnation
		must.NoError(t, in.scan(connect(database).QueryRow(t.Context(), l.sql(selectIncarnation))))
		must.Equal(t, "the state of "+database, in.state, want)
	}
}

func TestRestartsInARowNeedNoAdmin(t *testing.T) {
	l := openByHand(t)
	l.do(l.admission()) // Its row of unwitnessed stays, since no sweep comes between the restarts.
	l.reincarnate()
	must.NoError(t, l.appendCopy(t.Context(), must.Get(l.config.Witness.Look(t.Context()))(t).Fence.Epoch, &commitCopy{}))
	l.reincarnate()
	l.reincarnate()
	must.Equal(t, "the standing", l.standing(), Standing{Open: true})
}

func TestAcceptingAWitnessThatLostMessagesTakesNothingBack(t *testing.T) {
	l := openByHand(t)
	_, job := l.attempt()
	l.reincarnate()
	l.witnessIsAway.Store(true) // This keeps the success from the witness.
	l.do(rules.Reply{Job: job, Reply: tool.Reply{Verdict: classifier.Succeeded}})
	l.loseLastCopies()
	l.reincarnate()
	must.Contain(t, l.standing().Stopped, "lost messages")
	must.NoError(t, l.Accept(t.Context(), "boss", "a power cut"))
	must.NoError(t, l.keepOnce(t.Context()))
	must.Equal(t, "the ledger is open", l.standing().Open, true)
	must.Equal(t, "the intent", l.state(), intent.Succeeded)
}

func TestAWitnessThatOnceLostMessagesCannotRepairAnOlderBackup(t *testing.T) {
	l := openByHand(t)
	l.attempt()
	l.loseLastCopies()
	must.NoError(t, l.keepOnce(t.Context()))
	must.Equal(t, "the ledger is open", l.standing().Open, true)
	l.forget()
	must.Contain(t, l.standing().Stopped, "lost messages")
}

func TestAGapOutlivesTheExecutorThatKnewOfIt(t *testing.T) {
	for name, then := range map[string]func(byHand){"a restart": byHand.reincarnate, "another restore": byHand.forget} {
		t.Run(name, func(t *testing.T) {
			l := openByHand(t)
			l.witnessIsAway.Store(true)
			l.attempt()
			l.forget()
			l.Ledger = New(l.config)
			must.Equal(t, "the database has the gap on record", l.standing().Unwitnessed, 1)
			then(l)
			must.Contain(t, l.standing().Stopped, "while the witness was away")
		})
	}
}
