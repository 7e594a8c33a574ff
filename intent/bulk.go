package intent

import (
	"encoding/json"
	"time"
)

// A Selection picks dead letters, intents in doubt, or intents to cancel. At least
// one field must be set, and all that are set must hold.
type Selection struct {
	// IDs selects nothing if it is empty, unless it is nil.
	IDs   []string `json:"ids,omitzero"`
	Tool  string   `json:"tool,omitempty"`
	Agent string   `json:"agent,omitempty"`
	// Code is exhausted, fatal or unreadable.
	Code Code `json:"code,omitempty"`
	// Since and Until bound when the intent or message was first recorded.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	All   bool      `json:"all,omitempty"`
}

// A Bulk is a request to replay, discard, recover or cancel.
type Bulk struct {
	Selection
	// Note is required, except in a dry run.
	Note   string `json:"note,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Limit is how many to act on at most, oldest first. Those skipped do not count.
	Limit int `json:"limit,omitempty"`
	// Rate spreads their first calls out, to this many a second.
	Rate Rate `json:"rate,omitempty"`
	// NewKey gives replayed intents a new idempotency key.
	NewKey bool `json:"new_key,omitempty"`
	// Force lets the owner replay or recover, by id, an intent that another has taken the place of.
	Force bool `json:"force,omitempty"`
	// Args lets the owner correct the one intent that a replay names. It is as in [Decision].
	Args json.RawMessage `json:"args,omitempty"`
}

// Action is what a [Bulk] does to one item.
type Action string

// The actions.
const (
	Replay  Action = "replay"
	Discard Action = "discard"
	Recover Action = "recover"
	Cancel  Action = "cancel"
	Import  Action = "import"
	Skip    Action = "skip"
	// Refuse is for a message that an import could not take. One that is already on record is skipped.
	Refuse Action = "refuse"
)

// A BulkItem is what became, or would become, of one intent or message.
type BulkItem struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
	Why    string `json:"why"`
	// Tool and Code are those that the intent or message had when it was selected. An import gives neither.
	Tool string `json:"tool,omitempty"`
	Code Code   `json:"code,omitempty"`
	// Warning says why an imported intent could never be called as it is.
	Warning string `json:"warning,omitempty"`
}

// A BulkResult answers a [Bulk].
type BulkResult struct {
	Items []BulkItem `json:"items"`
	// More says that the selection goes on past the limit, or past what one request may do.
	More bool `json:"more,omitempty"`
	// Message says so if nothing was selected.
	Message string `json:"message,omitempty"`
}

// CodeUnreadable is the code of a dead letter that is not an intent.
const CodeUnreadable Code = "unreadable"

// A DeadLetter is a dead intent, or a message that could not be read.
type DeadLetter struct {
	ID     string    `json:"id"`
	Agent  string    `json:"agent"`
	Tool   string    `json:"tool,omitempty"`
	Code   Code      `json:"code"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Body is the original message. Lists leave it out.
	Body []byte `json:"body,omitempty"`
}
