package mcptool

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/semelhq/semel/internal/memory"
)

const (
	methodCall = "tools/call"
	// answerCopies is how often an answer is in memory on its way through the SDK.
	answerCopies = 4
)

// noContent is what the SDK gets in place of a call's result, all of which it would decode for nobody.
var noContent = json.RawMessage(`{"content":[]}`)

// countedBody is a response's body, cut at maxMessage. If it answers a call, it is read within that call's budget.
func countedBody(ctx context.Context, response *http.Response) io.Reader {
	limited := io.LimitReader(response.Body, maxMessage)
	x, _ := ctx.Value(askedKey{}).(*exchange)
	if x == nil {
		return limited
	}
	most := int64(maxMessage)
	if response.ContentLength >= 0 {
		most = min(most, response.ContentLength)
	}
	return &memory.Body{Reader: limited, Account: x.account, Use: memory.Replies, Most: int(most), Copies: answerCopies}
}

// awaitRoom holds back a child's answer until it has room. All of a child's answers come
// through one pipe, so the calls behind this one lose that time too, and are given it back.
func (t *tap) awaitRoom(x *exchange, response *jsonrpc.Response) {
	room := answerCopies * len(response.Result)
	if _, isChild := t.Connection.(*child); !isChild || x.account.Try(memory.Replies, room) {
		return
	}
	for _, behind := range t.waiting.Range {
		resume := behind.(*exchange).account.Pause()
		defer resume()
	}
	x.account.WaitOut(memory.Replies, room)
}

// overtime is a context that outlasts its deadline by the time that its call has waited for memory.
type overtime struct {
	context.Context
	deadline time.Time
}

func (o overtime) Deadline() (time.Time, bool) { return o.deadline, !o.deadline.IsZero() }

// withOvertime lets only the reading go on. Nothing is written past the deadline, which [exchange.mayWrite] checks.
func withOvertime(ctx context.Context) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		cancel()
	}
	stop := memory.CutWhenDone(ctx, cancel)
	deadline, _ := ctx.Deadline()
	return overtime{extended, deadline}, func() {
		stop()
		cancel()
	}
}
