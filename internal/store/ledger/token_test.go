package ledger

import (
	"errors"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/internal/store/witness"
	"github.com/semelhq/semel/migrations"
	"github.com/semelhq/semel/outbox"
	"github.com/semelhq/semel/tool"
)

// byHand is a ledger whose batches and repairs a test runs itself.
type byHand struct {
	*Ledger
	t       *testing.T
	stack   *teststack.Stack
	streams consumer.Streams
}

func openByHand(t *testing.T) byHand { return openByHandOn(t, teststack.Shared) }

func openByHandOn(t *testing.T, newStack func(testing.TB) *teststack.Stack) byHand {
	t.Parallel()
	stack := newStack(t)
	pool, js, streams := stack.Pool(t), stack.JetStream(t), consumer.Streams{Namespace: stack.Namespace}
	must.Get(migrations.Apply(t.Context(), pool, stack.Namespace))(t)
	must.NoError(t, streams.Ensure(t.Context(), js))
	l := byHand{t: t, stack: stack, streams: streams, Ledger: New(Config{
		Pool: pool, Witness: witness.New(js, streams),
		Catalog:  catalog.NewCurrent(catalog.New(catalog.Spec{Namespace: stack.Namespace, Tools: map[string]*tool.Tool{"pay": tool.New("pay", sim.Driver{})}})),
		Messages: func(*catalog.Catalog, *rules.Outcome) ([]outbox.Message, error) { return nil, nil }, Confirmed: func(*record.Commit, Timing) {},
		Repaired: func(intent.Repair) {},
	})}
	must.NoError(t, l.keepOnce(t.Context()))
	return l
}

// restore takes the database back to before any intent, in a way that nothing notices.
func (l byHand) restore() {
	l.exec(`TRUNCATE {schema}.dedupe, {schema}.marks, {schema}.payloads, {schema}.intents, {schema}.journal`)
}

// do commits a command, in as many batches as it needs, and returns the last.
func (l byHand) do(command rules.Command) (b *batch, result Result) { return l.doInSlot(command, "") }

func (l byHand) doInSlot(command rules.Command, slot string) (b *batch, result Result) {
	r := l.newRequest(l.t.Context(), rules.Input{Command: command, Slot: slot}, func(given Result) { result = given })
	for again := []*request{r}; len(again) > 0; again = b.release() {
		b = newBatch(l.Ledger, again, locksOf(again))
		if err := b.run(l.t.Context(), func() {}); err != nil {
			l.t.Fatal(err)
		}
	}
	return b, result
}

func (l byHand) attempt() (*batch, *rules.Job) {
	b, result := l.doInSlot(l.admission(), "pay")
	if result.Job == nil {
		l.t.Fatalf("no attempt began: %+v", result)
	}
	return b, result.Job
}

// The first batch stands for one whose COMMIT was lost, and the second for another executor's, which began the same attempt.
func TestOnlyItsOwnTokenShowsThatABatchCommitted(t *testing.T) {
	l := openByHand(t)
	lost, _ := l.attempt()
	l.restore()
	kept, _ := l.attempt()
	if mine, theirs := kept.readBack(t.Context(), 0), lost.readBack(t.Context(), 0); !mine || theirs {
		t.Errorf("the batch that committed reads back %t, and the other %t", mine, theirs)
	}
}

func TestAReplyFromBeforeARestoreIsRefused(t *testing.T) {
	l := openByHand(t)
	_, forgotten := l.attempt()
	l.restore()
	_, present := l.attempt()
	_, result := l.do(rules.Reply{Job: forgotten, Reply: tool.Reply{Verdict: classifier.Semantic}})
	if _, refused := errors.AsType[*access.Refusal](result.Err); !refused {
		t.Errorf("it ended an attempt that is not its own: %+v", result)
	}
	b, result := l.do(rules.Reply{Job: present, Reply: tool.Reply{Verdict: classifier.Succeeded}})
	if result.Err != nil || len(b.commit.Intents.All()) != 1 || b.commit.Intents.All()[0].State != intent.Succeeded {
		t.Errorf("the attempt's own reply gave %+v", result)
	}
}

func TestAReplyMeetsWhatHappenedSinceItsAttemptBegan(t *testing.T) {
	l := openByHand(t)
	_, job := l.attempt()
	l.do(rules.Ask(rules.Cancel{ID: "a", Actor: access.Actor{Name: "bot"}}))
	b, result := l.do(rules.Reply{Job: job, Reply: tool.Reply{Verdict: classifier.Transient}})
	if result.Err != nil || b.commit.Intents.All()[0].Code() != intent.CodeCanceled {
		t.Errorf("it missed the cancel: %+v, %+v", result, b.commit.Intents.All())
	}
}
