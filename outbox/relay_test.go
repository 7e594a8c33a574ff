package outbox

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestCommittedSendsWithNoQuery(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	var queries tally
	r := s.relay(RelayConfig{Pool: s.tunedPool(func(c *pgx.ConnConfig) { c.Tracer = &queries })})
	r.Committed(s.queue(append(s.messages(1200, ""), s.messages(1, "hook")...)))
	r.forward(t.Context())
	s.expectStored(1200)
	if n := queries.Load(); n != 0 {
		t.Errorf("sending took %d queries, want none", n)
	}
	must.NoError(t, r.remove(t.Context()))
	if n, left := queries.Load(), s.rows("true"); n != 1 || left != 1 {
		t.Errorf("%d deletes left %d rows, want one to leave only the hook's", n, left)
	}
}

func TestWhatOverflowsIsLeftToTheSweep(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	var to receiver
	r := s.relay(RelayConfig{Send: to.send})
	r.Committed(s.queue(s.messages(freshCount+5, "")))
	r.forward(t.Context())
	must.NoError(t, r.remove(t.Context()))
	if n := len(to.bodies()); n != freshCount {
		t.Errorf("%d went from memory, want %d", n, freshCount)
	}
	s.start(RelayConfig{Send: to.send})
	s.untilRows("true", 0)
	if n := len(to.bodies()); n != freshCount+5 {
		t.Errorf("%d were sent in all, want %d", n, freshCount+5)
	}
}

func TestMemoryIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	var to receiver
	r := NewRelay(RelayConfig{Send: to.send})
	large := Message{ID: [16]byte{1}, Body: make([]byte, 1<<20)}
	for range 100 {
		r.Committed([]Message{large})
	}
	r.forward(t.Context())
	if len(to.batches) != 8 || len(to.batches[7]) != 4 || r.freshBytes != 0 {
		t.Errorf("%d batches went and %d bytes are left, want 8 of 4 MiB and none", len(to.batches), r.freshBytes)
	}
}

func TestAnotherDestinationOnlyWakesTheSweep(t *testing.T) {
	t.Parallel()
	r := NewRelay(RelayConfig{Destination: "hook"})
	r.Committed([]Message{{ID: [16]byte{1}}})
	if len(r.sweepSoon) != 0 {
		t.Error("a message for JetStream woke the hook's sweep")
	}
	r.Committed([]Message{{ID: [16]byte{1}, Destination: "hook"}})
	if len(r.sweepSoon) != 1 || len(r.fresh) != 0 {
		t.Errorf("%d wake-ups and %d messages in memory, want 1 and 0", len(r.sweepSoon), len(r.fresh))
	}
}

// It is not parallel, so that every new goroutine is its own.
func TestStoppingFlushesAndLeavesNoGoroutine(t *testing.T) {
	s := newSite(t, teststack.Shared(t))
	msgs := s.queue(s.messages(1200, ""))
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(),
		goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server.(*Server).startGoRoutine.func1"))
	r := s.relay(RelayConfig{})
	r.Committed(msgs)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	RunTogether(ctx, r)
	s.expectStored(1200)
	if n := s.rows("true"); n != 0 {
		t.Errorf("%d rows are left", n)
	}
}

func TestStoppingHandsBackASendThatHangs(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(s.messages(1, "hook")...)
	sending := make(chan struct{})
	_, stop := s.start(RelayConfig{Destination: "hook", MaxTries: 1, Send: func(ctx context.Context, msgs []Message) []error {
		close(sending)
		<-ctx.Done()
		return failAll(len(msgs), ctx.Err())
	}})
	<-sending
	s.Exec("SELECT FROM {schema}.outbox FOR UPDATE NOWAIT") // no transaction is open across the send
	stop()
	if n := s.rows("tries = 0 AND due_at <= now()"); n != 1 {
		t.Errorf("%d rows are due and untried, want 1", n)
	}
}

func TestBrokerGoesAwayAndComesBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Own(t))
	var log lines
	r, _ := s.start(RelayConfig{Log: zerolog.New(&log), MaxTries: 1})
	must.NoError(t, s.NATS.Stop())
	teststack.Eventually(t, "the connection to break", func() bool { return !s.JS.Conn().IsConnected() })
	r.Committed(s.queue(s.messages(300, "")))
	s.write(s.messages(900, "")...)
	s.untilRows("due_at <= now()", 1200) // an outage spends no try, and postpones nothing

	must.NoError(t, s.NATS.Restart(false))
	s.untilRows("true", 0)
	s.expectStored(1200)
	if n := log.count("not delivered"); n < 1 || n > 5 {
		t.Errorf("the outage was logged %d times, want a few", n)
	}
}

func TestBrokerIsWiped(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Own(t))
	s.start(RelayConfig{})
	must.NoError(t, s.NATS.Restart(true))
	s.write(s.messages(20, "")...)
	s.untilRows("tries > 0", 20)
	s.makeStream()
	s.untilRows("true", 0)
	s.expectStored(20)
}

func TestDatabaseCrashesBetweenSendAndDelete(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Own(t))
	s.write(s.messages(1200, "")...)
	s.Exec("CHECKPOINT")
	publish := JetStream(s.JS)
	sending, crashed := make(chan struct{}), make(chan struct{})
	first := sync.OnceFunc(func() { close(sending); <-crashed })
	var log lines
	s.start(RelayConfig{Log: zerolog.New(&log), Send: func(ctx context.Context, msgs []Message) []error {
		first()
		return publish(ctx, msgs)
	}})
	<-sending
	err := s.Postgres.Crash()
	close(crashed)
	must.NoError(t, err)
	teststack.Eventually(t, "the relay to miss the database", func() bool { return log.count("waits for the database") > 0 })
	must.NoError(t, s.Postgres.Restart(t.Context()))
	s.untilRows("true", 0)
	s.expectStored(1200)
}

func BenchmarkCommitted(b *testing.B) {
	s := newSite(b, teststack.Shared(b))
	var queries tally
	r, stop := s.start(RelayConfig{Pool: s.tunedPool(func(c *pgx.ConnConfig) { c.Tracer = &queries })})
	const group = 64
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += group {
		r.Committed(s.queue(s.messages(min(group, b.N-sent), "")))
	}
	s.untilRows("true", 0)
	stop()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
	b.ReportMetric(float64(queries.Load())/float64(b.N), "commits/msg")
}
