// Package tool says what Semel needs from a tool: a driver that makes one
// request an attempt, the contract that its provider keeps, and the policy that
// its owner sets.
package tool

import (
	"context"
	"encoding/json"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

const (
	// MaxResult is the size at which a result is cut.
	MaxResult = 1 << 20
	// Redacted stands where a reply echoed a secret.
	Redacted = "[redacted]"
)

// A Tool is something that intents can ask for. Start from [New], which sets the defaults.
type Tool struct {
	Name        string
	Description string
	// Input is the JSON Schema that is shown to agents. Policy.Validate enforces it.
	Input    json.RawMessage
	Contract classifier.Contract
	Policy   Policy
	Driver   Driver
}

// New returns a write tool with no key and no lookup, the default timeout,
// retries and breaker, and admin as its owner.
func New(name string, driver Driver) *Tool {
	return &Tool{
		Name:   name,
		Driver: driver,
		Contract: classifier.Contract{
			Terms:   classifier.Terms{Effect: classifier.Write},
			Timeout: 30 * time.Second,
			Retry:   classifier.Retry{Attempts: 4, Initial: 500 * time.Millisecond, Max: time.Minute, AfterLookup: 1},
		},
		Policy: Policy{
			Owner:   Owner{Role: "admin", ReviewWithin: 4 * time.Hour},
			Twins:   Twins{Within: 24 * time.Hour},
			Breaker: Breaker{After: 20, Probe: 5 * time.Second},
		},
	}
}

// A Driver talks to a provider. Its methods are called concurrently.
type Driver interface {
	// Prepare builds an attempt's request. It may run while rows are locked, so it
	// must be quick and do no I/O. An error means that the arguments cannot be
	// placed, and says which.
	Prepare(intent.Call) (Request, error)
	// Lookup asks what the provider has done. It is called only if the contract has a lookup.
	Lookup(context.Context, intent.Call) Answer
}

// A Request is one attempt, ready to go.
type Request interface {
	// Digest is equal for two requests only if the provider would take them as
	// the same request from the same account.
	Digest() classifier.Digest
	// Send puts at most one request on the wire, and none once the context's
	// deadline has passed.
	Send(context.Context) Reply
}

// A Reply is what became of an attempt. The zero value says that it may have happened.
// Nothing in it may hold a secret.
type Reply struct {
	Verdict classifier.Verdict
	// NotSent says that it is certain that nothing reached the provider. It goes with a refusal.
	// Without it, the attempt counts as one that may have started the key's retention, or left a record.
	NotSent bool
	// ToolError goes with an unknown verdict. It says that the provider works, and found fault with this
	// one call without saying whether it took effect. Such a reply does not count toward the breaker.
	ToolError bool
	// Conclusive and Rule are as in [classifier.Judgement].
	Conclusive bool
	Rule       int
	// Status is the provider's status, or 0 if no response came.
	Status int
	// Code is the provider's own error code, if it gave one.
	Code string
	// Detail is the provider's words, or what went wrong. It is empty for a success.
	Detail     string
	RetryAfter time.Duration
	Outcome
}

// An Answer is what a lookup saw. The zero value proves nothing.
type Answer struct {
	Finding classifier.Finding
	// Count is how many effects of the intent it saw, or 0 if it cannot say.
	Count  int
	Status int
	Detail string
	// RetryAfter is the least wait before the next lookup.
	RetryAfter time.Duration
	Outcome
}

// An Outcome is what a provider says of an effect that it has made or accepted.
type Outcome struct {
	// Result is valid JSON of at most [MaxResult] bytes, or empty.
	Result json.RawMessage
	// Truncated says that Result holds only the beginning of the real one, as a string unless it can keep its shape.
	Truncated bool
	// Scrubbed says that [Redacted] replaced a secret somewhere in Result.
	Scrubbed bool
	// Reference is the provider's name for the effect. It is empty if it held a secret.
	Reference string
}
