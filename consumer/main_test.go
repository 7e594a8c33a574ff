package consumer

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A site is a migrated schema with its streams.
type site struct {
	*testsite.Site
	streams Streams
	dead    DeadLetters
}

func newSite(t testing.TB, stack *teststack.Stack) *site {
	t.Helper()
	s := &site{Site: testsite.New(t, stack), streams: Streams{Namespace: stack.Namespace}}
	s.dead = NewDeadLetters(s.DB, s.Namespace)
	must.NoError(t, s.streams.Ensure(t.Context(), s.JS))
	return s
}

// start runs a consumer, with what the config lacks, until stop is called or the test ends.
func (s *site) start(config Config) (stop func()) {
	config.Streams = s.streams
	if config.Conn == nil {
		config.Conn = s.JetStream(s.T).Conn()
	}
	if config.Pool == nil {
		config.Pool = s.DB
	}
	return s.Background(New(config).Run)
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
	s.T.Helper()
	for chunk := range slices.Chunk(bodies, 1000) {
		var acks []jetstream.PubAckFuture
		for _, body := range chunk {
			ack, err := s.JS.PublishAsync(s.streams.IntentSubject("bot"), []byte(body))
			must.NoError(s.T, err)
			acks = append(acks, ack)
		}
		silence := time.After(time.Minute)
		for _, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				s.T.Fatal(err)
			case <-silence:
				s.T.Fatal("the stream gave no ack within a minute")
			}
		}
	}
}

func (s *site) publishMsg(msg *nats.Msg) {
	s.T.Helper()
	_, err := s.JS.PublishMsg(s.T.Context(), msg)
	must.NoError(s.T, err)
}

// until waits for a condition of the durable consumer, which may not exist yet.
func (s *site) until(what string, holds func(*jetstream.ConsumerInfo) bool) (info *jetstream.ConsumerInfo) {
	s.T.Helper()
	teststack.Eventually(s.T, what, func() bool {
		if !s.JS.Conn().IsConnected() {
			return false
		}
		ctx, cancel := context.WithTimeout(s.T.Context(), ensureWithin)
		defer cancel()
		consumer, err := s.JS.Consumer(ctx, s.streams.Intents(), durable)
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
	s.T.Helper()
	s.until("every message to be acked", func(*jetstream.ConsumerInfo) bool {
		stream, err := s.JS.Stream(s.T.Context(), s.streams.Intents())
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
	return s.until("no ack to be pending", func(i *jetstream.ConsumerInfo) bool { return i.NumAckPending == 0 })
}

func (s *site) tune(change func(*jetstream.ConsumerConfig)) {
	s.T.Helper()
	config := s.until("the consumer", func(*jetstream.ConsumerInfo) bool { return true }).Config
	change(&config)
	_, err := s.JS.UpdateConsumer(s.T.Context(), s.streams.Intents(), config)
	must.NoError(s.T, err)
}

// watchPulls returns a function that gives every pull request made so far.
func (s *site) watchPulls() func() []string {
	s.T.Helper()
	seen := make(chan *nats.Msg, 100_000)
	_, err := s.JS.Conn().ChanSubscribe("$JS.API.CONSUMER.MSG.NEXT."+s.streams.Intents()+"."+durable, seen)
	must.NoError(s.T, err)
	must.NoError(s.T, s.JS.Conn().Flush())
	var pulls []string
	return func() []string {
		must.NoError(s.T, s.JS.Conn().Flush())
		for len(seen) > 0 {
			pulls = append(pulls, string((<-seen).Data))
		}
		return pulls
	}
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
