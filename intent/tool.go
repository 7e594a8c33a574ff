package intent

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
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
	// Group is set if the tool shares its limits with others.
	Group string `json:"group,omitempty"`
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

// A Rate is a number of calls a second. Zero means no limit.
type Rate float64

// ParseRate reads "50", "50/s", "600/m" or "100/h".
func ParseRate(text string) (Rate, error) {
	count, unit, _ := strings.Cut(text, "/")
	per := map[string]float64{"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}[strings.TrimSpace(unit)]
	n, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
	if rate := n / per; err == nil && (rate == 0 || rate >= 1.0/3600 && rate <= 1e6) {
		return Rate(rate), nil
	}
	return 0, fmt.Errorf("%.40q is not a rate from 1/h to 1000000/s; write it as 50/s, 600/m or 100/h", text)
}

// UnmarshalJSON reads a number, or a string as [ParseRate] does.
func (r *Rate) UnmarshalJSON(data []byte) (err error) {
	if string(data) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*r, err = ParseRate(text)
	return err
}

// Gap is the time between two calls.
func (r Rate) Gap() time.Duration {
	if r <= 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / float64(r))
}
