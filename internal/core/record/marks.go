package record

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A mark is a hash of some property, and an intent holds the mark while it has
// that property. Databases hold these marks, so their kinds and parts never change.

// CallIDs lists the names under which equal calls know each other: the
// fingerprint, and the hash of the request if the intent has one. An intent that was amended
// has those of both calls, since its agent may plan the first again, and anyone may ask for the second.
func (it *Intent) CallIDs() []string {
	ids := append(make([]string, 0, 2), string(it.Fingerprint[:]))
	if it.Request != (dedupe.Mark{}) {
		ids = append(ids, string(it.Request[:]))
	}
	if a := it.Amendment; a != nil {
		ids = append(ids, string(a.Fingerprint))
		if a.AskedRequest != (dedupe.Mark{}) {
			ids = append(ids, string(a.AskedRequest[:]))
		}
		slices.Sort(ids)
		ids = slices.Compact(ids)
	}
	return ids
}

// IsEqualCall reports whether two intents have the same tool and arguments, or make the same request.
func (it *Intent) IsEqualCall(other *Intent) bool {
	return it.CallFingerprint() == other.CallFingerprint() || it.Request != dedupe.Mark{} && it.Request == other.Request
}

// callMarks gives a mark of one kind for each of the intent's CallIDs.
func (it *Intent) callMarks(kind string, scope ...any) (marks []dedupe.Mark) {
	for _, call := range it.CallIDs() {
		marks = append(marks, dedupe.NewMark(kind, append(slices.Clip(scope), call)...))
	}
	return marks
}

// RequestHash is the [Intent.Request] of a call whose driver identifies its request in this way.
func RequestHash(tool string, identity []byte) dedupe.Mark {
	return dedupe.NewMark("request", tool, string(identity))
}

// RunMarks are held by the equal calls of one run.
func (it *Intent) RunMarks() []dedupe.Mark { return it.callMarks("run", it.Agent, it.Run) }

// EffectMark is held by the calls with one same_effect key in a group. With perRun, it is confined to the intent's run.
func (it *Intent) EffectMark(group string, key any, perRun bool) dedupe.Mark {
	if perRun {
		return dedupe.NewMark("effect", group, key, it.Agent, it.Run)
	}
	return dedupe.NewMark("effect", group, key)
}

// EqualInQuestionMarks are held by the equal calls that are in question, whoever sent them.
func (it *Intent) EqualInQuestionMarks() []dedupe.Mark { return it.callMarks("question") }

// InQuestionUnder is held by those holders of another mark that are in question.
func InQuestionUnder(mark dedupe.Mark) dedupe.Mark {
	return dedupe.NewMark("questioned", string(mark[:]))
}

// InQuestionMarks are all the marks that the intent holds only while it is in question. Its twins that are in question hold one of them.
func (it *Intent) InQuestionMarks() []dedupe.Mark {
	marks := it.EqualInQuestionMarks()
	for _, mark := range it.Marks {
		marks = append(marks, InQuestionUnder(mark))
	}
	return marks
}

// DeniedUnder is held by the intents that held another mark until a person denied them.
func DeniedUnder(mark dedupe.Mark) dedupe.Mark { return dedupe.NewMark("denied", string(mark[:])) }

// MarksOfGeneratedID are held by the intent that stands for an agent's equal calls with generated ids.
func (it *Intent) MarksOfGeneratedID() []dedupe.Mark { return it.callMarks("minted", it.Agent) }

// RefusalMarks are held by the equal calls that were refused in one run.
func (it *Intent) RefusalMarks() []dedupe.Mark { return it.callMarks("refused", it.Agent, it.Run) }

// RepeatMark is held by the intents that name this id in repeat_of.
func RepeatMark(id string) dedupe.Mark { return dedupe.NewMark("repeat", id) }

// UnmarkedImportMark is held by a tool's imports that no twin can find yet, because the executor that took them lacks the tool.
func UnmarkedImportMark(tool string) dedupe.Mark { return dedupe.NewMark("unmarked", tool) }

// unmarkedSuccessFor is how long an import that has succeeded waits for its marks, before it may be pruned without them.
const unmarkedSuccessFor = 30 * 24 * time.Hour

// KeyMark is held by the intent that sent a key to a tool which has a webhook.
func KeyMark(tool, key string) dedupe.Mark { return dedupe.NewMark("key", tool, key) }

// DeadMark is held by a tool's dead intents.
func DeadMark(tool string) dedupe.Mark { return dedupe.NewMark("dead", tool) }

// OverwroteMark is held by the successes and the doubts of a tool whose calls overwrite each other.
// It is taken with no lock: a success that a duplicate does not see came at the same moment, and may count as the later.
func OverwroteMark(tool string) dedupe.Mark { return dedupe.NewMark("overwrote", tool) }

// AwaitsUpdateMark is held by the duplicates that wait for one update of a twin.
func AwaitsUpdateMark(twin string, update int) dedupe.Mark {
	return dedupe.NewMark("follows", twin, strconv.Itoa(update))
}

// DuplicateOfMark is held by the duplicates whose twin is in this family, so that an undo or pruning finds them.
func DuplicateOfMark(root string) dedupe.Mark { return dedupe.NewMark("leans", root) }

// LineMark is held by the intents that have a place in the line of one order_by value.
func LineMark(tool string, value any) dedupe.Mark { return dedupe.NewMark("line", tool, value) }

