package mcptool

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/reply"
)

const (
	maxRefusal = 64 << 10
	// closeWithin bounds the request that ends a session.
	closeWithin = time.Second
)

// A remote is a server over HTTP. Each attempt has a session of its own: the SDK
// ends a session, with every call in it, when one of them goes wrong.
type remote struct {
	url       *url.URL
	header    http.Header
	transport *http.Transport
	closing   *sync.WaitGroup
}

// Remote returns the server at a URL. Config is nil for the system's roots and no client certificate.
func (s *Servers) Remote(u *url.URL, header http.Header, config *tls.Config) Server {
	if password, _ := u.User.Password(); u.User != nil && header.Get("Authorization") == "" {
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	bare := *u
	bare.User = nil
	// It speaks only HTTP/1.1, where a connection's bytes are one request's. It uses no proxy: one may resend.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &remote{url: &bare, header: header, closing: &s.closing, transport: &http.Transport{
		Protocols: &protocols, TLSClientConfig: config, MaxResponseHeaderBytes: 256 << 10,
		DialContext: func(ctx context.Context, network, address string) (socket net.Conn, err error) {
			g := ctx.Value(gateKey{}).(*gate)
			g.Conn, err = new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return g, nil
		},
	}}
}

func (r *remote) identity() (where, who string) {
	who = fmt.Sprintf("%q", r.header)
	if config := r.transport.TLSClientConfig; config != nil && len(config.Certificates) > 0 {
		who += string(config.Certificates[0].Certificate[0])
	}
	return r.url.String(), who
}

func (r *remote) open(ctx context.Context) (*session, error) {
	s := &session{tap: &tap{}}
	alive, end := context.WithCancel(context.Background())
	c := &sessionTransport{remote: r, tap: s.tap, alive: alive}
	transport := &mcp.StreamableClientTransport{
		// The SDK's errors quote this, so it is given no path or query, which may hold a secret.
		Endpoint:   r.url.Scheme + "://" + r.url.Host,
		HTTPClient: &http.Client{Transport: c, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		MaxRetries: 2, DisableStandaloneSSE: true, MaxEventSize: maxMessage, // a retry is a GET that resumes a stream
	}
	conn, err := transport.Connect(ctx)
	if err == nil {
		err = s.connect(ctx, conn, "")
	}
	if err == nil {
		s.release = func() {
			r.closing.Go(func() {
				defer end()
				defer time.AfterFunc(closeWithin, end).Stop()
				_ = s.client.Close()
			})
		}
		return s, nil
	}
	end()
	switch status := c.status.Load(); status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return nil, &notSent{classifier.Fatal, fmt.Sprintf("the MCP server answered the handshake with status %d; check the tool's headers", status)}
	}
	return nil, &notSent{classifier.Transient, "no handshake with the MCP server: " + err.Error()}
}

// A sessionTransport carries one session's requests, each on a connection of its own.
type sessionTransport struct {
	*remote
	tap   *tap
	alive context.Context
	// status is that of the latest response to a POST.
	status atomic.Int32
}

func (c *sessionTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	var x *exchange
	switch request.Method {
	case http.MethodPost:
		x, _ = ctx.Value(wireKey{}).(*exchange)
	case http.MethodDelete:
		time.AfterFunc(closeWithin, cancel)
	}
	request = request.Clone(ctx)
	request.URL, request.Host = c.url, c.url.Host
	maps.Copy(request.Header, c.header)
	if agreed, ok := c.tap.agreed.Load().(string); ok {
		request.Header.Set("Mcp-Protocol-Version", agreed)
	}
	// The SDK reads on after an answer, so a stream that the server leaves open must end with the session.
	context.AfterFunc(c.alive, cancel)
	response, err := c.send(request, x)
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = body{io.LimitReader(response.Body, maxMessage), cancel}
	if request.Method == http.MethodPost {
		c.status.Store(int32(response.StatusCode))
	}
	if x != nil && response.StatusCode/100 != 2 {
		keepRefusal(x, response)
	}
	return response, nil
}

// send uses a ClientConn, which never sends a request again. The end of the request's context closes it.
func (c *sessionTransport) send(request *http.Request, x *exchange) (*http.Response, error) {
	g, port := &gate{}, map[string]string{"http": "80", "https": "443"}[c.url.Scheme]
	address := net.JoinHostPort(c.url.Hostname(), cmp.Or(c.url.Port(), port))
	conn, err := c.transport.NewClientConn(context.WithValue(request.Context(), gateKey{}, g), c.url.Scheme, address)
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

func keepRefusal(x *exchange, response *http.Response) {
	data, err := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(data))
	refusal := reply.FromHTTP(response, data, err != nil || len(data) == maxRefusal, maxRefusal)
	x.update(func() { x.refusal = refusal })
}

type body struct {
	io.Reader
	cancel context.CancelFunc
}

func (b body) Close() error {
	b.cancel()
	return nil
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
