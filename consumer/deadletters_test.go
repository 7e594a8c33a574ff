package consumer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/outbox"
)

// publishRaw sends a header block that the Go client would refuse to write.
func (s *site) publishRaw(subject, header, body string) {
	s.T.Helper()
	conn, err := new(net.Dialer).DialContext(s.T.Context(), "tcp", strings.TrimPrefix(s.NATSURL, "nats://"))
	must.NoError(s.T, err)
	defer func() { must.NoError(s.T, conn.Close()) }()
	_, err = fmt.Fprintf(conn, "CONNECT {\"headers\":true,\"verbose\":false}\r\nHPUB %s %d %d\r\n%s%s\r\n",
		subject, len(header), len(header)+len(body), header, body)
	must.NoError(s.T, err)
	s.until("the message to be stored", func(i *jetstream.ConsumerInfo) bool { return i.NumPending > 0 })
}

// relay runs one for the test, and returns its Committed.
func (s *site) relay() func([]outbox.Message) {
	r := outbox.NewRelay(outbox.RelayConfig{Pool: s.DB, Table: outbox.New(s.Namespace), Send: outbox.JetStream(s.JS)})
	s.Background(func(ctx context.Context) error {
		outbox.RunTogether(ctx, r)
		return nil
	})
	return r.Committed
}

func TestUnreadableMessagesBecomeDeadLetters(t *testing.T) {
	t.Parallel()
	const plain = "NATS/1.0\r\nA: b\r\n\r\n"
	good := intentNamed("x")
	for name, c := range map[string]struct{ token, header, body, agent, reason string }{
		"broken JSON":          {"bot", plain, `{"id":"x"`, "bot", "the JSON stops"},
		"bytes":                {"bot", plain, "\x00\xff\r\n", "bot", "line 1"},
		"a header as a field":  {"bot", plain, `{"Nats-Expected-Stream: X\r\nNats-Rollup: all":1}`, "bot", "unknown field"},
		"as large as can be":   {"bot", plain, strings.Repeat("x", 1<<20-len(plain)), "bot", "512 KiB"},
		"extra tokens":         {"bot.more", plain, good, intent.NoAgent, "names no agent"},
		"no agent":             {"_", plain, good, intent.NoAgent, "cannot name an agent"},
		"a name not in UTF-8":  {"b\xfft", plain, good, intent.NoAgent, "UTF-8"},
		"a Status header":      {"bot", "NATS/1.0\r\nStatus: 404\r\n\r\n", "", "bot", "is empty"},
		"a status line of 503": {"bot", "NATS/1.0 503\r\n\r\n", "", "bot", "is empty"},
		"a status line of 409": {"bot", "NATS/1.0 409 Consumer Deleted\r\n\r\n", "", "bot", "is empty"},
		"a heartbeat":          {"bot", "NATS/1.0 100 Idle Heartbeat\r\n\r\n", "", "bot", "is empty"},
		"a broken header":      {"bot", "NATS/1.0\r\nno colon\r\n\r\n", good, "bot", "header cannot be read"},
		"a short status":       {"bot", "NATS/1.0 1\r\n\r\n", "", "bot", "; send"}, // a newer server removes it
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, teststack.Shared(t))
			s.publishRaw(s.streams.IntentSubject(c.token), c.header, c.body)
			s.publish(intentNamed("good"))
			conn := s.JetStream(t).Conn()
			conn.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
			var d door
			s.start(Config{Conn: conn, Admit: d.admit, Committed: s.relay()})
			if info := s.untilAcked(); info.Delivered.Consumer != 2 || !slices.Equal(d.ids(), []string{"good"}) {
				t.Errorf("%d deliveries admitted %v, want 2 to admit the good one", info.Delivered.Consumer, d.ids())
			}

			if n := s.Count("dead_letters"); n != 1 {
				t.Fatalf("%d dead letters, want 1", n)
			}
			teststack.Eventually(t, "the dead stream", func() bool { return len(s.Messages(t, s.streams.Dead())) == 1 })
			m := s.Messages(t, s.streams.Dead())[0]
			l, err := s.dead.Get(t.Context(), m.Header.Get("Semel-Id"))
			must.NoError(t, err)
			if l.Agent != c.agent || string(l.Body) != c.body || !strings.Contains(l.Reason, c.reason) ||
				!regexp.MustCompile(`^unreadable~[0-9a-f]{32}$`).MatchString(l.ID) {
				t.Errorf("got %.200q", fmt.Sprint(l.ID, l.Agent, l.Reason, string(l.Body)))
			}

			whole := string(m.Data) == c.body || m.Header.Get("Semel-Truncated") == fmt.Sprint(len(c.body))
			if m.Subject != s.streams.DeadSubject(c.agent) || !whole ||
				m.Header.Get("Semel-Code") != "unreadable" || m.Header.Get("Semel-Reason") != l.Reason {
				t.Errorf("the dead stream has %s with %v and %.80q", m.Subject, m.Header, m.Data)
			}
		})
	}
}

