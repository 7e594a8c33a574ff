package intent

import (
	"encoding/json"
	"sync"
)

// Args are an intent's arguments: the bytes as first submitted, decoded at most once.
type Args struct {
	raw   json.RawMessage
	once  sync.Once
	value map[string]any
}

// NewArgs wraps a JSON object that [Parse] has accepted.
func NewArgs(raw json.RawMessage) *Args { return &Args{raw: raw} }

// Raw returns the object as it was submitted. The caller must not change it.
func (a *Args) Raw() json.RawMessage { return a.raw }

// Value returns the object in the form that [Decode] gives. The caller must not change it.
func (a *Args) Value() map[string]any {
	a.once.Do(func() {
		value, _ := Decode(a.raw) // Parse has already refused what Decode would
		a.value, _ = value.(map[string]any)
	})
	return a.value
}
