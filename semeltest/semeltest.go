// Package semeltest runs Semel for real inside a test: PostgreSQL, NATS, an
// executor with the test's own tools, and a provider that misbehaves to order.
//
// It links the NATS server, so import it only from tests.
package semeltest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/tool"
)

// Agent is the name under which [Stack.Client] publishes.
const Agent = "test"

// connectWithin is long enough for a busy machine.
const connectWithin = time.Minute

// TB is what [Start] needs of a *testing.T or a *testing.B.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// A Stack is one test's own Semel, on loopback.
type Stack struct {
	// DatabaseURL, NATSURL and Namespace are for the code under test to connect with.
	DatabaseURL, NATSURL, Namespace string
	// Pool and Conn are the executor's. A test may use them too.
	Pool     *pgxpool.Pool
	Conn     *nats.Conn
	Provider *Provider
	Executor *semel.Executor
	Client   *semel.Client
}

// Start returns a stack whose executor takes work, and which is removed when the
// test ends. Tools is called once the servers and the provider are up, before
// there is an Executor or a Client.
//
// Each call starts a private PostgreSQL, from installed binaries or from ones that
// are downloaded once. If SEMEL_TEST_DATABASE_URL is set it uses that server, and
// drops only its namespace's schema afterwards.
func Start(t TB, tools func(*Stack) []*tool.Tool) *Stack {
	t.Helper()
	s := &Stack{Namespace: "t" + strings.ToLower(rand.Text()[:12])}
	s.startServers(t)
	config := semel.Config{Pool: s.Pool, Conn: s.Conn, Namespace: s.Namespace}
	if tools != nil {
		config.Tools = tools(s)
	}
	var err error
	s.Executor, err = semel.NewExecutor(config)
	must(t, "set up the executor", err)
	s.Client, err = semel.NewClient(semel.ClientConfig{Conn: s.Conn, Agent: Agent, Namespace: s.Namespace})
	must(t, "set up the client", err)

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- s.Executor.Run(ctx) }()
	select {
	case err := <-stopped:
		stop()
		t.Fatalf("semeltest: start the executor: %v", err)
	case <-s.Executor.Ready():
		t.Cleanup(func() {
			stop()
			s.Provider.real.Close() // or a call that hangs there would be waited out
			must(t, "stop the executor", <-stopped)
		})
	}
	return s
}

func (s *Stack) startServers(t TB) {
	t.Helper()
	ctx, given := context.Background(), os.Getenv("SEMEL_TEST_DATABASE_URL")
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{URL: given, Fast: true, Progress: os.Stderr})
	must(t, "start PostgreSQL", err)
	t.Cleanup(func() { must(t, "stop PostgreSQL", postgres.Stop()) })
	broker, err := devstack.StartNATS(devstack.NATSOptions{})
	must(t, "start NATS", err)
	t.Cleanup(func() { must(t, "stop NATS", broker.Stop()) })
	s.DatabaseURL, s.NATSURL = postgres.URL(), broker.URL()

	s.Pool, err = pgxpool.New(ctx, s.DatabaseURL)
	must(t, "connect to PostgreSQL", err)
	t.Cleanup(s.Pool.Close)
	if given != "" {
		t.Cleanup(func() {
			_, err := s.Pool.Exec(ctx, "DROP SCHEMA IF EXISTS "+pgx.Identifier{s.Namespace}.Sanitize()+" CASCADE")
			must(t, "drop the schema", err)
		})
	}
	s.Conn, err = nats.Connect(s.NATSURL, nats.MaxReconnects(-1), nats.Timeout(connectWithin))
	must(t, "connect to NATS", err)
	t.Cleanup(s.Conn.Close)

	provider, err := faulty.Start(faulty.Options{KeepsKeys: keepsKeys})
	must(t, "start the provider", err)
	t.Cleanup(provider.Close)
	s.Provider = &Provider{provider}
}

func must(t TB, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("semeltest: %s: %v", doing, err)
	}
}
