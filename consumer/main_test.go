package consumer

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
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

// A site is a migrated schema with its streams.
type site struct {
	*teststack.Stack
	t       testing.TB
	pool    *pgxpool.Pool
	js      jetstream.JetStream
	streams Streams
	dead    DeadLetters
}

func newSite(t testing.TB, stack *teststack.Stack) *site {
	t.Helper()
	s := &site{Stack: stack, t: t, pool: stack.Pool(t), js: stack.JetStream(t), streams: Streams{Namespace: stack.Namespace}}
	s.dead = NewDeadLetters(s.pool, s.Namespace)
	_, err := migrations.Apply(t.Context(), s.pool, s.Namespace)
	must(t, err)
	must(t, s.streams.Ensure(t.Context(), s.js))
	return s
}

// start runs a consumer, with what the config lacks, until stop is called or the test ends.
func (s *site) start(config Config) (stop func()) {
	config.Streams = s.streams
	if config.Conn == nil {
		config.Conn = s.JetStream(s.t).Conn()
	}
	if config.Pool == nil {
		config.Pool = s.pool
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := New(config).Run(ctx); err != nil {
			s.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func intentNamed(id string) string { return fmt.Sprintf(`{"id":%q,"tool":"pay"}`, id) }

// numbered returns the ids "0", "1" and so on, and an intent for each.
func numbered(n int) (ids, bodies []string) {
	for i := range n {
		ids, bodies = append(ids, fmt.Sprint(i)), append(bodies, intentNamed(fmt.Sprint(i)))
	}
	return ids, bodies
}

// publish stores the bodies as the agent "bot".
func (s *site) publish(bodies ...string) {
	s.t.Helper()
	for chunk := range slices.Chunk(bodies, 1000) {
		var acks []jetstream.PubAckFuture
		for _, body := range chunk {
			ack, err := s.js.PublishAsync(s.streams.IntentSubject("bot"), []byte(body))
			must(s.t, err)
			acks = append(acks, ack)
		}
		silence := time.After(time.Minute)
		for _, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				s.t.Fatal(err)
			case <-silence:
				s.t.Fatal("the stream gave no ack within a minute")
			}
		}
	}
}

func (s *site) publishMsg(msg *nats.Msg) {
	s.t.Helper()
	_, err := s.js.PublishMsg(s.t.Context(), msg)
	must(s.t, err)
}

// until waits for a condition of the durable consumer, which may not exist yet.
func (s *site) until(what string, holds func(*jetstream.ConsumerInfo) bool) (info *jetstream.ConsumerInfo) {
	s.t.Helper()
	teststack.Eventually(s.t, what, func() bool {
		if !s.js.Conn().IsConnected() {
			return false
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), ensureWithin)
		defer cancel()
		consumer, err := s.js.Consumer(ctx, s.streams.Intents(), durable)
		if err != nil {
			return false
		}
		info = consumer.CachedInfo()
		return holds(info)
	})
	return info
}

// untilAcked asks the stream too, because a consumer's counts lag behind a publish.
func (s *site) untilAcked() *jetstream.ConsumerInfo {
	s.t.Helper()
	s.until("every message to be acked", func(*jetstream.ConsumerInfo) bool {
		stream, err := s.js.Stream(s.t.Context(), s.streams.Intents())
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
	return s.until("no ack to be pending", func(i *jetstream.ConsumerInfo) bool { return i.NumAckPending == 0 })
}

func (s *site) tune(change func(*jetstream.ConsumerConfig)) {
	s.t.Helper()
	config := s.until("the consumer", func(*jetstream.ConsumerInfo) bool { return true }).Config
	change(&config)
	_, err := s.js.UpdateConsumer(s.t.Context(), s.streams.Intents(), config)
	must(s.t, err)
}

// watchPulls returns a function that gives every pull request made so far.
func (s *site) watchPulls() func() []string {
	s.t.Helper()
	seen := make(chan *nats.Msg, 100_000)
	_, err := s.js.Conn().ChanSubscribe("$JS.API.CONSUMER.MSG.NEXT."+s.streams.Intents()+"."+durable, seen)
	must(s.t, err)
	must(s.t, s.js.Conn().Flush())
	var pulls []string
	return func() []string {
		must(s.t, s.js.Conn().Flush())
		for len(seen) > 0 {
			pulls = append(pulls, string((<-seen).Data))
		}
		return pulls
	}
}

func (s *site) rows(table string) (n int) {
	s.t.Helper()
	must(s.t, s.pool.QueryRow(s.t.Context(), "SELECT count(*) FROM "+s.Namespace+"."+table).Scan(&n))
	return n
}

// A door records admissions. It finishes each at once, unless it is shut.
type door struct {
	mu       sync.Mutex
	shut     bool
	messages []Message
	owed     []func(error)
}

func (d *door) admit(_ context.Context, m Message, done func(error)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.messages = append(d.messages, m)
	if d.shut {
		d.owed = append(d.owed, done)
	} else {
		done(nil)
	}
}

func (d *door) open() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, done := range d.owed {
		done(nil)
	}
	d.shut, d.owed = false, nil
}

func (d *door) ids() (ids []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.messages {
		ids = append(ids, m.Submission.ID())
	}
	return ids
}

func (d *door) until(t testing.TB, n int) {
	t.Helper()
	teststack.Eventually(t, fmt.Sprint(n, " admissions"), func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return len(d.messages) >= n
	})
}
