package rules

import (
	"fmt"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// A finding is what the provider's records show about an intent, by a lookup or by a webhook.
type finding struct {
	tool.Answer
	// inquiry says when and how the records were read.
	inquiry classifier.Inquiry
}

func (f finding) source() intent.Source {
	if f.inquiry.Pushed {
		return intent.FromWebhook
	}
	return intent.FromLookup
}

// showsWork reports whether the finding shows an effect, or work toward one. A webhook's
// word that work is pending may be old, so it counts only while nothing else is known.
func (f finding) showsWork(it *record.Intent) bool {
	if f.Finding == classifier.StillPending {
		followsOtherWork := it.Pending && f.inquiry.OtherRecord
		return !it.FailedForGood() && (!f.inquiry.Pushed || it.InDoubt() && !followsOtherWork)
	}
	return f.Finding == classifier.Found
}

// namesUnnamedEffect reports whether a webhook gives the reference that a success lacks. Later events may name only that.
func (f finding) namesUnnamedEffect(it *record.Intent) bool {
	return f.inquiry.Pushed && f.Finding == classifier.Found && f.Reference != "" && it.State == intent.Succeeded && it.Reference == ""
}

// applyFinding adds a finding to an intent's facts, and ends the intent if that settles it. It edits an intent that
// has ended only if the finding goes against that, or names its record. The caller advances what was edited.
func (t *tx) applyFinding(it *record.Intent, f finding) {
	if it.Reference != "" && f.Reference != "" {
		f.inquiry.SameRecord = f.Reference == it.Reference
		f.inquiry.OtherRecord = !f.inquiry.SameRecord
	}
	if it.State.Final() {
		if objection := objectionTo(it, f); objection != nil {
			it = t.edit(it)
			t.noteFinding(it, f, false, "")
			t.object(it, objection)
		} else if f.namesUnnamedEffect(it) {
			it = t.edit(it)
			t.noteFinding(it, f, false, "")
			setReference(it, f.Reference)
		}
		return
	}
	it = t.edit(it)
	if f.inquiry.Pushed && f.Finding == classifier.FailedForGood {
		keepFailure(it, f)
		if it.Running() {
			return
		}
	}
	disproves, whyNot := it.Disproves(f.Finding, f.inquiry)
	t.noteFinding(it, f, disproves, whyNot)

	showsWork := f.showsWork(it)
	if showsWork && !it.InDoubt() && f.inquiry.Terms.Effect != classifier.Read {
		t.contradict(it, f.describe())
	}
	if objection := objectionToPendingWork(it, f.Reference); objection != nil && f.inquiry.Pushed && f.Finding == classifier.Found {
		t.object(it, objection)
	}
	switch {
	case f.Finding == classifier.Found:
		t.succeed(it, f.Outcome)
		if !f.inquiry.Pushed && !it.Running() {
			dropUnnamedFailures(it)
		}
	case showsWork:
		recordPending(it, f.Outcome)
	case disproves:
		t.recordNoEffect(it, f.Answer)
	}
	if objection := objectionToCount(it, f); objection != nil && it.State.Final() {
		t.object(it, objection)
	}
}

func (f finding) describe() string {
	return fmt.Sprintf("a %s says %s%s", f.source(), f.Finding, mentionReference(f.Reference))
}

// recordNoEffect records a finding which shows that no attempt took effect.
func (t *tx) recordNoEffect(it *record.Intent, answer tool.Answer) {
	switch answer.Finding {
	case classifier.Fenced:
		it.Clear(classifier.ByFence)
	case classifier.Absent:
		it.Clear(classifier.ByLookup)
	default:
		it.Clear(classifier.ByFailure)
		setReference(it, answer.Reference)
		t.fail(it, failure(intent.CodeSemantic, "the provider says that it failed for good: %s", view.Clip(answer.Detail, maxProviderMessage)))
	}
}

// noteFinding journals a finding, unless it only repeats the last one about an intent that has not ended.
func (t *tx) noteFinding(it *record.Intent, f finding, disproves bool, whyNot string) {
	summary := fmt.Sprint(f.Finding, f.Status, disproves)
	if summary == it.LastLookupSummary && !it.State.Final() {
		return
	}
	it.LastLookupSummary = summary
	text := view.Clip(f.Detail, maxProviderMessage)
	switch {
	case disproves:
		text = "this shows that no attempt took effect"
	case whyNot != "":
		text = "this proves nothing: " + whyNot
	}
	t.note(it.ID, record.Note{Attempt: len(it.Attempts), Source: f.source(), Finding: f.Finding.String(), Status: f.Status, Text: text})
}
