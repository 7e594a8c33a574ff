package httptool

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/driver/transit"
)

const (
	// maxIdleTime is under the shortest keep-alive of common servers (2 s). A request
	// that crosses a server's close on the wire is a doubt that need not have been.
	maxIdleTime = time.Second
	maxIdle     = 1024
	// maxResponseHeader bounds a response's headers together.
	maxResponseHeader = 256 << 10
)

// A pool keeps connections to one origin. It stands in for [http.Transport]'s,
// which sends a request again when a reused connection breaks.
type pool struct {
	origin    *URL
	tls       *tls.Config
	transport *http.Transport

	mu sync.Mutex
	// idle has the longest idle first.
	idle     []*conn
	sweeping bool
}

type conn struct {
	*http.ClientConn
	gate *gate
	// secure is nil without TLS.
	secure    *tlsConn
	idleSince time.Time
}

// drop closes the socket first, since a TLS goodbye can block.
func (c *conn) drop() {
	_ = c.gate.Close()
	_ = c.Close()
}

// newPool speaks only HTTP/1.1, where a connection carries one request at a time
// and so its gate speaks for that request. It uses no proxy: one may resend.
func newPool(origin *URL, config *tls.Config) *pool {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	config = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12}).Clone()
	config.NextProtos = []string{"http/1.1"}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(origin.address)
	}
	handOver := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return ctx.Value(socketKey{}).(net.Conn), nil
	}
	return &pool{origin: origin, tls: config, transport: &http.Transport{
		Protocols:              &protocols,
		MaxResponseHeaderBytes: maxResponseHeader,
		DialContext:            handOver,
		DialTLSContext:         handOver,
	}}
}

type socketKey struct{}

// A dialContext hands net/http a connection that is ready. It hides its parent's
// values, among which net/http looks for hooks.
type dialContext struct {
	context.Context
	socket net.Conn
}

func (c dialContext) Value(key any) any {
	if key == (socketKey{}) {
		return c.socket
	}
	return nil
}

func (p *pool) dial(ctx context.Context) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(dialContext{Context: ctx}, "tcp", p.origin.address)
	if err != nil {
		return nil, err
	}
	c := &conn{gate: &gate{Conn: socket}}
	var top net.Conn = c.gate
	if p.origin.scheme == "https" {
		c.secure, err = handshake(ctx, c.gate, p.tls, p.origin.address)
		top = c.secure
	}
	if err == nil {
		c.ClientConn, err = p.transport.NewClientConn(dialContext{ctx, top}, p.origin.scheme, p.origin.address)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}

// take is nil if no idle connection is fit for use.
func (p *pool) take() *conn {
	for {
		p.mu.Lock()
		last := len(p.idle) - 1
		if last < 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		p.mu.Unlock()
		if !c.stale() && c.Available() > 0 {
			return c
		}
		c.drop()
	}
}

func (c *conn) stale() bool { return transit.Passed(c.idleSince.Add(maxIdleTime)) }

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= maxIdle {
		c.drop()
		return
	}
	c.idleSince = time.Now()
	p.idle = append(p.idle, c)
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(maxIdleTime, p.sweep)
	}
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		stale := c.stale()
		if stale {
			c.drop()
		}
		return stale
	})
	p.sweeping = len(p.idle) > 0
	if p.sweeping {
		time.AfterFunc(maxIdleTime, p.sweep)
	}
}
