package intent

import (
	"encoding/json"
	"time"
)

// An Event is a CloudEvent, as published to NAMESPACE.events.AGENT.…. It may
// come more than once, always with the same ID.
type Event struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	// Subject is the id of the intent or plan concerned, or else the tool, the agent or the namespace.
	Subject         string    `json:"subject"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	// TraceParent and TraceState are the W3C trace context of the intent or plan, if it has one.
	TraceParent string `json:"traceparent,omitempty"`
	TraceState  string `json:"tracestate,omitempty"`
	// Data is a [View], a [PlanView], a [Case], a [Conflict], a [ToolStatus], an [AgentStatus] or a [Repair], by Type.
	Data json.RawMessage `json:"data"`
}

// The types of event that do not come from a state.
const (
	EventConflict    = "semel.intent.conflict"
	EventCaseOpened  = "semel.case.opened"
	EventCaseOverdue = "semel.case.overdue"
	EventCaseClosed  = "semel.case.closed"
	// EventCaseApproved tells of an approval that leaves its case open, since more people are needed.
	EventCaseApproved   = "semel.case.approved"
	EventAgentStopped   = "semel.agent.stopped"
	EventAgentResumed   = "semel.agent.resumed"
	EventToolPaused     = "semel.tool.paused"
	EventToolResumed    = "semel.tool.resumed"
	EventLedgerRepaired = "semel.ledger.repaired"
)

// A Repair counts the records that were written back from the witness, after the database had forgotten them.
type Repair struct {
	Intents int `json:"intents"`
	Plans   int `json:"plans"`
	Cases   int `json:"cases"`
	// Tools counts those whose pause, breaker or limits were written back.
	Tools int `json:"tools"`
	// Agents counts those whose stop or resume was written back.
	Agents int `json:"agents,omitempty"`
	// AcceptedBy is the admin who let work go on though the witness could not tell all that was lost, and Note says why.
	AcceptedBy string `json:"accepted_by,omitempty"`
	Note       string `json:"note,omitempty"`
	// Doubted counts the unfinished intents and plans that were put in doubt then.
	Doubted int `json:"doubted,omitempty"`
}

// Event is the type of the event that announces this state.
func (s State) Event() string { return "semel.intent." + string(s) }

// Event is the type of the event that announces this state.
func (s PlanState) Event() string { return "semel.plan." + string(s) }

// HeaderReceipt is the NATS header by which a message asks for a [Receipt]. Its
// value is a token of 1 to 64 ASCII letters and digits. Any other is ignored.
const HeaderReceipt = "Semel-Receipt"

// A Receipt says what PostgreSQL has committed for one message, which
// JetStream's ack does not. It is published to NAMESPACE.receipts.AGENT.TOKEN,
// and may be lost: send the message again for another. Exactly one field is set.
type Receipt struct {
	// Intent and Plan are as brief as in an event.
	Intent   *View     `json:"intent,omitempty"`
	Plan     *PlanView `json:"plan,omitempty"`
	Conflict *Conflict `json:"conflict,omitempty"`
	// Unreadable is why the message became a dead letter.
	Unreadable string `json:"unreadable,omitempty"`
}
