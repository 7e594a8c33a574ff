// Package intent is Semel's vocabulary: what an agent submits, the views that
// it gets back, and the one strict parser that every door uses.
package intent

import (
	"encoding/json"
	"sync"
	"time"
	"weak"
)

// Bounds on what an agent may submit. Anything past them is refused.
const (
	// MaxSize leaves room for headers in a NATS message of the default 1 MiB.
	MaxSize = 512 << 10
	// MaxDepth is how deep objects and arrays may nest.
	MaxDepth = 64
	// MaxName is the most characters in an id, a run, or a tool's or step's name.
	MaxName = 200
	// MaxSteps is the most steps in a plan.
	MaxSteps = 100
)

// An Intent is one thing that an agent wants done once.
type Intent struct {
	// ID names the business action, such as "refund-order-1042". The same ID
	// always gets the same answer.
	ID   string          `json:"id"`
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args,omitempty"`
	// Run groups an agent's work on one task. An equal call in the same run is a duplicate.
	Run    string `json:"run,omitempty"`
	Reason string `json:"reason,omitempty"`
	// RepeatOf names the newest equal intent, to say that a second effect is meant.
	RepeatOf  string    `json:"repeat_of,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// A Submission is a message as it was read: exactly one of Intent and Plan is set.
type Submission struct {
	Intent *Intent
	Plan   *Plan
	// Raw is the message's original bytes.
	Raw []byte
}

// ID is the id of the intent or plan.
func (s Submission) ID() string {
	if s.Plan != nil {
		return s.Plan.ID
	}
	return s.Intent.ID
}

// A Call is what a tool and its rules know of the intent that they work for.
type Call struct {
	ID, Agent, Run string
	Args           *Args
	// Key is the idempotency key. It is the same for every attempt, unless an
	// operator asks for a new one when no doubt remains.
	Key string
	// Reference is the provider's name for the effect, once a reply has given one.
	Reference string
	// Attempt is the number of this attempt, from 1. For a lookup it is the number of the last.
	Attempt int
}

// maxKeptDecoded is the longest arguments that stay decoded. Dense JSON takes dozens
// of times its length in Go, and arguments live for as long as their call does.
const maxKeptDecoded = 4 << 10

// Args are an intent's arguments: the bytes as first submitted, decoded when they are needed.
type Args struct {
	raw json.RawMessage

	mu    sync.Mutex
	value map[string]any
	// large stands in for value if raw is long. It lasts until garbage is next collected.
	large weak.Pointer[map[string]any]
}

// NewArgs wraps a JSON object that [Parse] has accepted.
func NewArgs(raw json.RawMessage) *Args { return &Args{raw: raw} }

// Raw returns the object as it was submitted. The caller must not change it.
func (a *Args) Raw() json.RawMessage { return a.raw }

// Value returns the object in the form that [Decode] gives. The caller must not change it.
func (a *Args) Value() map[string]any {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.value != nil {
		return a.value
	}
	if large := a.large.Value(); large != nil {
		return *large
	}
	decoded, _ := Decode(a.raw) // Parse has already refused what Decode would
	value, _ := decoded.(map[string]any)
	if len(a.raw) <= maxKeptDecoded {
		a.value = value
	} else {
		a.large = weak.Make(new(value))
	}
	return value
}
