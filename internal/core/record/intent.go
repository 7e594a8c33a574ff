// Package record holds what Semel stores: intents, plans, cases, tools and
// flows, the journal, and the marks by which intents find each other. It also
// has the two values that carry records: a [Snapshot] is what a batch reads, and
// a [Commit] is what it writes.
//
// A record never changes once a step has returned it. The next step edits a copy.
package record

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// An Intent is the record of one intent.
type Intent struct {
	ID, Agent, Tool, Run string
	Fingerprint          dedupe.Fingerprint
	// Request is a hash of the request that it makes, the key aside. It is zero if its tool can say no more than the fingerprint does.
	Request          dedupe.Mark
	State            intent.State
	Version          int
	Created, Updated time.Time
	// CallAt is when an executor that has the tool, and a slot for it, has work to do.
	CallAt time.Time
	// AskAt is set if that work is not an attempt, but for example a lookup. It stays due while the tool is stopped.
	AskAt time.Time
	// CheckAt is when any executor must look at the intent again, whether or not it has the tool.
	CheckAt   time.Time
	Reference string
	Result    json.RawMessage
	Payload
	Facts `json:"-"`
}

// A Payload is what the agent wrote. It is stored once. A step that changes it must add its id to [Commit.Rewritten].
type Payload struct {
	Raw    []byte
	Args   *intent.Args
	Reason string
}

