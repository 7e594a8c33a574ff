// Package mcptool owns the MCP kind of tool: it calls a tool of another MCP
// server, over HTTP or as a child process, with at most one tools/call an attempt.
package mcptool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/keyfield"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/tool"
)

// A Spec is an MCP tool as it was declared.
type Spec struct {
	Server *Server
	Call   Call
	// Reads says that the tool has no effect, so that its error leaves no doubt.
	Reads bool
	// Lookup is a tool of the same server. Elsewhere stands in for it if the lookup is of another kind.
	Lookup    *Call
	Elsewhere func(context.Context, intent.Call) tool.Answer
	// Account, if named, stands in the digest for headers, the client certificate and the environment.
	Account string
	// Description and Input are the server's, unless they are given here.
	Description string
	Input       json.RawMessage
	// Compile makes a check of a JSON Schema.
	Compile func(json.RawMessage) (func(*intent.Args) error, error)
	Reader  *reply.Reader
}

// A Call is the template of a tools/call.
type Call struct {
	Tool string
	// Arguments is nil if they are the intent's own.
	Arguments expr.Value
	// KeyField is the argument that carries the key, if one does.
	KeyField keyfield.Name
}

func (c *Call) arguments(call intent.Call) (json.RawMessage, error) {
	if c.Arguments == nil {
		return c.KeyField.Set(call.Args.Raw(), call.Key), nil
	}
	value, _, err := c.Arguments.Eval(&expr.Vars{Call: call})
	if err != nil {
		return nil, err
	}
	return c.KeyField.Set(expr.AppendJSON(nil, value), call.Key), nil
}

// A Driver opens nothing until it is used.
type Driver struct {
	spec Spec
	// known is what the server last said of the tool. It is never nil.
	known atomic.Pointer[listing]
	// publicArguments is the call's template with no secret in it, or nil if it has none.
	publicArguments expr.Value
}

// New returns the driver of a tool.
func New(spec Spec) *Driver {
	d := &Driver{spec: spec, publicArguments: expr.Public(spec.Call.Arguments)}
	d.known.Store(&listing{})
	return d
}

// Inherit takes over what an earlier driver has learned, if that called the same tool of the same server.
func (d *Driver) Inherit(earlier tool.Driver) {
	if before, ok := earlier.(*Driver); ok && before.spec.Server.pool == d.spec.Server.pool && before.spec.Call.Tool == d.spec.Call.Tool {
		d.known.Store(before.known.Load())
	}
}

// RequestIdentity is equal for two calls only if they give the server's tool the same arguments.
// It is nil if those cannot be built, or are just the intent's own.
func (d *Driver) RequestIdentity(call intent.Call) []byte {
	call.Args = d.spec.Call.KeyField.Drop(call.Args)
	if d.publicArguments == nil && d.spec.Call.KeyField != "" {
		return expr.Identity(d.spec.Call.Tool, call.Args.Value())
	}
	if d.publicArguments == nil {
		return nil
	}
	if _, err := d.spec.Call.arguments(call); err != nil {
		return nil
	}
	arguments, _, err := d.publicArguments.Eval(&expr.Vars{Call: call})
	if err != nil {
		return nil
	}
	return expr.Identity(d.spec.Call.Tool, arguments)
}

type attempt struct {
	driver    *Driver
	call      intent.Call
	arguments json.RawMessage
	spent     atomic.Bool
}

// Prepare implements [tool.Driver].
func (d *Driver) Prepare(call intent.Call) (tool.Request, error) {
	call.Args = d.spec.Call.KeyField.Drop(call.Args)
	arguments, err := d.spec.Call.arguments(call)
	if err != nil {
		return nil, err
	}
	return &attempt{driver: d, call: call, arguments: arguments}, nil
}

func (a *attempt) Digest() (digest classifier.Digest) {
	spec := &a.driver.spec
	where, who := spec.Server.dialer.identity()
	who = cmp.Or(spec.Account, who)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", where, who, spec.Call.Tool, a.arguments))
	return classifier.Digest(sum[:len(digest)])
}

