package mcptool

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/transit"
)

// maxMessage bounds one message of a server. It leaves room for a result that is cut at 1 MiB.
const maxMessage = 16 << 20

// A session is the SDK's, with a tap under it. The SDK rounds large integers, and
// its errors do not tell whether anything was sent, so answers are taken from the tap.
type session struct {
	client *mcp.ClientSession
	tap    *tap
	// unanswered says that a request got no answer, so the server may be hanging or gone.
	unanswered atomic.Bool
	release    func()
}

// connect makes the handshake. If version is empty it tries the newest revision first.
func (s *session) connect(ctx context.Context, conn mcp.Connection, version string) (err error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "semel", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // it would answer input_required by calling again
	})
	client.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				list.TTLMs = 0 // a list from the SDK's cache would not show that the server is alive
			}
			return result, err
		}
	})
	s.tap.Connection = conn
	s.client, err = client.Connect(ctx, s.tap, &mcp.ClientSessionOptions{ProtocolVersion: version})
	return err
}

// ask has the SDK make one request. The error is nil if the server answered, however it did.
func (s *session) ask(ctx context.Context, method string, request func(context.Context) error) (*exchange, error) {
	x := &exchange{method: method}
	x.deadline, _ = ctx.Deadline()
	err := request(context.WithValue(ctx, askedKey{}, x))
	s.tap.waiting.Delete(x.id)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.over = true
	if x.result != nil || x.failure != nil || x.refusal != nil {
		return x, nil
	}
	s.unanswered.Store(true)
	switch {
	case ctx.Err() != nil || transit.Passed(x.deadline):
		err = errors.New("the timeout ran out")
	case err == nil:
		err = errors.New("its answer was empty")
	}
	return x, err
}

// An exchange is one request. Once it is over it no longer changes.
type exchange struct {
	method   string
	deadline time.Time
	id       jsonrpc.ID

	mu sync.Mutex
	// sent says that a write was begun, whether or not it worked.
	sent, over bool
	// At most one of these three is set. A refusal is an HTTP status that is no success.
	result  json.RawMessage
	failure *jsonrpc.Error
	refusal *classifier.Response
}

// askedKey is an exchange in the context of whatever the SDK sends for it, a
// cancellation too. wireKey is the same for the request itself, and no other.
type (
	askedKey struct{}
	wireKey  struct{}
)

func (x *exchange) update(change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.over {
		change()
	}
}

// errTooLate has the code by which the SDK knows that its connection is still good.
var errTooLate = &jsonrpc.Error{Code: -32005, Message: "the attempt is over, so nothing more is written"}

// mayWrite is the last check of the deadline, and the only witness that nothing was sent.
func (x *exchange) mayWrite() (allowed bool) {
	x.update(func() {
		allowed = !transit.Passed(x.deadline)
		x.sent = x.sent || allowed
	})
	return allowed
}

// A tap is a connection that hands each exchange its answer, byte for byte.
type tap struct {
	mcp.Connection
	// waiting has each exchange by its request's id.
	waiting sync.Map
	// agreed is the revision of an older handshake, which later requests name in a header.
	agreed atomic.Value
}

func (t *tap) Connect(context.Context) (mcp.Connection, error) { return t, nil }

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	x, _ := ctx.Value(askedKey{}).(*exchange)
	if request, ok := message.(*jsonrpc.Request); ok && x != nil && request.Method == x.method {
		if x.id.IsValid() {
			return errTooLate // the SDK is set never to send again, and may not if it learns a new way
		}
		x.id = request.ID
		t.waiting.Store(x.id, x)
		ctx = context.WithValue(ctx, wireKey{}, x)
	}
	return t.Connection.Write(ctx, message)
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return message, err
	}
	var handshake struct{ ProtocolVersion string }
	if waiting, ok := t.waiting.LoadAndDelete(response.ID); ok {
		x := waiting.(*exchange)
		x.update(func() {
			if response.Error == nil {
				x.result = response.Result
			}
			x.failure, _ = errors.AsType[*jsonrpc.Error](response.Error) // any other is the SDK's own
		})
	} else if json.Unmarshal(response.Result, &handshake) == nil && handshake.ProtocolVersion != "" {
		t.agreed.CompareAndSwap(nil, handshake.ProtocolVersion)
	}
	return message, err
}
