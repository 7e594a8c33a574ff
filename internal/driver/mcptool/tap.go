package mcptool

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/transit"
	"github.com/semelhq/semel/internal/memory"
)

// An exchange is one request. Once it is over its answer no longer changes.
type exchange struct {
	method   string
	deadline time.Time
	id       jsonrpc.ID
	// account is nil unless it is a call, since other answers are shared.
	account *memory.Account
	// inSession says that it named a session, which the server may have forgotten.
	inSession bool
	// sessionMayLive says that its refusal speaks of a lost session, and that a ping afterwards did not bear that out.
	sessionMayLive bool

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
	// toolsChanged is called when the server says that its tools have changed.
	toolsChanged func()
}

func (t *tap) Connect(context.Context) (mcp.Connection, error) { return t, nil }

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	x, _ := ctx.Value(askedKey{}).(*exchange)
	request, ok := message.(*jsonrpc.Request)
	if ok && x == nil && request.Method == "notifications/cancelled" {
		return nil // It is about the handshake, before whose end an older server takes no notification.
	}
	if ok && x != nil && request.Method == x.method {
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
	if notice, ok := message.(*jsonrpc.Request); ok && notice.Method == "notifications/tools/list_changed" {
		t.toolsChanged()
	}
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return message, err
	}
	if waiting, ok := t.waiting.LoadAndDelete(response.ID); ok {
		x := waiting.(*exchange)
		t.awaitRoom(x, response)
		x.update(func() {
			if response.Error == nil {
				x.result = response.Result
			}
			x.failure, _ = errors.AsType[*jsonrpc.Error](response.Error) // any other is the SDK's own
		})
		if x.method == methodCall && response.Error == nil {
			message = &jsonrpc.Response{ID: response.ID, Result: noContent}
		}
	}
	return message, err
}
