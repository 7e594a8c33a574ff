package record

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A mark is a hash of some property, and an intent holds the mark while it has
// that property. Databases hold these marks, so their kinds and parts never change.

// RunMark is held by the equal calls of one run.
func (it *Intent) RunMark() dedupe.Mark {
	return dedupe.NewMark("run", it.Agent, it.Run, string(it.Fingerprint[:]))
}

// EffectMark is held by the calls with one same_effect key in a group. With perRun, it is confined to the intent's run.
func (it *Intent) EffectMark(group string, key any, perRun bool) dedupe.Mark {
	if perRun {
		return dedupe.NewMark("effect", group, key, it.Agent, it.Run)
	}
	return dedupe.NewMark("effect", group, key)
}

// InQuestionMark is held by the equal calls that are in question, whoever sent them.
func (it *Intent) InQuestionMark() dedupe.Mark {
	return dedupe.NewMark("question", string(it.Fingerprint[:]))
}

// InQuestionUnder is held by those holders of another mark that are in question.
func InQuestionUnder(mark dedupe.Mark) dedupe.Mark {
	return dedupe.NewMark("questioned", string(mark[:]))
}

// GeneratedIDMark is held by the intent that stands for an agent's equal calls with generated ids.
func (it *Intent) GeneratedIDMark() dedupe.Mark {
	return dedupe.NewMark("minted", it.Agent, string(it.Fingerprint[:]))
}

// RefusalMark is held by the equal calls that were refused in one run.
func (it *Intent) RefusalMark() dedupe.Mark {
	return dedupe.NewMark("refused", it.Agent, it.Run, string(it.Fingerprint[:]))
}

// RepeatMark is held by the intents that name this id in repeat_of.
func RepeatMark(id string) dedupe.Mark { return dedupe.NewMark("repeat", id) }

// DeadMark is held by a tool's dead intents.
func DeadMark(tool string) dedupe.Mark { return dedupe.NewMark("dead", tool) }

// AwaitsUpdateMark is held by the duplicates that wait for one update of a twin.
func AwaitsUpdateMark(twin string, update int) dedupe.Mark {
	return dedupe.NewMark("follows", twin, strconv.Itoa(update))
}

// DuplicateOfMark is held by the duplicates whose twin is in this family, so that pruning finds them.
func DuplicateOfMark(root string) dedupe.Mark { return dedupe.NewMark("leans", root) }

// LineMark is held by the intents that have a place in the line of one order_by value.
func LineMark(tool string, value any) dedupe.Mark { return dedupe.NewMark("line", tool, value) }

// EnteredLineMark is held by the intents that have a place in a line, or have taken effect from it.
func EnteredLineMark(line dedupe.Mark) dedupe.Mark { return dedupe.NewMark("passed", string(line[:])) }

// InQuestion reports whether the intent's agent has been told to wait for an outcome that is still open.
func (it *Intent) InQuestion() bool { return it.Questioned && !it.State.Final() }

// RefusedInRun reports whether the intent counts toward a loop in its run.
func (it *Intent) RefusedInRun() bool {
	code := it.Code()
	refused := code == intent.CodeSemantic || code == intent.CodeInvalidArgs || code == intent.CodeUnknownTool
	return refused && it.Run != "" && !it.IsUndo()
}

// TwinOrder is the time by which the intent is ordered among its twins.
func (it *Intent) TwinOrder() time.Time { return Latest(it.Created, it.Rank) }

// HeldMarks lists the marks that an intent holds. They follow from its record
// alone, so no rule can forget to add or drop one.
func (it *Intent) HeldMarks() []dedupe.Holder {
	held := it.heldTwinMarks()
	// These are ordered by Created and not by TwinOrder, because the time of a hold must never change.
	hold := func(mark dedupe.Mark) {
		held = append(held, dedupe.Holder{Mark: mark, Intent: it.ID, Since: it.Created})
	}
	if it.RefusedInRun() {
		hold(it.RefusalMark())
	}
	if it.RepeatOf != "" && it.State != intent.Failed {
		hold(RepeatMark(it.RepeatOf))
	}
	if it.State == intent.Dead {
		hold(DeadMark(it.Tool))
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
	return held
}

// heldTwinMarks lists the marks by which later intents find this one as their twin.
func (it *Intent) heldTwinMarks() (held []dedupe.Holder) {
	hold := func(mark dedupe.Mark, afterSuccess time.Duration) {
		holder := dedupe.Holder{Mark: mark, Intent: it.ID, Since: it.TwinOrder()}
		if it.State == intent.Succeeded {
			succeededAt := it.TwinUntil.Add(-it.TwinFor)
			holder.Until = succeededAt.Add(afterSuccess)
		}
		held = append(held, holder)
	}
	if it.State == intent.Failed || it.State == intent.Duplicate || it.Undo == UndoDone {
		return nil
	}
	for _, mark := range it.Marks {
		hold(mark, it.TwinFor)
		if it.InQuestion() {
			hold(InQuestionUnder(mark), 0)
		}
	}
	for _, timed := range it.GeneratedIDMarks {
		hold(timed.Mark, timed.For)
	}
	if it.InQuestion() && !it.IsUndo() {
		hold(it.InQuestionMark(), 0)
	}
	return held
}

// NewestFirst orders the holders of a mark.
func NewestFirst(a, b dedupe.Holder) int {
	return cmp.Or(b.Since.Compare(a.Since), strings.Compare(b.Intent, a.Intent))
}
