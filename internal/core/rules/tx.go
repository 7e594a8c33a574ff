package rules

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// A tx is one step in progress. It reads a snapshot and edits copies, so a step that gives up leaves no trace.
type tx struct {
	catalog *catalog.Catalog
	snap    *record.Snapshot
	now     time.Time
	skew    classifier.Skew
	random  rand.PCG
	// slot names the tool for which the executor holds a slot, until a job takes it.
	slot string
	// evaluations and mayEvaluate are those of the [Input].
	evaluations *Evaluations
	mayEvaluate func(agent string) bool

	out   Outcome
	notes []subjectNote
	// stateChanges and vacatedLines have consequences, which finish draws.
	stateChanges []stateChange
	vacatedLines []dedupe.Mark
	finished     bool
	// skipPlans leaves plans as they are. A tick advances them later.
	skipPlans bool
	// cause is nil unless somebody's request may make cases needless.
	cause *cause

	// These spare the step from working something out twice. prepared is the latest request, which is that of the intent preparedFor.
	vettings    []*vetting
	prepared    tool.Request
	preparedFor string
}

type stateChange struct {
	intent *record.Intent
	from   intent.State
}

// A subjectNote is a note with the id of its intent or plan.
type subjectNote struct {
	id   string
	note record.Note
}

// need gives up the step unless all of these keys are loaded.
func (t *tx) need(keys ...record.Key) {
	var missing missingKeys
	for _, key := range keys {
		if !t.snap.Covers(key) {
			missing = append(missing, key)
		} else if key.Kind == record.LineKey && !slices.Contains(t.out.linesRead, key) {
			t.out.linesRead = append(t.out.linesRead, key)
		}
	}
	if missing != nil {
		panic(missing)
	}
}

func familyKey(id string) record.Key { return record.FamilyKey.Of(intent.Root(id)) }

// intentKey loads an intent. A step or an undo is always loaded with its family.
func intentKey(id string) record.Key {
	if intent.Root(id) != id {
		return familyKey(id)
	}
	return record.IntentKey.Of(id)
}

// intent reads an intent, or returns nil if there is none. Pass it to edit before changing it.
func (t *tx) intent(id string) *record.Intent {
	if it := t.out.Intents.Get(id); it != nil {
		return it
	}
	t.need(intentKey(id))
	return t.snap.Intents.Get(id)
}

// needIntents loads all the intents that hold a mark at once, rather than one in each batch.
func (t *tx) needIntents(holders []dedupe.Holder) {
	keys := make([]record.Key, len(holders))
	for i, h := range holders {
		keys[i] = intentKey(h.Intent)
	}
	t.need(keys...)
}

// edit returns the next version of an intent, which the step will write.
func (t *tx) edit(it *record.Intent) *record.Intent {
	if next := t.out.Intents.Get(it.ID); next != nil {
		return next
	}
	next := it.Clone()
	next.Version++
	next.Updated = t.now
	t.out.Intents.Put(next)
	return next
}

// intentFor finds an intent for its own agent or for its tool's owner.
func (t *tx) intentFor(actor access.Actor, id, verb string) (*record.Intent, error) {
	it := t.intent(id)
	if it == nil || !actor.Sees(it.Agent) {
		return nil, t.refuseAbsent(actor, "intent", id, verb)
	}
	if role := t.spec(it.Tool).Owner.Role; actor.Operator && !actor.On(it.Tool).Holds(role) {
		return nil, access.Refuse(access.Forbidden, "only its agent or the role %q may %s %q", role, verb, id)
	}
	return it, nil
}

// refuseAbsent answers a request about an id that has no record which the actor may see.
func (t *tx) refuseAbsent(actor access.Actor, noun, id, verb string) error {
	t.need(familyKey(id))
	if claim := t.snap.Claims.Get(intent.Root(id)); claim != nil && claim.FinalState != "" && actor.Sees(claim.Agent) {
		return access.Refuse(access.Stale, "%q ended as %s and has been pruned, so too little is kept to %s it; send a new intent for what is still wanted",
			claim.ID, claim.FinalState, verb)
	}
	return access.Refuse(access.NotFound, "there is no %s %q", noun, id)
}

