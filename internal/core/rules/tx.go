package rules

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

// tx is one step's view of a snapshot. It edits copies, so a step that gives up leaves no trace.
type tx struct {
	cfg    *catalog.Catalog
	snap   *Snapshot
	now    time.Time
	random rand.PCG
	// slot is the tool for which the command offers a slot, until a job takes it.
	slot string

	out   Changes
	notes []noted
	// moved are the changes of state whose consequences are still to be drawn.
	moved []move
	// left are the lines in which an intent has given up its place.
	left []dedupe.Mark
	// prepared spares building a request twice. It is the latest, and of the intent preparedFor.
	prepared    tool.Request
	preparedFor string
}

type move struct {
	it   *Intent
	from intent.State
}

// need gives up the step unless all of these keys are loaded.
func (t *tx) need(keys ...Key) {
	var lacking missing
	for _, key := range keys {
		if !t.snap.covers(key) {
			lacking = append(lacking, key)
		}
	}
	if lacking != nil {
		panic(lacking)
	}
}

func (t *tx) editing(id string) *Intent {
	for _, it := range t.out.Intents {
		if it.ID == id {
			return it
		}
	}
	return nil
}

// intent reads an intent, or returns nil if there is none. Pass it to edit before changing it.
func (t *tx) intent(id string) *Intent {
	if it := t.editing(id); it != nil {
		return it
	}
	t.need(intentKey(id))
	return t.snap.Intents[id]
}

// edit returns the next version of an intent, which the step will write.
func (t *tx) edit(it *Intent) *Intent {
	if next := t.editing(it.ID); next != nil {
		return next
	}
	next := it.clone()
	next.Version, next.Updated = it.Version+1, t.now
	t.out.Intents = append(t.out.Intents, next)
	return next
}

func (t *tx) setState(it *Intent, state intent.State) {
	if it.State != state {
		t.moved = append(t.moved, move{it, it.State})
		it.State, it.Error = state, nil
		it.Questioned = it.Questioned || state == intent.Unknown || state == intent.Pending || state == intent.Dead
	}
	if state.Final() || state == intent.Held || state == intent.Dead {
		t.leaveLine(it)
	}
}

// noted is a note on an intent or plan. A step makes few, so a list costs less than a map.
type noted struct {
	id string
	Note
}

func (t *tx) note(id string, note Note) { t.notes = append(t.notes, noted{id, note}) }

func (t *tx) notesOn(id string) (notes []Note) {
	for _, n := range t.notes {
		if n.id == id {
			notes = append(notes, n.Note)
		}
	}
	return notes
}

// record adds a line to the history of an intent or plan.
func (t *tx) record(id, by, format string, args ...any) {
	t.note(id, Note{By: by, Text: fmt.Sprintf(format, args...)})
}

func (t *tx) emit(eventType, subject, agent string, data any) {
	t.out.Events = append(t.out.Events, Event{eventType, subject, agent, t.now, data, t.traceOf(subject)})
}

// traceOf is the trace context of an intent or plan that the step has at hand.
func (t *tx) traceOf(id string) string {
	if it := cmp.Or(t.editing(id), t.snap.Intents[id]); it != nil {
		return it.Trace
	}
	if p := cmp.Or(t.editingPlan(id), t.snap.Plans[id]); p != nil {
		return p.Trace
	}
	return ""
}

// finish draws the consequences of the step's changes, and then versions,
// journals and announces each record once.
func (t *tx) finish() {
	for i := 0; i < len(t.moved); i++ { // a consequence may add to the list
		it, from := t.moved[i].it, t.moved[i].from
		t.keepDeadLettersCase(it, from)
		t.makeNews(it, from)
		t.reportUndo(it)
		t.movePlan(it.ID)
	}
	for _, line := range t.left {
		t.callNext(line)
	}
	rest := t.out.Events
	t.out.Events = nil
	for _, it := range t.out.Intents {
		before := t.snap.Intents[it.ID]
		it.vetting = nil
		it.CallAt, it.AskAt, it.CheckAt = storable(it.CallAt), storable(it.AskAt), storable(it.CheckAt)
		t.out.Journal = append(t.out.Journal, Entry{it.ID, it.Version, t.now, string(it.State), t.notesOn(it.ID)})
		t.moveMarks(before, it)
		if before != nil && before.State == it.State {
			continue
		}
		t.announce(it)
		if it.State == intent.Dead {
			t.out.Died = append(t.out.Died, it)
		}
	}
	for _, p := range t.out.Plans {
		t.out.Journal = append(t.out.Journal, Entry{p.ID, p.Version, t.now, string(p.State), t.notesOn(p.ID)})
		if before := t.snap.Plans[p.ID]; before == nil || before.State != p.State {
			t.emit(p.State.Event(), p.ID, p.Agent, BriefPlan(t.planView(p), maxEventResult))
		}
	}
	t.out.Events = append(t.out.Events, rest...)
}

// storable rounds a timer up to PostgreSQL's microseconds. Cut short, it would fall due before its work does.
func storable(at time.Time) time.Time { return at.Add(time.Microsecond - 1).Truncate(time.Microsecond) }

func earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// due reports whether a timer is set and has run out.
func (t *tx) due(at time.Time) bool { return !at.IsZero() && !at.After(t.now) }

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
