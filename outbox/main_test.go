package outbox

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A site is a migrated schema and a stream that takes all of its namespace.
type site struct {
	*testsite.Site
	table Table
}

func newSite(t testing.TB, stack *teststack.Stack) *site {
	t.Helper()
	s := &site{Site: testsite.New(t, stack), table: New(stack.Namespace)}
	s.makeStream()
	return s
}

func (s *site) stream() string { return strings.ToUpper(s.Namespace) }

func (s *site) makeStream() {
	s.T.Helper()
	teststack.Eventually(s.T, "a connection", s.JS.Conn().IsConnected)
	_, err := s.JS.CreateStream(s.T.Context(), jetstream.StreamConfig{Name: s.stream(), Subjects: []string{s.Namespace + ".>"}})
	must.NoError(s.T, err)
}

// messages have the bodies "0", "1" and so on.
func (s *site) messages(n int, destination string) []Message {
	msgs := make([]Message, n)
	for i := range msgs {
		msgs[i] = Message{Destination: destination, Subject: s.Namespace + ".news", Body: []byte(strconv.Itoa(i))}
	}
	return msgs
}

// write stores messages that are due at once, as they are when their writer has died.
func (s *site) write(msgs ...Message) {
	s.T.Helper()
	must.NoError(s.T, s.DB.SendBatch(s.T.Context(), s.dueAtOnce(msgs...)).Close())
}

func (s *site) dueAtOnce(msgs ...Message) *pgx.Batch {
	var b pgx.Batch
	s.table.Queue(&b, slices.Clone(msgs))
	args := b.QueuedQueries[0].Arguments
	args[len(args)-1] = 0.0 // The last argument is the writer's lease.
	return &b
}

func (s *site) queue(msgs []Message) []Message {
	s.T.Helper()
	var b pgx.Batch
	s.table.Queue(&b, msgs)
	must.NoError(s.T, s.DB.SendBatch(s.T.Context(), &b).Close())
	return msgs
}

// rows counts those for which a condition holds, or is -1 while the database is away.
func (s *site) rows(where string) int {
	n := -1
	if err := s.DB.QueryRow(s.T.Context(), "SELECT count(*) FROM "+s.Namespace+".outbox WHERE "+where).Scan(&n); err != nil {
		s.T.Log(err)
	}
	return n
}

func (s *site) untilRows(where string, n int) {
	s.T.Helper()
	teststack.Eventually(s.T, strconv.Itoa(n)+" rows where "+where, func() bool { return s.rows(where) == n })
}

func (s *site) expectStored(n int) {
	s.T.Helper()
	stream, err := s.JS.Stream(s.T.Context(), s.stream())
	must.NoError(s.T, err)
	if got := int(stream.CachedInfo().State.Msgs); got != n {
		s.T.Errorf("the stream holds %d messages, want %d", got, n)
	}
}

// relay fills in what the config lacks.
func (s *site) relay(config RelayConfig) *Relay {
	config.Table = s.table
	if config.Pool == nil {
		config.Pool = s.DB
	}
	if config.Send == nil {
		config.Send = JetStream(s.JS)
	}
	return NewRelay(config)
}

// start runs a relay until stop is called or the test ends.
func (s *site) start(config RelayConfig) (r *Relay, stop func()) {
	r = s.relay(config)
	return r, s.Background(func(ctx context.Context) error {
		RunTogether(ctx, r)
		return nil
	})
}

func (s *site) tunedPool(tune func(*pgx.ConnConfig)) *pgxpool.Pool {
	s.T.Helper()
	config, err := pgxpool.ParseConfig(s.DatabaseURL)
	must.NoError(s.T, err)
	tune(config.ConnConfig)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	must.NoError(s.T, err)
	s.T.Cleanup(pool.Close)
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