// note adds to the journal entry that the step will write for an intent or plan.
func (t *tx) note(id string, note record.Note) {
	if note.Kind != "" {
		note.Text = view.NoteText(note)
	}
	t.notes = append(t.notes, subjectNote{id, note})
}

func (t *tx) emit(eventType, subject, agent string, data any) {
	t.out.Events = append(t.out.Events, Event{eventType, subject, agent, t.now, data, t.traceOf(subject)})
}

// traceOf is the trace context of an intent or plan that the step has at hand.
func (t *tx) traceOf(id string) string {
	if it := cmp.Or(t.out.Intents.Get(id), t.snap.Intents.Get(id)); it != nil {
		return it.Trace
	}
	if p := cmp.Or(t.out.Plans.Get(id), t.snap.Plans.Get(id)); p != nil {
		return p.Trace
	}
	return ""
}

// due reports whether a timer is set and has run out.
func (t *tx) due(at time.Time) bool { return record.IsDue(at, t.now) }

func (t *tx) view(it *record.Intent) *intent.View { return view.Intent(it, t.twinOf(it)) }

// finishAndView ends the step, and gives an intent's view with all that the step has led to.
func (t *tx) finishAndView(id string) *intent.View {
	t.finish()
	return t.view(t.intent(id))
}

// finish draws the consequences of the step's changes. It then journals and
// announces each changed record once. Nothing may be changed afterwards.
func (t *tx) finish() {
	if t.finished {
		return
	}
	t.finished = true
	for i := 0; i < len(t.stateChanges); i++ { // A consequence may add to the list.
		change := t.stateChanges[i]
		t.updateDeadLettersCase(change.intent, change.from)
		t.queueUpdateForDuplicates(change.intent, change.from)
		t.reportUndoToOriginal(change.intent)
		if !t.skipPlans {
			t.advancePlanOf(change.intent.ID)
		}
	}
	for _, line := range t.vacatedLines {
		t.wakeFirstInLine(line)
	}

	// The events about states go before all others, such as those about the cases that they opened.
	otherEvents := t.out.Events
	t.out.Events = nil
	for _, it := range t.out.Intents.All() {
		t.finishIntent(it)
	}
	for _, p := range t.out.Plans.All() {
		t.journal(p.ID, p.Version, string(p.State))
		if before := t.snap.Plans.Get(p.ID); before == nil || before.State != p.State {
			t.emit(p.State.Event(), p.ID, p.Agent, view.BriefPlan(t.planView(p.ID), view.MaxEventResult))
		}
	}
	t.out.Events = append(t.out.Events, otherEvents...)
}

func (t *tx) finishIntent(it *record.Intent) {
	before := t.snap.Intents.Get(it.ID)
	it.CallAt = ceilToMicrosecond(it.CallAt)
	it.AskAt = ceilToMicrosecond(it.AskAt)
	it.CheckAt = ceilToMicrosecond(it.CheckAt)
	t.journal(it.ID, it.Version, string(it.State))
	t.updateMarks(before, it)
	t.updateSpends(before, it)
	if before != nil && before.State == it.State {
		return
	}
	t.announce(it)
	if it.State == intent.Dead {
		t.out.Died = append(t.out.Died, it)
	}
}

func (t *tx) journal(id string, version int, state string) {
	entry := record.Entry{ID: id, Version: version, At: t.now, State: state}
	for _, n := range t.notes {
		if n.id == id {
			entry.Notes = append(entry.Notes, n.note)
		}
	}
	t.out.Journal = append(t.out.Journal, entry)
}

// hasEvent reports whether agents are told of this state.
func hasEvent(state intent.State) bool { return state != intent.Ready && state != intent.Running }

func (t *tx) announce(it *record.Intent) {
	if hasEvent(it.State) {
		t.emit(it.State.Event(), it.ID, it.Agent, view.Brief(t.view(it), view.MaxEventResult))
	}
}

// ceilToMicrosecond rounds a timer up to what PostgreSQL stores. Rounded down, it would fall due before its work does.
func ceilToMicrosecond(at time.Time) time.Time {
	return at.Add(time.Microsecond - 1).Truncate(time.Microsecond)
}
