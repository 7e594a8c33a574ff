package rules

import (
	"fmt"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

// LookedUp records what a lookup saw.
type LookedUp struct {
	Job    *Job
	Answer tool.Answer
	// Slot is the tool for which the executor has reserved a slot, if any.
	Slot string
}

// Keys implements [Command].
func (l LookedUp) Keys(cfg *catalog.Catalog) []Key { return l.Job.reportKeys(cfg, l.Slot) }

func (l LookedUp) step(t *tx) (any, error) {
	t.slot = l.Slot
	answer, inquiry := l.Answer, l.Job.Inquiry
	t.discharge(l.Job)
	it := t.intent(l.Job.Call.ID)
	if it == nil {
		return nil, nil
	}
	sawIt := answer.Finding == classifier.Found || answer.Finding == classifier.StillPending && !it.FailedForGood()
	if it.State == intent.Succeeded || it.State.Final() && !sawIt {
		return nil, nil
	}
	it = t.edit(it)
	if it.Asked.Began.Equal(inquiry.Began) {
		it.Heard(t.now)
	}
	inquiry.SameRecord = it.Reference != "" && answer.Reference == it.Reference
	disproves, whyNot := it.Disproves(answer.Finding, inquiry)
	t.noteSighting(it, answer, disproves, whyNot)

	if sawIt && !it.InDoubt() && inquiry.Terms.Effect != classifier.Read {
		t.contradict(it, fmt.Sprintf("a lookup says %s%s", answer.Finding, referenceWords(answer.Reference)))
	}
	switch {
	case answer.Finding == classifier.Found:
		t.succeed(it, answer.Outcome)
	case sawIt:
		t.pend(it, answer.Outcome)
	case !disproves:
	case answer.Finding == classifier.Fenced:
		it.Clear(classifier.ByFence)
	case answer.Finding == classifier.Absent:
		it.Clear(classifier.ByLookup)
	default:
		it.Clear(classifier.ByFailure)
		it.refer(answer.Reference)
		t.fail(it, failure(intent.CodeSemantic, "the provider says that it failed for good: %s", clip(answer.Detail, maxWords)))
	}
	t.advance(it)
	return nil, nil
}

// noteSighting journals a finding, unless it only repeats the last one.
func (t *tx) noteSighting(it *Intent, answer tool.Answer, disproves bool, whyNot string) {
	sighting := fmt.Sprint(answer.Finding, answer.Status, disproves)
	if sighting == it.Sighting {
		return
	}
	it.Sighting = sighting
	text := clip(answer.Detail, maxWords)
	switch {
	case disproves:
		text = "this shows that no attempt took effect"
	case whyNot != "":
		text = "this proves nothing: " + whyNot
	}
	t.note(it.ID, Note{Attempt: len(it.Attempts), Source: intent.FromLookup, Finding: answer.Finding.String(), Status: answer.Status, Text: text})
}
