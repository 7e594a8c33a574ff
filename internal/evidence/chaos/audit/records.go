// Package audit holds a provider's records against the ledger, the events and
// what agents were told, once a run has come to rest.
//
// It takes plain records, so that no mistake in the rules can excuse itself here.
package audit

import "time"

// Records is all that a run leaves behind.
type Records struct {
	Tools map[string]Tool
	// Asked has every intent that may exist, by id: those that agents sent, and their plans' steps and undos.
	Asked map[string]Ask
	// Steps has the ids of each plan's steps, in order.
	Steps map[string][]string
	// Changed are the ids that were sent again with other arguments.
	Changed map[string]bool
	Answers []Answer

	Intents map[string]Intent
	Plans   map[string]string // each one's state
	// Journal has the entries of each intent and plan, oldest first.
	Journal map[string][]Entry
	Cases   []Case
	Outbox  int

	Events []Event
	Losses []Loss
	// ClockSteps are the times for which the ledger's clock was wrong.
	ClockSteps []ClockStep

	// Requests and Effects are the provider's, each intent's oldest first.
	Requests []Request
	Effects  []Effect
}

// A Tool is what a tool's contract promises, and its bounds.
type Tool struct {
	Key, Lookup, Settles  bool
	Attempts, AfterLookup int
}

// Args are a call's arguments. Only twins share an Order.
type Args struct {
	Order  string `json:"order"`
	Amount int64  `json:"amount"`
	// Line is the order_by value.
	Line string `json:"line,omitempty"`
	// After is the effect of the step before.
	After string `json:"after,omitempty"`
}

// An Ask is what an agent wanted done.
type Ask struct {
	Agent, Tool string
	Args        Args
	// Follows is the order whose effect is to fill in Args.After.
	Follows string
	// Refused says that the provider refuses this order for good.
	Refused bool
}

// An Answer is what an agent heard about a message of its own.
type Answer struct {
	ID      string
	Version int
	State   string
	// Changed says that the message gave a taken id other arguments, and Conflict that it was told so.
	Changed, Conflict bool
}

// An Intent is the ledger's record.
type Intent struct {
	Agent, Tool, State, SameAs string
	Args                       []byte
	// Result is the effect that its result names.
	Result   string
	Created  time.Time
	Attempts []Attempt
}

// An Attempt is the ledger's record of one.
type Attempt struct {
	Verdict string
	// Cleared says that evidence ended its doubt, and OnLookup that it was made on a lookup's word.
	NotSent, Cleared, OnLookup bool
}

// An Entry is one version in the journal.
type Entry struct {
	Version int
	State   string
	At      time.Time
	// Attempt is the number of the attempt that it began under a warrant, if any.
	Attempt int
}

// A Case is the ledger's record of one.
type Case struct {
	ID, Kind, Subject, Role string
	Open                    bool
	Opened, Closed          time.Time
}

// An Event is one that JetStream stored.
type Event struct {
	ID, Type, Subject string
	// The rest is from its data. Result is the effect that it names, and About the id of the view or case.
	About, State, Next, Result string
	Version                    int
	At                         time.Time
	// Restored is how many intents a repair wrote back.
	Restored int
}

// A Loss is a restore or a failover. The events that it made the database forget before they had left are never sent.
type Loss struct {
	// Unsent are the events that were in the outbox just before, and are newer than the backup.
	Unsent []Event
	// Commits between Read and Crashed came too late for their events to be in Unsent.
	Read, Crashed time.Time
}

// A ClockStep says that the ledger's clock was ahead by so much, between two true times.
type ClockStep struct {
	From, Until time.Time
	By          time.Duration
}

// mayHaveShown reports whether the clock can have shown a time while it was wrong by this step.
func (s ClockStep) mayHaveShown(shown time.Time) bool {
	at := shown.Add(-s.By)
	return !at.Before(s.From) && !at.After(s.Until)
}

// A Request is a call as it reached the provider, whatever became of it.
type Request struct {
	Intent, Tool, Key string
	Body              []byte
	At                time.Time
}

// An Effect is something that the provider did, for a request with this Key.
type Effect struct {
	ID, Key, Order string
	Amount         int64
	At             time.Time
}
