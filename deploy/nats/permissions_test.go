package nats_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/engine/intake"
)

func TestPermissions(t *testing.T) {
	s := newSite(t)
	for _, check := range []struct {
		name string
		run  func(site)
	}{
		{"the client works", site.clientWorks},
		{"other subjects are refused", site.othersAreRefused},
		{"inboxes are private", site.inboxesArePrivate},
		{"an ack stays in its account", site.ackStaysHome},
		{"a relay works as its agent", site.relayWorks},
		{"an erasure reaches every stream", site.erasureWorks},
	} {
		t.Run(check.name, func(t *testing.T) {
			own := s
			own.T = t
			check.run(own)
		})
	}
}

func (s site) erasureWorks() {
	conn := s.connect(support)
	s.pay(conn, support, "to-erase")
	_, err := conn.Request("semel.intents."+support, []byte("unreadable, and about erased-customer"), time.Minute)
	must.NoError(s.T, err)
	_, err = s.client(conn, support).Do(s.ctx, intent.Intent{ID: "about", Tool: "pay", Args: []byte(`{"order": "about", "customer": "erased-customer"}`)})
	must.NoError(s.T, err)
	s.awaitEmptyStream()
	teststack.Eventually(s, "the outbox to be sent", func() bool { return s.Count("outbox") == 0 })
	for _, want := range []string{`"erased":["about"]`, `"erased":[],"copies":0`} {
		answer := must.Get(servertest.Send(s.ctx, "POST", s.executorURL+"/v1/erase", adminToken, `{"about": "erased-customer", "note": "asked"}`))(s.T)
		must.Contain(s.T, string(answer.Body), want, `"left":[]`)
	}
}

func (s site) clientWorks() {
	for _, agent := range []string{support, billing} {
		conn := s.connect(agent)
		events, err := s.client(conn, agent).Watch(s.ctx)
		must.NoError(s.T, err)
		s.pay(conn, agent, "of-"+agent)
		if event := <-events; event.Subject != "of-"+agent || conn.LastError() != nil {
			s.Errorf("%s saw %+v, and %v", agent, event, conn.LastError())
		}
	}
	s.awaitEmptyStream()
}

func (s site) othersAreRefused() {
	expectRefusal := func(conn *nats.Conn, subject string) {
		must.NoError(s.T, conn.Flush())
		if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
			s.Errorf("%s: %v", subject, err)
		}
	}
	conn := s.connect(support)
	for _, subject := range []string{
		"semel.intents.billing-bot", "semel.intents.support-bot.x", "semel.events.support-bot.intent.succeeded", "semel.receipts.support-bot.a",
		"semel.dead.support-bot", "semel.witness.fence", "$JS.API.STREAM.MSG.GET.SEMEL_WITNESS", "semel.wake", "_INBOX.a", "$JS.API.INFO", "$JS.API.STREAM.INFO.SEMEL_EVENTS", "$JS.ACK.SEMEL_INTENTS.executors.1.1.1.1.0",
	} {
		must.NoError(s.T, conn.Publish(subject, []byte(`{"id": "forged", "tool": "pay"}`)))
		expectRefusal(conn, subject)
	}
	for _, subject := range []string{
		">", "semel.events.>", "semel.events.billing-bot.>", "semel.receipts.billing-bot.*", "semel.intents.billing-bot", "semel.dead.>", "semel.witness.>", "$JS.API.>", "$JS.ACK.>",
	} {
		_, err := conn.SubscribeSync(subject)
		must.NoError(s.T, err)
		expectRefusal(conn, subject)
	}
	posing := s.client(conn, billing)
	if _, err := posing.Do(s.ctx, payment("forged")); !errors.Is(err, nats.ErrPermissionViolation) {
		s.Errorf("Do under another's name: %v", err)
	}
	if _, err := posing.Watch(s.ctx); !errors.Is(err, nats.ErrPermissionViolation) {
		s.Errorf("Watch under another's name: %v", err)
	}
	if s.Count("dedupe WHERE id = 'forged'") != 0 {
		s.Error("an intent was recorded under another's name")
	}
	if conn, err := nats.Connect(s.broker.ClientURL()); !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		s.Errorf("with no password: %v", err)
	}
}

// heardBy collects what reaches an agent's subscriptions.
func (s site) heardBy(agent string, subjects ...string) (heard func() int) {
	conn := s.connect(agent)
	for _, subject := range subjects {
		_, err := conn.SubscribeSync(subject)
		must.NoError(s.T, err)
	}
	must.NoError(s.T, conn.Flush())
	must.NoError(s.T, conn.LastError())
	return func() int {
		must.NoError(s.T, conn.Flush())
		return int(conn.Stats().InMsgs)
	}
}

func (s site) inboxesArePrivate() {
	mine, theirs := s.heardBy(support, "_INBOX.>"), s.heardBy(billing, "_INBOX.>")
	s.pay(s.connect(billing), billing, "private")
	teststack.Eventually(s, "the sender's account to get the ack", func() bool { return theirs() > 0 })
	if mine() != 0 {
		s.Errorf("another agent heard %d messages", mine())
	}
}

func (s site) ackStaysHome() {
	theirs := s.heardBy(billing, "_INBOX.stray", "semel.receipts.billing-bot.stray", "semel.events.billing-bot.stray")
	conn := s.connect(support)
	for _, reply := range []string{"semel.intents.billing-bot", "semel.events.billing-bot.stray", "semel.receipts.billing-bot.stray", "_INBOX.stray"} {
		must.NoError(s.T, conn.PublishRequest("semel.intents.support-bot", reply, []byte(`{"id": "stray", "tool": "pay", "args": {"order": "stray"}}`)))
	}
	// Acks go out in order, so the ones above are out when this one comes.
	_, err := conn.RequestWithContext(s.ctx, "semel.intents.support-bot", []byte(`{"id": "stray", "tool": "pay", "args": {"order": "stray"}}`))
	must.NoError(s.T, err)
	s.pay(conn, support, "after")
	s.awaitEmptyStream()
	if theirs() != 0 || s.Count("dead_letters") != 0 {
		s.Errorf("another agent heard %d messages, and there are %d dead letters", theirs(), s.Count("dead_letters"))
	}
}

func (s site) relayWorks() {
	pool := s.DB
	must.NoError(s.T, intake.Install(s.ctx, pool, "shop"))
	_, err := pool.Exec(s.ctx, `SELECT shop.publish('support-bot', body) FROM unnest(ARRAY['{', '{"id": "row", "tool": "pay", "args": {"order": "row"}}']) body`)
	must.NoError(s.T, err)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	door := intake.NewBroker(s.connect(support), "semel", zerolog.Nop())
	running.Go(func() { intake.NewRelay(intake.Config{Pool: pool, Schema: "shop", Door: door}).Run(ctx) })
	teststack.Eventually(s, "the rows to be confirmed, and their news published", func() bool {
		var left int
		must.NoError(s.T, pool.QueryRow(s.ctx, "SELECT (SELECT count(*) FROM shop.intake) + (SELECT count(*) FROM semel.outbox)").Scan(&left))
		return left == 0 && s.Provider.Effects("row") == 1
	})
}

func TestTheExecutorMayRepairFromTheWitness(t *testing.T) {
	s := newSite(t)
	conn := s.connect(support)
	must.NoError(t, s.Postgres.BackUp(s.ctx, "backup"))
	s.pay(conn, support, "forgotten")
	must.NoError(t, s.Postgres.GoBackTo("backup"))
	must.NoError(t, s.Postgres.Restart(s.ctx))
	s.pay(conn, support, "forgotten")
}
