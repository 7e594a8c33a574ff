package check

import (
	"math"
	"time"
)

// A Time is counted from the start of a run. No two commits share one.
type Time = time.Duration

// Never is the time of what has not happened.
const Never = Time(math.MaxInt64)

// A History is all that happened in a run whose faults stopped, and whose operators then settled what was left.
type History struct {
	// Intents are in the order in which they were asked for.
	Intents []*Intent
	Plans   []*Plan
	Cases   []*Case
	Edits   []Edit
	Budgets []*Budget
	// Pauses are the operators', and Stops the times for which Semel said that a tool had stopped, for any reason.
	Pauses, Stops []Span
	// AgentStops are the times for which an admin had stopped an agent.
	AgentStops []Span
	// Rest is a time long after the last fault, and after the last act of any person.
	Rest Time
	// Tools are those on offer at Rest.
	Tools map[string]*Tool
}

// The effects that a tool can declare.
const (
	Write      = "write"
	Idempotent = "idempotent"
	Read       = "read"
)

// The roles that approve what a tool's rule holds, and an undo. Neither owns a tool.
const (
	Approver = "risk"
	Auditor  = "audit"
)

// ReviewWithin is every tool's time for a review.
const ReviewWithin = 10 * time.Minute

// The origins of an intent.
const (
	First    = "first request"
	Copy     = "copy"
	Second   = "second request"
	Imported = "imported"
	Step     = "step"
	Resumed  = "resumed step"
	Undo     = "undo"
	Direct   = "direct call of an undo's tool"
)

// The spellings of the order 1042, besides that one: 1042.0 and "1042".
const (
	AsDecimal = "decimal"
	AsText    = "text"
)

// What a webhook's events name.
const (
	ByKey       = "key"
	ByReference = "reference"
	ByBoth      = "key and reference"
)

// A Tool is one version of a tool's configuration. An edit changes only its Effect, Retention, Settles or Account.
type Tool struct {
	Name, Effect, Owner                          string
	Account, Attempts                            int
	Retention, Settles                           time.Duration
	Timeout, Backoff, MaxBackoff, EscalateAfter  time.Duration
	Lookup, SameEffect, ApproveRepeats, InOrder  bool
	ApproveOver, AutoUndoUpTo, Concurrency, Rate int
	ValidFor, Within                             time.Duration
	Breaker                                      int
	Undo, Webhook                                string
	Watch                                        time.Duration
	// Approvers is how many must approve twice ApproveOver or more, and Amends says that people may change Order and Amount.
	Approvers int
	Amends    bool
}

// An Edit is the start of a change to a tool's configuration, or to who may use it.
type Edit struct {
	At         Time
	Tool, What string
}

// A Span is a time for which something held of a tool or an agent.
type Span struct {
	Of          string
	From, Until Time
}

// Args are a call's arguments. Order is its same_effect key, and Line its order_by value. An Amount of 0 is left out.
type Args struct {
	Order, Line, Amount, Note int
	// Ref names the record that a step builds on, or that an undo takes back.
	Ref string
}

// An Intent is what was asked for, and all that came of it.
type Intent struct {
	ID, Agent, Run, RepeatOf string
	// Action names the business action that it is for, which is meant once. Semel is never told it.
	Action, Origin string
	// HostCallID is an argument that its host added, and Spelling how it wrote the order. Neither changes the request.
	HostCallID, Spelling string
	// Ref is the record that its arguments named when it was recorded.
	Ref string
	// Queued is when it was sent, if it had to wait for an executor.
	Queued Time
	// ResumedBy is the role of the operator who put it in a failed step's place, if one did.
	ResumedBy string
	// Tool is as it was first configured, or nil if there is no such tool.
	Tool *Tool
	// Args are as last amended.
	Args               Args
	NotBefore, Expires Time
	// Minted is the repeat_within of the door that made up its id, if one did.
	Minted time.Duration
	// Plan is set for a step. From is the intent whose record Args.Ref must name, and Undoes that which it takes back.
	Plan         *Plan
	From, Undoes *Intent
	// Relayed says that the executor which recorded it lacked its tool.
	Relayed bool
	// Approvals and Amendments are what people wrote down of their own acts.
	Approvals  []Approval
	Amendments []Amendment

	// Said is each change of its state in the journal, and Told what events and answers said of it.
	Said, Told        []Said
	Requests          []Request
	Attempts, Lookups []*Call
	Records           []Record
}

// A Said is a statement of Semel's.
type Said struct {
	At                  Time
	State, Code, SameAs string
	// Reference is the record that the result names, and Evidence whether the journal says how Semel knows.
	Reference string
	Evidence  bool
	// Next, Undone and Differs are what an event or an answer said besides.
	Next            string
	Undone, Differs bool
}

// A Request is something that was asked about an intent, and that Semel took.
type Request struct {
	At Time
	// Kind is cancel, undo, replay, recover or prune; correct, if a person took its effect
	// back by hand; or, for a submission under its id, same or changed.
	Kind       string
	ByOperator bool
	// Force goes with replay and recover, and Conflict is the answer to a submission.
	Force, Conflict bool
}

// A Call is an attempt or a lookup, as its executor saw it.
type Call struct {
	// Tool and Permitted are what that executor had been told.
	Tool      *Tool
	Permitted bool
	// Ended is when the executor stopped waiting, and Reported when its word was committed.
	Began, Deadline, Ended, Reported Time
	// Warrant is the journal's, and Explained says that the journal gives a reason for it.
	Warrant   string
	Explained bool
	// Key and Args are what the request carried.
	Key  string
	Args Args
	// Status is 0 if no reply came. Unsent says that no request left.
	Status     int
	Unsent     bool
	RetryAfter time.Duration
	// Empty says that a lookup showed nothing, or only a failure.
	Empty bool
}

// A Record is an entry in the provider's books.
type Record struct {
	ID string
	// Attempt is the index of the attempt that caused it.
	Attempt int
	// Taken is when the request arrived, Done when it took effect or failed, and Whole when no part of its effect was missing.
	Taken, Done, Whole Time
	// Delivered is when Semel took a webhook's event about it.
	Delivered Time
	// Fails says that it had no effect, and Queued that the provider called it pending.
	Fails, Queued bool
}

// A Plan is a plan, and all that came of it.
type Plan struct {
	ID string
	// Steps has the tries of each step.
	Steps [][]*Intent
	// MayUndo is when it was first asked to be undone, or 0 if it undoes itself on failure.
	MayUndo Time
	// OperatorUndo is when an operator first asked for that.
	OperatorUndo Time
	Said         []Said
	Told         []PlanAnswer
}

// A PlanAnswer is what an event or an answer said of a plan.
type PlanAnswer struct {
	At          Time
	State, Next string
	// Stands has an entry for each step, unless the plan was Pruned.
	Stands []bool
	Pruned bool
}

// A Case is a question to a person, and the answer.
type Case struct {
	Kind, Role, Subject string
	// About is the intent on which a plan has stalled.
	About          string
	Opened, Closed Time
	// ForBudget says that it asks whether to exceed a budget.
	ForBudget bool
	// Choice and Retry are what an operator decided, if one did.
	Choice string
	Retry  bool
}
