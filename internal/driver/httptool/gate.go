package httptool

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/driver/transit"
)

var errGateShut = errors.New("the attempt is over, so nothing more is written")

// A gate lies under a connection and its TLS, where every byte must pass. It is
// the last check of the deadline, and the only witness that nothing was sent.
type gate struct {
	net.Conn

	mu       sync.Mutex
	deadline time.Time
	shut     bool
	// used says that a write was begun since the gate was opened, whether or not it worked.
	used bool
}

// open begins a request. A zero deadline is none.
func (g *gate) open(deadline time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deadline, g.used = deadline, false
}

// shutIfUnused reports that no byte of this request has left, and makes sure that none will.
func (g *gate) shutIfUnused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = g.shut || !g.used
	return !g.used
}

func (g *gate) Write(data []byte) (int, error) {
	g.mu.Lock()
	allowed := !g.shut && !transit.Passed(g.deadline)
	g.used = g.used || allowed
	g.mu.Unlock()
	if !allowed {
		return 0, errGateShut
	}
	return g.Conn.Write(data)
}
