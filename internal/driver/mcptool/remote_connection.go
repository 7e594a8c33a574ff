package mcptool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/reply"
)

const (
	maxRefusal = 64 << 10
	// closeWithin bounds the request that ends a session.
	closeWithin = time.Second

	sessionHeader = "Mcp-Session-Id"
)

// A remoteConnection is a session over HTTP. The SDK ends its own connection, with every call in
// it, when one of them goes wrong. So each message gets one of those, and the session's id is kept here.
type remoteConnection struct {
	*lifetime
	remote   *remote
	incoming chan jsonrpc.Message
	// id and revision are texts that the answer to initialize gave, and that later requests name in headers.
	id, revision atomic.Value
	// handshakeRefusal is nil unless the latest request of the handshake was refused.
	handshakeRefusal atomic.Pointer[classifier.Response]
}

func (r *remote) dial() (connection, error) {
	c := &remoteConnection{lifetime: newLifetime(), remote: r, incoming: make(chan jsonrpc.Message)}
	context.AfterFunc(c.stopped, c.endSession)
	return c, nil
}

func (c *remoteConnection) SessionID() string {
	id, _ := c.id.Load().(string)
	return id
}

func (c *remoteConnection) addSessionHeaders(header http.Header) {
	if id := c.SessionID(); id != "" {
		header.Set(sessionHeader, id)
	}
	if revision, ok := c.revision.Load().(string); ok {
		header.Set("Mcp-Protocol-Version", revision)
	}
}

func (c *remoteConnection) endSession() {
	defer close(c.ended)
	if c.SessionID() == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWithin)
	defer cancel()
	request := &http.Request{Method: http.MethodDelete, Header: http.Header{}}
	c.addSessionHeaders(request.Header)
	if response, err := c.remote.send(request.WithContext(ctx), nil); err == nil {
		_ = response.Body.Close()
	}
}

func (c *remoteConnection) whyNoHandshake(ctx context.Context, err error) *notSent {
	refusal := c.handshakeRefusal.Load()
	if refusal == nil {
		return &notSent{verdict: classifier.Transient, why: "no handshake with the MCP server: " + err.Error()}
	}
	takesNoPost := slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, refusal.Status)
	if takesNoPost && !asksToWait(refusal) && c.remote.speaksOnlySSE(ctx) {
		return &notSent{verdict: classifier.Fatal, why: "the MCP server speaks the older HTTP+SSE transport at this URL, and Semel does not; " +
			"give the URL of its Streamable HTTP endpoint, which often ends in /mcp, or start it as a command"}
	}
	return refusedBeforeCall("the handshake", refusal, c.remote.url.String())
}

func (c *remoteConnection) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.stopped.Done():
		return nil, io.EOF
	}
}

func (c *remoteConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	if refusal := c.handshakeRefusal.Load(); refusal != nil && asksToWait(refusal) {
		return rejected{errors.New("the server has asked to be left alone")} // The SDK would go on from server/discover to initialize.
	}
	request, _ := message.(*jsonrpc.Request)
	carrier := &messageCarrier{connection: c, initializes: request != nil && request.Method == "initialize"}
	carrier.inHandshake = request != nil && ctx.Value(askedKey{}) == nil
	transport := &mcp.StreamableClientTransport{
		// The SDK's errors quote this, so it is given no path or query, which may hold a secret.
		Endpoint:   c.remote.url.Scheme + "://" + c.remote.url.Host,
		HTTPClient: &http.Client{Transport: carrier, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		MaxRetries: 2, DisableStandaloneSSE: true, MaxEventSize: maxMessage, // a retry is a GET that resumes a stream
	}
	conn, err := transport.Connect(ctx)
	if err != nil {
		return rejected{err}
	}
	// The SDK reads on after an answer, so a stream that the server leaves open is ended here.
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(c.stopped, cancel)
	finish := func() {
		stopWatching()
		cancel()
		_ = conn.Close()
	}
	if err := conn.Write(ctx, message); err != nil {
		finish()
		return rejected{err}
	}
	if request == nil || !request.IsCall() {
		finish()
		return nil
	}
	go func() {
		defer finish()
		c.passAnswer(ctx, conn, request.ID, carrier.initializes)
	}()
	return nil
}

// passAnswer hands on what the server sends in answer to a request, up to its response.
func (c *remoteConnection) passAnswer(ctx context.Context, conn mcp.Connection, id jsonrpc.ID, initializes bool) {
	for answered := false; !answered; {
		message, err := conn.Read(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil { // It must not wrap an error of the protocol, which the tap would take for the server's answer.
			message = &jsonrpc.Response{ID: id, Error: errors.New(err.Error())}
		}
		response, isResponse := message.(*jsonrpc.Response)
		answered = isResponse && response.ID == id
		var agreed struct{ ProtocolVersion string }
		if answered && initializes && json.Unmarshal(response.Result, &agreed) == nil {
			c.revision.Store(agreed.ProtocolVersion)
		}
		select {
		case c.incoming <- message:
		case <-ctx.Done():
			return
		}
	}
}

// rejected tells the SDK that one message failed, and that the session is still good.
type rejected struct{ error }

func (r rejected) Unwrap() error { return r.error }

func (r rejected) Is(target error) bool { return errors.Is(errTooLate, target) }

// A messageCarrier makes the HTTP requests for one message: its POST, and any GET that resumes its stream.
type messageCarrier struct {
	connection               *remoteConnection
	inHandshake, initializes bool
}

func (m *messageCarrier) RoundTrip(request *http.Request) (*http.Response, error) {
	c, isPost := m.connection, request.Method == http.MethodPost
	var x *exchange
	if isPost {
		x, _ = request.Context().Value(wireKey{}).(*exchange)
	}
	if m.inHandshake {
		c.handshakeRefusal.Store(nil)
	}
	ctx, cancel := context.WithCancel(request.Context())
	request = request.Clone(ctx)
	c.addSessionHeaders(request.Header)
	response, err := c.remote.send(request, x)
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = body{countedBody(ctx, response), cancel}
	succeeded := response.StatusCode/100 == 2
	if m.initializes && isPost && succeeded {
		c.id.Store(response.Header.Get(sessionHeader))
	}
	response.Header.Del(sessionHeader) // or the SDK would end the session with this message's connection
	if succeeded || !isPost {
		return response, nil
	}
	refusal := readRefusal(response)
	if x != nil {
		x.update(func() { x.refusal = refusal })
	} else if m.inHandshake {
		c.handshakeRefusal.Store(refusal)
	}
	return response, nil
}

// readRefusal leaves the body there for the SDK to read too.
func readRefusal(response *http.Response) *classifier.Response {
	data, err := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(data))
	return reply.FromHTTP(response, data, err != nil || len(data) == maxRefusal, maxRefusal)
}

type body struct {
	io.Reader
	cancel context.CancelFunc
}

func (b body) Close() error {
	b.cancel()
	return nil
}
