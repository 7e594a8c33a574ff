package intent

import "time"

// An Explanation answers three questions about an intent: what was authorized,
// why each attempt was allowed, and what evidence shows the outcome.
type Explanation struct {
	Intent     View          `json:"intent"`
	Authorized Authorization `json:"authorized"`
	Attempts   []Attempt     `json:"attempts"`
	Evidence   []Evidence    `json:"evidence"`
	// History is everything else that happened to the intent, in order.
	History []Happening `json:"history"`
	// Waiting says what an unsettled intent waits for.
	Waiting string `json:"waiting,omitempty"`
}

// An Authorization is who asked for what, and who agreed.
type Authorization struct {
	Agent string `json:"agent"`
	Tool  string `json:"tool"`
	// Fingerprint covers the tool and the arguments.
	Fingerprint string     `json:"fingerprint"`
	At          time.Time  `json:"at"`
	Approvals   []Approval `json:"approvals"`
}

// An Approval is a person's leave for one intent.
type Approval struct {
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	Note string    `json:"note"`
	Role string    `json:"role"`
	// For is what needed approval: "rule", "repeat", "denial", "earlier_step", "budget" or "undo".
	For string `json:"for"`
	// Until is when the approval lapses, if it does.
	Until time.Time `json:"until,omitzero"`
}

// An Attempt is at most one request to a provider.
type Attempt struct {
	N int `json:"n"`
	// Warrant is why it could not repeat an effect, and Because says so in words.
	Warrant string `json:"warrant"`
	Because string `json:"because"`
	Key     string `json:"key,omitempty"`
	// Digest identifies the request that was sent, and Contract is what the tool promised then.
	Digest   string `json:"digest,omitempty"`
	Contract string `json:"contract"`
	// Verdict is empty while the attempt is under way.
	Verdict string `json:"verdict,omitempty"`
	Status  int    `json:"status,omitempty"`
	Detail  string `json:"detail,omitempty"`
	// ClearedBy is the evidence that later showed an attempt in doubt to have had no effect.
	ClearedBy string    `json:"cleared_by,omitempty"`
	StartedAt time.Time `json:"started_at"`
	Deadline  time.Time `json:"deadline"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// Source is where evidence came from.
type Source string

// The sources of evidence.
const (
	FromResponse Source = "response"
	FromLookup   Source = "lookup"
	FromWebhook  Source = "webhook"
	FromOperator Source = "operator"
)

// Evidence is something learned about an intent's outcome.
type Evidence struct {
	Source Source `json:"source"`
	// Finding is a response's verdict, a lookup's or a webhook's finding, or an operator's decision.
	Finding string    `json:"finding"`
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt,omitempty"`
	Status  int       `json:"status,omitempty"`
	By      string    `json:"by,omitempty"`
	Detail  string    `json:"detail,omitempty"`
	// Late says that the response came after its attempt had been given up.
	Late bool `json:"late,omitempty"`
}

// A Happening is one line of an intent's history.
type Happening struct {
	At time.Time `json:"at"`
	// Kind is what happened, such as "canceled", and What says it in words. Some older lines have no kind.
	Kind string `json:"kind,omitempty"`
	What string `json:"what"`
	// State goes with the kind "became".
	State State `json:"state,omitempty"`
	// By is who acted, and Note is what they wrote.
	By   string `json:"by,omitempty"`
	Note string `json:"note,omitempty"`
}
