package consumer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestWhatVanishesIsMadeAgain(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*site) error{
		"intents":  func(s *site) error { return s.JS.DeleteStream(s.T.Context(), s.streams.Intents()) },
		"events":   func(s *site) error { return s.JS.DeleteStream(s.T.Context(), s.streams.Events()) },
		"dead":     func(s *site) error { return s.JS.DeleteStream(s.T.Context(), s.streams.Dead()) },
		"consumer": func(s *site) error { return s.JS.DeleteConsumer(s.T.Context(), s.streams.Intents(), durable) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, teststack.Shared(t))
			var d door
			s.start(Config{Admit: d.admit})
			s.until("a pull", func(i *jetstream.ConsumerInfo) bool { return i.NumWaiting == 1 })
			removed := time.Now()
			must.NoError(t, remove(s))
			verify := Streams{Namespace: s.Namespace, Verify: true}
			teststack.Eventually(t, "all to be there again", func() bool { return verify.Ensure(t.Context(), s.JS) == nil })
			if took := time.Since(removed); took < remakeAfter {
				t.Errorf("it was made again within %s, when the server may still be deleting it", took)
			}
			s.publish(intentNamed("a"))
			d.until(t, 1)
		})
	}
}

func TestBrokerRestarts(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Own(t))
	ids, bodies := numbered(20)
	s.publish(bodies...)
	d := door{shut: true}
	s.start(Config{Admit: d.admit, Window: 5})
	d.until(t, 5)
	must.NoError(t, s.NATS.Stop())
	d.open()
	must.NoError(t, s.NATS.Restart(false))
	s.untilAcked()
	got := d.ids()
	slices.Sort(got)
	slices.Sort(ids)
	if !slices.Equal(slices.Compact(got), ids) {
		t.Errorf("got %v, want all 20", got)
	}
}

func TestAnAckFromBeforeAWipeTakesNothingFromTheNewStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Own(t))
	d := door{shut: true}
	s.start(Config{Admit: d.admit})
	s.publish(intentNamed("old"))
	d.until(t, 1)

	must.NoError(t, s.NATS.Restart(true))
	s.until("a pull from the new stream", func(i *jetstream.ConsumerInfo) bool { return i.NumWaiting == 1 })
	s.publish(intentNamed("new"), intentNamed("last")) // "new" has the sequence number that "old" had
	d.until(t, 3)
	d.owed[0](nil)
	d.owed[2](nil)
	teststack.Eventually(t, "an ack", func() bool {
		_, err := s.JS.Publish(t.Context(), s.streams.DeadSubject("x"), nil) // the dead stream is back too
		left := s.Messages(t, s.streams.Intents())
		return err == nil && !slices.ContainsFunc(left, func(m *jetstream.RawStreamMsg) bool { return m.Sequence == 2 })
	})
	if left := s.Messages(t, s.streams.Intents()); len(left) != 1 {
		t.Errorf("the stream holds %d messages, want the one that is not done", len(left))
	}
	d.open()
}

func TestStoppingHandsBackAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.tune(func(c *jetstream.ConsumerConfig) { c.AckWait = time.Hour })
	ids, bodies := numbered(50)
	s.publish(bodies...)

	// The first admission stops the consumer and ends late, with the others fetched behind it.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var admitted int
	must.NoError(t, New(Config{Conn: s.JetStream(t).Conn(), Streams: s.streams, Pool: s.DB, Admit: func(work context.Context, _ Message, done func(error)) {
		admitted++
		if admitted == 1 {
			return // and is never done
		}
		cancel()
		go func() {
			s.until("the pull to end", func(i *jetstream.ConsumerInfo) bool { return i.NumWaiting == 0 })
			done(work.Err())
		}()
	}}).Run(ctx))

	var next door
	s.start(Config{Admit: next.admit})
	s.untilAcked()
	got, want := next.ids(), slices.Delete(ids, 1, 2)
	slices.Sort(got)
	slices.Sort(want)
	if admitted != 2 || !slices.Equal(got, want) {
		t.Errorf("after %d admissions the next executor got %v, want all but the one that was done", admitted, got)
	}
}

// It is not parallel, so that every new goroutine is its own.
func TestNoGoroutineOutlivesRun(t *testing.T) {
	s := newSite(t, teststack.Shared(t))
	s.publish(intentNamed("a"), "unreadable")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(),
		goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server.(*Server).startGoRoutine.func1"))
	var d door
	subscriptions := s.JS.Conn().NumSubscriptions()
	stop := s.start(Config{Conn: s.JS.Conn(), Admit: d.admit})
	s.untilAcked()
	stop()
	if n := s.JS.Conn().NumSubscriptions(); n != subscriptions {
		t.Errorf("the connection has %d subscriptions, and had %d", n, subscriptions)
	}
}

func TestRunFailsWhenItCannotGoOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	conn := s.JetStream(t).Conn()
	config := Config{Conn: conn, Streams: s.streams, Pool: s.DB}
	if err := New(config).Run(t.Context()); err == nil {
		t.Error("it ran with no Admit")
	}
	config.Admit = func(_ context.Context, _ Message, done func(error)) {
		conn.Close()
		done(nil)
	}
	s.publish(intentNamed("a"))
	if err := New(config).Run(t.Context()); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("got %v, want the closed connection", err)
	}
}
