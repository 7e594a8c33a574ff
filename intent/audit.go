package intent

import "time"

// An Act is one entry of the audit trail: something that a person did.
type Act struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// Operator is the name of whoever did it.
	Operator string `json:"operator"`
	// Action is the [Choice] of a decision, the [Action] of a bulk request, or a word such as cancel, undo or pause_tool.
	Action string `json:"action"`
	// Subject is what it was done to: the id of an intent, a plan or an unreadable message, or else a name.
	Subject string `json:"subject,omitempty"`
	Agent   string `json:"agent,omitempty"`
	Tool    string `json:"tool,omitempty"`
	// Note is what the operator wrote.
	Note string `json:"note,omitempty"`
	// Detail says more about the action. It never holds an argument's value.
	Detail string `json:"detail,omitempty"`
}
