package rules

import (
	"cmp"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// twinByGeneratedID finds, for an intent that awaits vetting, an equal call that had a
// generated id too. It needs no tool. It returns nil if only vetting can tell.
func (t *tx) twinByGeneratedID(it *record.Intent) *record.Intent {
	if !it.HasGeneratedID() || !it.Unvetted {
		return nil
	}
	candidates, _ := t.candidatesHolding(it, it.MarksOfGeneratedID())
	twin, found := t.firstTwin(it, candidates)
	if twin == nil || twin.Undo != "" {
		return nil
	}
	if it.RepeatOf != "" {
		if named := t.intent(it.RepeatOf); named != nil && !named.TwinOrder().Before(found.Since) {
			return nil // The intent that it names may be its newest twin.
		}
	}
	return twin
}

// generatedIDMarksWith gives a holder's marks with those of an equal call that has a generated id.
// The time of a mark that it has already can only grow.
func generatedIDMarksWith(holder, call *record.Intent) []record.TimedMark {
	holdFor := call.RepeatWithin
	if call.ToldToWait {
		holdFor = max(holdFor, holder.TwinFor)
	}
	marks := slices.Clone(holder.GeneratedIDMarks)
	for _, mark := range call.MarksOfGeneratedID() {
		if i := slices.IndexFunc(marks, func(m record.TimedMark) bool { return m.Mark == mark }); i >= 0 {
			marks[i].For = max(marks[i].For, holdFor)
		} else {
			marks = append(marks, record.TimedMark{Mark: mark, For: holdFor})
		}
	}
	return marks
}

// holdGeneratedIDMarks has holder stand for the calls that are equal to call.
func (t *tx) holdGeneratedIDMarks(holder, call *record.Intent) {
	if marks := generatedIDMarksWith(holder, call); !slices.Equal(marks, holder.GeneratedIDMarks) {
		t.edit(holder).GeneratedIDMarks = marks
	}
}

// standsForGeneratedID reports whether holder has one of the marks of a call with a generated id.
func standsForGeneratedID(holder, call *record.Intent) bool {
	marks := call.MarksOfGeneratedID()
	return slices.ContainsFunc(holder.GeneratedIDMarks, func(m record.TimedMark) bool { return slices.Contains(marks, m.Mark) })
}

// copyGeneratedIDMarks lets the next copy of a duplicate's call find the same twin.
// That twin may have come by another door, and be a twin only while it is in question.
// A twin that is no equal call needs no mark, since its same_effect key finds it.
func (t *tx) copyGeneratedIDMarks(duplicate, twin *record.Intent) {
	if !duplicate.HasGeneratedID() || !twin.IsEqualCall(duplicate) {
		return
	}
	if !standsForGeneratedID(twin, duplicate) {
		if twin.State.Final() {
			return
		}
		twin = t.edit(twin)
		twin.TwinFor = cmp.Or(twin.TwinFor, duplicate.TwinFor)
	}
	t.holdGeneratedIDMarks(twin, duplicate)
}

// ToldToWait records that a door tells an agent to wait for an intent with a generated
// id. The agent may come back much later and call again, so the intent then stays a
// twin for its tool's `within`. The answer is the view to give. If that no longer
// says to wait, nothing is lengthened. An intent that awaits vetting may end here as a duplicate.
type ToldToWait struct {
	ID, Agent string
	// Already says that the answer has been given, whatever has happened since.
	Already bool
}

// Keys implements [Request].
func (c ToldToWait) Keys(*catalog.Catalog) []record.Key { return []record.Key{intentKey(c.ID)} }

func (c ToldToWait) answer(t *tx) (*intent.View, error) {
	it := t.intent(c.ID)
	if it == nil || it.Agent != c.Agent {
		return nil, access.Refuse(access.NotFound, "there is no intent %q", c.ID)
	}
	if it.State == intent.Ready && t.twinByGeneratedID(it) != nil {
		it = t.edit(it)
		t.advance(it)
	}
	if it.HasGeneratedID() && !it.ToldToWait && (c.Already || t.view(it).Next == intent.Wait) {
		it = t.edit(it)
		it.ToldToWait = true
		t.note(it.ID, record.Note{Kind: record.NoteToldToWait})
		if holder := t.standIn(it); standsForGeneratedID(holder, it) {
			t.holdGeneratedIDMarks(holder, it)
		}
	}
	return t.finishAndView(c.ID), nil
}
