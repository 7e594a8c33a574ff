package library_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/engine/intake"
)

func (s *clientSite) sender() semel.Sender { return semel.Sender{Agent: "bot", Namespace: s.Namespace} }

// commit writes an intent for each id in one transaction.
func (s *clientSite) commit(pool *pgxpool.Pool, ids ...string) {
	s.T.Helper()
	must.NoError(s.T, pgx.BeginFunc(s.ctx, pool, func(tx pgx.Tx) (err error) {
		for _, id := range ids {
			err = errors.Join(err, semel.PublishTx(s.ctx, tx, s.sender(), callOf("echo", id)))
		}
		return err
	}))
}

func (s *clientSite) unrelayed(pool *pgxpool.Pool) (rows int) {
	s.T.Helper()
	must.NoError(s.T, pool.QueryRow(s.ctx, "SELECT count(*) FROM "+s.Namespace+".intake").Scan(&rows))
	return rows
}

func (s *clientSite) awaitRelayed(pool *pgxpool.Pool) {
	s.T.Helper()
	teststack.Eventually(s.T, "the outbox to empty", func() bool { return s.unrelayed(pool) == 0 })
}

func TestPublishTxTakesEffectOnlyWithItsCommit(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	events, err := s.client("bot").Watch(s.ctx)
	must.NoError(s.T, err)
	tx, err := s.DB.Begin(s.ctx)
	must.NoError(s.T, err)
	must.NoError(s.T, semel.PublishTx(s.ctx, tx, s.sender(), callOf("echo", "rolled-back")))
	must.NoError(s.T, tx.Rollback(s.ctx))
	must.NoError(s.T, pgx.BeginFunc(s.ctx, s.DB, func(tx pgx.Tx) error {
		if semel.PublishTx(s.ctx, tx, s.sender(), callOf("echo", "")) == nil || semel.PublishTx(s.ctx, tx, semel.Sender{}, callOf("echo", "b")) == nil {
			t.Error("an intent with no id or no agent was accepted")
		}
		return errors.Join(
			semel.PublishTx(s.ctx, tx, s.sender(), callOf("echo", "a")),
			semel.PublishTx(s.ctx, tx, s.sender(), callOf("slow", "a")),
			semel.PublishTx(s.ctx, tx, s.sender(), intent.Plan{ID: "p", Steps: []intent.Step{{Name: "one", Tool: "echo"}}}))
	}))
	awaited := map[string]bool{"semel.intent.succeeded a": true, "semel.intent.conflict a": true, "semel.plan.succeeded p": true}
	for event := range events {
		if delete(awaited, event.Type+" "+event.Subject); len(awaited) == 0 {
			break
		}
	}
	s.awaitRelayed(s.DB)
	if len(awaited) > 0 || s.made("a") != 1 || s.made("p~one") != 1 || s.Count("dedupe WHERE id = 'rolled-back'") != 0 {
		t.Errorf("the events %v are missing, or the effects are wrong", awaited)
	}

	err = pgx.BeginFunc(s.ctx, s.DB, func(tx pgx.Tx) error {
		return semel.PublishTx(s.ctx, tx, semel.Sender{Agent: "bot", Namespace: "absent"}, callOf("echo", "c"))
	})
	if err == nil || !strings.Contains(err.Error(), "semel relay --install") {
		t.Errorf("with no outbox: %v", err)
	}
}

// otherDatabase is an application's, with only the outbox.
func (s *clientSite) otherDatabase() *pgxpool.Pool {
	_, err := s.DB.Exec(s.ctx, "CREATE DATABASE "+s.Namespace)
	must.NoError(s.T, err)
	s.T.Cleanup(func() {
		_, err := s.DB.Exec(context.Background(), "DROP DATABASE "+s.Namespace+" WITH (FORCE)")
		must.NoError(s.T, err)
	})
	address, err := url.Parse(s.DatabaseURL)
	must.NoError(s.T, err)
	address.Path = s.Namespace
	pool := (&teststack.Stack{DatabaseURL: address.String()}).Pool(s.T)
	must.NoError(s.T, intake.Install(s.ctx, pool, s.Namespace))
	return pool
}

func (s *clientSite) broker() intake.Door {
	return intake.NewBroker(s.conn(), s.Namespace, zerolog.Nop())
}

