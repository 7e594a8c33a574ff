package mcptool

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A dialer reaches a server with one set of credentials.
type dialer interface {
	// dial does not wait for the server. Its error is a [*notSent].
	dial() (connection, error)
	identity() (where, who string)
	// equal reports whether a connection that the other has made will do for this one.
	equal(other dialer) bool
}

// A connection carries the messages of one session. Its Close does not wait for it to end.
type connection interface {
	mcp.Connection
	life() *lifetime
	// whyNoHandshake explains the SDK's error.
	whyNoHandshake(context.Context, error) *notSent
}

// A lifetime says how far a connection is from its end.
type lifetime struct {
	// stopped ends when the connection is told to stop, or is found gone.
	stopped context.Context
	stop    context.CancelFunc
	// ended is closed when nothing is left of it.
	ended chan struct{}
}

func newLifetime() *lifetime {
	l := &lifetime{ended: make(chan struct{})}
	l.stopped, l.stop = context.WithCancel(context.Background())
	return l
}

func (l *lifetime) life() *lifetime { return l }

func (l *lifetime) Close() error {
	l.stop()
	return nil
}
