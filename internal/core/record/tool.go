package record

import (
	"encoding/json"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/tool"
)

const (
	// AbandonedAfter is how long a tool may go unoffered before its intents go to a person.
	AbandonedAfter = time.Hour
	// ForgottenAfter is how long it may go unoffered before a new intent for it fails as an unknown tool.
	ForgottenAfter = 7 * 24 * time.Hour
)

// A Registration is what executors that lack a tool know of it.
type Registration struct {
	Name        string              `json:"name"`
	OfferedAt   time.Time           `json:"offered_at,omitzero"`
	Description string              `json:"description,omitempty"`
	Input       json.RawMessage     `json:"input,omitempty"`
	Contract    classifier.Contract `json:"contract"`
	Owner       tool.Owner          `json:"owner"`
	Limits      tool.Limits         `json:"limits,omitzero"`
	Breaker     tool.Breaker        `json:"breaker,omitzero"`
	// ByWorker says that workers or guards run it. Its intents wait for one, however long that takes.
	ByWorker bool `json:"by_worker,omitempty"`
	// ByGuard says that a guard made it, and so that a worker's takes its place.
	ByGuard bool `json:"by_guard,omitempty"`
	// DeclaredAt is when a worker or a guard last offered it, if Semel has since renewed OfferedAt for intents that wait.
	DeclaredAt time.Time `json:"declared_at,omitzero"`
	// Amend names the arguments that a person may change.
	Amend []string `json:"amend,omitempty"`
	// Controlled says that it has a budget or a number of approvers, so the database lets no executor of the first release call it.
	Controlled bool `json:"controlled,omitempty"`
	// Policy is what [DescribePolicy] gave. It serves only to compare executors, and may be missing.
	Policy map[string]string `json:"policy,omitempty"`
}

// Register gives the registration of a tool that is offered at this time.
func Register(t *tool.Tool, at time.Time) Registration {
	return Registration{Name: t.Name, OfferedAt: at, Description: t.Description, Input: t.Input, Contract: t.Contract,
		Owner: t.Policy.Owner, Limits: t.Policy.Limits, Breaker: t.Policy.Breaker, Amend: valueOrZero(t.Policy.Approval).Amend}
}
