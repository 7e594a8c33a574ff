package rules

import (
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/record"
)

func markKey(mark dedupe.Mark) record.Key { return record.MarkKey.OfMark(mark) }

// updateMarks writes the difference between the marks of two versions of an intent. before is nil for a new one.
func (t *tx) updateMarks(before, after *record.Intent) {
	var old []dedupe.Holder
	if before != nil {
		old = before.HeldMarks()
	}
	held := after.HeldMarks()
	for _, h := range old {
		if !slices.ContainsFunc(held, func(other dedupe.Holder) bool { return other.Mark == h.Mark }) {
			t.out.Marks = append(t.out.Marks, record.MarkChange{Holder: h, Released: true})
		}
	}
	for _, h := range held {
		if !slices.ContainsFunc(old, func(other dedupe.Holder) bool { return other.Mark == h.Mark && other.Until.Equal(h.Until) }) {
			t.out.Marks = append(t.out.Marks, record.MarkChange{Holder: h})
		}
	}
}

// holders locks a mark and returns its present holders, newest first. If keep is not nil, it chooses among them.
func (t *tx) holders(mark dedupe.Mark, keep func(dedupe.Holder) bool) []dedupe.Holder {
	t.need(markKey(mark))
	holders := t.loadedHolders(mark, keep)
	if _, cut := t.snap.CutShort(mark); cut && len(holders) == 0 {
		// Earlier steps of the batch have used up the holders that were loaded, and there are more.
		panic(missingKeys{markKey(mark)})
	}
	slices.SortFunc(holders, record.NewestFirst)
	return holders
}

// loadedHolders lists the holders of a mark that were loaded, as this step has left them.
func (t *tx) loadedHolders(mark dedupe.Mark, keep func(dedupe.Holder) bool) (holders []dedupe.Holder) {
	add := func(h dedupe.Holder) {
		if h.Mark == mark && !t.due(h.Until) && (keep == nil || keep(h)) {
			holders = append(holders, h)
		}
	}
	for _, h := range t.snap.Holders(mark) {
		if t.out.Intents.Get(h.Intent) == nil {
			add(h)
		}
	}
	for _, edited := range t.out.Intents.All() {
		for _, h := range edited.HeldMarks() {
			add(h)
		}
	}
	return holders
}
