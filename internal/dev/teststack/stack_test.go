package teststack

import (
	"fmt"
	"net"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestMain(m *testing.M) { Main(m) }

func TestSharedGivesOneStackAndFreshNamespaces(t *testing.T) {
	t.Parallel()
	a, b := Shared(t), Shared(t)
	if a.DatabaseURL != b.DatabaseURL || a.NATSURL != b.NATSURL {
		t.Error("the two stacks have different servers")
	}
	if a.Namespace == b.Namespace || !regexp.MustCompile(`^[a-z][a-z0-9]+$`).MatchString(a.Namespace) {
		t.Errorf("namespaces are %q and %q", a.Namespace, b.Namespace)
	}
	must.Succeed(t, "ping", a.Pool(t).Ping(t.Context()))
}

// newStream makes a stream in the stack's namespace that holds bodies.
func newStream(t *testing.T, s *Stack, bodies ...string) (jetstream.Stream, string) {
	t.Helper()
	js, name := s.JetStream(t), strings.ToUpper(s.Namespace)+"_NOTES"
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{s.Namespace}})
	must.Succeed(t, "create a stream", err)
	for _, body := range bodies {
		_, err := js.Publish(t.Context(), s.Namespace, []byte(body))
		must.Succeed(t, "publish", err)
	}
	return stream, name
}

func TestMessagesSkipsGaps(t *testing.T) {
	t.Parallel()
	s := Shared(t)
	stream, name := newStream(t, s, "a", "b", "c")
	must.Succeed(t, "delete a message", stream.DeleteMsg(t.Context(), 2))
	var got string
	for _, message := range s.Messages(t, name) {
		got += string(message.Data)
	}
	if got != "ac" {
		t.Errorf("read %q, want ac", got)
	}
}

func TestStreamsGoWithTheirTest(t *testing.T) {
	t.Parallel()
	s := Shared(t)
	_, ours := newStream(t, s)
	var theirs string
	t.Run("inner", func(t *testing.T) { _, theirs = newStream(t, Shared(t), "a") })
	if _, err := s.JetStream(t).Stream(t.Context(), theirs); err == nil {
		t.Error("the finished test's stream is still there")
	}
	if got := s.Messages(t, ours); len(got) != 0 {
		t.Errorf("an empty stream gave %d messages", len(got))
	}
}

func TestOwnServersComeBackFromAnOutage(t *testing.T) {
	t.Parallel()
	s := Own(t)
	pool, js := s.Pool(t), s.JetStream(t)
	_, name := newStream(t, s, "kept")
	_, err := pool.Exec(t.Context(), "CREATE TABLE kept ()")
	must.Succeed(t, "create a table", err)

	must.Succeed(t, "crash", s.Postgres.Crash())
	must.Succeed(t, "stop NATS", s.NATS.Stop())
	must.Succeed(t, "ping the shared server", Shared(t).Pool(t).Ping(t.Context()))
	must.Succeed(t, "restart PostgreSQL", s.Postgres.Restart(t.Context()))
	must.Succeed(t, "restart NATS", s.NATS.Restart(false))

	Eventually(t, "the old clients to be back", func() bool {
		_, err := pool.Exec(t.Context(), "TABLE kept")
		return err == nil && js.Conn().Stats().Reconnects > 0
	})
	if got := s.Messages(t, name); len(got) != 1 {
		t.Errorf("%d messages survived, want 1", len(got))
	}
}

func TestFreePortCanBeListenedOn(t *testing.T) {
	t.Parallel()
	for range 200 {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", FreePort(t)))
		must.Succeed(t, "listen", err)
		must.Succeed(t, "close", listener.Close())
	}
}

// failure stands in for a test, to catch its Fatalf.
type failure struct {
	testing.TB
	message chan string
}

func (f failure) Fatalf(format string, args ...any) {
	f.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestEventuallyGivesUpAndSaysOnWhat(t *testing.T) {
	t.Parallel()
	f := failure{t, make(chan string, 1)}
	go func() {
		defer close(f.message)
		eventually(f, time.Millisecond, "rain", func() bool { return false })
	}()
	if got := <-f.message; !strings.Contains(got, "rain") {
		t.Errorf("it failed with %q", got)
	}
}
