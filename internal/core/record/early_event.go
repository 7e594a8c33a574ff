package record

import (
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/tool"
)

// EarlyEventsFor is how long an [EarlyEvent] waits for its intent.
const EarlyEventsFor = 24 * time.Hour

// An EarlyEvent is what a webhook said about a reference that no intent had yet. The reply that
// gives an intent that reference may still be on its way. The first of each finding is kept, and never changes.
type EarlyEvent struct {
	Tool      string             `json:"tool"`
	Reference string             `json:"reference"`
	Finding   classifier.Finding `json:"finding"`
	At        time.Time          `json:"at"`
	Detail    string             `json:"detail,omitempty"`
	// Result is bytes, because encoding/json would rewrite JSON.
	Result    []byte `json:"result,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	Scrubbed  bool   `json:"scrubbed,omitempty"`
}

// Answer is what the event said.
func (e *EarlyEvent) Answer() tool.Answer {
	return tool.Answer{Finding: e.Finding, Detail: e.Detail,
		Outcome: tool.Outcome{Result: e.Result, Truncated: e.Truncated, Scrubbed: e.Scrubbed, Reference: e.Reference}}
}

// Key loads the event.
func (e *EarlyEvent) Key() Key { return KeyOfReference(e.Tool, e.Reference) }

// KeyOfReference is the [ReferenceKey] of a tool's reference. Neither name can hold a line break.
func KeyOfReference(tool, reference string) Key { return ReferenceKey.Of(tool + "\n" + reference) }

// Reference is what a [ReferenceKey] names.
func (k Key) Reference() (tool, reference string) {
	tool, reference, _ = strings.Cut(k.Name, "\n")
	return tool, reference
}
