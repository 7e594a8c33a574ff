package teststack

import (
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

const (
	patience     = 60 * time.Second // only a fault takes this long, even on a crowded machine
	pollInterval = 10 * time.Millisecond
)

// Provider starts a faulty provider, which is closed when the test ends.
func Provider(t testing.TB, options faulty.Options) *faulty.Provider {
	t.Helper()
	provider, err := faulty.Start(options)
	must.Succeed(t, "start the provider", err)
	t.Cleanup(provider.Close)
	return provider
}

// FreePort returns a loopback port that nothing listens on, and that no other
// test, in any process, is given until this one ends.
func FreePort(t testing.TB) int {
	t.Helper()
	port, release, err := devstack.ReservePort()
	must.Succeed(t, "reserve a port", err)
	t.Cleanup(release)
	return port
}

// Eventually polls until holds is true. After 60 s it fails the test, saying
// what it waited for.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	eventually(t, patience, what, holds)
}

func eventually(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s in vain for: %s", limit, what)
		}
	}
}
