package consumer

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// startInOrder runs a consumer for which every message is in order, unless its id begins with "free".
// As in an executor, what it admits is recorded later, in its order.
func (s *site) startInOrder(recorded *door, window int) {
	queue := make(chan func(), 10_000)
	var recorder sync.WaitGroup
	recorder.Go(func() {
		for record := range queue {
			record()
		}
	})
	s.T.Cleanup(func() {
		close(queue)
		recorder.Wait()
	})
	s.start(Config{
		Window: window, HasOrder: func() bool { return true },
		InOrder: func(m Message) bool { return !strings.HasPrefix(m.Submission.ID(), "free") },
		Admit: func(ctx context.Context, m Message, done func(error)) {
			queue <- func() { recorded.admit(ctx, m, done) }
		},
	})
}

func TestOrderHoldsAcrossConsumers(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	var recorded door
	for range 3 {
		s.startInOrder(&recorded, 0)
	}
	s.until("three pulls", func(i *jetstream.ConsumerInfo) bool { return i.NumWaiting == 3 })
	ids, bodies := numbered(2000)
	for _, body := range bodies[:200] {
		s.publish(body)
	}
	s.publish(bodies[200:]...)
	s.untilAcked()
	if !slices.Equal(recorded.ids(), ids) {
		t.Error("the messages were recorded out of order, or more than once")
	}
}

func TestOrderWaitsForTheMessagesOfALostConsumer(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.tune(func(c *jetstream.ConsumerConfig) { c.AckWait = time.Hour })
	const window = 4
	ids, bodies := numbered(1 + window*(waitingWindows+1)) // More than may wait.
	s.publish(append(bodies, intentNamed("free"))...)
	lost := must.Get(must.Get(s.JS.Consumer(t.Context(), s.streams.Intents(), durable))(t).Next())(t)

	var recorded door
	s.startInOrder(&recorded, window)
	recorded.until(t, 1)
	must.DeepEqual(t, recorded.ids(), []string{"free"})
	must.NoError(t, lost.Nak())
	s.untilAcked()
	must.DeepEqual(t, recorded.ids()[1:], ids)
}

func TestOrderIsGivenUpOnlyForAMessageThatCannotBeRecorded(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	var recorded door
	f := must.Get(newFetcher(New(Config{Conn: s.JS.Conn(), Admit: recorded.admit, InOrder: func(Message) bool { return true }})))(t)
	f.extendRun(7)
	f.admitInOrder(t.Context(), waiter{delivery: &delivery{sequence: 7}, done: func(error) {}})
	admittedAfter := func(still time.Duration, databaseIsAway bool) int {
		f.stillSince, f.awayAt = time.Now().Add(-still), time.Time{}
		f.takeFloor(t.Context(), look{unacked: 2, databaseIsAway: databaseIsAway})
		return len(recorded.messages)
	}
	must.Equal(t, "admitted after two redeliveries", admittedAfter(2*ackWait, false), 0)
	must.Equal(t, "admitted in an outage", admittedAfter(time.Hour, true), 0)
	must.Equal(t, "admitted in the end", admittedAfter(giveUpOrderAfter, false), 1)
}

func TestAStalledExecutorFetchesABacklogWhateverItsRoom(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	_, bodies := numbered(2000)
	s.publish(bodies...)
	pulls := s.watchPulls()
	var d door
	s.start(Config{Admit: d.admit, Room: func() int { return 1 }, Stalled: func() bool { return true }})
	d.until(t, len(bodies))
	if n := len(pulls()); n > len(bodies)/10 {
		t.Errorf("%d messages took %d pulls", len(bodies), n)
	}
}

func TestAMessageThatWasRecordedElsewhereDoesNotClearTheWay(t *testing.T) {
	t.Parallel()
	var admitted []uint64
	f := &fetcher{Consumer: New(Config{Conn: teststack.Shared(t).JetStream(t).Conn()})}
	f.config.Admit = func(_ context.Context, _ Message, done func(error)) { done(nil) }
	for _, sequence := range []uint64{7, 9} { // Another consumer has since recorded 7, and still holds 8.
		record := func(error) { admitted = append(admitted, sequence) }
		f.waiting = append(f.waiting, waiter{delivery: &delivery{sequence: sequence}, after: sequence - 1, seen: true, done: record})
	}
	f.takeFloor(t.Context(), look{floor: 7, unacked: 2})
	must.DeepEqual(t, admitted, []uint64{7})
}