func (s *clientSite) relay(pool *pgxpool.Pool, door intake.Door) {
	relay := intake.NewRelay(intake.Config{Pool: pool, Schema: s.Namespace, Door: door, Lease: 500 * time.Millisecond})
	var running sync.WaitGroup
	running.Go(func() { relay.Run(s.ctx) })
	s.T.Cleanup(running.Wait)
}

// A dyingDoor sends its first batch, and then its relay is as good as killed.
type dyingDoor struct {
	intake.Door
	died chan struct{}
	site *clientSite
}

func (d dyingDoor) Send(ctx context.Context, rows []intake.Row, _ func(uuid.UUID)) error {
	err := d.Door.Send(ctx, rows[:len(rows)/2], func(uuid.UUID) {})
	close(d.died)
	<-d.site.ctx.Done()
	return err
}

func TestPublishedRowsOutlastARelayThatDies(t *testing.T) {
	for _, where := range []string{"own database", "other database"} {
		t.Run(where, func(t *testing.T) {
			s := newClientSite(t, teststack.Shared)
			must.NoError(s.T, s.streams.Ensure(s.ctx, s.JetStream(t)))
			app := s.DB
			if where == "other database" {
				app = s.otherDatabase()
			}
			_, err := app.Exec(s.ctx, fmt.Sprintf(`
				SELECT %[1]s.publish('bot', '{"id": '), %[1]s.publish('bot', '');
				INSERT INTO %[1]s.intake (agent, body) VALUES ('a b', '{"id": "past-the-function", "tool": "echo"}')`, s.Namespace))
			must.NoError(s.T, err)
			ids := make([]string, 300)
			for i := range ids {
				ids[i] = fmt.Sprint(i)
			}
			s.commit(app, ids...)

			// In Semel's own database only executors relay, so there the dead one had sent nothing.
			door := dyingDoor{s.broker(), make(chan struct{}), s}
			if app == s.DB {
				door.Door = intake.NewBroker(s.conn(), s.Namespace+"_nowhere", zerolog.Nop())
			}
			s.relay(app, door)
			<-door.died
			for range 2 {
				if s.serve(); app != s.DB {
					s.relay(app, s.broker())
				}
			}
			s.awaitRelayed(app)
			teststack.Eventually(t, "every outcome", func() bool { return s.Count("intents WHERE state = 'succeeded'") == len(ids) })
			for _, id := range ids {
				if s.made(id) != 1 {
					t.Errorf("%s had %d effects", id, s.made(id))
				}
			}
			if s.Count("dead_letters") != 3 || s.Count("dead_letters WHERE agent = 'bot'") != 2 {
				t.Errorf("%d dead letters, want 3", s.Count("dead_letters"))
			}
			teststack.Eventually(t, "their copies in the dead stream", func() bool { return len(s.Messages(t, s.streams.Dead())) == 3 })
		})
	}
}

func TestPublishedRowOutlastsAWipedBroker(t *testing.T) {
	s := newClientSite(t, teststack.Own)
	must.NoError(s.T, s.streams.Ensure(s.ctx, s.JetStream(t)))
	app := s.otherDatabase()
	s.commit(app, "a")
	s.relay(app, s.broker())
	teststack.Eventually(t, "JetStream to store the row", func() bool { return len(s.Messages(t, s.streams.Intents())) > 0 })
	must.NoError(s.T, s.NATS.Restart(true))
	if s.unrelayed(app) != 1 {
		t.Fatal("the row was removed before its admission")
	}
	s.serve()
	s.awaitRelayed(app)
	if s.awaitEffect("a"); s.made("a") != 1 {
		t.Errorf("%d effects", s.made("a"))
	}
}

func TestPublishedRowStaysUntilItsAdmissionCommits(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	_, err := s.DB.Exec(s.ctx, "ALTER TABLE "+s.Namespace+".dedupe ADD CONSTRAINT fault CHECK (id <> 'refused')")
	must.NoError(s.T, err)
	s.commit(s.DB, "refused", "behind")
	s.serve()
	s.awaitEffect("behind")
	teststack.Eventually(t, "the admitted row to be removed", func() bool { return s.unrelayed(s.DB) < 2 })
	if s.unrelayed(s.DB) != 1 || s.made("refused") != 0 {
		t.Fatal("the row whose admission failed is gone")
	}
	_, err = s.DB.Exec(s.ctx, "ALTER TABLE "+s.Namespace+".dedupe DROP CONSTRAINT fault")
	must.NoError(s.T, err)
	s.awaitEffect("refused")
	s.awaitRelayed(s.DB)
}
