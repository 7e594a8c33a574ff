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

// A Driver opens nothing until it is used. It outlasts its versions, of which
// there is one for each time that the tool's declaration is read.
type Driver struct {
	// Driver makes the calls. Set it to a version, or to what chooses among them.
	tool.Driver
	// latest is the version through which the tool is described and followed.
	latest atomic.Pointer[driverVersion]
	// known is what the server last said of the tool. It is never nil.
	known atomic.Pointer[listing]
}

// New returns the driver of a tool. It needs a version before any use.
func New() *Driver {
	d := &Driver{}
	d.known.Store(&listing{})
	return d
}

type driverVersion struct {
	spec  Spec
	known *atomic.Pointer[listing]
	// publicArguments is the call's template with no secret in it, or nil if it has none.
	publicArguments expr.Value
}

// NewVersion returns what calls the tool as it is now declared.
func (d *Driver) NewVersion(spec Spec) tool.Driver {
	e := &driverVersion{spec: spec, known: &d.known, publicArguments: expr.Public(spec.Call.Arguments)}
	d.latest.Store(e)
	return e
}

// RequestIdentity is equal for two calls only if they give the server's tool the same arguments.
// It is nil if those cannot be built, or are just the intent's own.
func (d *Driver) RequestIdentity(call intent.Call) []byte {
	e := d.latest.Load()
	call.Args = e.spec.Call.KeyField.Drop(call.Args)
	if e.publicArguments == nil && e.spec.Call.KeyField != "" {
		return expr.Identity(e.spec.Call.Tool, call.Args.Value())
	}
	if e.publicArguments == nil {
		return nil
	}
	if _, err := e.spec.Call.arguments(call); err != nil {
		return nil
	}
	arguments, _, err := e.publicArguments.Eval(&expr.Vars{Call: call})
	if err != nil {
		return nil
	}
	return expr.Identity(e.spec.Call.Tool, arguments)
}

type attempt struct {
	driverVersion *driverVersion
	call          intent.Call
	arguments     json.RawMessage
	spent         atomic.Bool
}

func (e *driverVersion) Prepare(call intent.Call) (tool.Request, error) {
	call.Args = e.spec.Call.KeyField.Drop(call.Args)
	arguments, err := e.spec.Call.arguments(call)
	if err != nil {
		return nil, err
	}
	return &attempt{driverVersion: e, call: call, arguments: arguments}, nil
}

func (a *attempt) Digest() (digest classifier.Digest) {
	spec := &a.driverVersion.spec
	where, who := spec.Server.dialer.identity()
	who = cmp.Or(spec.Account, who)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", where, who, spec.Call.Tool, a.arguments))
	return classifier.Digest(sum[:len(digest)])
}

func (a *attempt) Send(ctx context.Context) tool.Reply {
	e, reader := a.driverVersion, a.driverVersion.spec.Reader
	if a.spent.Swap(true) {
		return tool.Reply{Detail: "this attempt had been made already, and was not made again"}
	}
	x, err := e.exchange(ctx, a.call.Agent, e.spec.Call.Tool, a.arguments)
	if stopped, ok := errors.AsType[*notSent](err); ok {
		return tool.Reply{Verdict: stopped.verdict, NotSent: true, Detail: reader.Detail(stopped.explain(reader.Secrets)), RetryAfter: stopped.retryAfter}
	} else if err != nil {
		return tool.Reply{Detail: reader.Detail(err.Error())}
	}
	response, verdict := judge(x)
	words, isToolError := toolError(x)
	if isToolError && e.spec.Reads {
		verdict = classifier.Semantic
	}
	answer := reader.Reply(a.call, response, verdict)
	answer.ToolError = isToolError && answer.Verdict == classifier.Unknown
	if words != "" && answer.Verdict == verdict {
		answer.Detail = reader.Detail("the tool answered with an error: " + words)
	}
	if answer.Truncated && reader.Result == nil {
		answer.Outcome = e.keepShape(answer.Outcome, x.result)
	}
	return answer
}

func (e *driverVersion) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	call.Args = e.spec.Call.KeyField.Drop(call.Args)
	reader := e.spec.Reader
	switch {
	case e.spec.Elsewhere != nil:
		return e.spec.Elsewhere(ctx, call)
	case e.spec.Lookup == nil:
		return tool.Answer{Detail: "the tool has no lookup"}
	}
	arguments, err := e.spec.Lookup.arguments(call)
	if err != nil {
		return tool.Answer{Detail: reader.Detail("the lookup was not made: " + err.Error())}
	}
	x, err := e.exchange(ctx, call.Agent, e.spec.Lookup.Tool, arguments)
	if stopped, ok := errors.AsType[*notSent](err); ok {
		return tool.Answer{Detail: reader.Detail(stopped.explain(reader.Secrets)), RetryAfter: stopped.retryAfter}
	} else if err != nil {
		return tool.Answer{Detail: reader.Detail(err.Error())}
	}
	response, verdict := judge(x)
	if verdict != classifier.Succeeded { // an error speaks of the question, and not of the effect
		detail := reader.Detail("the lookup's tool answered with an error: " + quote(response, reader.Secrets))
		return tool.Answer{Status: response.Status, Detail: detail, RetryAfter: response.RetryAfter(time.Now())}
	}
	return reader.Answer(call, response)
}

// exchange makes one tools/call in an agent's session, and returns it once it has an answer.
func (e *driverVersion) exchange(ctx context.Context, agent, name string, arguments json.RawMessage) (*exchange, error) {
	began := time.Now()
	s, err := e.spec.Server.openFor(ctx, agent)
	if err != nil {
		return nil, err
	}
	defer s.release()
	if err := e.checkAgainstList(ctx, began, name, arguments); err != nil {
		return nil, err
	}
	params := &mcp.CallToolParams{Name: name, Arguments: arguments, Meta: mcp.Meta{}}
	if parent, _ := tracing.Of(ctx); parent != "" { // the tracestate is an agent's own text, which no approval has seen
		params.Meta[tracing.Parent] = parent
	}
	x, err := s.ask(ctx, "tools/call", func(ctx context.Context) error {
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
