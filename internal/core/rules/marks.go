package rules

import (
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/record"
)

func markKey(mark dedupe.Mark) record.Key { return record.MarkKey.OfMark(mark) }

// markKeys load the holders of some marks, with those whose hold has lapsed since a time if that is set.
func markKeys(marks []dedupe.Mark, asOf time.Time) []record.Key {
	keys := make([]record.Key, len(marks))
	for i, mark := range marks {
		keys[i] = markKey(mark)
		if !asOf.IsZero() {
			keys[i].AsOf = asOf.UnixMicro()
		}
	}
	return keys
}

// callKeys load an intent's equal calls.
func callKeys(kind record.KeyKind, it *record.Intent) (keys []record.Key) {
	for _, call := range it.CallIDs() {
		keys = append(keys, kind.Of(call))
	}
	return keys
}

// deriveMarks gives one mark for each of some others.
func deriveMarks(derive func(dedupe.Mark) dedupe.Mark, marks []dedupe.Mark) []dedupe.Mark {
	derived := make([]dedupe.Mark, len(marks))
	for i, mark := range marks {
		derived[i] = derive(mark)
	}
	return derived
}

// updateMarks writes the difference between the marks of two versions of an intent. before is nil for a new one.
// It locks each mark of the gate's that the intent takes, so that no step is deciding by that mark meanwhile.
func (t *tx) updateMarks(before, after *record.Intent) {
	var old []dedupe.Holder
	if before != nil {
		old, _ = before.HeldMarks()
	}
	held, forGate := after.HeldMarks()
	for _, h := range old {
		if !slices.ContainsFunc(held, func(other dedupe.Holder) bool { return other.Mark == h.Mark && other.Since.Equal(h.Since) }) {
			t.out.Marks = append(t.out.Marks, record.MarkChange{Holder: h, Released: true})
		}
	}
	var taken []record.Key
	for i, h := range held {
		at := slices.IndexFunc(old, func(other dedupe.Holder) bool { return other.Mark == h.Mark })
		if at < 0 && i < forGate {
			taken = append(taken, markKey(h.Mark))
		}
		if at < 0 || !old[at].Since.Equal(h.Since) || !old[at].Until.Equal(h.Until) {
			t.out.Marks = append(t.out.Marks, record.MarkChange{Holder: h})
		}
	}
	t.need(taken...)
}

// holders locks a mark and returns its present holders, newest first.
func (t *tx) holders(mark dedupe.Mark) []dedupe.Holder {
	t.need(markKey(mark))
	holders := t.loadedHolders(mark, t.now)
	if _, cut := t.snap.CutShort(mark); cut && len(holders) == 0 {
		// Earlier steps of the batch have used up the holders that were loaded, and there are more.
		panic(missingKeys{markKey(mark)})
	}
	slices.SortFunc(holders, record.NewestFirst)
	return holders
}

// loadedHolders lists the holders of a mark that were loaded, as this step has left them, but for those that had lapsed at a time.
func (t *tx) loadedHolders(mark dedupe.Mark, asOf time.Time) []dedupe.Holder {
	return t.otherLoadedHolders(mark, asOf, "")
}

// otherLoadedHolders is loadedHolders without one intent, whose marks then need not be worked out.
func (t *tx) otherLoadedHolders(mark dedupe.Mark, asOf time.Time, but string) (holders []dedupe.Holder) {
	add := func(h dedupe.Holder) {
		if h.Mark == mark && h.Intent != but && !record.IsDue(h.Until, asOf) {
			holders = append(holders, h)
		}
	}
	for _, h := range t.snap.Holders(mark) {
		if t.out.Intents.Get(h.Intent) == nil {
			add(h)
		}
	}
	for _, edited := range t.out.Intents.All() {
		if edited.ID == but {
			continue
		}
		held, _ := edited.HeldMarks()
		for _, h := range held {
			add(h)
		}
	}
	return holders
}

// withMarks adds to some marks those of some more that they lack.
func withMarks(marks, more []dedupe.Mark) []dedupe.Mark {
	if len(marks) == 0 {
		return more
	}
	marks = slices.Clip(marks)
	for _, mark := range more {
		if !slices.Contains(marks, mark) {
			marks = append(marks, mark)
		}
	}
	return marks
}

// sharesMark reports whether two intents are twins by a run or a same_effect key, and so whether or not either is in question.
func sharesMark(a, b *record.Intent) bool {
	return slices.ContainsFunc(a.Marks, func(mark dedupe.Mark) bool { return slices.Contains(b.Marks, mark) })
}