func (a *attempt) Send(ctx context.Context) tool.Reply {
	d, reader := a.driver, a.driver.spec.Reader
	if a.spent.Swap(true) {
		return tool.Reply{Detail: "this attempt had been made already, and was not made again"}
	}
	x, err := d.exchange(ctx, a.call.Agent, d.spec.Call.Tool, a.arguments)
	if stopped, ok := errors.AsType[*notSent](err); ok {
		return tool.Reply{Verdict: stopped.verdict, NotSent: true, Detail: reader.Detail(stopped.explain(reader.Secrets)), RetryAfter: stopped.retryAfter}
	} else if err != nil {
		return tool.Reply{Detail: reader.Detail(err.Error())}
	}
	response, verdict := judge(x)
	words, isToolError := toolError(x)
	if isToolError && d.spec.Reads {
		verdict = classifier.Semantic
	}
	reply.MakeRoom(x.account, a.call, response)
	answer := reader.Reply(a.call, response, verdict)
	answer.ToolError = isToolError && answer.Verdict == classifier.Unknown
	if words != "" && answer.Verdict == verdict {
		answer.Detail = reader.Detail("the tool answered with an error: " + words)
	}
	if answer.Truncated && reader.Result == nil {
		answer.Outcome = d.keepShape(answer.Outcome, x.result)
	}
	return answer
}

// Lookup implements [tool.Driver].
func (d *Driver) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	call.Args = d.spec.Call.KeyField.Drop(call.Args)
	reader := d.spec.Reader
	switch {
	case d.spec.Elsewhere != nil:
		return d.spec.Elsewhere(ctx, call)
	case d.spec.Lookup == nil:
		return tool.Answer{Detail: "the tool has no lookup"}
	}
	account := memory.From(ctx)
	account.WaitOut(memory.Decoding, memory.Decoded(call.Args.Raw()))
	arguments, err := d.spec.Lookup.arguments(call)
	account.Release(memory.Decoding)
	if err != nil {
		return tool.Answer{Detail: reader.Detail("the lookup was not made: " + err.Error())}
	}
	x, err := d.exchange(ctx, call.Agent, d.spec.Lookup.Tool, arguments)
	if stopped, ok := errors.AsType[*notSent](err); ok {
		return tool.Answer{Detail: reader.Detail(stopped.explain(reader.Secrets)), RetryAfter: stopped.retryAfter}
	} else if err != nil {
		return tool.Answer{Detail: reader.Detail(err.Error())}
	}
	response, verdict := judge(x)
	reply.MakeRoom(account, call, response)
	if verdict != classifier.Succeeded { // an error speaks of the question, and not of the effect
		detail := reader.Detail("the lookup's tool answered with an error: " + quote(response, reader.Secrets))
		return tool.Answer{Status: response.Status, Detail: detail, RetryAfter: response.RetryAfter(time.Now())}
	}
	return reader.Answer(call, response)
}

// exchange makes one tools/call in an agent's session, and returns it once it has an answer.
func (d *Driver) exchange(ctx context.Context, agent, name string, arguments json.RawMessage) (*exchange, error) {
	began := time.Now()
	s, err := d.spec.Server.openFor(ctx, agent)
	if err != nil {
		return nil, err
	}
	defer s.release()
	if err := d.checkAgainstList(ctx, began, name, arguments); err != nil {
		return nil, err
	}
	params := &mcp.CallToolParams{Name: name, Arguments: arguments, Meta: mcp.Meta{}}
	if parent, _ := tracing.Of(ctx); parent != "" { // the tracestate is an agent's own text, which no approval has seen
		params.Meta[tracing.Parent] = parent
	}
	x, err := s.ask(ctx, methodCall, func(ctx context.Context) error {
		ctx, cancel := withOvertime(ctx)
		defer cancel()
		_, err := s.client.CallTool(ctx, params)
		return err
	})
	switch {
	case err != nil && x.sent:
		return nil, fmt.Errorf("no reply from the MCP server, which may have got the call: %w", err)
	case err != nil:
		return nil, &notSent{verdict: classifier.Transient, why: err.Error()}
	}
	if lostSession(x) && namesRequest(x) { // The tool may have run, and mean a session of its own.
		x.sessionMayLive = !s.isForgotten(ctx)
	}
	if lostSession(x) {
		s.retire()
	}
	if _, verdict := judge(x); verdict != classifier.Succeeded {
		s.pool.list.markStale() // The tool or its schema may have changed.
	}
	return x, nil
}
