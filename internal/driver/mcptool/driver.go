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
	"net/http"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/tool"
)

// A Spec is an MCP tool as it was declared.
type Spec struct {
	Server Server
	Call   Call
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
}

func (c *Call) arguments(call intent.Call) (json.RawMessage, error) {
	if c.Arguments == nil {
		return call.Args.Raw(), nil
	}
	value, _, err := c.Arguments.Eval(&expr.Vars{Call: call})
	if err != nil {
		return nil, err
	}
	return expr.AppendJSON(nil, value), nil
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
	// refresh asks [Driver.Follow] to look again soon.
	refresh chan struct{}
}

// New returns the driver of a tool. It needs a version before any use.
func New() *Driver {
	d := &Driver{refresh: make(chan struct{}, 1)}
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
// It is nil if those cannot be built, or are the intent's own.
func (d *Driver) RequestIdentity(call intent.Call) []byte {
	e := d.latest.Load()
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
	arguments, err := e.spec.Call.arguments(call)
	if err != nil {
		return nil, err
	}
	return &attempt{driverVersion: e, call: call, arguments: arguments}, nil
}

func (a *attempt) Digest() (digest classifier.Digest) {
	spec := &a.driverVersion.spec
	where, who := spec.Server.identity()
	who = cmp.Or(spec.Account, who)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", where, who, spec.Call.Tool, a.arguments))
	return classifier.Digest(sum[:len(digest)])
}

func (a *attempt) Send(ctx context.Context) tool.Reply {
	e, reader := a.driverVersion, a.driverVersion.spec.Reader
	if a.spent.Swap(true) {
		return tool.Reply{Detail: "this attempt had been made already, and was not made again"}
	}
	x, err := e.exchange(ctx, e.spec.Call.Tool, a.arguments)
	if stopped, ok := errors.AsType[*notSent](err); ok {
		return tool.Reply{Verdict: stopped.verdict, NotSent: true, Detail: reader.Detail(err.Error())}
	} else if err != nil {
		return tool.Reply{Detail: reader.Detail(err.Error())}
	}
	response, verdict := judge(x)
	return reader.Reply(a.call, response, verdict)
}

func (e *driverVersion) Lookup(ctx context.Context, call intent.Call) tool.Answer {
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
	x, err := e.exchange(ctx, e.spec.Lookup.Tool, arguments)
	if err != nil {
		return tool.Answer{Detail: reader.Detail(err.Error())}
	}
	response, verdict := judge(x)
	if verdict != classifier.Succeeded { // an error speaks of the question, and not of the effect
		return tool.Answer{Status: response.Status, Detail: reader.Detail("the lookup's tool answered with an error: " + e.responseDetail(response))}
	}
	return reader.Answer(call, response)
}

// exchange makes one tools/call, and returns it once it has an answer. It lists
// the tools first, so that a server which has died, hangs or has changed is
// found out while it is still certain that nothing was sent.
func (e *driverVersion) exchange(ctx context.Context, name string, arguments json.RawMessage) (*exchange, error) {
	s, err := e.spec.Server.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.release()
	listed, err := e.find(ctx, s, name)
	if err != nil {
		return nil, err
	}
	if listed.check != nil && e.spec.Input == nil {
		if err := listed.check(intent.NewArgs(arguments)); err != nil {
			return nil, &notSent{classifier.Semantic, fmt.Sprintf("the arguments do not fit the server's schema as it is now: %v", err)}
		}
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
	case err == nil:
		return x, nil
	case x.sent:
		return nil, fmt.Errorf("no reply from the MCP server, which may have got the call: %w", err)
	}
	return nil, &notSent{classifier.Transient, err.Error()}
}

// notSent is returned only where it is certain that no byte of the call left this process.
type notSent struct {
	verdict classifier.Verdict
	why     string
}

func (e *notSent) Error() string { return "not sent: " + e.why }

// judge gives the response that rules read, and the verdict if none matches.
//
// Neither isError nor an error of the protocol says whether the effect happened:
// servers answer "invalid params" even when it is the result that broke its schema.
func judge(x *exchange) (*classifier.Response, classifier.Verdict) {
	if r := x.refusal; r != nil {
		var message struct{ JSONRPC string }
		_ = json.Unmarshal(r.Body, &message)
		switch {
		case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden, r.Status == http.StatusProxyAuthRequired:
			return r, classifier.Fatal
		case r.Status == http.StatusTooManyRequests:
			return r, classifier.Transient
		case message.JSONRPC != "": // the newest revision gives the protocol's errors a status too
			return r, classifier.Unknown
		case r.Status == http.StatusNotFound: // the session has ended, and the next attempt begins another
			return r, classifier.Transient
		}
		return r, classifier.ByStatus(r.Status, true)
	}
	if x.failure != nil {
		body, _ := json.Marshal(map[string]any{"error": x.failure}) // it was read from JSON
		response := &classifier.Response{Status: http.StatusOK, Body: body}
		if strings.ContainsRune(x.failure.Message, utf8.RuneError) { // the SDK puts that for each byte that is not UTF-8
			response.Undecodable = errors.New("the error's message is not in UTF-8")
		}
		return response, classifier.Unknown
	}
	response := &classifier.Response{Status: http.StatusOK, Body: x.result}
	var result *struct {
		IsError    bool   `json:"isError"`
		ResultType string `json:"resultType"`
	}
	if json.Unmarshal(x.result, &result) != nil || result == nil || result.IsError || result.ResultType != "" && result.ResultType != "complete" {
		return response, classifier.Unknown
	}
	return response, classifier.Succeeded
}

// responseDetail quotes a response that no rule is meant for, with no secret in it.
func (e *driverVersion) responseDetail(response *classifier.Response) string {
	plain := reply.Reader{Secrets: e.spec.Reader.Secrets}
	return plain.Reply(intent.Call{}, response, classifier.Unknown).Detail
}
