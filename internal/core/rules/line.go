package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// recheckLineAfter is the timer of an intent that waits its turn. The intent before it
// wakes it, so this only keeps the rule that whatever waits has a timer.
const recheckLineAfter = 24 * time.Hour

func lineKey(line dedupe.Mark) record.Key { return record.LineKey.OfMark(line) }

// lineOf is the mark of an intent's order_by value, or zero if it has none.
func lineOf(cat *catalog.Catalog, it *record.Intent, local *tool.Tool) (dedupe.Mark, error) {
	if local == nil || local.Policy.OrderBy == nil {
		return dedupe.Mark{}, nil
	}
	value, err := policyValue(callOf(cat, it), local.Policy.OrderBy, "what calls are ordered by (order_by)")
	if err != nil || value == nil {
		return dedupe.Mark{}, err
	}
	return record.LineMark(local.Name, value), nil
}

func hasLines(cat *catalog.Catalog, name string) bool {
	known := cmp.Or(cat.Tool(name), cat.WorkerTool(name))
	return known != nil && known.Policy.OrderBy != nil
}

// awaitsItsLine reports whether an intent was recorded without its tool, and may join a line once it is vetted.
func awaitsItsLine(cat *catalog.Catalog, it *record.Intent) bool {
	return it.Unvetted && it.State == intent.Ready && hasLines(cat, it.Tool)
}

// OrderedTool names a tool if the command puts a stored intent in one of its lines, and later
// such commands must not pass it. Unlike an admission, it learns which line only in its step.
func (in Input) OrderedTool(cat *catalog.Catalog) string {
	cat = cmp.Or(in.Catalog, cat)
	switch c := in.Command.(type) {
	case Tick:
		if c.Seen != nil && in.Slot == c.Seen.Tool && awaitsItsLine(cat, c.Seen) {
			return c.Seen.Tool
		}
	case *Asked[intent.BulkItem]:
		if r, isRevisit := c.Request.(Revisit); isRevisit && r.Action == intent.Replay && hasLines(cat, r.Tool) {
			return r.Tool
		}
	}
	return ""
}

// firstInLine is the head of a line, as this step has left it.
func (t *tx) firstInLine(line dedupe.Mark) (first dedupe.Holder, found bool) {
	t.need(lineKey(line))
	if all := t.loadedHolders(line, t.now); len(all) > 0 {
		first, found = slices.MaxFunc(all, record.NewestFirst), true
	}
	if lastLoaded, cut := t.snap.CutShort(line); cut && (!found || first.Since.After(lastLoaded)) {
		// Earlier steps of the batch have used up the holders that were loaded, and there are more.
		panic(missingKeys{lineKey(line)})
	}
	return first, found
}

// nextInLine names the intent that follows the head of a line, if one was loaded.
func (t *tx) nextInLine(head *record.Intent) string {
	if !head.HasLine() {
		return ""
	}
	others := t.otherLoadedHolders(head.Line, t.now, head.ID)
	if len(others) == 0 {
		return ""
	}
	return slices.MaxFunc(others, record.NewestFirst).Intent
}

// joinLine gives an intent its place in its line once its time has come, and sets Behind if another is before it.
func (t *tx) joinLine(it *record.Intent) {
	if !it.HasLine() {
		return
	}
	if it.NotBefore.After(t.now) {
		it.CheckAt = it.NotBefore // It joins on time, with or without a slot.
		return
	}
	first, found := t.firstInLine(it.Line)
	if it.Joined.IsZero() {
		// Whatever the clock does, no intent joins before those that are loaded, of which the first may be running.
		it.Joined = t.now
		for _, earlier := range t.loadedHolders(it.Line, t.now) {
			it.Joined = record.Latest(it.Joined, earlier.Since.Add(time.Microsecond))
		}
		if found {
			t.note(it.ID, record.Note{Kind: record.NoteQueued, About: first.Intent})
		}
	}
	it.Behind = found && first.Intent != it.ID
	if it.Behind {
		it.CheckAt = t.now.Add(recheckLineAfter)
	}
}

func (t *tx) leaveLine(it *record.Intent) {
	if it.Joined.IsZero() {
		return
	}
	it.Joined = time.Time{}
	it.Behind = false
	t.vacatedLines = append(t.vacatedLines, it.Line)
}

// wakeFirstInLine gives the head of a line its turn, if it was waiting for one.
func (t *tx) wakeFirstInLine(line dedupe.Mark) {
	first, found := t.firstInLine(line)
	if !found || !t.intent(first.Intent).Behind {
		return
	}
	next := t.edit(t.intent(first.Intent))
	next.Behind = false
	next.CallAt = t.now
}

// overtaker names a later intent with the same order_by value that has taken effect, or will go first.
func (t *tx) overtaker(it *record.Intent) string {
	line := it.Line
	if it.Unvetted && !it.HasLine() {
		line = t.vettingOf(it).line
	}
	if line == (dedupe.Mark{}) || !it.Joined.IsZero() {
		return "" // Nothing passes an intent that has kept its place.
	}
	entered := record.EnteredLineMark(line)
	t.need(lineKey(line), markKey(entered))
	if later := t.holders(entered); len(later) > 0 && later[0].Since.After(it.Created) {
		return later[0].Intent
	}
	return ""
}
