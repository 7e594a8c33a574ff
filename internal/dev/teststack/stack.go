// Package teststack gives tests a real PostgreSQL and NATS, a faulty provider,
// and a proxy that makes a COMMIT doubtful. Under -short, a test that asks
// for a server is left out.
package teststack

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/must"
)

// databaseVariable names a server for Shared to use in place of a private one.
const databaseVariable = "SEMEL_TEST_DATABASE_URL"

// sharedStore has room for every test's namespace to set its sizes aside, however little of the disk is free.
const sharedStore = 1 << 40

// A Stack is a PostgreSQL and a NATS, with a namespace that is one test's own.
type Stack struct {
	DatabaseURL string
	NATSURL     string
	// Namespace is lower-case letters and digits, and begins with a letter.
	Namespace string
	// Postgres and NATS may be stopped, crashed or restarted only if they came from Own.
	Postgres *devstack.Postgres
	NATS     *devstack.NATS
	// Cluster is nil unless the stack came from Clustered.
	Cluster *devstack.NATSCluster

	login   []nats.Option
	metered bool
}

var shared struct {
	once     sync.Once
	postgres *devstack.Postgres
	nats     *devstack.NATS
	err      error
}

// Main is the body of a TestMain. It runs the tests, stops the shared servers
// if any test needed them, and exits. Under -short it leaves out the package's
// examples, which may start servers and have no way to skip themselves.
func Main(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		skip := flag.Lookup("test.skip").Value
		_ = skip.Set(strings.TrimSuffix("^Example|"+skip.String(), "|")) // a string flag takes any value
	}
	code := m.Run()
	if err := stopShared(); err != nil {
		fmt.Fprintln(os.Stderr, "stop the shared servers:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

// SkipIfShort leaves the test out under -short, which runs only what needs no
// server and no build. Shared and Own call it, so only a test that starts
// or builds something itself has to.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that need a server or a build")
	}
}

func startShared() {
	options := devstack.PostgresOptions{URL: os.Getenv(databaseVariable), Fast: true, Progress: os.Stderr}
	if shared.postgres, shared.err = devstack.StartPostgres(context.Background(), options); shared.err == nil {
		shared.nats, shared.err = devstack.StartNATS(devstack.NATSOptions{MaxStore: sharedStore})
	}
}

func stopShared() error {
	var err error
	if shared.nats != nil {
		err = shared.nats.Stop()
	}
	if shared.postgres != nil {
		err = errors.Join(err, shared.postgres.Stop())
	}
	return err
}

// Shared returns the test binary's one pair of servers, started at first need,
// with a fresh namespace. PostgreSQL is the one in SEMEL_TEST_DATABASE_URL if
// that is set, and then the namespace's schema is dropped when the test ends.
func Shared(t testing.TB) *Stack {
	t.Helper()
	SkipIfShort(t)
	shared.once.Do(startShared)
	must.Succeed(t, "start the shared servers", shared.err)
	s := newStack(shared.postgres, shared.nats)
	if os.Getenv(databaseVariable) != "" {
		t.Cleanup(func() { s.dropSchema(t) })
	}
	t.Cleanup(func() { s.dropStreams(t) })
	return s
}

// Own starts servers for this test alone, and stops them when it ends. For an
// outage, use Postgres.Crash or NATS.Stop, and then Restart: data and ports are kept.
func Own(t testing.TB) *Stack {
	t.Helper()
	SkipIfShort(t)
	postgres, err := devstack.StartPostgres(t.Context(), devstack.PostgresOptions{Fast: true, Progress: os.Stderr})
	must.Succeed(t, "start PostgreSQL", err)
	t.Cleanup(func() { must.Succeed(t, "stop PostgreSQL", postgres.Stop()) })

	broker, err := devstack.StartNATS(devstack.NATSOptions{Dir: t.TempDir(), Port: FreePort(t)})
	must.Succeed(t, "start NATS", err)
	t.Cleanup(func() { must.Succeed(t, "stop NATS", broker.Stop()) })
	return newStack(postgres, broker)
}

func newStack(postgres *devstack.Postgres, broker *devstack.NATS) *Stack {
	return &Stack{
		DatabaseURL: postgres.URL(),
		NATSURL:     broker.URL(),
		Namespace:   "t" + strings.ToLower(rand.Text()[:12]), // 60 random bits
		Postgres:    postgres,
		NATS:        broker,
	}
}
