package outbox

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

func TestMain(m *testing.M) { teststack.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a migrated schema and a stream that takes all of its namespace.
type site struct {
	*teststack.Stack
	t     testing.TB
	pool  *pgxpool.Pool
	js    jetstream.JetStream
	table Table
}

func newSite(t testing.TB, stack *teststack.Stack) *site {
	t.Helper()
	s := &site{Stack: stack, t: t, pool: stack.Pool(t), js: stack.JetStream(t), table: New(stack.Namespace)}
	_, err := migrations.Apply(t.Context(), s.pool, s.Namespace)
	must(t, err)
	s.makeStream()
	return s
}

func (s *site) stream() string { return strings.ToUpper(s.Namespace) }

func (s *site) makeStream() {
	s.t.Helper()
	teststack.Eventually(s.t, "a connection", s.js.Conn().IsConnected)
	_, err := s.js.CreateStream(s.t.Context(), jetstream.StreamConfig{Name: s.stream(), Subjects: []string{s.Namespace + ".>"}})
	must(s.t, err)
}

// messages have the bodies "0", "1" and so on.
func (s *site) messages(n int, destination string) []Message {
	msgs := make([]Message, n)
	for i := range msgs {
		msgs[i] = Message{Destination: destination, Subject: s.Namespace + ".news", Body: []byte(strconv.Itoa(i))}
	}
	return msgs
}

func (s *site) write(msgs ...Message) {
	s.t.Helper()
	must(s.t, pgx.BeginFunc(s.t.Context(), s.pool, func(tx pgx.Tx) error { return s.table.Write(s.t.Context(), tx, msgs...) }))
}

func (s *site) queue(msgs []Message) []Message {
	s.t.Helper()
	var b pgx.Batch
	s.table.Queue(&b, msgs)
	must(s.t, s.pool.SendBatch(s.t.Context(), &b).Close())
	return msgs
}

// exec runs SQL in which OUTBOX stands for the table.
func (s *site) exec(sql string) {
	s.t.Helper()
	_, err := s.pool.Exec(s.t.Context(), strings.ReplaceAll(sql, "OUTBOX", s.Namespace+".outbox"))
	must(s.t, err)
}

// rows counts those for which a condition holds, or is -1 while the database is away.
func (s *site) rows(where string) int {
	n := -1
	if err := s.pool.QueryRow(s.t.Context(), "SELECT count(*) FROM "+s.Namespace+".outbox WHERE "+where).Scan(&n); err != nil {
		s.t.Log(err)
	}
	return n
}

func (s *site) untilRows(where string, n int) {
	s.t.Helper()
	teststack.Eventually(s.t, strconv.Itoa(n)+" rows where "+where, func() bool { return s.rows(where) == n })
}

func (s *site) expectStored(n int) {
	s.t.Helper()
	stream, err := s.js.Stream(s.t.Context(), s.stream())
	must(s.t, err)
	if got := int(stream.CachedInfo().State.Msgs); got != n {
		s.t.Errorf("the stream holds %d messages, want %d", got, n)
	}
}

// relay fills in what the config lacks.
func (s *site) relay(config RelayConfig) *Relay {
	config.Table = s.table
	if config.Pool == nil {
		config.Pool = s.pool
	}
	if config.Send == nil {
		config.Send = JetStream(s.js)
	}
	return NewRelay(config)
}

// start runs a relay until stop is called or the test ends.
func (s *site) start(config RelayConfig) (r *Relay, stop func()) {
	r = s.relay(config)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return r, stop
}

func (s *site) tunedPool(tune func(*pgx.ConnConfig)) *pgxpool.Pool {
	s.t.Helper()
	config, err := pgxpool.ParseConfig(s.DatabaseURL)
	must(s.t, err)
	tune(config.ConnConfig)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	must(s.t, err)
	s.t.Cleanup(pool.Close)
	return pool
}

// A receiver is a destination that records what it takes.
type receiver struct {
	refuse func(Message) error

	mu      sync.Mutex
	batches [][]Message
}

func (r *receiver) send(_ context.Context, msgs []Message) []error {
	r.mu.Lock()
	defer r.mu.Unlock()
	errs := make([]error, len(msgs))
	var taken []Message
	for i, m := range msgs {
		if r.refuse != nil {
			errs[i] = r.refuse(m)
		}
		if errs[i] == nil {
			taken = append(taken, m)
		}
	}
	r.batches = append(r.batches, taken)
	return errs
}

func (r *receiver) bodies() (bodies []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, batch := range r.batches {
		for _, m := range batch {
			bodies = append(bodies, string(m.Body))
		}
	}
	return bodies
}

// A tally counts a pool's transactions.
type tally struct{ atomic.Int64 }

func (c *tally) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (c *tally) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*tally) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*tally) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*tally) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

// lines is a log that a test can read while it is written.
type lines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lines) count(part string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), part)
}
