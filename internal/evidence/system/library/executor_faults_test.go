//go:build unix

package library_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func bumpOf(id string) intent.Intent {
	return intent.Intent{ID: id, Tool: "t", Args: []byte(`{"by": 1}`)}
}

func forKindsWithReceipts(t *testing.T, test func(s *executorSite, kind string)) {
	t.Parallel()
	for _, kind := range []string{"sql", "tx"} {
		t.Run(kind, func(t *testing.T) { test(newExecutorSite(t), kind) })
	}
}

func (s *executorSite) await(in intent.Intent) *intent.View {
	s.T.Helper()
	view, err := s.client().Do(s.ctx, in)
	must.NoError(s.T, err)
	return view
}

func TestGoToolLosesItsReplyAndItsExecutor(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]struct {
		state    intent.State
		attempts int
		words    string
	}{"bare": {intent.Unknown, 1, "unknown_outcome"}, "keyed": {intent.Succeeded, 2, "rec_"}, "lookup": {intent.Succeeded, 1, "rec_"}} {
		t.Run(kind, func(t *testing.T) {
			s := newExecutorSite(t)
			refund := func(order string) intent.Intent {
				return intent.Intent{ID: order, Tool: "t", Args: fmt.Appendf(nil, `{"order": %q, "amount": 1}`, order)}
			}
			s.Provider.Script("lost", faulty.LoseReply)
			s.Provider.Script("killed", faulty.HangAfter)
			_, kill := s.spawn(s.orders(kind, s.Provider.URL(), 4))
			wantView(t, s.await(refund("lost")), want.state, want.attempts, want.words)
			_, err := s.client().Publish(s.ctx, refund("killed"))
			must.NoError(s.T, err)
			must.NoError(s.T, s.Provider.AwaitEffects(s.ctx, "killed", 1))
			kill()
			s.spawn(s.orders(kind, s.Provider.URL(), 4))
			wantView(t, s.await(refund("killed")), want.state, want.attempts, want.words)
			for _, order := range []string{"lost", "killed"} {
				if effects, requests := s.Provider.Effects(order), len(s.Provider.Requests(order)); effects != 1 || requests != want.attempts {
					t.Errorf("%s: %d effects from %d requests", order, effects, requests)
				}
			}
		})
	}
}

func TestADoubtfulCommitNeedsNobody(t *testing.T) {
	forKindsWithReceipts(t, func(s *executorSite, kind string) {
		proxy := teststack.NewProxy(s.T, s.DatabaseURL)
		s.Background(s.orders(kind, proxy.URL(), 2).run)
		lost := proxy.LoseCommitReply(".bump(")
		wantView(s.T, s.await(bumpOf("reply")), intent.Succeeded, 1, "1")
		<-lost
		proxy.LoseCommit(".bump(")
		wantView(s.T, s.await(bumpOf("commit")), intent.Succeeded, 2, "2")
		s.settled(2)

		// With the budget spent, the doubt still ends by itself.
		proxy.LoseCommit(".bump(")
		proxy.LoseCommit(".bump(")
		wantView(s.T, s.await(bumpOf("both")), intent.Dead, 2, "exhausted")
		if n, doubts := s.counter(), s.Number("SELECT count(*) FROM {schema}.cases WHERE kind <> 'dead_letters'"); n != 2 || doubts != 0 {
			s.T.Errorf("the counter is %d, with %d cases of doubt", n, doubts)
		}
	})
}

func TestAnExecutorIsKilledOrFrozenInMidTransaction(t *testing.T) {
	for name, halt := range map[string]func(*os.Process) error{"killed": (*os.Process).Kill, "frozen": teststack.Freeze} {
		t.Run(name, func(t *testing.T) {
			forKindsWithReceipts(t, func(s *executorSite, kind string) {
				atGate := s.holdGate()
				first, _ := s.spawn(s.orders(kind, "", 2))
				_, err := s.client().Publish(s.ctx, bumpOf("a"))
				must.NoError(s.T, err)
				atGate(func() { must.NoError(s.T, halt(first)) })
				stop := s.Background(s.orders(kind, "", 2).run)
				// Only the database is asked, since a frozen executor could be handed a message.
				teststack.Eventually(s.T, "the second attempt", func() bool {
					return s.Number("SELECT count(*) FROM {schema}.intents WHERE state = 'succeeded'") == 1
				})
				if name == "frozen" {
					stop()
					must.NoError(s.T, first.Signal(syscall.SIGCONT))
					teststack.Eventually(s.T, "the late reply", func() bool {
						return s.Number(`SELECT count(*) FROM {schema}.journal j WHERE position('"late":true' IN convert_from(j.notes, 'UTF8')) > 0`) == 1
					})
				}
				wantView(s.T, s.await(bumpOf("a")), intent.Succeeded, 2, "1")
				s.settled(1)
			})
		})
	}
}

func TestAThousandIncrementsAcrossTenKills(t *testing.T) {
	forKindsWithReceipts(t, func(s *executorSite, kind string) {
		const kills, each = 10, 100
		client, orders := s.client(), s.orders(kind, "", kills+5)
		for round := range kills {
			_, kill := s.spawn(orders)
			before := s.counter()
			var publishers errgroup.Group
			for i := range each {
				publishers.Go(func() error {
					_, err := client.Publish(s.ctx, bumpOf(fmt.Sprint(round*each+i)))
					return err
				})
			}
			must.NoError(s.T, publishers.Wait())
			teststack.Eventually(s.T, "some increments", func() bool { return s.counter() >= before+each/2 })
			kill()
		}
		s.spawn(orders)
		teststack.Eventually(s.T, "every intent to succeed", func() bool {
			return s.Number("SELECT count(*) FROM {schema}.intents WHERE state = 'succeeded'") == kills*each
		})
		s.settled(kills * each)
		again := s.Number("SELECT count(*) FROM {schema}.receipts WHERE attempt > 1")
		if s.T.Logf("%d increments took more than one attempt", again); again == 0 {
			s.T.Error("no kill met a call in flight")
		}
	})
}
