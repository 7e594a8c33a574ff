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
}

// A Closing is how a case ended. With no Decision, events overtook it, and Note says how.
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
