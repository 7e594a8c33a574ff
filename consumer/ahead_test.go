package consumer

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// moveAhead leaves the consumer as a power cut does on NATS 2.10, and then publishes.
func (s *site) moveAhead(lost uint64, bodies []string) {
	s.T.Helper()
	_, err := s.JS.ResetConsumerToSequence(s.T.Context(), s.streams.Intents(), durable, lost+1)
	must.NoError(s.T, err)
	s.publish(bodies...)
}

func TestAConsumerThatIsAheadIsMadeAgain(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string]uint64{"past the stream's end": 100, "once the gap has filled": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, teststack.Shared(t))
			s.tune(func(c *jetstream.ConsumerConfig) { c.AckWait = time.Minute })
			ids, bodies := numbered(5)
			s.moveAhead(lost, bodies)
			var d door
			s.start(Config{Admit: d.admit})
			d.until(t, len(ids))
			must.Equal(t, "ack_wait", s.untilAcked().Config.AckWait, time.Minute)
		})
	}
}

func TestUnderVerifyAConsumerThatIsAheadIsAFault(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.moveAhead(100, []string{intentNamed("a")})
	var d door
	c := New(Config{Conn: s.JS.Conn(), Streams: Streams{Namespace: s.Namespace, Verify: true}, Pool: s.DB, Admit: d.admit})
	s.Background(c.Run)
	teststack.Eventually(t, "the fault", func() bool { return errors.Is(c.Fault(), ErrAhead) })
	must.Equal(t, "admissions", len(d.ids()), 0)

	must.NoError(t, s.JS.DeleteConsumer(t.Context(), s.streams.Intents(), durable))
	must.NoError(t, s.streams.Ensure(t.Context(), s.JS))
	d.until(t, 1)
	teststack.Eventually(t, "the fault to end", func() bool { return c.Fault() == nil })
}
