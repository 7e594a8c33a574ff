package gotool

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/semelhq/semel/internal/driver/transit"
)

// handshakeWithin bounds a TLS handshake, which net/http goes on with after its request has ended.
const handshakeWithin = 30 * time.Second

// NewHTTPClient returns a client that puts each request on the wire at most once. A nil config is the default.
//
// net/http sends a request again in three cases: when a reused connection breaks, after
// some resets of HTTP/2, and to follow a redirect. A proxy may do so too. None is allowed here.
func NewHTTPClient(config *tls.Config) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	if config != nil {
		config = config.Clone()
		config.NextProtos = []string{"http/1.1"}
	}
	transport := &http.Transport{
		DisableKeepAlives: true, Protocols: &protocols, DialContext: dialForRequest,
		TLSClientConfig: config, TLSHandshakeTimeout: handshakeWithin,
	}
	return &http.Client{
		Transport:     onceTransport{transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type onceTransport struct{ inner *http.Transport }

// requestContextKey finds a request's context in that of its dial, which has the same values but no deadline.
type requestContextKey struct{}

func (t onceTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	return t.inner.RoundTrip(request.WithContext(context.WithValue(ctx, requestContextKey{}, ctx)))
}

func dialForRequest(ctx context.Context, network, address string) (net.Conn, error) {
	request := ctx.Value(requestContextKey{}).(context.Context)
	conn, err := new(net.Dialer).DialContext(request, network, address)
	if err != nil {
		return nil, err
	}
	return requestConn{conn, request}, nil
}

// A requestConn serves one request. It asks the clock before
// each write, since the context's timer may not have fired in a process that was frozen.
type requestConn struct {
	net.Conn
	request context.Context
}

func (c requestConn) Write(data []byte) (int, error) {
	if err := transit.Over(c.request); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}
