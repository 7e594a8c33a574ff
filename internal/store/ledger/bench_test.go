package ledger_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/internal/store/witness"
	"github.com/semelhq/semel/outbox"
	"github.com/semelhq/semel/tool"
)

// BenchmarkIntent takes intents through their two commits, so many at a time. It makes
// no call and writes no event, and the tests' PostgreSQL does not fsync.
func BenchmarkIntent(b *testing.B) {
	for _, atOnce := range []int{1, 64, 256} {
		b.Run(fmt.Sprint(atOnce, " at once"), func(b *testing.B) {
			site := testsite.New(b, teststack.Shared(b))
			js, streams := site.JetStream(b), consumer.Streams{Namespace: site.Namespace}
			must.NoError(b, streams.Ensure(b.Context(), js))
			l := ledger.New(ledger.Config{
				Witness:   witness.New(js, streams),
				Repaired:  func(intent.Repair) {},
				Pool:      site.DB,
				Catalog:   catalog.NewCurrent(catalog.New(catalog.Spec{Namespace: site.Namespace, Tools: map[string]*tool.Tool{"pay": tool.New("pay", sim.Driver{})}})),
				Messages:  func(*catalog.Catalog, *rules.Outcome) ([]outbox.Message, error) { return nil, nil },
				Confirmed: func(*record.Commit, ledger.Timing) {},
			})
			site.Background(func(ctx context.Context) error {
				l.Run(ctx)
				return nil
			})
			room := make(chan error, atOnce)
			for range atOnce {
				room <- nil
			}
			b.ReportAllocs()
			b.ResetTimer()
			for i := range b.N {
				must.NoError(b, <-room)
				submission := must.Get(intent.Parse(fmt.Appendf(nil, `{"id": "i%d", "run": "r", "tool": "pay", "args": {"order": %[1]d}}`, i)))(b)
				l.Submit(b.Context(), rules.Input{Command: rules.Ask(rules.NewAdmit("bot", submission)), Slot: "pay"}, func(admitted ledger.Result) {
					if admitted.Job == nil {
						room <- fmt.Errorf("no attempt began: %w", admitted.Err)
						return
					}
					reply := rules.Reply{Job: admitted.Job, Reply: tool.Reply{Verdict: classifier.Succeeded}}
					l.Submit(b.Context(), rules.Input{Command: reply}, func(replied ledger.Result) { room <- replied.Err })
				})
			}
			for range atOnce {
				must.NoError(b, <-room)
			}
		})
	}
}
