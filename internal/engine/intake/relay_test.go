package intake

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// A countingDoor confirms every row but those whose body is "stuck".
type countingDoor struct {
	mu   sync.Mutex
	sent map[string]int
}

func newDoor() *countingDoor { return &countingDoor{sent: map[string]int{}} }

func (*countingDoor) Open() error { return nil }

func (d *countingDoor) Send(_ context.Context, rows []Row, confirm func(uuid.UUID)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, row := range rows {
		d.sent[string(row.Body)]++
		if string(row.Body) != "stuck" {
			confirm(row.ID)
		}
	}
	return nil
}

func (d *countingDoor) times(body string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sent[body]
}

func (s *site) relay(door Door, lease time.Duration) *Relay {
	return NewRelay(Config{Pool: s.DB, Schema: s.Namespace, Door: door, Lease: lease})
}

func (s *site) start(r *Relay) {
	var running sync.WaitGroup
	running.Go(func() { r.Run(s.T.Context()) })
	s.T.Cleanup(running.Wait)
}

func TestRowsThatCommitOutOfOrder(t *testing.T) {
	s, door := newSite(t), newDoor()
	s.start(s.relay(door, 0))
	must.NoError(t, pgx.BeginFunc(t.Context(), s.DB, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), s.Expand("SELECT {schema}.publish('bot', 'first')"))
		s.Exec("SELECT {schema}.publish('bot', 'second')")
		s.awaitRows(0)
		if door.times("first") != 0 || door.times("second") != 1 {
			t.Error("before the commit, only the second row should have gone")
		}
		return err
	}))
	s.awaitRows(0)
	if door.times("first") != 1 {
		t.Errorf("the first row went %d times", door.times("first"))
	}
}

func TestRelaysAtOnceShareTheRows(t *testing.T) {
	s, door := newSite(t), newDoor()
	const rows = 5000
	s.Exec("SELECT {schema}.publish('bot', i::text) FROM generate_series(1, $1::int) i", rows)
	for range 3 {
		s.start(s.relay(door, time.Minute))
	}
	s.awaitRows(0)
	door.mu.Lock()
	defer door.mu.Unlock()
	for body, times := range door.sent {
		if times != 1 {
			t.Fatalf("the row %s went %d times", body, times)
		}
	}
	if len(door.sent) != rows {
		t.Errorf("%d rows went, want %d", len(door.sent), rows)
	}
}

func TestUnconfirmedRowStaysAndHoldsNothingUp(t *testing.T) {
	s, door := newSite(t), newDoor()
	s.Exec("SELECT {schema}.publish('bot', 'stuck') FROM generate_series(1, $1::int)", batchRows)
	s.Exec("SELECT {schema}.publish('bot', 'behind')")
	s.start(s.relay(door, time.Millisecond))
	teststack.Eventually(t, "the stuck rows to go again", func() bool { return door.times("stuck") >= 2*batchRows })
	s.awaitRows(batchRows)
	if door.times("behind") != 1 {
		t.Errorf("the row behind went %d times", door.times("behind"))
	}
}

func TestOnlyAReceiptConfirmsHoweverLate(t *testing.T) {
	s := newSite(t)
	conn := s.JetStream(t).Conn()
	sent, err := conn.SubscribeSync(s.Expand("{schema}.intents.bot"))
	must.NoError(t, err)
	s.Exec("SELECT {schema}.publish('bot', body) FROM unnest(ARRAY['a', 'b']) body")
	r := s.relay(NewBroker(conn, s.Namespace, zerolog.Nop()), time.Minute)
	if claimed, err := r.pass(t.Context()); claimed != 2 || err == nil || s.Count("intake") != 2 {
		t.Fatalf("with no executor, %d rows were claimed and %d are left: %v", claimed, s.Count("intake"), err)
	}
	for _, answer := range []string{`{"stream":"INTENTS","seq":1}`, `{"intent":{"id":"b"}}`} {
		msg, err := sent.NextMsg(time.Minute)
		must.NoError(t, err)
		must.NoError(t, conn.Publish(s.Expand("{schema}.receipts.bot.")+msg.Header.Get(intent.HeaderReceipt), []byte(answer)))
	}
	s.start(r)
	s.awaitRows(1)
	var left string
	must.NoError(t, s.DB.QueryRow(t.Context(), s.Expand("SELECT convert_from(body, 'UTF8') FROM {schema}.intake")).Scan(&left))
	if left != "a" {
		t.Errorf("the row %q is left", left)
	}
}

type statementCounter struct{ atomic.Int64 }

func (c *statementCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*statementCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestIdleRelayRunsAtMostOneStatementASecond(t *testing.T) {
	s, statements := newSite(t), new(statementCounter)
	settings := s.DB.Config()
	settings.ConnConfig.Tracer = statements
	pool, err := pgxpool.NewWithConfig(t.Context(), settings)
	must.NoError(t, err)
	t.Cleanup(pool.Close)
	began := time.Now()
	s.start(NewRelay(Config{Pool: pool, Schema: s.Namespace, Door: newDoor()}))
	teststack.Eventually(t, "three statements", func() bool { return statements.Load() >= 3 })
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("three statements ran within %s", took)
	}
}
