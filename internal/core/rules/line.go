package rules

import (
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

// recheckLine is the timer of an intent that waits its turn. The one before it
// wakes it, so this only keeps the rule that whatever waits has a timer.
const recheckLine = 24 * time.Hour

// A Place is where an intent stands among those with its order_by value.
type Place struct {
	Line dedupe.Mark `json:"line,omitzero"`
	// Joined orders the line, and is zero while the intent holds no place.
	Joined time.Time `json:"joined,omitzero"`
	// Behind says that another is before it, so that it has no time for a call.
	Behind bool `json:"behind,omitempty"`
}

func (p Place) lined() bool { return p.Line != dedupe.Mark{} }

func lineKey(line dedupe.Mark) Key { return Key{LineKey, string(line[:])} }

// passedMark is held by the intents that have a place in a line, or have taken effect from it.
func passedMark(line dedupe.Mark) dedupe.Mark { return dedupe.NewMark("passed", string(line[:])) }

// lineOf is the zero mark if the intent is in no line.
func lineOf(c *catalog.Catalog, it *Intent, here *tool.Tool) (line dedupe.Mark, err error) {
	if here == nil || here.Policy.OrderBy == nil {
		return line, nil
	}
	value, err := valueOf(c, it, here.Policy.OrderBy, "what calls are ordered by (order_by)")
	if err != nil || value == nil {
		return line, err
	}
	return dedupe.NewMark("line", here.Name, value), nil
}

// head is the first in a line, as this step has left it.
func (t *tx) head(line dedupe.Mark) (first dedupe.Holder, found bool) {
	t.need(lineKey(line))
	if all := t.present(line, nil); len(all) > 0 {
		first, found = slices.MaxFunc(all, newestFirst), true
	}
	if edge, cut := t.snap.lineCut[line]; cut && (!found || first.Since.After(edge)) {
		panic(missing{lineKey(line)}) // earlier steps used up the ones that were loaded
	}
	return first, found
}

// awaitsTurn gives an intent its place, once its time has come, and reports whether another is before it.
func (t *tx) awaitsTurn(it *Intent) bool {
	if !it.lined() {
		return false
	}
	if it.NotBefore.After(t.now) {
		it.CheckAt = it.NotBefore // it joins on time, with or without a slot
		return false
	}
	head, found := t.head(it.Line)
	if it.Joined.IsZero() {
		// Whatever the clock does, none joins before the one that may be running.
		it.Joined = latest(t.now, head.Since.Add(time.Microsecond))
		if found {
			t.record(it.ID, "", "it waits its turn; %q is first in its line", head.Intent)
		}
	}
	if it.Behind = found && head.Intent != it.ID; it.Behind {
		it.CheckAt = t.now.Add(recheckLine)
	}
	return it.Behind
}

// leaveLine gives up an intent's place.
func (t *tx) leaveLine(it *Intent) {
	if !it.Joined.IsZero() {
		it.Joined, it.Behind = time.Time{}, false
		t.left = append(t.left, it.Line)
	}
}

// callNext gives the first in a line its turn, if it was waiting for one.
func (t *tx) callNext(line dedupe.Mark) {
	head, found := t.head(line)
	if !found || !t.intent(head.Intent).Behind {
		return
	}
	next := t.edit(t.intent(head.Intent))
	next.Behind, next.CallAt = false, t.now
}

// overtaker names a later intent with the same order_by value that has taken effect, or will go first.
func (t *tx) overtaker(it *Intent) string {
	line := it.Line
	if it.Unvetted {
		// Not through vetting, which would write to the snapshot's own record. It reports the error later.
		line, _ = lineOf(t.cfg, it, t.cfg.Tool(it.Tool))
	}
	if line == (dedupe.Mark{}) || !it.Joined.IsZero() {
		return "" // nothing passes one that keeps its place
	}
	t.need(lineKey(line), markKey(passedMark(line)))
	if later := t.holders(passedMark(line), nil); len(later) > 0 && later[0].Since.After(it.Created) {
		return later[0].Intent
	}
	return ""
}
