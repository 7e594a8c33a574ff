package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestAMessageIsAckedOnlyWhenDone(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	d := door{shut: true}
	s.start(Config{Admit: d.admit})
	s.publishMsg(&nats.Msg{Subject: s.streams.IntentSubject("bot"), Data: []byte(intentNamed("a")), Header: nats.Header{"Status": {"404"}}})
	d.until(t, 1)
	if m := d.messages[0]; m.Agent != "bot" || m.Submission.Intent.Tool != "pay" || m.Header.Get("Status") != "404" {
		t.Errorf("got %+v", m)
	}
	if n := len(s.Messages(t, s.streams.Intents())); n != 1 {
		t.Errorf("the stream holds %d messages before done, want 1", n)
	}
	d.open()
	s.untilAcked()
}

func TestAFloodComesInOrderAndInBatches(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	ids, bodies := numbered(3000)
	s.publish(bodies...)
	pulls := s.watchPulls()
	var d door
	stop := s.start(Config{Admit: d.admit})
	d.until(t, len(ids))
	stop()
	if !slices.Equal(d.ids(), ids) {
		t.Error("the messages came out of order, or more than once")
	}
	if n := len(pulls()); n == 0 || n > len(ids)/10 {
		t.Errorf("%d messages took %d pulls", len(ids), n)
	}
	s.untilAcked()
}

func TestAFailedAdmissionComesAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.tune(func(c *jetstream.ConsumerConfig) { c.AckWait = time.Hour })
	s.publish(intentNamed("a"), intentNamed("b"))
	var ids []string
	stop := s.start(Config{Admit: func(_ context.Context, m Message, done func(error)) {
		ids = append(ids, m.Submission.ID())
		if len(ids) == 1 {
			done(errors.New("the database is away"))
		}
		done(nil) // only the first call counts
	}})
	s.untilAcked()
	stop()
	if !slices.Equal(ids, []string{"a", "b", "a"}) {
		t.Errorf("got %v, want a, b and a again", ids)
	}
}

func TestTheWindowBoundsWhatIsHeld(t *testing.T) {
	t.Parallel()
	large := fmt.Sprintf(`{"id":"a","tool":"pay","reason":%q}`, strings.Repeat("x", 500_000))
	for name, c := range map[string]struct {
		body         string
		window, held int
	}{
		"in count": {intentNamed("a"), 10, 10},
		"in bytes": {large, 0, windowBytes / len(large)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, teststack.Shared(t))
			s.publish(slices.Repeat([]string{c.body}, 40)...)
			// The first extension shows that the consumer has long had the chance to take more.
			extended, err := s.JS.Conn().SubscribeSync("$JS.ACK." + s.streams.Intents() + ".>")
			must.NoError(t, err)
			d := door{shut: true}
			s.start(Config{Admit: d.admit, Window: c.window})
			d.until(t, c.held)
			msg, err := extended.NextMsg(time.Minute)
			must.NoError(t, err)
			if string(msg.Data) != "+WPI" || len(d.ids()) != c.held {
				t.Errorf("it holds %d messages and says %q, want %d and +WPI", len(d.ids()), msg.Data, c.held)
			}
			d.open()
			if info := s.untilAcked(); info.Delivered.Consumer != 40 {
				t.Errorf("%d deliveries, want 40", info.Delivered.Consumer)
			}
		})
	}
}

func TestExecutorsShareALoad(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	doors := make([]door, 3)
	for i := range doors {
		s.start(Config{Admit: doors[i].admit})
	}
	s.until("three pulls", func(i *jetstream.ConsumerInfo) bool { return i.NumWaiting == 3 })
	_, bodies := numbered(600)
	for _, body := range bodies {
		s.publish(body)
	}
	s.untilAcked()
	for i := range doors {
		if n := len(doors[i].ids()); n < 100 {
			t.Errorf("executor %d took %d of 600", i, n)
		}
	}
}

func TestRoomBoundsEachPull(t *testing.T) {
	t.Parallel()
	for room, want := range map[int]string{7: `"batch":7,`, 0: `"batch":256,`, -3: `"batch":256,`} {
		t.Run(fmt.Sprint(room), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, teststack.Shared(t))
			_, bodies := numbered(300)
			s.publish(bodies...)
			pulls := s.watchPulls()
			var d door
			s.start(Config{Admit: d.admit, Room: func() int { return room }})
			s.untilAcked()
			for _, pull := range pulls() {
				if room > 0 && !strings.Contains(pull, want) {
					t.Fatalf("it asked for %s, want %s", pull, want)
				}
			}
			if first := pulls()[0]; !strings.Contains(first, want) || len(d.ids()) != 300 {
				t.Errorf("it asked for %s and took %d, want %s and 300", first, len(d.ids()), want)
			}
		})
	}
}

func TestAnOperatorsLimitsOnPullsAreKept(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.tune(func(c *jetstream.ConsumerConfig) {
		c.MaxRequestBatch, c.MaxRequestMaxBytes, c.MaxRequestExpires = 9, 1000, 500*time.Millisecond
	})
	ids, bodies := numbered(100)
	s.publish(bodies...)
	var d door
	s.start(Config{Admit: d.admit})
	s.untilAcked()
	if !slices.Equal(d.ids(), ids) {
		t.Errorf("got %v", d.ids())
	}
}

func TestAChangedIntentUnderOneMessageIDArrives(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	var d door
	s.start(Config{Admit: d.admit})
	for _, id := range []string{"first", "changed"} {
		teststack.Eventually(t, "the stream to take it", func() bool { // sooner than the default window of 2 minutes
			ack, err := s.JS.Publish(t.Context(), s.streams.IntentSubject("bot"), []byte(intentNamed(id)), jetstream.WithMsgID("same"))
			must.NoError(t, err)
			return !ack.Duplicate
		})
	}
	s.untilAcked()
	if !slices.Equal(d.ids(), []string{"first", "changed"}) {
		t.Errorf("got %v", d.ids())
	}
}

func BenchmarkBacklog(b *testing.B) {
	s := newSite(b, teststack.Shared(b))
	_, bodies := numbered(b.N)
	s.publish(bodies...)
	pulls := s.watchPulls()
	var left atomic.Int64
	left.Store(int64(b.N))
	all := make(chan struct{})
	b.ResetTimer()
	s.start(Config{Admit: func(_ context.Context, _ Message, done func(error)) {
		done(nil)
		if left.Add(-1) == 0 {
			close(all)
		}
	}})
	<-all
	s.untilAcked()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
	b.ReportMetric(float64(len(pulls()))/float64(b.N), "pulls/msg")
}

// It measures from a publish to its admission.
func BenchmarkLoneMessage(b *testing.B) {
	s := newSite(b, teststack.Shared(b))
	came := make(chan struct{}, 1)
	s.start(Config{Admit: func(_ context.Context, _ Message, done func(error)) {
		done(nil)
		came <- struct{}{}
	}})
	for b.Loop() {
		must.NoError(b, s.JS.Conn().Publish(s.streams.IntentSubject("bot"), []byte(intentNamed("a"))))
		<-came
	}
}
