package consumer

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var (
	production = Ledger{ID: "p", Database: "db:5432/production"}
	staging    = Ledger{ID: "s", Database: "db:5432/staging"}
)

func TestOfLedgersThatStartAtOnceOneWins(t *testing.T) {
	t.Parallel()
	for _, exist := range []bool{false, true} {
		t.Run(fmt.Sprint("streams exist: ", exist), func(t *testing.T) {
			t.Parallel()
			stack := teststack.Shared(t)
			unbound := Streams{Namespace: stack.Namespace}
			if exist {
				must.NoError(t, unbound.Ensure(t.Context(), stack.JetStream(t)))
			}
			ledgers := []Ledger{production, staging, production, staging}
			results, start := make([]error, len(ledgers)), make(chan struct{})
			var executors sync.WaitGroup
			for i, ledger := range ledgers {
				js := stack.JetStream(t)
				executors.Go(func() {
					<-start
					results[i] = Streams{Namespace: stack.Namespace, Ledger: ledger}.Ensure(t.Context(), js)
				})
			}
			close(start)
			executors.Wait()
			winner := must.Get(unbound.BoundTo(t.Context(), stack.JetStream(t)))(t)
			for i, ledger := range ledgers {
				if ledger == winner {
					must.NoError(t, results[i])
					continue
				}
				expectRefusal(t, results[i], production.Database)
				expectRefusal(t, results[i], staging.Database)
			}
		})
	}
}

func TestVerifyBindsNothingAndObeysABinding(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	first := Streams{Namespace: s.Namespace, Verify: true, Ledger: production}
	second := Streams{Namespace: s.Namespace, Verify: true, Ledger: staging}
	must.NoError(t, first.Ensure(t.Context(), s.JS))
	must.Equal(t, "the binding", must.Get(first.BoundTo(t.Context(), s.JS))(t), Ledger{})
	must.NoError(t, first.Bind(t.Context(), s.JS))
	expectRefusal(t, second.Ensure(t.Context(), s.JS), production.Database)
	first.Ledger.Database = "standby:5432/production"
	must.NoError(t, first.Ensure(t.Context(), s.JS))
}

func TestARunningConsumerFollowsTheBinding(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Own(t))
	s.streams.Ledger = production
	var d door
	c := New(Config{Conn: s.JetStream(t).Conn(), Streams: s.streams, Pool: s.DB, Admit: d.admit})
	s.Background(c.Run)
	isBound := func(*jetstream.ConsumerInfo) bool {
		bound, _ := s.streams.BoundTo(t.Context(), s.JS)
		return bound == production
	}
	s.until("the streams to be claimed", isBound)
	must.NoError(t, s.NATS.Restart(true))
	s.until("the new streams to be bound", isBound)

	must.NoError(t, Streams{Namespace: s.Namespace, Ledger: staging}.Bind(t.Context(), s.JS))
	teststack.Eventually(t, "the fault", func() bool { return errors.Is(c.Fault(), ErrOtherLedger) })
	s.until("the last pull to end", func(i *jetstream.ConsumerInfo) bool { return i.NumWaiting == 0 })
	s.publish(intentNamed("a"))
	s.until("the intent to wait", func(i *jetstream.ConsumerInfo) bool { return i.NumPending == 1 })

	must.NoError(t, s.streams.Bind(t.Context(), s.JS))
	d.until(t, 1)
	must.NoError(t, c.Fault())
}
