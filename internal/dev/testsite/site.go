// Package testsite is the fixture of tests that need servers: one namespace,
// connections to it, and a faulty provider. Package servertest adds an executor.
package testsite

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

// A Site is one test's namespace. All that it holds is closed when the test ends.
type Site struct {
	*teststack.Stack
	T testing.TB
	// DB and JS are the test's own connections. Pool and JetStream open further ones.
	DB *pgxpool.Pool
	JS jetstream.JetStream
	// Provider honors an idempotency key for an hour, if it is sent one.
	Provider *faulty.Provider
}

// New returns a site whose schema is migrated. It has no streams yet.
func New(t testing.TB, stack *teststack.Stack) *Site {
	t.Helper()
	s := Unmigrated(t, stack)
	s.Migrate()
	return s
}

// Unmigrated returns a site with no schema, as a first executor finds it.
func Unmigrated(t testing.TB, stack *teststack.Stack) *Site {
	t.Helper()
	return &Site{
		Stack:    stack,
		T:        t,
		DB:       stack.Pool(t),
		JS:       stack.JetStream(t),
		Provider: teststack.Provider(t, faulty.Options{KeepsKeys: time.Hour}),
	}
}

// Migrate brings the schema up to date.
func (s *Site) Migrate() {
	s.T.Helper()
	_, err := migrations.Apply(s.T.Context(), s.DB, s.Namespace)
	must.Succeed(s.T, "migrate", err)
}

// Expand puts the namespace in place of each {schema}.
func (s *Site) Expand(sql string) string { return strings.ReplaceAll(sql, "{schema}", s.Namespace) }

// Exec runs statements, in which {schema} stands for the namespace. A cleanup may call it.
func (s *Site) Exec(sql string, args ...any) {
	s.T.Helper()
	_, err := s.DB.Exec(context.Background(), s.Expand(sql), args...)
	must.NoError(s.T, err)
}

// Number returns the one value of a query, in which {schema} stands for the namespace.
func (s *Site) Number(query string, args ...any) (n int) {
	s.T.Helper()
	must.NoError(s.T, s.DB.QueryRow(s.T.Context(), s.Expand(query), args...).Scan(&n))
	return n
}

// Count returns how many rows a table of the schema has. A WHERE clause may follow its name.
func (s *Site) Count(from string, args ...any) int {
	s.T.Helper()
	return s.Number("SELECT count(*) FROM {schema}."+from, args...)
}

// Background runs a loop until stop is called or the test ends. Stop waits for
// it to return, and an error from it fails the test.
func (s *Site) Background(run func(context.Context) error) (stop func()) {
	// The test's own context would end before later cleanups have run, and they may need the loop.
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			s.T.Errorf("in the background: %v", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	s.T.Cleanup(stop)
	return stop
}

// AwaitRequests waits until the provider has seen at least n requests for an order.
func (s *Site) AwaitRequests(order string, n int) {
	s.T.Helper()
	teststack.Eventually(s.T, fmt.Sprintf("request %d for %s", n, order), func() bool { return len(s.Provider.Requests(order)) >= n })
}

// WantCounts fails the test unless the provider's own records of an order have these counts.
func (s *Site) WantCounts(order string, requests, effects int) {
	s.T.Helper()
	if r, e := len(s.Provider.Requests(order)), s.Provider.Effects(order); r != requests || e != effects {
		s.T.Errorf("%s: the provider saw %d requests and made %d effects; want %d and %d", order, r, e, requests, effects)
	}
}