// Facts is the part of an intent that is stored in one column, since no query searches by it.
type Facts struct {
	RepeatOf  string    `json:"repeat_of,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// About says whom or what it concerns, in the spelling that [AboutValues] gives.
	About []string `json:"about,omitempty"`
	// Trace is the trace context under which it was admitted. The rules only carry it.
	Trace string `json:"trace,omitempty"`
	// Unvetted says that no executor with the tool has checked its arguments and twins yet.
	Unvetted bool `json:"unvetted,omitempty"`
	// SentAt is when its message was sent, if that waited in a queue. It is kept until the intent is vetted.
	SentAt time.Time `json:"sent_at,omitzero"`
	// Unmarked says that it is an import, whose marks no executor with the tool has worked out yet.
	Unmarked bool `json:"unmarked,omitempty"`
	Canceled bool `json:"canceled,omitempty"`
	// Contradicted says that later evidence has gone against what had been accepted about it.
	Contradicted bool `json:"contradicted,omitempty"`
	// Objections name the evidence against its end that a person has been told of.
	Objections []string `json:"objections,omitempty"`
	// SettledAt is when it succeeded, unless that was at the end of an attempt. Read it through [Intent.SucceededAt].
	SettledAt time.Time `json:"settled_at,omitzero"`
	// EffectIsGone says that it succeeded, and that the provider has since shown that the effect does not stand.
	EffectIsGone bool `json:"effect_is_gone,omitempty"`
	// OnlyAccepted says that its success rests on a 202, and that nothing can tell how the work ended.
	OnlyAccepted bool `json:"only_accepted,omitempty"`
	// KeyMarks let a webhook's events find it by the keys that it has sent.
	KeyMarks []dedupe.Mark `json:"key_marks,omitempty"`
	// EarlyFailures are applied again when more is known, since a provider does not send them twice.
	EarlyFailures []EarlyFailure `json:"early_failures,omitempty"`
	Watch         Watch          `json:"watch,omitzero"`

	classifier.History
	// ResumeAt is when its last replay or recovery lets it go on.
	ResumeAt time.Time `json:"resume_at,omitzero"`
	// ReplayGap is the time that the rate of that replay or recovery asks for between calls. It is kept until its first call.
	ReplayGap time.Duration `json:"replay_gap,omitempty"`
	// ReadingUntil is when the latest attempt counts as lost, if its executor has asked for time to read the reply.
	ReadingUntil time.Time `json:"reading_until,omitzero"`
	// LastProviderMessage is the provider's account of the latest attempt that did not succeed.
	LastProviderMessage string `json:"words,omitempty"`
	// LastLookupSummary stands for the latest lookup's finding, so that the journal need not repeat it.
	LastLookupSummary string          `json:"sighting,omitempty"`
	Error             *intent.Failure `json:"error,omitempty"`
	// Truncated and Scrubbed say that the result was cut short, or had a secret taken out.
	Truncated bool `json:"truncated,omitempty"`
	Scrubbed  bool `json:"scrubbed,omitempty"`

	TwinState
	PlaceInLine
	// ApprovalNeeds are the decisions that must come before any attempt, apart from the tool's own approval rule.
	ApprovalNeeds []ApprovalNeed    `json:"gates,omitempty"`
	Approvals     []intent.Approval `json:"approvals,omitempty"`
	// Cases are its open cases.
	Cases []Case    `json:"cases,omitempty"`
	Undo  UndoStage `json:"undo,omitempty"`
	// UndoByAgent says that only its own agent has asked for its undo, and so may cancel that.
	UndoByAgent bool `json:"undo_by_agent,omitempty"`
	// DeniedByRole is the role that denied it.
	DeniedByRole string `json:"denied_by_role,omitempty"`
	Spending
	// Amendment is never changed in place.
	Amendment *Amendment `json:"amendment,omitempty"`
	// Rewritten says that its payload is no longer the one that was first stored, so each copy for the witness carries it.
	Rewritten bool `json:"rewritten,omitempty"`
	// Erased is never changed in place.
	Erased *Erased `json:"erased,omitempty"`

	unknown *unknownKeys
}

// An EarlyFailure is a webhook's word that an intent failed, which settled nothing when it came.
type EarlyFailure struct {
	Detail    string `json:"detail,omitempty"`
	Reference string `json:"reference,omitempty"`
	// Attempts is how many had been made by then.
	Attempts int `json:"attempts,omitempty"`
}

// A Watch is the lookups that follow an intent's end.
type Watch struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Next is when one is due. It is zero once the last has begun.
	Next time.Time `json:"next,omitzero"`
}

// After is when the lookup is due that follows one which begins now. The gaps double, and the last lookup falls at Until.
func (w Watch) After(now time.Time, shortestGap time.Duration) time.Time {
	if IsDue(w.Until, now) {
		return time.Time{}
	}
	return Earliest(now.Add(max(now.Sub(w.Since), shortestGap)), w.Until)
}

// PlaceInLine is where an intent stands among those with the same order_by value.
type PlaceInLine struct {
	Line dedupe.Mark `json:"line,omitzero"`
	// Joined orders the line. It is zero while the intent holds no place.
	Joined time.Time `json:"joined,omitzero"`
	// Behind says that another intent is before it, so it has no CallAt.
	Behind bool `json:"behind,omitempty"`
}

// HasLine reports whether the intent has an order_by value.
func (p PlaceInLine) HasLine() bool { return p.Line != dedupe.Mark{} }

// UndoStage is how far the taking back of an effect has come. It is empty until somebody asks.
type UndoStage string

// The stages of an undo.
const (
	UndoWanted       UndoStage = "wanted"       // It waits for an executor that has the tool.
	UndoBegun        UndoStage = "begun"        // The intent ID~undo exists.
	UndoAsked        UndoStage = "asked"        // A person is asked to correct the effect.
	UndoFailed       UndoStage = "failed"       // The intent ID~undo has failed, so the effect stands.
	UndoDone         UndoStage = "done"         // The intent ID~undo has succeeded.
	UndoAcknowledged UndoStage = "acknowledged" // A person has taken the correction over.
)

// An ApprovalNeed is one reason to hold an intent for a person.
type ApprovalNeed struct {
	For      string        `json:"for"`
	Role     string        `json:"role"`
	Why      string        `json:"why"`
	ValidFor time.Duration `json:"valid_for,omitempty"`
	// Approvers is how many people the tool's rule asks for, if that is more than one.
	Approvers int `json:"approvers,omitempty"`
	// Budgets names those that the intent would exceed.
	Budgets []string `json:"budgets,omitempty"`
}

// These say what an [ApprovalNeed] is for.
const (
	ForRule        = "rule"
	ForRepeat      = "repeat"
	ForUndo        = "undo"
	ForDenial      = "denial"
	ForEarlierStep = "earlier_step"
	ForBudget      = "budget"
)

// A Claim says what an id stands for. It outlasts the intent or plan that took the id.
type Claim struct{ dedupe.Claim }

// Claim is what the intent's id stands for.
func (it *Intent) Claim() dedupe.Claim {
	return dedupe.Claim{ID: it.ID, Agent: it.Agent, Run: it.Run, Tool: it.Tool, Fingerprint: it.Fingerprint}
}

// Clone returns a copy whose attempts and cases may be changed in place. Its other lists may only be replaced.
func (it *Intent) Clone() *Intent {
	c := *it
	c.Attempts = slices.Clone(it.Attempts)
	c.Cases = slices.Clone(it.Cases)
	c.Approvals = slices.Clip(it.Approvals)
	return &c
}

// HasTimer reports whether any work is due for the intent, now or later.
func (it *Intent) HasTimer() bool { return !Earliest(it.CallAt, it.AskAt, it.CheckAt).IsZero() }

// ClearTimers leaves the intent with nothing due.
func (it *Intent) ClearTimers() {
	it.CallAt, it.AskAt, it.CheckAt = time.Time{}, time.Time{}, time.Time{}
}

// LastAttempt is the latest attempt of an intent that has had one.
func (it *Intent) LastAttempt() *classifier.Attempt { return &it.Attempts[len(it.Attempts)-1] }

// Code is the code of its error, if it is failed or dead.
func (it *Intent) Code() intent.Code {
	if it.Error == nil {
		return ""
	}
	return it.Error.Code
}

// SucceededAt is when its effect became known. It is zero unless it has succeeded, or if the first release settled it by other evidence than a reply.
func (it *Intent) SucceededAt() time.Time {
	if it.State != intent.Succeeded || !it.SettledAt.IsZero() {
		return it.SettledAt
	}
	for _, a := range slices.Backward(it.Attempts) {
		if a.Verdict == classifier.Succeeded {
			return a.Ended
		}
	}
	return time.Time{}
}

// Imported reports whether it came from another consumer's dead letters.
func (it *Intent) Imported() bool {
	return len(it.Attempts) > 0 && it.Attempts[0].Warrant == classifier.Imported
}

// IsUndo reports whether it takes back another intent's effect.
func (it *Intent) IsUndo() bool {
	_, is := intent.Undoes(it.ID)
	return is
}

// HasGeneratedID reports whether a door made up its id, so that a second copy of the call would come under another.
func (it *Intent) HasGeneratedID() bool { return it.RepeatWithin > 0 }

// JudgedAsOf is the time as of which its twins are judged: when it was sent, or else recorded.
func (it *Intent) JudgedAsOf() time.Time { return Earliest(it.SentAt, it.Created) }

// IsWithdrawn reports whether somebody has asked for its effect to be taken back, and that has not failed.
func (it *Intent) IsWithdrawn() bool { return it.Undo != "" && it.Undo != UndoFailed }

// OnlyRead reports whether none of its attempts could have had an effect.
func (it *Intent) OnlyRead() bool {
	return !slices.ContainsFunc(it.Attempts, func(a classifier.Attempt) bool { return a.Effect != classifier.Read })
}

// HasUndeliveredUpdate reports whether some of its duplicates have yet to hear what became of it.
func (it *Intent) HasUndeliveredUpdate() bool { return it.DeliveredUpdate+1 < it.NextUpdate }

// HasOpenCase reports whether a case of this kind is open on it.
func (it *Intent) HasOpenCase(kind intent.CaseKind) bool {
	return slices.ContainsFunc(it.Cases, func(c Case) bool { return c.Kind == kind })
}