// EnteredLineMark is held by the intents that have a place in a line, or have taken effect from it.
func EnteredLineMark(line dedupe.Mark) dedupe.Mark { return dedupe.NewMark("passed", string(line[:])) }

// RefusedInRun reports whether the intent counts toward a loop in its run.
func (it *Intent) RefusedInRun() bool {
	code := it.Code()
	refused := code == intent.CodeSemantic || code == intent.CodeInvalidArgs || code == intent.CodeUnknownTool
	return refused && it.Run != "" && !it.IsUndo()
}

// TwinOrder is the time by which the intent is ordered among its twins.
func (it *Intent) TwinOrder() time.Time { return Latest(it.Created, it.Rank) }

// HeldMarks lists the marks that an intent holds. They follow from its record
// alone, so no rule can forget to add or drop one. The gate reads the first
// forGate of them. The others are guarded by the lock of a twin, a line or a topic.
func (it *Intent) HeldMarks() (held []dedupe.Holder, forGate int) {
	held = it.heldTwinMarks()
	// These are ordered by Created and not by TwinOrder, because the time of a hold must never change.
	hold := func(mark dedupe.Mark) {
		held = append(held, dedupe.Holder{Mark: mark, Intent: it.ID, Since: it.Created})
	}
	if it.RefusedInRun() {
		for _, mark := range it.RefusalMarks() {
			hold(mark)
		}
	}
	forGate = len(held)
	if it.RepeatOf != "" && it.State != intent.Failed {
		hold(RepeatMark(it.RepeatOf))
	}
	for _, mark := range it.KeyMarks {
		hold(mark)
	}
	for _, mark := range it.AboutMarks() {
		hold(mark)
	}
	if it.State == intent.Dead {
		hold(DeadMark(it.Tool))
	}
	if it.Unmarked && !it.State.Final() {
		hold(UnmarkedImportMark(it.Tool))
	}
	if it.Unmarked && it.State == intent.Succeeded {
		held = append(held, dedupe.Holder{Mark: UnmarkedImportMark(it.Tool), Intent: it.ID, Since: it.Created, Until: it.Updated.Add(unmarkedSuccessFor)})
	}
	if !it.OverwroteAt.IsZero() && (it.State == intent.Succeeded || it.InDoubt()) {
		held = append(held, dedupe.Holder{Mark: OverwroteMark(it.Tool), Intent: it.ID, Since: it.OverwroteAt, Until: it.OverwroteUntil})
	}
	if it.SameAs != "" {
		hold(DuplicateOfMark(intent.Root(it.SameAs)))
	}
	if it.AwaitedUpdate > 0 {
		hold(AwaitsUpdateMark(it.SameAs, it.AwaitedUpdate))
	}
	if !it.Joined.IsZero() || it.HasLine() && it.State == intent.Succeeded {
		hold(EnteredLineMark(it.Line))
	}
	if !it.Joined.IsZero() {
		held = append(held, dedupe.Holder{Mark: it.Line, Intent: it.ID, Since: it.Joined})
	}
	return held, forGate
}

// heldTwinMarks lists the marks by which other intents find this one as their twin.
// A hold that has lapsed stays, because a copy that was sent earlier may still be queued.
func (it *Intent) heldTwinMarks() []dedupe.Holder {
	held := make([]dedupe.Holder, 0, len(it.Marks))
	hold := func(until time.Time, marks ...dedupe.Mark) {
		for _, mark := range marks {
			held = append(held, dedupe.Holder{Mark: mark, Intent: it.ID, Since: it.TwinOrder(), Until: until})
		}
	}
	holdAll := func(inQuestion bool) {
		hold(time.Time{}, it.Marks...)
		for _, timed := range it.GeneratedIDMarks {
			hold(time.Time{}, timed.Mark)
		}
		if inQuestion {
			hold(time.Time{}, it.InQuestionMarks()...)
		}
	}
	// A failure that was contradicted counts as a success from when its case is acknowledged.
	acknowledged := it.State == intent.Failed && it.Contradicted && !it.TwinUntil.IsZero()
	switch {
	case !it.State.Final():
		holdAll(it.Questioned)
	case it.State == intent.Failed && it.HasOpenCase(intent.CaseContradiction):
		holdAll(true)
	case it.State == intent.Succeeded && it.Undo != UndoDone, acknowledged:
		hold(it.TwinUntil, it.Marks...)
		succeededAt := it.TwinUntil.Add(-it.TwinFor)
		for _, timed := range it.GeneratedIDMarks {
			hold(succeededAt.Add(timed.For), timed.Mark)
		}
		if !it.QuestionedUntil.IsZero() {
			hold(it.QuestionedUntil, it.InQuestionMarks()...)
		}
	case it.Code() == intent.CodeDenied && !it.TwinUntil.IsZero():
		for _, mark := range it.Marks {
			hold(it.TwinUntil, DeniedUnder(mark))
		}
	}
	return held
}

// Holds reports whether the intent's record gives it a twin's mark at a time. A row of the
// table marks may say so wrongly, if a version that does not know that mark has changed the intent.
func (it *Intent) Holds(mark dedupe.Mark, at time.Time) bool {
	return slices.ContainsFunc(it.heldTwinMarks(), func(h dedupe.Holder) bool { return h.Mark == mark && !IsDue(h.Until, at) })
}

// NewestFirst orders the holders of a mark.
func NewestFirst(a, b dedupe.Holder) int {
	return cmp.Or(b.Since.Compare(a.Since), strings.Compare(b.Intent, a.Intent))
}
