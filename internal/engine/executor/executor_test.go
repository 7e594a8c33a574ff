package executor

import (
	"context"
	"encoding/json"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
	"github.com/semelhq/semel/tool"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A stallingDialer hangs in its second dial, as when a broker's host has gone silent.
// The client holds its connection's lock meanwhile, so every method of that blocks.
type stallingDialer struct {
	dials           atomic.Int32
	stalled, resume chan struct{}
}

func (d *stallingDialer) Dial(network, address string) (net.Conn, error) {
	if d.dials.Add(1) == 2 {
		close(d.stalled)
		<-d.resume
	}
	return new(net.Dialer).DialContext(context.Background(), network, address)
}

func TestSilentBrokerHoldsUpNoCommit(t *testing.T) {
	for name, toolName := range map[string]string{"a waiter subscribes": "none", "another executor is woken": "theirs"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			stack := teststack.Shared(t)
			pool := stack.Pool(t)
			_, err := migrations.Apply(t.Context(), pool, stack.Namespace)
			must(err)
			facts, err := json.Marshal(record.Registration{Name: "theirs", Contract: tool.New("theirs", nil).Contract})
			must(err)
			_, err = pool.Exec(t.Context(), "INSERT INTO "+stack.Namespace+".tools VALUES ('theirs', now(), $1)", facts)
			must(err)
			dialer := &stallingDialer{stalled: make(chan struct{}), resume: make(chan struct{})}
			conn, err := nats.Connect(stack.NATSURL, nats.SetCustomDialer(dialer))
			must(err)
			defer conn.Close()
			js, err := jetstream.New(conn)
			must(err)
			streams := consumer.Streams{Namespace: stack.Namespace}
			must(streams.Ensure(t.Context(), js))
			e, err := New(Config{Pool: pool, Conn: conn, Streams: streams, Slots: 1}, catalog.New(catalog.Spec{Namespace: stack.Namespace}))
			must(err)

			var running sync.WaitGroup
			defer running.Wait()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			defer close(dialer.resume)
			running.Go(func() { _ = e.Run(ctx) })
			<-e.Ready()
			must(conn.ForceReconnect())
			<-dialer.stalled
			if toolName == "none" {
				running.Go(func() { e.Watch("other").Stop() })
				stacks := make([]byte, 1<<20)
				teststack.Eventually(t, "the waiter to be held up", func() bool {
					return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "(*Executor).Watch(")
				})
			}

			submission, err := intent.Parse([]byte(`{"id": "a", "tool": "` + toolName + `", "args": {}}`))
			must(err)
			_, err = e.Admit(ctx, "bot", submission)
			must(err)
		})
	}
}
