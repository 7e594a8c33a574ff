package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// duplicatesAtOnce is how many duplicates one tick updates. It bounds the locks that the tick takes.
const duplicatesAtOnce = 16

// endAsDuplicate ends an intent with no effect of its own, because its twin stands for that.
func (t *tx) endAsDuplicate(it, twin *record.Intent) {
	t.end(it, intent.Duplicate)
	t.followTwin(it, twin)
	t.note(it.ID, record.Note{Kind: record.NoteDuplicate, About: twin.ID})
	t.copyGeneratedIDMarks(it, t.intent(twin.ID))
	t.copyRunMarks(it, t.intent(twin.ID))
}

// copyRunMarks lets the next equal call in a duplicate's run find the same twin, which may be one only while it is in question.
func (t *tx) copyRunMarks(duplicate, twin *record.Intent) {
	const maxMarks = 64
	if duplicate.Run == "" || duplicate.TwinFor == 0 || !twin.IsEqualCall(duplicate) || twin.State == intent.Failed || len(twin.Marks) >= maxMarks {
		return
	}
	marks := withMarks(twin.Marks, duplicate.RunMarks())
	// A twin that has the duplicate's same_effect key is found by that.
	if len(marks) == len(twin.Marks) || sharesMark(duplicate, twin) {
		return
	}
	twin = t.edit(twin)
	twin.Marks = marks
	twin.TwinFor = cmp.Or(twin.TwinFor, duplicate.TwinFor)
	if twin.State == intent.Succeeded && twin.TwinUntil.IsZero() {
		twin.TwinUntil = t.now.Add(twin.TwinFor)
	}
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

// followTwin ties a duplicate to a twin, and works out whether the twin's effect is the one that it asks
// for. It then waits for the twin's next update, if one can come.
func (t *tx) followTwin(duplicate, twin *record.Intent) {
	if duplicate.SameAs != twin.ID || !duplicate.Compared || twin.Amendment != nil {
		duplicate.Differs = t.differingArgs(duplicate, twin)
		duplicate.Compared = duplicate.CallFingerprint() != twin.CallFingerprint()
	}
	duplicate.SameAs = twin.ID
	if twin.State.Final() {
		duplicate.AwaitedUpdate = 0
		duplicate.TwinWithdrawn = t.isWithdrawn(twin) || twin.Undo == record.UndoDone
		duplicate.TwinOverwritten = t.mayBeOverwritten(twin)
		return
	}
	if twin.NextUpdate == 0 {
		twin = t.edit(twin)
		twin.NextUpdate = 1
	}
	duplicate.AwaitedUpdate = twin.NextUpdate
}

// differingArgs names the arguments in which a duplicate asks for something else than its twin.
func (t *tx) differingArgs(duplicate, twin *record.Intent) []string {
	if duplicate.IsEqualCall(twin) {
		return nil
	}
	names := record.DifferingArgs(duplicate, twin)
	if local := t.catalog.Tool(duplicate.Tool); local != nil && twin.Erased == nil {
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(local.Policy.Twins.Ignore, name) })
		names = t.thoseInRequest(names, duplicate, twin, local)
	}
	return record.BoundNames(names)
}

// thoseInRequest leaves out the arguments that the tool does not send, such as an id that a host has added. It finds
// them by giving the duplicate its twin's values one by one, and seeing whether the request stays the same.
func (t *tx) thoseInRequest(names []string, duplicate, twin *record.Intent, local *tool.Tool) []string {
	const maxNames, maxBytes = 16, 64 << 10 // Each name costs a request.
	tooLarge := len(names) > maxNames || len(duplicate.Args.Raw())+len(twin.Args.Raw()) > maxBytes
	if tooLarge || duplicate.Tool != twin.Tool || duplicate.Request == (dedupe.Mark{}) {
		return names
	}
	var sent []string
	args, trial := duplicate.Args.Value(), *duplicate
	for _, name := range names {
		changed := maps.Clone(args)
		delete(changed, name)
		if value, has := twin.Args.Value()[name]; has {
			changed[name] = value
		}
		trial.Args = encodeArgs(changed)
		hash, _ := evaluateCall(t, "request", local, func(intent.Call) (dedupe.Mark, error) { return requestHash(&trial, local), nil }, callOf(t.catalog, &trial))
		if hash == duplicate.Request {
			args = changed
		} else {
			sent = append(sent, name)
		}
	}
	return sent
}

// queueUpdateForDuplicates has a tick tell an intent's duplicates that it has ended, died or been revived.
func (t *tx) queueUpdateForDuplicates(it *record.Intent, from intent.State) {
	if it.NextUpdate > 0 && (it.State.Final() || it.State == intent.Dead || from == intent.Dead) {
		it.NextUpdate++
		it.CheckAt = t.now
	}
}

func awaitsNextUpdateMark(it *record.Intent) dedupe.Mark {
	return record.AwaitsUpdateMark(it.ID, it.DeliveredUpdate+1)
}

// hasMoreDuplicatesThanOneTickTells reports whether updateDuplicates would leave some waiting. It then does not change the intent.
func (t *tx) hasMoreDuplicatesThanOneTickTells(it *record.Intent) bool {
	if !it.HasUndeliveredUpdate() {
		return false
	}
	mark := awaitsNextUpdateMark(it)
	_, cut := t.snap.CutShort(mark)
	return len(t.holders(mark)) > duplicatesAtOnce || cut
}

// updateDuplicates delivers an intent's oldest undelivered update to some of its
// duplicates. There may be any number of them, so the rest wait for the next tick.
func (t *tx) updateDuplicates(it *record.Intent) {
	if !it.HasUndeliveredUpdate() {
		return
	}
	waiting := t.holders(awaitsNextUpdateMark(it))
	if !t.hasMoreDuplicatesThanOneTickTells(it) {
		it.DeliveredUpdate++
	}
	waiting = waiting[:min(len(waiting), duplicatesAtOnce)]
	t.needIntents(waiting)
	for _, h := range waiting {
		duplicate := t.edit(t.intent(h.Intent))
		twin := t.standIn(it)
		t.followTwin(duplicate, twin)
		if twin.State.Final() {
			t.announce(duplicate)
		}
		t.advancePlanOf(duplicate.ID)
	}
}
