package intent

import (
	"encoding/json"
	"time"
)

// CaseKind is the reason why a person is needed.
type CaseKind string

// The kinds of case.
const (
	CaseApproval       CaseKind = "approval"
	CaseUnknownOutcome CaseKind = "unknown_outcome"
	CaseCorrection     CaseKind = "correction"
	CaseStalledPlan    CaseKind = "stalled_plan"
	CaseLoop           CaseKind = "loop"
	CaseContradiction  CaseKind = "contradiction"
	CaseDeadLetters    CaseKind = "dead_letters"
	CaseToolStopped    CaseKind = "tool_stopped"
	CaseLedgerStopped  CaseKind = "ledger_stopped"
)

// Choice is what a person decides about a case.
type Choice string

// The choices. [Case.Choices] says which of them a case takes.
const (
	Approve     Choice = "approve"
	Deny        Choice = "deny"
	Happened    Choice = "happened"
	NotHappened Choice = "not_happened"
	Acknowledge Choice = "acknowledge"
)

// A CaseRef says who is being waited for.
type CaseRef struct {
	ID      string    `json:"id"`
	Kind    CaseKind  `json:"kind"`
	Role    string    `json:"role"`
	DueAt   time.Time `json:"due_at"`
	Overdue bool      `json:"overdue"`
}

// A Case is one question for one role.
type Case struct {
	CaseRef
	// Subject is the id of the intent or plan concerned, or else the tool.
	Subject string `json:"subject"`
	Summary string `json:"summary"`
	Tool    string `json:"tool,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// EscalateTo is the role that may also decide once the case is overdue.
	EscalateTo string    `json:"escalate_to,omitempty"`
	Choices    []Choice  `json:"choices,omitempty"`
	OpenedAt   time.Time `json:"opened_at"`
	Closed     *Closing  `json:"closed,omitempty"`
	// Approvers is how many different people must approve, if that is more than one. ApprovedBy names those who have.
	Approvers  int      `json:"approvers,omitempty"`
	ApprovedBy []string `json:"approved_by,omitempty"`
	// Amend names the arguments that an approver may change.
	Amend []string `json:"amend,omitempty"`
	// RetryObstacle says why a retry would not simply be sent. An open case has it only when it is read by
	// its id, and as of that moment. A case that was closed with a retry keeps the one that stood then.
	RetryObstacle *Obstacle `json:"retry_obstacle,omitempty"`
	// Overruns has the budgets for which an open case holds its intent, as they are now. It too is set only when the case is read by its id.
	Overruns []Overrun `json:"overruns,omitempty"`
}

// An Obstacle is what stands in the way of an attempt.
type Obstacle struct {
	Message string `json:"message"`
	// Final says that the attempt will never be made. Otherwise it waits for a person, or for the provider.
	Final bool `json:"final,omitempty"`
}

// An Overrun says how far one intent would take an account past its budget.
type Overrun struct {
	Budget string `json:"budget"`
	Per    string `json:"per,omitempty"`
	// Amount is what the intent would spend, and Left is what the account has room for.
	Amount json.Number `json:"amount"`
	Left   json.Number `json:"left"`
	// Over is how far past its maximum the account would then be. It is 0 if the window has made room since the case opened.
	Over json.Number `json:"over"`
}

// A Closing is how a case ended. With no Decision, events overtook it, and Note says how. By then names whoever caused that, if anyone did.
type Closing struct {
	Decision Choice    `json:"decision,omitempty"`
	Retry    bool      `json:"retry,omitempty"`
	NewKey   bool      `json:"new_key,omitempty"`
	By       string    `json:"by,omitempty"`
	Note     string    `json:"note"`
	At       time.Time `json:"at"`
	// Amended says that the approver changed the arguments. Any approval that is still needed has a case of its own.
	Amended bool `json:"amended,omitempty"`
}

// A Decision is an operator's answer to a case.
type Decision struct {
	Decision Choice `json:"decision"`
	// Note says how the operator knows, or why. It is required.
	Note string `json:"note"`
	// Result and Reference go with Happened.
	Result    json.RawMessage `json:"result,omitempty"`
	Reference string          `json:"reference,omitempty"`
	// Retry goes with NotHappened, and grants one more attempt.
	Retry bool `json:"retry,omitempty"`
	// NewKey goes with Retry, for a provider that has stored a failure under the old key.
	NewKey bool `json:"new_key,omitempty"`
	// Args goes with Approve. It is an object with new values for some of the arguments that [Case.Amend] names.
	Args json.RawMessage `json:"args,omitempty"`
}
