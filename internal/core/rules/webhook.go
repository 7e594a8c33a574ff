package rules

import (
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// maxEarlyFailures bounds those that an intent keeps. The oldest goes first.
const maxEarlyFailures = 8

// Hook applies an event that a tool's provider has sent, and whose signature has been checked. It may come
// any number of times, in any order, and before the call's own reply. The answer is whether it is about a known intent.
type Hook struct {
	Tool string
	// Key names the intent. If it is empty or names none, the answer's reference does.
	Key    string
	Answer tool.Answer
}

// Keys implements [Request].
func (h Hook) Keys(cat *catalog.Catalog) []record.Key {
	keys := toolKeys(cat, h.Tool)
	if h.Key != "" {
		return append(keys, markKey(record.KeyMark(h.Tool, h.Key)))
	}
	if h.hasReference() {
		return append(keys, record.KeyOfReference(h.Tool, h.Answer.Reference))
	}
	return keys
}

func (h Hook) hasReference() bool { return intent.CheckID(h.Answer.Reference) == nil }

func (h Hook) answer(t *tx) (isKnown bool, err error) {
	if !h.hasReference() {
		h.Answer.Reference = ""
	}
	subjects := h.subjects(t)
	if h.Answer.Finding == classifier.Inconclusive { // Most of a provider's events settle nothing.
		return len(subjects) > 0, nil
	}
	if len(subjects) == 0 && h.hasReference() {
		h.keepForLater(t)
	}
	for _, it := range subjects {
		t.applyFinding(it, t.pushedFinding(it, h.Answer))
		if edited := t.out.Intents.Get(it.ID); edited != nil {
			t.advance(edited)
		}
	}
	return len(subjects) > 0, nil
}

// subjects finds the intents that the event is about. Several have one reference only if they made the same record.
func (h Hook) subjects(t *tx) (found []*record.Intent) {
	var ids []string
	if h.Key != "" {
		for _, holder := range t.holders(record.KeyMark(h.Tool, h.Key)) {
			ids = append(ids, holder.Intent)
		}
	}
	if len(ids) == 0 && h.hasReference() {
		t.need(record.KeyOfReference(h.Tool, h.Answer.Reference))
		for _, it := range t.snap.Intents.All() {
			if it.Tool == h.Tool && it.Reference == h.Answer.Reference {
				ids = append(ids, it.ID)
			}
		}
	}
	slices.Sort(ids)
	keys := make([]record.Key, len(ids))
	for i, id := range ids {
		keys[i] = intentKey(id)
	}
	t.need(keys...)
	for _, id := range ids {
		if it := t.intent(id); it != nil { // The first release's executors may have pruned it and left its mark.
			found = append(found, it)
		}
	}
	return found
}

func (h Hook) keepForLater(t *tx) {
	a := h.Answer
	isKept := func(e *record.EarlyEvent) bool { return e.Finding == a.Finding }
	if a.Finding == classifier.StillPending || slices.ContainsFunc(t.earlyEvents(h.Tool, a.Reference), isKept) {
		return
	}
	t.out.EarlyEvents.Put(&record.EarlyEvent{Tool: h.Tool, Reference: a.Reference, Finding: a.Finding, At: t.now,
		Detail: view.Clip(a.Detail, maxProviderMessage), Result: a.Result, Truncated: a.Truncated, Scrubbed: a.Scrubbed})
}

// earlyEvents locks a reference, and lists the events that wait for it, oldest first.
func (t *tx) earlyEvents(toolName, reference string) (events []*record.EarlyEvent) {
	t.need(record.KeyOfReference(toolName, reference))
	for _, e := range t.snap.EarlyEvents.All() {
		if e.Tool == toolName && e.Reference == reference {
			events = append(events, e)
		}
	}
	slices.SortStableFunc(events, func(a, b *record.EarlyEvent) int { return a.At.Compare(b.At) })
	return events
}

func (t *tx) pushedFinding(it *record.Intent, answer tool.Answer) finding {
	return finding{answer, classifier.Inquiry{Pushed: true, Began: t.now, Skew: t.skew, Attempts: len(it.Attempts), Terms: t.spec(it.Tool).Contract.Terms}}
}

// applyEarlyEvents applies the events that came too soon: before the intent had their reference, or before a failure could be tied to an attempt.
func (t *tx) applyEarlyEvents(it *record.Intent) {
	before := t.snap.Intents.Get(it.ID)
	if before == nil {
		return
	}
	if before.Reference != it.Reference && t.spec(it.Tool).Contract.Webhook != nil {
		for _, e := range t.earlyEvents(it.Tool, it.Reference) {
			t.applyFinding(it, t.pushedFinding(it, e.Answer()))
		}
	}
	knowsMore := before.Running() || before.Reference != it.Reference || it.State == intent.Succeeded
	if knowsMore && !it.Running() {
		t.applyEarlyFailures(it)
	}
}

// applyEarlyFailures applies those that name the intent's record, and those that came since its last attempt began.
func (t *tx) applyEarlyFailures(it *record.Intent) {
	for _, early := range it.EarlyFailures {
		if early.Attempts == len(it.Attempts) || early.Reference != "" && early.Reference == it.Reference {
			answer := tool.Answer{Finding: classifier.FailedForGood, Detail: early.Detail, Outcome: tool.Outcome{Reference: early.Reference}}
			t.applyFinding(it, t.pushedFinding(it, answer))
		}
	}
	if it.State.Final() {
		it.EarlyFailures = nil
	}
}

// keepFailure remembers a webhook's word of a failure, once for each record.
func keepFailure(it *record.Intent, f finding) {
	kept := slices.DeleteFunc(slices.Clone(it.EarlyFailures), func(e record.EarlyFailure) bool { return e.Reference == f.Reference })
	kept = append(kept, record.EarlyFailure{Detail: view.Clip(f.Detail, maxProviderMessage), Reference: f.Reference, Attempts: len(it.Attempts)})
	it.EarlyFailures = kept[max(0, len(kept)-maxEarlyFailures):]
}

// dropUnnamedFailures is for a lookup that has found the effect. That overrules the failures which cannot be tied to its record.
func dropUnnamedFailures(it *record.Intent) {
	it.EarlyFailures = slices.DeleteFunc(slices.Clone(it.EarlyFailures), func(e record.EarlyFailure) bool { return e.Reference == "" || it.Reference == "" })
}

// addKeyMark lets a webhook's events find an intent by the key of its last attempt.
func (t *tx) addKeyMark(it *record.Intent, s spec) {
	if s.Contract.Webhook != nil && len(it.Attempts) > 0 {
		key := dedupe.Key(t.catalog.Namespace(), it.ID, it.Fingerprint, it.LastAttempt().Key)
		it.KeyMarks = withMarks(it.KeyMarks, []dedupe.Mark{record.KeyMark(it.Tool, key)})
	}
}
