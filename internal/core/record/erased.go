package record

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// ErasedText stands in for words that have been erased. In a list of differing arguments, it says that nobody can tell which differ.
const ErasedText = "(erased)"

// Erased says that an intent or plan has lost its payload, its result, and all words of providers and people.
type Erased struct {
	At time.Time `json:"at"`
	// Tag is the [ErasureTag] of the value. An erasure that is sent again finds the record by it, and finishes with its copies.
	Tag string `json:"tag"`
	// ReceiptKey is the key of an intent's receipt, which can no longer be worked out from its arguments.
	ReceiptKey string `json:"receipt,omitempty"`
}

// ErasureTagPrefix begins every [ErasureTag], so that SQL can find what has been erased for any value.
const ErasureTagPrefix = "erased-"

// ErasureTag spells an [AboutMark] so that SQL can search stored facts for it.
func ErasureTag(about dedupe.Mark) string { return fmt.Sprintf("%s%x", ErasureTagPrefix, about[:]) }

// Covers reports whether something that was written at a time falls under the erasure. None does under nil.
func (e *Erased) Covers(written time.Time) bool { return e != nil && !written.After(e.At) }

// Erase empties a copy of an intent that has no open case. All that the rules go by stays: states, times, counts and hashes.
func (it *Intent) Erase(erased Erased) {
	it.Erased, it.Rewritten = &erased, true
	it.Payload = ErasedPayload()
	it.Result, it.Truncated, it.Scrubbed = nil, false, false
	it.About, it.LastProviderMessage, it.LastLookupSummary = nil, "", ""
	it.Error = erasedFailure(it.Error)
	it.EarlyFailures = eraseEach(it.EarlyFailures, func(f *EarlyFailure) { f.Detail = "" })
	it.ApprovalNeeds = eraseEach(it.ApprovalNeeds, func(need *ApprovalNeed) { need.Why = ErasedText })
	it.Approvals = eraseEach(it.Approvals, func(a *intent.Approval) { a.Note = ErasedText })
	it.Spends = eraseEach(it.Spends, func(s *Spend) {
		if s.Per != "" && s.Per != it.Agent && s.Per != it.Tool {
			s.Per = ErasedText
		}
	})
}

// ErasedPayload is what an erased intent has.
func ErasedPayload() Payload { return Payload{Raw: []byte{}, Args: intent.NewArgs(nil)} }

// eraseEach changes a copy of a list, since earlier versions of the record share the list itself.
func eraseEach[T any](list []T, erase func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		erase(&list[i])
	}
	return list
}

func erasedFailure(f *intent.Failure) *intent.Failure {
	if f == nil {
		return nil
	}
	return &intent.Failure{Code: f.Code, Message: "its details have been erased"}
}

// Erase empties a copy of a plan that has no open case. Its steps keep their names and tools, since its intents are found by those.
func (p *Plan) Erase(erased Erased) {
	p.Erased, p.Error = &erased, erasedFailure(p.Error)
	if p.Spec == nil { // It is a copy for the witness that does not carry the payload.
		return
	}
	spec := *p.Spec
	spec.Reason = ""
	spec.Steps = eraseEach(spec.Steps, func(step *intent.Step) { *step = intent.Step{Name: step.Name, Tool: step.Tool} })
	p.Raw, _ = json.Marshal(spec) // It holds only strings.
	p.Spec = &spec
}

// FirstDeadIntentWas comes before a quoted id in the summary of a case of dead letters. Stored cases have it, so it never changes.
const FirstDeadIntentWas = "The first was "

// QuotedID is the id of the intent or plan whose data a case may quote. For dead letters that is the first, which only the summary names.
func QuotedID(c *intent.Case) string {
	if c.Kind != intent.CaseDeadLetters {
		return c.Subject
	}
	_, rest, _ := strings.Cut(c.Summary, FirstDeadIntentWas)
	quoted, _ := strconv.QuotedPrefix(rest)
	id, _ := strconv.Unquote(quoted) // It is empty if the summary has been erased.
	return id
}

// Erase takes the words out of a case. Who decided it, when and how, stays.
func (c *Case) Erase() {
	c.Summary = ErasedText
	if c.Need != nil {
		need := *c.Need
		need.Why = ErasedText
		c.Need = &need
	}
	if c.RetryObstacle != nil {
		c.RetryObstacle = &intent.Obstacle{Message: ErasedText, Final: c.RetryObstacle.Final}
	}
	if c.Closed != nil {
		closed := *c.Closed
		closed.Note = ErasedText
		c.Closed = &closed
	}
}

// Erase takes out what the provider said, but for its finding. An intent that gets this result knows that it is not whole.
func (e *EarlyEvent) Erase() {
	e.Truncated = e.Truncated || len(e.Result) > 0
	e.Detail, e.Result = "", nil
}

// Erase takes out the operator's note, if there is a pause.
func (p *Pause) Erase() {
	if p != nil {
		p.Note = ErasedText
	}
}
