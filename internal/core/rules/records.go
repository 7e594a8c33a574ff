package rules

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// An Intent is the record of one intent. Once a step has returned it, it never changes.
type Intent struct {
	ID, Agent, Tool, Run string
	Fingerprint          dedupe.Fingerprint
	State                intent.State
	Version              int
	Created, Updated     time.Time
	// CallAt is when an executor that has the tool, and a slot for it, has work to do.
	CallAt time.Time
	// AskAt is the part of that work which is no attempt, and so stays due while the tool is stopped.
	AskAt time.Time
	// CheckAt is when any executor has.
	CheckAt   time.Time
	Reference string
	Result    json.RawMessage
	Payload
	Facts
	// vetting lasts only until the step ends.
	vetting *vetting
}

// A Payload is what the agent wrote. It is stored once.
type Payload struct {
	Raw    []byte
	Args   *intent.Args
	Reason string
}

// Facts is the part of an intent that is stored in one piece, since nothing is found by it.
type Facts struct {
	RepeatOf  string    `json:"repeat_of,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Trace is the trace context under which it was admitted. The rules only carry it.
	Trace string `json:"trace,omitempty"`
	// Unvetted says that no executor with the tool has checked it yet.
	Unvetted bool `json:"unvetted,omitempty"`
	// Unmarked says that it is an import, whose marks no executor with the tool has worked out yet.
	Unmarked bool `json:"unmarked,omitempty"`
	Canceled bool `json:"canceled,omitempty"`
	// Contradicted says that evidence has gone against what had been accepted of it.
	Contradicted bool `json:"contradicted,omitempty"`

	classifier.History
	// ResumeAt is the turn that its last replay or recovery gave it.
	ResumeAt time.Time `json:"resume_at,omitzero"`
	// Words is the provider's account of the latest attempt that did not succeed.
	Words string `json:"words,omitempty"`
	// Sighting is the latest lookup's finding, so that the journal need not repeat it.
	Sighting  string          `json:"sighting,omitempty"`
	Error     *intent.Failure `json:"error,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	Scrubbed  bool            `json:"scrubbed,omitempty"`

	Kin
	Place
	// Gates are the decisions that it needs before any attempt, apart from the tool's approval rule.
	Gates     []Gate            `json:"gates,omitempty"`
	Approvals []intent.Approval `json:"approvals,omitempty"`
	// Cases are its open cases.
	Cases []Case    `json:"cases,omitempty"`
	Undo  UndoStage `json:"undo,omitempty"`
}

// Kin is how an intent relates to others that ask for the same effect.
type Kin struct {
	// Marks make it a twin until it fails or is undone, or until TwinUntil, which is Within after it succeeds.
	Marks     []dedupe.Mark `json:"marks,omitempty"`
	Within    time.Duration `json:"within,omitempty"`
	TwinUntil time.Time     `json:"twin_until,omitzero"`
	// RepeatWithin is set if a door minted its id, and Waited once that door has told its agent to wait.
	RepeatWithin time.Duration `json:"repeat_within,omitempty"`
	Waited       bool          `json:"waited,omitempty"`
	// Mintings has one for each agent whose calls with minted ids it stands for.
	Mintings []Minting `json:"mintings,omitempty"`
	// Rank orders it among its twins, if its time of admission would not put it after the one that it repeats.
	Rank time.Time `json:"rank,omitzero"`
	// Questioned says that it has been in doubt, pending or dead. Its agent was
	// told to wait, so it stays in question until it ends.
	Questioned bool   `json:"questioned,omitempty"`
	SameAs     string `json:"same_as,omitempty"`
	// Follows is the round of its twin's news that a duplicate waits for, from 1.
	Follows int `json:"follows,omitempty"`
	// Round is the round that this intent's followers wait for, and Told the last that all have heard.
	Round int `json:"round,omitempty"`
	Told  int `json:"told,omitempty"`
}

// UndoStage is how far the taking back of an effect has come.
type UndoStage string

const (
	undoWanted       UndoStage = "wanted" // waits for an executor that has the tool
	undoBegun        UndoStage = "begun"  // ID~undo exists
	undoAsked        UndoStage = "asked"  // a person is asked to correct it
	undoDone         UndoStage = "done"
	undoAcknowledged UndoStage = "acknowledged"
)

// A Gate is one reason to hold an intent for a person.
type Gate struct {
	For      string        `json:"for"`
	Role     string        `json:"role"`
	Why      string        `json:"why"`
	ValidFor time.Duration `json:"valid_for,omitempty"`
}

const (
	forRule   = "rule"
	forRepeat = "repeat"
	forUndo   = "undo"
)

func (it *Intent) clone() *Intent {
	c := *it
	c.Attempts, c.Cases = slices.Clone(it.Attempts), slices.Clone(it.Cases)
	c.Approvals = slices.Clip(it.Approvals)
	return &c
}

// Code is the code of its error, if it is failed or dead.
func (it *Intent) Code() intent.Code {
	if it.Error == nil {
		return ""
	}
	return it.Error.Code
}

// Imported reports whether it came from another consumer's dead letters.
func (it *Intent) Imported() bool {
	return len(it.Attempts) > 0 && it.Attempts[0].Warrant == classifier.Imported
}

func (it *Intent) isUndo() bool {
	_, is := intent.Undoes(it.ID)
	return is
}

// A Case is the record of a case. While it is open, its intent or plan has a copy.
type Case struct {
	intent.Case
	// Topic is what the case is about, if no intent or plan owns it. A topic has at most one open case.
	Topic string `json:"topic,omitempty"`
	// Gate is the reason that an approval would lift.
	Gate *Gate `json:"gate,omitempty"`
	// About is the intent on which a plan has stalled.
	About string `json:"about,omitempty"`
	// Reset is when the run's previous loop case was acknowledged.
	Reset time.Time `json:"reset,omitzero"`
}

// A Registration is what executors that lack a tool know of it.
type Registration struct {
	Name        string              `json:"name"`
	OfferedAt   time.Time           `json:"-"`
	Description string              `json:"description,omitempty"`
	Input       json.RawMessage     `json:"input,omitempty"`
	Contract    classifier.Contract `json:"contract"`
	Owner       tool.Owner          `json:"owner"`
	Limits      tool.Limits         `json:"limits,omitzero"`
	Breaker     tool.Breaker        `json:"breaker,omitzero"`
}

// An Entry is one row of the journal: a version of an intent or plan, and what led to it.
type Entry struct {
	ID      string
	Version int
	At      time.Time
	State   string
	Notes   []Note
}

// A Note is one thing that happened. With a Warrant it is the start of an
// attempt, with a Source it is evidence, and otherwise it is history.
type Note struct {
	Attempt int                `json:"n,omitempty"`
	Warrant classifier.Warrant `json:"warrant,omitempty"`
	Source  intent.Source      `json:"source,omitempty"`
	Finding string             `json:"finding,omitempty"`
	Status  int                `json:"status,omitempty"`
	// Code is the provider's error code, and Rule the number of the rule that gave the verdict.
	Code string `json:"code,omitempty"`
	Rule int    `json:"rule,omitempty"`
	Late bool   `json:"late,omitempty"`
	By   string `json:"by,omitempty"`
	Text string `json:"text,omitempty"`
}
