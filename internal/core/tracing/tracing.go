// Package tracing owns the W3C trace context on its way through Semel: it reads
// one from a caller, packs it for an intent's record, and writes it for a provider.
//
// The root package links it, so it uses only OpenTelemetry's API.
package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The names that W3C, CloudEvents and MCP all use.
const (
	Parent = "traceparent"
	State  = "tracestate"
)

const (
	// maxParent leaves room for later versions. Today's has 55 bytes.
	maxParent = 128
	// maxState is the least that W3C asks to be passed on. Each version of a record and each event repeats it.
	maxState = 512
)

// fields is a carrier for the two values.
type fields struct{ parent, state string }

func (f *fields) Get(name string) string {
	if name == Parent {
		return f.parent
	}
	return f.state
}

func (f *fields) Set(name, value string) {
	if name == Parent {
		f.parent = value
	} else {
		f.state = value
	}
}

func (*fields) Keys() []string { return []string{Parent, State} }

// With adds a caller's trace context to ctx. A malformed or oversized state is
// dropped, and with such a parent it returns ctx itself.
func With(ctx context.Context, parent, state string) context.Context {
	if parent == "" || len(parent) > maxParent {
		return ctx
	}
	if len(state) > maxState {
		state = ""
	}
	return propagation.TraceContext{}.Extract(ctx, &fields{parent, state})
}

// WithHeader is [With] for an HTTP or NATS header. NATS keeps names as they were written.
func WithHeader(ctx context.Context, header map[string][]string) context.Context {
	var parents, states []string
	for name, values := range header {
		if strings.EqualFold(name, Parent) {
			parents = append(parents, values...)
		} else if strings.EqualFold(name, State) {
			states = append(states, values...)
		}
	}
	if len(parents) != 1 { // of two, neither can be trusted
		return ctx
	}
	return With(ctx, parents[0], strings.Join(states, ","))
}

// Of returns the trace context of ctx. It is written anew, so none of a caller's bytes pass unchecked.
func Of(ctx context.Context) (parent, state string) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return "", ""
	}
	var f fields
	propagation.TraceContext{}.Inject(ctx, &f)
	if len(f.state) > maxState {
		return f.parent, ""
	}
	return f.parent, f.state
}

// Fields is [Of] as a message's header, or nil if there is no parent.
func Fields(parent, state string) map[string]string {
	switch {
	case parent == "":
		return nil
	case state == "":
		return map[string]string{Parent: parent}
	}
	return map[string]string{Parent: parent, State: state}
}

// Pack is the trace context of ctx as a record keeps it, which executors of other versions read too.
func Pack(ctx context.Context) string {
	parent, state := Of(ctx)
	if state == "" {
		return parent
	}
	return parent + " " + state
}

// Unpack splits what [Pack] made.
func Unpack(packed string) (parent, state string) {
	parent, state, _ = strings.Cut(packed, " ")
	return parent, state
}
