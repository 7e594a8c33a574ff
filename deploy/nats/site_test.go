package nats_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

const support, billing = "support-bot", "billing-bot"

const adminToken = "admin-0123456789abcdef"

// A site is a server that has loaded permissions.conf, and an executor that has signed in to it.
type site struct {
	*testing.T
	*testsite.Site
	ctx         context.Context
	broker      *natsserver.Server
	executorURL string
}

func (s site) url(user string) string {
	return fmt.Sprintf("nats://%[1]s:password-of-%[1]s@%s", user, s.broker.Addr())
}

// violations fails the test if the executor is ever refused anything.
type violations struct{ *testing.T }

func (v violations) Write(line []byte) (int, error) {
	if strings.Contains(strings.ToLower(string(line)), "violation") {
		v.Errorf("the executor logged %s", line)
	}
	return len(line), nil
}

func newSite(t *testing.T) site {
	for _, user := range []string{"executor", support, billing} {
		t.Setenv("NATS_"+strings.ToUpper(strings.ReplaceAll(user, "-", "_"))+"_PASSWORD", "password-of-"+user)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	s := site{T: t, Site: testsite.Unmigrated(t, teststack.Own(t)), ctx: ctx}
	s.Namespace = "semel" // the one that permissions.conf names
	options, err := natsserver.ProcessConfigFile("permissions.conf")
	must.NoError(s.T, err)
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", natsserver.RANDOM_PORT, t.TempDir(), true
	s.broker, err = natsserver.NewServer(options)
	must.NoError(s.T, err)
	s.broker.Start()
	t.Cleanup(func() { s.broker.Shutdown(); s.broker.WaitForShutdown() })
	if !s.broker.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}

	s.NATSURL = s.url("executor")
	cfg := servertest.Config(t, s.Stack, fmt.Sprintf("tools: {pay: {http: {url: %q}, about: [args.customer]}}\noperators: {lead: {token: %s, roles: [admin]}}", s.Provider.URL(), adminToken))
	s.executorURL = servertest.Start(t, cfg, server.Options{Log: zerolog.New(violations{t})})
	return s
}

func (s site) connect(user string) *nats.Conn {
	conn, err := nats.Connect(s.url(user), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must.NoError(s.T, err)
	s.Cleanup(conn.Close)
	return conn
}

func (s site) client(conn *nats.Conn, agent string) *semel.Client {
	client, err := semel.NewClient(semel.ClientConfig{Conn: conn, Agent: agent})
	must.NoError(s.T, err)
	return client
}

func payment(order string) intent.Intent {
	return intent.Intent{ID: order, Tool: "pay", Args: fmt.Appendf(nil, `{"order":%q}`, order)}
}

func (s site) pay(conn *nats.Conn, agent, order string) {
	s.Helper()
	view, err := s.client(conn, agent).Do(s.ctx, payment(order))
	if err != nil || view.State != intent.Succeeded || view.Agent != agent || s.Provider.Effects(order) != 1 {
		s.Fatalf("after %d effects: %+v, %v", s.Provider.Effects(order), view, err)
	}
}

// awaitEmptyStream returns once the executor has acked every message.
func (s site) awaitEmptyStream() {
	s.Helper()
	teststack.Eventually(s, "every message to be acked", func() bool {
		info, err := s.broker.JszAccount(&natsserver.JSzOptions{Account: "SEMEL", Streams: true})
		must.NoError(s.T, err)
		for _, stream := range info.Streams {
			if stream.Name == "SEMEL_INTENTS" {
				return stream.State.Msgs == 0
			}
		}
		return false
	})
}
