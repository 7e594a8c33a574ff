package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/internal/store/witness"
	"github.com/semelhq/semel/migrations"
	"github.com/semelhq/semel/outbox"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A book is a ledger with no tools, so that every intent is recorded as failed.
type book struct {
	*ledger.Ledger
	t       *testing.T
	pool    *pgxpool.Pool
	schema  string
	catalog *catalog.Current
	// largest is the most intents that one commit wrote.
	commits, largest int
}

func open(t *testing.T) *book {
	t.Parallel()
	stack := teststack.Shared(t)
	return openOn(t, stack, stack.Pool(t))
}

func openOn(t *testing.T, stack *teststack.Stack, pool *pgxpool.Pool) *book {
	b := &book{t: t, pool: pool, schema: stack.Namespace}
	if _, err := migrations.Apply(t.Context(), b.pool, b.schema); err != nil {
		t.Fatal(err)
	}
	b.catalog = catalog.NewCurrent(catalog.New(catalog.Spec{Namespace: b.schema}))
	js, streams := stack.JetStream(t), consumer.Streams{Namespace: b.schema}
	must.NoError(t, streams.Ensure(t.Context(), js))
	var counting sync.Mutex
	b.Ledger = ledger.New(ledger.Config{
		Pool: b.pool, Witness: witness.New(js, streams), Catalog: b.catalog, Repaired: func(intent.Repair) {},
		Messages: func(*catalog.Catalog, *rules.Outcome) ([]outbox.Message, error) { return nil, nil },
		Confirmed: func(c *record.Commit, _ ledger.Timing) {
			counting.Lock()
			defer counting.Unlock()
			b.commits, b.largest = b.commits+1, max(b.largest, len(c.Intents.All()))
		},
	})
	return b
}

func (b *book) exec(sql string) error {
	_, err := b.pool.Exec(b.t.Context(), strings.ReplaceAll(sql, "{schema}", b.schema))
	return err
}

type admitted struct {
	rules.Admission
	Err error
}

// admit queues an intent for each id before the ledger runs, so that they meet in one batch.
func (b *book) admit(ctx context.Context, ids ...string) []admitted {
	var texts []string
	for _, id := range ids {
		texts = append(texts, fmt.Sprintf(`{"id": %q, "tool": "none", "args": {"text": "\u0000 1e131071"}}`, id))
	}
	return b.admitTexts(ctx, texts...)
}

func (b *book) admitTexts(ctx context.Context, texts ...string) []admitted {
	results := make([]admitted, len(texts))
	var answered, running sync.WaitGroup
	answered.Add(len(texts))
	for i, text := range texts {
		asked := rules.Ask(b.admission(text))
		b.Submit(ctx, rules.Input{Command: asked}, func(result ledger.Result) {
			results[i] = admitted{asked.Answer, result.Err}
			answered.Done()
		})
	}
	run, stop := context.WithTimeout(b.t.Context(), time.Minute)
	running.Go(func() { b.Run(run) })
	answered.Wait()
	stop()
	running.Wait()
	return results
}

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("i", i))
	}
	return ids
}

func TestQueuedCommandsShareACommit(t *testing.T) {
	b := open(t)
	results := b.admit(t.Context(), append(numbered(100), "i7")...)
	for i, result := range results {
		if result.Err != nil || result.Intent.SeenBefore != (i == 100) {
			t.Errorf("command %d: %+v", i, result)
		}
	}
	if b.commits != 1 {
		t.Errorf("%d commits; want 1", b.commits)
	}
}

func TestBadCommandFailsAlone(t *testing.T) {
	b := open(t)
	if err := b.exec("ALTER TABLE {schema}.intents ADD CHECK (id <> 'i13')"); err != nil {
		t.Fatal(err)
	}
	for i, result := range b.admit(t.Context(), numbered(40)...) {
		id := fmt.Sprint("i", i)
		snap, err := b.Read(t.Context(), record.FamilyKey.Of(id))
		if err != nil {
			t.Fatal(err)
		}
		claimed := snap.Claims.Get(id) != nil
		if good := i != 13; (result.Err == nil) != good || claimed != good || (snap.Intents.Get(id) != nil) != good {
			t.Errorf("%s: error %v, claimed %t", id, result.Err, claimed)
		}
	}
}

func TestWithdrawnCommandWritesNothing(t *testing.T) {
	b := open(t)
	ctx, withdraw := context.WithCancel(t.Context())
	withdraw()
	if err := b.admit(ctx, "a")[0].Err; !errors.Is(err, context.Canceled) || b.commits != 0 {
		t.Errorf("error %v after %d commits", err, b.commits)
	}
	if err := b.admit(t.Context(), "a")[0].Err; !errors.Is(err, ledger.ErrClosed) {
		t.Errorf("a ledger that has stopped gave %v", err)
	}
}

func TestConstraintsRepeatTheInvariants(t *testing.T) {
	b := open(t)
	b.admit(t.Context(), "a")
	for want, sql := range map[string]string{
		"a final state never changes": "UPDATE {schema}.intents SET state = 'dead'",
		"failure_has_a_code":          "UPDATE {schema}.intents SET code = ''",
		"append-only":                 "UPDATE {schema}.journal SET state = 'succeeded'",
		"journal_pkey":                "INSERT INTO {schema}.journal SELECT * FROM {schema}.journal",
		"nothing_is_forgotten": `INSERT INTO {schema}.intents SELECT created_at, updated_at, NULL, NULL, 1, false, 'b',
			agent, tool, run, 'unknown', '', reference, fingerprint, facts FROM {schema}.intents`,
	} {
		if err := b.exec(sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}
