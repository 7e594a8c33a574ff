package teststack

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/proxy"
)

// A Proxy stands in front of PostgreSQL and makes a COMMIT doubtful on order.
type Proxy = proxy.Proxy

// NewProxy starts a proxy for databaseURL, which is closed when the test ends.
func NewProxy(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	p, err := proxy.Start(databaseURL)
	must.Succeed(t, "start the proxy", err)
	t.Cleanup(p.Close)
	return p
}
