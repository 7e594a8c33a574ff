package intent

import (
	"encoding/json"
	"time"
)

// A ToolView describes a tool. Only operators get the fields after Effect.
type ToolView struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Input       json.RawMessage `json:"input,omitempty"`
	Effect      string          `json:"effect"`

	Contract *ContractView `json:"contract,omitempty"`
	// Owner is the role that settles its doubts, and Operate another that may replay.
	Owner   string `json:"owner,omitempty"`
	Operate string `json:"operate,omitempty"`
	// Counts is how many of its intents are in each state that is not final.
	Counts map[State]int `json:"counts,omitempty"`
	// OfferedAt is when an executor last said that it has the tool.
	OfferedAt time.Time `json:"offered_at,omitzero"`

	// Paused says whether its intents wait, for an operator or for the breaker. Stopped then has the details.
	Paused  *bool       `json:"paused,omitempty"`
	Stopped *ToolStatus `json:"stopped,omitempty"`
	// Limits and Breaker are nil if it has none.
	Limits  *LimitsView  `json:"limits,omitempty"`
	Breaker *BreakerView `json:"breaker,omitempty"`
}

// A LimitsView is how many of a tool's calls all executors may make at once, and in a second.
type LimitsView struct {
	Concurrency int  `json:"concurrency,omitempty"`
	Rate        Rate `json:"rate,omitempty"`
}

// A BreakerView is how many intents must fail in a row to stop a tool, and the first gap between probes.
type BreakerView struct {
	After int    `json:"after"`
	Probe string `json:"probe"`
}

// A ContractView is what a tool's provider promises. Durations are written as in the configuration.
type ContractView struct {
	Timeout       string `json:"timeout"`
	Attempts      int    `json:"attempts"`
	Retention     string `json:"retention,omitempty"`
	Lookup        bool   `json:"lookup"`
	SettlesWithin string `json:"settles_within,omitempty"`
}

// A ToolStatus says whether a tool's attempts may start.
type ToolStatus struct {
	Tool string `json:"tool"`
	// Paused says that intents wait, because of an operator, the breaker, or both. Since is from when.
	Paused bool      `json:"paused"`
	Since  time.Time `json:"since,omitzero"`
	// PausedBy is the operator whose pause stands, and Note the reason.
	PausedBy string `json:"paused_by,omitempty"`
	Note     string `json:"note,omitempty"`
	// BreakerOpen says that the provider keeps failing. ProbeAt is when it may next be tried.
	BreakerOpen bool      `json:"breaker_open,omitempty"`
	ProbeAt     time.Time `json:"probe_at,omitzero"`
}
