package rules

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// maxObjections bounds those that an intent remembers. One past that may be reported again.
const maxObjections = 16

// An objection is evidence against how an intent has ended.
type objection struct {
	// id is the same for the same evidence, so that a person who has acknowledged it is not asked again.
	id, text string
	// effectIsGone says that the effect of a success certainly does not stand.
	effectIsGone bool
}

// findingID and countID name objections. A reply, a lookup, a webhook and an export give the same evidence the same id.
// Intents store these, so their form never changes.
func findingID(f classifier.Finding, reference string) string { return f.String() + " " + reference }
func countID(effects int) string                              { return fmt.Sprint("count ", effects) }

// objectionTo gives what a finding has against an intent that has ended, or nil if that is nothing new.
func objectionTo(it *record.Intent, f finding) *objection {
	if f.inquiry.Terms.Effect == classifier.Read {
		return nil
	}
	if o := objectionToCount(it, f); o != nil {
		return o
	}
	o := &objection{id: findingID(f.Finding, f.Reference), text: f.describe()}
	// A lookup that began before the last attempt cannot speak of it.
	isCurrent := f.inquiry.Attempts == len(it.Attempts)
	switch q := f.inquiry; {
	case it.State != intent.Succeeded:
		if !f.showsWork(it) {
			return nil
		}
	case f.Finding == classifier.Found && q.Pushed && q.OtherRecord && !slices.ContainsFunc(it.Attempts, wasRepeatable):
		o.text += ", which is a second effect"
	case f.Finding == classifier.Fenced && isCurrent:
		o.text, o.effectIsGone = "the database that it wrote to has no receipt of it, as after a restore, so its effect is gone", true
	case f.Finding != classifier.FailedForGood || q.OtherRecord || !isCurrent:
		return nil
	case q.SameRecord || it.HasOneRecord(q):
		o.id, o.effectIsGone = f.Finding.String(), true
	case !q.Pushed: // It may be a refused attempt's record, and the next lookup can tell. No webhook comes again.
		return nil
	}
	return unlessReported(it, o)
}

// objectionToReply is set if an intent has succeeded by one record, and one of its several attempts then reports another.
func objectionToReply(it *record.Intent, reply tool.Reply) *objection {
	isOtherRecord := it.Reference != "" && intent.CheckID(reply.Reference) == nil && reply.Reference != it.Reference
	mayBeSecond := len(it.Attempts) > 1 && !slices.ContainsFunc(it.Attempts, wasRepeatable)
	if it.State != intent.Succeeded || reply.Verdict != classifier.Succeeded || !isOtherRecord || !mayBeSecond {
		return nil
	}
	text := fmt.Sprintf("a reply says succeeded%s, which is a second effect", mentionReference(reply.Reference))
	return unlessReported(it, &objection{id: findingID(classifier.Found, reply.Reference), text: text})
}

// objectionToPendingWork is set if an effect is shown under one reference while the provider works on another,
// which was sent because an earlier attempt was taken to have had no effect.
func objectionToPendingWork(it *record.Intent, reference string) *objection {
	isOtherRecord := it.Pending && it.Reference != "" && reference != "" && reference != it.Reference
	wasCleared := func(a classifier.Attempt) bool { return a.Cleared != "" }
	if !isOtherRecord || !slices.ContainsFunc(it.Attempts, wasCleared) || slices.ContainsFunc(it.Attempts, wasRepeatable) {
		return nil
	}
	text := fmt.Sprintf("the provider has an effect%s besides the one that it was working on%s", mentionReference(reference), mentionReference(it.Reference))
	return unlessReported(it, &objection{id: findingID(classifier.Found, it.Reference), text: text})
}

func wasRepeatable(a classifier.Attempt) bool { return a.Effect.Repeatable() }

// objectionToCount is set if a lookup has counted more effects than an intent's state allows.
func objectionToCount(it *record.Intent, f finding) *objection {
	allowed := 0
	if it.State == intent.Succeeded {
		allowed = 1
	}
	if f.Count <= allowed || f.Count == 1 && f.Finding == classifier.Found { // One effect is told with its reference.
		return nil
	}
	return unlessReported(it, &objection{id: countID(f.Count), text: fmt.Sprintf("a lookup's count of its effects is %d", f.Count)})
}

// unlessReported gives nil if a person has been told of the objection already.
func unlessReported(it *record.Intent, o *objection) *objection {
	if slices.Contains(it.Objections, o.id) {
		return nil
	}
	return o
}

func (t *tx) object(it *record.Intent, o *objection) {
	if len(it.Objections) < maxObjections {
		it.Objections = append(slices.Clip(it.Objections), o.id)
	}
	it.EffectIsGone = it.EffectIsGone || o.effectIsGone
	t.contradict(it, o.text)
	if o.effectIsGone {
		t.reportUndoIsGone(it)
	}
}

// contradict tells the owner that evidence has gone against what Semel had accepted.
func (t *tx) contradict(it *record.Intent, what string) {
	it.Contradicted = true
	if it.State.Final() { // If it had failed, it may have had its effect after all.
		t.settleSpends(it)
	}
	if it.HasOpenCase(intent.CaseContradiction) {
		return
	}
	c := t.newCase(intent.CaseContradiction, it.ID, it.Agent, t.spec(it.Tool), intent.Acknowledge)
	c.Summary = fmt.Sprintf("%q was %s, but %s. Count its effects at the provider and correct them. The contract of %s, or an operator's statement, was wrong.",
		it.ID, it.State, what, it.Tool)
	if it.EffectIsGone && len(it.Objections) == 1 { // Other evidence may have shown an effect that stands.
		c.Summary = fmt.Sprintf("%q was %s, but %s. It will not be sent again. If it is still wanted, have it sent under a new id, with this one in repeat_of.",
			it.ID, it.State, what)
	}
	t.openCaseOn(it, c)
}

func mentionReference(reference string) string {
	if reference == "" {
		return ""
	}
	return fmt.Sprintf(" (reference %q)", view.Clip(reference, intent.MaxName))
}