// This is why the consumer makes its own pull requests.
func TestTheClientsFetchStallsOnAStatusHeader(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.publishMsg(&nats.Msg{Subject: s.streams.IntentSubject("bot"), Header: nats.Header{"Status": {"404"}}})
	s.publish(intentNamed("good"))
	consumer, err := s.JS.Consumer(t.Context(), s.streams.Intents(), durable)
	must.NoError(t, err)
	batch, err := consumer.Fetch(2)
	must.NoError(t, err)
	for msg := range batch.Messages() {
		t.Errorf("the client gave %q, so it may no longer take the first for a control frame", msg.Data())
	}
	s.until("both to count as delivered", func(i *jetstream.ConsumerInfo) bool { return i.NumAckPending == 2 })
}

func TestACommitInDoubtMakesOneDeadLetter(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*teststack.Proxy, string) <-chan struct{}{
		"it took": (*teststack.Proxy).LoseCommitReply, "it did not": (*teststack.Proxy).LoseCommit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, teststack.Shared(t))
			proxy := teststack.NewProxy(t, s.DatabaseURL)
			lose(proxy, "dead_letters")
			s.publish("unreadable")
			s.start(Config{Admit: new(door).admit, Pool: (&teststack.Stack{DatabaseURL: proxy.URL()}).Pool(t)})
			deliveries := s.untilAcked().Delivered.Consumer
			if letters, announced := s.Count("dead_letters"), s.Count("outbox"); deliveries != 2 || letters != 1 || announced != 1 {
				t.Errorf("%d deliveries made %d letters and %d messages, want 2, 1 and 1", deliveries, letters, announced)
			}
		})
	}
}

func TestDatabaseCrashesUnderUnreadableMessages(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Own(t))
	var d door
	s.start(Config{Admit: d.admit})
	must.NoError(t, s.Postgres.Crash())
	s.publish(append(slices.Repeat([]string{"unreadable"}, 300), intentNamed("good"))...)
	d.until(t, 1)
	s.until("the unreadable ones to wait", func(i *jetstream.ConsumerInfo) bool { return i.NumAckPending == 300 })
	must.NoError(t, s.Postgres.Restart(t.Context()))
	s.untilAcked()
	s.DB.Reset()
	if letters, announced := s.Count("dead_letters"), s.Count("outbox"); letters != 300 || announced != 300 {
		t.Errorf("%d letters and %d messages, want 300 of each", letters, announced)
	}
}

type lineCount struct {
	sync.Mutex
	n int
}

func (c *lineCount) Write(p []byte) (int, error) {
	c.Lock()
	defer c.Unlock()
	c.n++
	return len(p), nil
}

func TestAFloodOfUnreadableMessagesSharesCommitsAndLogLines(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.publish(append(slices.Repeat([]string{"unreadable"}, 3000), intentNamed("good"))...)
	var (
		d       door
		log     lineCount
		commits int
	)
	stop := s.start(Config{Admit: d.admit, Log: zerolog.New(&log), Committed: func([]outbox.Message) { commits++ }})
	s.untilAcked()
	stop()
	if letters := s.Count("dead_letters"); letters != 3000 || len(d.ids()) != 1 || commits > 300 || log.n > 5 {
		t.Errorf("%d letters and %d admissions took %d commits and %d lines of log", letters, len(d.ids()), commits, log.n)
	}
}

func TestAWipedStreamsSequenceNumbersMakeNewLetters(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.start(Config{Admit: new(door).admit})
	s.publish("unreadable")
	s.untilAcked()
	must.NoError(t, s.JS.DeleteStream(t.Context(), s.streams.Intents()))
	s.untilAcked()
	s.publish("unreadable")
	s.untilAcked()
	if s.Count("dead_letters") != 2 {
		t.Errorf("%d letters, want 2", s.Count("dead_letters"))
	}
}

func TestGetAndClose(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	at := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	_, err := s.dead.Add(t.Context(), []DeadLetter{{ID: "a", Agent: "bot", ReceivedAt: at}, {ID: "c", Agent: "bot", ReceivedAt: at, Body: []byte("c")}})
	must.NoError(t, err)

	for _, want := range []bool{true, false} {
		if was, err := s.dead.Close(t.Context(), "c", intent.Discard, "lead", "a\x00b"); err != nil || was != want {
			t.Errorf("Close gave %v and %v, want %v", was, err, want)
		}
	}
	if l, err := s.dead.Get(t.Context(), "c"); err != nil || string(l.Body) != "c" || !l.ReceivedAt.Equal(at) {
		t.Errorf("Get gave %v and %v", l, err)
	}
	if _, err := s.dead.Close(t.Context(), "a", "burn", "lead", "x"); err == nil {
		t.Error("a letter was closed in a way that does not exist")
	}
	if _, err := s.dead.Get(t.Context(), "z\xff"); !errors.Is(err, errNoDeadLetter) {
		t.Errorf("got %v, want errNoDeadLetter", err)
	}
}
