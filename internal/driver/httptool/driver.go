// Package httptool owns the HTTP kind of tool: it builds a request from
// templates, and puts it on the wire at most once.
package httptool

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/keyfield"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/tool"
)

// A Spec is an HTTP tool as it was declared.
type Spec struct {
	Call Endpoint
	// Lookup is nil if the tool has none.
	Lookup *Endpoint
	// Keyed says that the provider honors the key.
	Keyed bool
	// KeyHeader carries the key. It is empty if the templates or the call's KeyField place it.
	KeyHeader string
	// Account, if named, stands in the digest for headers and credentials.
	Account string
	// HasEvidence says that a lookup or a webhook can tell how accepted work ends, so that a 202 is pending.
	HasEvidence bool
	Reader      *reply.Reader
}

// Methods are those that an [Endpoint] may use.
var Methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions, "QUERY"}

// An Endpoint is the templates of a request.
type Endpoint struct {
	Method   string
	URL      *URL
	Headers  []Header
	Encoding Encoding
	// Body is nil if the body is the arguments.
	Body expr.Value
	// KeyField is the field of the body that carries the key, if one does.
	KeyField keyfield.Name
	// TLS is nil for the system's roots and no client certificate.
	TLS *tls.Config
	// OAuth2, if set, supplies the Authorization header.
	OAuth2 *OAuth2
}

// PlacesKey reports whether the body has a field for the key, or any template reads it.
func (e *Endpoint) PlacesKey() bool {
	return e.KeyField != "" || e.URL.uses(expr.Key) || e.Encoding != None && e.Body != nil && e.Body.Uses(expr.Key) ||
		slices.ContainsFunc(e.Headers, func(h Header) bool { return h.value.Uses(expr.Key) })
}

type driver struct {
	Spec
	calls, lookups route
	// identity is nil if a request says no more than its arguments do.
	identity *identityTemplates
}

// A route is how an endpoint's requests reach it.
type route struct {
	*pool
	// tokens is nil without OAuth2.
	tokens *tokens
}

// New returns the driver of a tool. It holds no connection that has been idle
// for more than a second or two, and so needs no closing.
func New(spec Spec) tool.Driver {
	spec.KeyHeader = http.CanonicalHeaderKey(spec.KeyHeader)
	spec.Call.Headers = mergeHeaders(spec.Call.URL.credentials, spec.Call.Headers)
	d := &driver{Spec: spec, calls: route{newPool(spec.Call.URL, spec.Call.TLS), newTokens(&spec.Call, spec.Reader.Secrets)}}
	d.identity = newIdentityTemplates(&spec.Call)
	if spec.Lookup == nil {
		return d
	}
	lookup := *spec.Lookup
	lookup.Headers = mergeHeaders(lookup.URL.credentials, lookup.Headers)
	if lookup.URL.sameOrigin(spec.Call.URL) {
		if !lookup.Authorizes() {
			d.lookups.tokens = d.calls.tokens
		}
		lookup.Headers = mergeHeaders(spec.inheritedHeaders(), lookup.Headers)
		lookup.TLS = cmp.Or(lookup.TLS, spec.Call.TLS)
	}
	if lookup.OAuth2 != nil {
		d.lookups.tokens = newTokens(&lookup, spec.Reader.Secrets)
	}
	d.Spec.Lookup, d.lookups.pool = &lookup, newPool(lookup.URL, lookup.TLS)
	return d
}

// inheritedHeaders leaves out whatever may be the idempotency header: under it a
// provider would replay the call's answer, or keep the lookup's for the next attempt.
func (s *Spec) inheritedHeaders() []Header {
	return slices.DeleteFunc(slices.Clone(s.Call.Headers), func(h Header) bool {
		return h.name == s.KeyHeader || h.name == "Idempotency-Key" || h.name == "X-Idempotency-Key" ||
			s.Keyed && s.KeyHeader == "" && h.value.Uses(expr.Key) ||
			h.name == "Content-Type" && s.Lookup.Encoding != s.Call.Encoding
	})
}

func (d *driver) Prepare(call intent.Call) (tool.Request, error) {
	call.Args = d.Call.KeyField.Drop(call.Args)
	a := &attempt{driver: d, vars: expr.Vars{Call: call}}
	if err := a.build(&d.Call, &a.vars); err != nil {
		return nil, err
	}
	if _, placed := a.header[d.KeyHeader]; d.KeyHeader != "" && !placed {
		a.header[d.KeyHeader] = []string{call.Key}
	}
	a.digest = d.digest(&a.message, &a.vars)
	return a, nil
}

func (d *driver) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	if d.Spec.Lookup == nil {
		return tool.Answer{Detail: "the tool has no lookup"}
	}
	call.Args = d.Call.KeyField.Drop(call.Args)
	var m message
	account := memory.From(ctx)
	account.WaitOut(memory.Decoding, memory.Decoded(call.Args.Raw()))
	err := m.build(d.Spec.Lookup, &expr.Vars{Call: call})
	account.Release(memory.Decoding)
	if err != nil {
		return tool.Answer{Detail: d.Reader.Detail("the lookup was not made: " + err.Error())}
	}
	tokenUse, err := d.lookups.tokens.authorize(ctx, &m)
	if err != nil {
		return tool.Answer{Detail: d.Reader.Detail(err.Error()), RetryAfter: retryAfterOf(err)}
	}
	defer tokenUse.release()
	m.addUndigestedHeaders(ctx)
	response, err := d.lookups.exchange(ctx, &m)
	if err != nil {
		return tool.Answer{Detail: d.Reader.Detail(err.Error())}
	}
	tokenUse.answered(response.Status)
	reply.MakeRoom(account, call, response)
	return d.Reader.Answer(call, response)
}

func (a *attempt) Digest() classifier.Digest { return a.digest }

func (a *attempt) Send(ctx context.Context) tool.Reply {
	d := a.driver
	if a.spent.Swap(true) {
		return tool.Reply{Detail: "this attempt had been made already, and was not made again"}
	}
	tokenUse, err := d.calls.tokens.authorize(ctx, &a.message)
	if err != nil {
		return d.failure(err)
	}
	defer tokenUse.release()
	a.addUndigestedHeaders(ctx)
	response, err := d.calls.exchange(ctx, &a.message)
	if err != nil {
		return d.failure(err)
	}
	verdict := classifier.ByResponse(response, d.Keyed)
	if response.Status == http.StatusAccepted && d.HasEvidence {
		verdict = classifier.Pending
	}
	tokenExpired := tokenUse.answered(response.Status)
	if tokenExpired {
		verdict = classifier.Transient
	}
	reply.MakeRoom(memory.From(ctx), a.vars.Call, response)
	return d.Reader.Reply(a.vars.Call, response, verdict)
}

func (d *driver) failure(err error) tool.Reply {
	reply := tool.Reply{Detail: d.Reader.Detail(err.Error()), RetryAfter: retryAfterOf(err)}
	switch {
	case errors.Is(err, errRefused):
		reply.Verdict, reply.NotSent = classifier.Fatal, true
	case errors.Is(err, errNotSent):
		reply.Verdict, reply.NotSent = classifier.Transient, true
	}
	return reply
}
