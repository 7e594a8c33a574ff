package library_test

import (
	"context"
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/tool"
)

// A clientSite is a migrated schema and a provider, whose tools answer with
// their arguments: "echo" at once, "slow" once release is closed, and "lossy" never.
type clientSite struct {
	*testsite.Site
	ctx     context.Context
	streams consumer.Streams
	release chan struct{}

	mu      sync.Mutex
	effects map[string]int
}

func newClientSite(t *testing.T, servers func(testing.TB) *teststack.Stack) *clientSite {
	t.Parallel()
	s := &clientSite{Site: testsite.New(t, servers(t)), ctx: within(t, time.Minute), release: make(chan struct{}), effects: map[string]int{}}
	s.streams = consumer.Streams{Namespace: s.Namespace}
	return s
}

func (s *clientSite) conn() *nats.Conn { return s.JetStream(s.T).Conn() }

func (s *clientSite) client(agent string) *semel.Client { return s.clientOn(s.conn(), agent) }

func (s *clientSite) clientOn(conn *nats.Conn, agent string) *semel.Client {
	client, err := semel.NewClient(semel.ClientConfig{Conn: conn, Agent: agent, Namespace: s.Namespace})
	must.NoError(s.T, err)
	return client
}

// serve runs an executor until the test ends.
func (s *clientSite) serve() { s.serveOn(s.conn()) }

func (s *clientSite) serveOn(conn *nats.Conn) {
	js, err := jetstream.New(conn)
	must.NoError(s.T, err)
	must.NoError(s.T, s.streams.Ensure(s.ctx, js))
	tools := map[string]*tool.Tool{}
	for _, name := range []string{"echo", "slow", "lossy"} {
		tools[name] = tool.New(name, clientSiteTool{site: s, name: name})
	}
	e, err := engine.New(engine.Config{Pool: s.DB, Conn: conn, Streams: s.streams, Slots: 64}, catalog.New(catalog.Spec{Namespace: s.Namespace, Tools: tools}))
	must.NoError(s.T, err)
	servertest.StartEngine(s.T, e)
}

func (s *clientSite) made(id string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.effects[id]
}

func (s *clientSite) awaitEffect(id string) {
	s.T.Helper()
	teststack.Eventually(s.T, "the effect of "+id, func() bool { return s.made(id) > 0 })
}

// inBackground begins a call of Do, and returns the wait for it.
func (s *clientSite) inBackground(ctx context.Context, client *semel.Client, in intent.Intent) func() (*intent.View, error) {
	var view *intent.View
	var err error
	var call sync.WaitGroup
	call.Go(func() { view, err = client.Do(ctx, in) })
	return func() (*intent.View, error) { call.Wait(); return view, err }
}

func callOf(tool, id string) intent.Intent {
	return intent.Intent{ID: id, Tool: tool, Args: json.RawMessage(`{"for":"` + id + `"}`)}
}

type clientSiteTool struct {
	site *clientSite
	name string
	call intent.Call
}

func (d clientSiteTool) Prepare(call intent.Call) (tool.Request, error) {
	d.call = call
	return d, nil
}

func (clientSiteTool) Lookup(context.Context, intent.Call) tool.Answer { return tool.Answer{} }
func (clientSiteTool) Digest() (digest classifier.Digest)              { return digest }

func (d clientSiteTool) Send(context.Context) tool.Reply {
	d.site.mu.Lock()
	d.site.effects[d.call.ID]++
	d.site.mu.Unlock()
	switch d.name {
	case "lossy":
		return tool.Reply{}
	case "slow":
		select {
		case <-d.site.release:
		case <-d.site.ctx.Done():
		}
	}
	return tool.Reply{Verdict: classifier.Succeeded, Outcome: tool.Outcome{Result: d.call.Args.Raw()}}
}
