// Package mcpdoor is the MCP door: it shows an agent's tools to an MCP client,
// and turns each call into an intent. It keeps no session, so any executor can
// answer any request. Its [Bridge] carries standard input and output to a door.
package mcpdoor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/internal/version"
)

const (
	// maxMessage is well above the largest intent, so that a model which overshoots hears why from the parser.
	maxMessage = 4 * intent.MaxSize
	tooLarge   = "the message is larger than 2 MiB, so nothing was done; store the bulk elsewhere and pass a reference to it"
	readWithin = 30 * time.Second
	// messageCopies is how often a message is in memory on its way through the SDK.
	messageCopies = 5

	instructions = "Semel carries out these tools, each call at most once. Every answer has `next`. " +
		"use_result: it is done. wait: it may still happen, so do not call again or work around it; ask semel_status for its id. " +
		"replan: nothing happened; change the call. stop: do not try again; report what the advice says."
)

// Config sets up a [Door].
type Config struct {
	Service *service.Service
	// Wait is how long a call waits for its outcome.
	Wait time.Duration
	// RepeatWithin is how long after a success an equal call with a minted id is a duplicate.
	RepeatWithin time.Duration
	// PublicURL is the one origin, besides loopback, whose pages may call. It may be empty.
	PublicURL string
	// Stopping is closed when the executor begins to stop. Waits then end with the present view.
	Stopping <-chan struct{}
	Log      zerolog.Logger
}

// A Door is safe for concurrent use.
type Door struct {
	config  Config
	wait    service.Wait
	handler http.Handler
}

// A caller rides in the context, through the SDK.
type caller struct {
	actor access.Actor
	// revision is the one of the protocol that the client speaks.
	revision string
	// present ends when the client goes away. The SDK's context does so only in the newest revision.
	present context.Context
}

type callerKey struct{}

// New returns a door.
func New(config Config) *Door {
	d := &Door{config: config, wait: service.Wait{For: config.Wait, Stop: config.Stopping}}
	server := mcp.NewServer(&mcp.Implementation{Name: "semel", Version: version.Number}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	server.AddReceivingMiddleware(d.intercept)
	d.handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true,
		// The SDK's check of Host refuses a proxy on the same machine. The token and the check of Origin do its job.
		DisableLocalhostProtection: true,
	})
	return d
}

// Serve answers a request of an agent that has shown its token.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, agent access.Actor) {
	if origin := r.Header.Get("Origin"); origin != "" && !d.trusts(origin) {
		http.Error(w, "pages of this origin may not call Semel; only those of loopback and of public_url may", http.StatusForbidden)
		return
	}
	// The SDK keeps the message until it has answered, so that has an account of its own, which no wait releases.
	budget := d.config.Service.Memory()
	message, account := budget.Open(r.Context(), agent.Name), budget.Open(r.Context(), agent.Name)
	defer message.Close()
	defer account.Close()
	body, err := message.ReadRequest(w, r, maxMessage, messageCopies, readWithin)
	if err == nil {
		err = account.Wait(account, memory.Decoding, memory.Decoded(body))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		http.Error(w, tooLarge, http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the body did not arrive whole, so nothing was done; send it again", http.StatusBadRequest)
		return
	}
	revision := cmp.Or(r.Header.Get("Mcp-Protocol-Version"), assumedRevision)
	r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller{agent, revision, account}))
	r.Body = io.NopCloser(bytes.NewReader(bytes.TrimPrefix(body, byteOrderMark)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	d.handler.ServeHTTP(w, r)
}

// trusts never compares with Host, which a page that has rebound its name chooses too.
func (d *Door) trusts(origin string) bool {
	page, err := url.Parse(origin)
	if err != nil || page.Host == "" {
		return false
	}
	if page.Hostname() == "localhost" || net.ParseIP(page.Hostname()).IsLoopback() {
		return true
	}
	public, err := url.Parse(d.config.PublicURL)
	return err == nil && public.Scheme == page.Scheme && strings.EqualFold(public.Host, page.Host)
}

// intercept stands in for the SDK's table of tools, which is the same for every caller and fixed.
func (d *Door) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		c, _ := ctx.Value(callerKey{}).(caller)
		defer func() { // the SDK calls this on a goroutine of its own, out of net/http's reach
			if cause := recover(); cause != nil {
				d.config.Log.Error().Str("method", method).Bytes("stack", debug.Stack()).Msgf("the MCP door panicked with a %T", cause)
				result, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: answerLost}
			}
		}()
		defer memory.From(c.present).Release(memory.Decoding) // The answer may take long to write.
		switch request := request.(type) {
		case *mcp.ListToolsRequest:
			return d.list(c.present, c.actor)
		case *mcp.CallToolRequest:
			switch request.Params.Name {
			case wire.StatusTool:
				return d.status(c.present, c.actor, c.revision, request.Params), nil
			case wire.HistoryTool:
				return d.history(c.present, c.actor, request.Params), nil
			}
			return d.call(c.present, c.actor, c.revision, request.Params), nil
		}
		return next(ctx, method, request)
	}
}

func (d *Door) list(ctx context.Context, agent access.Actor) (mcp.Result, error) {
	views, err := d.config.Service.Tools(ctx, agent)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: d.cause(ctx, err) + "; ask for the tools again"}
	}
	list := &mcp.ListToolsResult{Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for _, view := range views {
		if view.Name == wire.StatusTool || view.Name == wire.HistoryTool {
			continue
		}
		t := &mcp.Tool{Name: view.Name, Description: view.Description, InputSchema: inputSchema(view.Input)}
		if view.Effect != "write" {
			t.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: view.Effect == "read", IdempotentHint: true}
		}
		list.Tools = append(list.Tools, t)
	}
	list.Tools = append(list.Tools, ownTools...)
	return list, nil
}
