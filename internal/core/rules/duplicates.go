package rules

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// duplicatesAtOnce is how many duplicates one tick updates. It bounds the locks that the tick takes.
const duplicatesAtOnce = 16

// endAsDuplicate ends an intent with no effect of its own, because its twin stands for that.
func (t *tx) endAsDuplicate(it, twin *record.Intent) {
	it.ClearTimers()
	it.SameAs = twin.ID
	t.setState(it, intent.Duplicate)
	t.note(it.ID, record.Note{Kind: record.NoteDuplicate, About: twin.ID})
	t.awaitUpdate(it, twin)
	t.copyGeneratedIDMark(it, t.intent(twin.ID))
}

// twinOf returns a duplicate's twin, and nil for any other intent.
func (t *tx) twinOf(it *record.Intent) *record.Intent {
	if it.SameAs == "" {
		return nil
	}
	return t.intent(it.SameAs)
}

// standIn is the intent that stands for this one's effect. There can be a chain: an intent
// that died before it was vetted can gain duplicates, and then turn out to be one itself.
func (t *tx) standIn(it *record.Intent) *record.Intent {
	for twin := t.twinOf(it); twin != nil; twin = t.twinOf(it) {
		it = twin
	}
	return it
}

// awaitUpdate has a duplicate wait for its twin's next update, if one can come.
func (t *tx) awaitUpdate(duplicate, twin *record.Intent) {
	if twin.State.Final() {
		duplicate.AwaitedUpdate = 0
		return
	}
	if twin.NextUpdate == 0 {
		twin = t.edit(twin)
		twin.NextUpdate = 1
	}
	duplicate.AwaitedUpdate = twin.NextUpdate
}

// queueUpdateForDuplicates has a tick tell an intent's duplicates that it has ended, died or been revived.
func (t *tx) queueUpdateForDuplicates(it *record.Intent, from intent.State) {
	if it.NextUpdate > 0 && (it.State.Final() || it.State == intent.Dead || from == intent.Dead) {
		it.NextUpdate++
		it.CheckAt = t.now
	}
}

// updateDuplicates delivers an intent's oldest undelivered update to some of its
// duplicates. There may be any number of them, so the rest wait for the next tick.
func (t *tx) updateDuplicates(it *record.Intent) {
	if !it.HasUndeliveredUpdate() {
		return
	}
	mark := record.AwaitsUpdateMark(it.ID, it.DeliveredUpdate+1)
	waiting := t.holders(mark, nil)
	if _, cut := t.snap.CutShort(mark); !cut && len(waiting) <= duplicatesAtOnce {
		it.DeliveredUpdate++
	}
	waiting = waiting[:min(len(waiting), duplicatesAtOnce)]
	t.needIntents(waiting)
	for _, h := range waiting {
		duplicate := t.edit(t.intent(h.Intent))
		twin := t.standIn(it)
		duplicate.SameAs = twin.ID
		t.awaitUpdate(duplicate, twin)
		if twin.State.Final() {
			t.announce(duplicate)
		}
		t.advancePlanOf(duplicate.ID)
	}
}
