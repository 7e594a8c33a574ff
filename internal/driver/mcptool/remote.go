package mcptool

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
)

// A remote is a server over HTTP.
type remote struct {
	url       *url.URL
	header    http.Header
	transport *http.Transport
}

// Remote returns the server at a URL. Config is nil for the system's roots and no client certificate.
// Servers of one name share their sessions, which are replaced when a call needs other credentials.
func (s *Servers) Remote(name string, u *url.URL, header http.Header, config *tls.Config) *Server {
	if password, _ := u.User.Password(); u.User != nil && header.Get("Authorization") == "" {
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	bare := *u
	bare.User = nil
	// It speaks only HTTP/1.1, where a connection's bytes are one request's. It uses no proxy: one may resend.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return s.server("remote "+name, &remote{url: &bare, header: header, transport: &http.Transport{
		Protocols: &protocols, TLSClientConfig: config, MaxResponseHeaderBytes: 256 << 10,
		DialContext: func(ctx context.Context, network, address string) (socket net.Conn, err error) {
			g := ctx.Value(gateKey{}).(*gate)
			g.Conn, err = new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return g, nil
		},
	}})
}

func (r *remote) identity() (where, who string) {
	who = fmt.Sprintf("%q", r.header)
	if config := r.transport.TLSClientConfig; config != nil && len(config.Certificates) > 0 {
		who += string(config.Certificates[0].Certificate[0])
	}
	return r.url.String(), who
}

func (r *remote) equal(other dialer) bool {
	o, ok := other.(*remote)
	if !ok {
		return false
	}
	where, who := r.identity()
	otherWhere, otherWho := o.identity()
	return where == otherWhere && who == otherWho && r.roots().Equal(o.roots())
}

// roots is nil for the system's.
func (r *remote) roots() *x509.CertPool {
	if config := r.transport.TLSClientConfig; config != nil {
		return config.RootCAs
	}
	return nil
}

// send makes a request of the server's URL, with the tool's headers. It uses a ClientConn, which never
// sends a request again. The end of the request's context closes that. The exchange may be nil.
func (r *remote) send(request *http.Request, x *exchange) (*http.Response, error) {
	request.URL, request.Host = r.url, r.url.Host
	maps.Copy(request.Header, r.header)
	g, port := &gate{}, map[string]string{"http": "80", "https": "443"}[r.url.Scheme]
	address := net.JoinHostPort(r.url.Hostname(), cmp.Or(r.url.Port(), port))
	conn, err := r.transport.NewClientConn(context.WithValue(request.Context(), gateKey{}, g), r.url.Scheme, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(request.Context(), func() {
		_ = g.Close() // the socket first, since a TLS goodbye can block
		_ = conn.Close()
	})
	g.exchange.Store(x)
	return conn.RoundTrip(request)
}

// speaksOnlySSE asks a URL that takes no POST whether it is of the older HTTP+SSE transport, whose stream begins with the event "endpoint".
func (r *remote) speaksOnlySSE(ctx context.Context) bool {
	const maxBeginning = 4 << 10
	ctx, cancel := withHalfTheTime(ctx, aliveWithin)
	defer cancel()
	request := &http.Request{Method: http.MethodGet, Header: http.Header{"Accept": {"text/event-stream"}}}
	response, err := r.send(request.WithContext(ctx), nil)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	for lines := bufio.NewScanner(io.LimitReader(response.Body, maxBeginning)); lines.Scan(); {
		if event, ok := strings.CutPrefix(lines.Text(), "event:"); ok {
			return strings.TrimSpace(event) == "endpoint"
		}
	}
	return false
}

type gateKey struct{}

// A gate lies under a connection and its TLS, where every byte must pass.
type gate struct {
	net.Conn
	// exchange is set once the connection is made, so that the handshake of TLS does not count as sending.
	exchange atomic.Pointer[exchange]
}

func (g *gate) Write(data []byte) (int, error) {
	if x := g.exchange.Load(); x != nil && !x.mayWrite() {
		return 0, errTooLate
	}
	return g.Conn.Write(data)
}
