package record

import (
	"encoding/json"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A Summary is what is still said of an intent or plan after pruning, besides its final state.
// It holds no argument, result or note.
type Summary struct {
	Created      time.Time         `json:"created"`
	Updated      time.Time         `json:"updated"`
	Attempts     int               `json:"attempts,omitempty"`
	Reference    string            `json:"reference,omitempty"`
	Code         intent.Code       `json:"code,omitempty"`
	SameAs       string            `json:"same_as,omitempty"`
	Differs      []string          `json:"differs,omitempty"`
	Amended      []string          `json:"amended,omitempty"`
	Contradicted bool              `json:"contradicted,omitempty"`
	Undone       bool              `json:"undone,omitempty"`
	Approvals    []intent.Approval `json:"approvals,omitempty"`
	OnlyAccepted bool              `json:"only_accepted,omitempty"`
	// LapsedApprovals counts the first of the approvals, which were of other arguments.
	LapsedApprovals int `json:"lapsed_approvals,omitempty"`
	// Stop says that it succeeded, but that its effect may not stand.
	Stop bool `json:"stop,omitempty"`
	// Erased is set if an erasure has reached it, before pruning or after.
	Erased *Erased `json:"erased,omitempty"`
}

// PrunedClaim is what pruning adds to the claim on an id.
func PrunedClaim(id, finalState string, summary Summary) dedupe.Claim {
	encoded, _ := json.Marshal(summary) // Its times came from the database, so they can be written.
	return dedupe.Claim{ID: id, FinalState: finalState, Summary: encoded}
}

// ReadSummary gives the summary of a pruned id. It is empty if the first release did the pruning.
func (c *Claim) ReadSummary() (summary Summary) {
	_ = json.Unmarshal(c.Summary, &summary) // Without a summary there is only less to say.
	return summary
}
