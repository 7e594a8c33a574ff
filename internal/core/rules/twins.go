package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// tooManyToSearch is why an intent is held when the search for its twins was cut short.
const tooManyToSearch = "there are too many calls like it to be sure that none is its twin"

// twinFindings is what the gate has learned from an intent's twins, when it lets the intent go on.
type twinFindings struct {
	needs []record.ApprovalNeed
	// rank, if set, puts the intent after its newest twin.
	rank time.Time
	// known names the twins that never passed the gate, and that needs takes into account.
	known []string
	// byCircumstance says that the newest twin was found only by [tx.inQuestionByCircumstance].
	byCircumstance bool
}

func canHaveTwins(local *tool.Tool) bool {
	return !local.Contract.Effect.Repeatable() && !local.Policy.Twins.Off
}

// judgeTwins is where a twin is decided. An intent that has one is its duplicate,
// unless a second effect is meant. It then goes on, but may need an approval first.
func (t *tx) judgeTwins(it *record.Intent, local *tool.Tool) (r ruling) {
	if !canHaveTwins(local) {
		return r
	}
	askOwner := func(format string, args ...any) {
		r.twins.needs = append(r.twins.needs, record.ApprovalNeed{For: record.ForRepeat, Role: local.Policy.Owner.Role, Why: fmt.Sprintf(format, args...)})
	}
	candidates, cutShort := t.findCandidates(it)
	newest, found := t.firstTwin(it, candidates)
	if twin := t.chooseStandIn(it, newest, candidates); twin != nil {
		return ruling{duplicateOf: twin, twins: twinFindings{byCircumstance: twin == newest && found.byCircumstance}}
	}
	switch {
	case newest == nil && cutShort:
		askOwner(tooManyToSearch)
	case newest == nil:
	case t.isMeantRepeat(it, newest):
		inQuestion := t.twinsInQuestion(it, candidates)
		r.twins.known = idsOf(slices.DeleteFunc(slices.Clone(inQuestion), passedGate))
		switch {
		case len(inQuestion) > 0:
			askOwner("it is meant as a second effect, while the outcome of %q is still in question", inQuestion[0].ID)
		case local.Policy.Twins.RepeatNeedsApproval:
			askOwner("it is meant as a second effect after %q", newest.ID)
		case it.RepeatOf != newest.ID && !it.IsUndo() && intent.Root(newest.ID) != intent.Root(it.ID):
			askOwner("its plan lists this effect again, and the earlier step borrowed %q, which may have been meant as this one", newest.ID)
		case it.IsUndo():
			// The newest twin may be another undo, which says nothing of a direct call before it.
			if direct := slices.DeleteFunc(t.allTwins(it, candidates), (*record.Intent).IsUndo); len(direct) > 0 {
				askOwner("%q asks for the same effect, and may have been meant as this undo", direct[0].ID)
			}
		}
	case t.isBeingUndone(newest) && t.now.Before(it.Created.Add(local.Policy.Owner.ReviewWithin)):
		return ruling{awaitsUndoOf: newest.ID}
	case t.isBeingUndone(newest):
		askOwner("%q had the same effect, and its undo has not finished", newest.ID)
	default:
		askOwner("%q had the same effect, and a person took over its correction, so only a person knows whether it still stands", newest.ID)
	}
	if newest != nil && !it.TwinOrder().After(found.Since) && !it.Questioned && it.Version == 1 {
		// It must now be the newest twin, or every copy of it would run too. The order of a mark that it already holds cannot change.
		r.twins.rank = found.Since.Add(time.Microsecond)
	}
	return r
}

// repeatsUnvetted reports whether an intent names in repeat_of an earlier one that waits to be vetted. If the
// repeat went first, it would need no approval, and the original would then end as its duplicate.
func (t *tx) repeatsUnvetted(it *record.Intent) bool {
	if it.RepeatOf == "" {
		return false
	}
	original := t.intent(it.RepeatOf)
	if original == nil || !original.Unvetted || original.State != intent.Ready || original.Imported() || original.Amendment != nil {
		return false
	}
	return original.Created.Before(it.Created) && slices.Contains(t.catalog.Group(it.Tool), original.Tool)
}

// chooseStandIn picks the twin of which an intent is a duplicate. It returns nil if a second effect is meant, or no twin's
// effect is to stay. It prefers a twin that is an equal call, and otherwise takes the newest.
func (t *tx) chooseStandIn(it, newest *record.Intent, candidates []candidate) *record.Intent {
	// A plan that lists an effect twice may find another twin for the second, if it borrowed the first.
	isOwn := newest != nil && intent.Root(newest.ID) == intent.Root(it.ID)
	if newest == nil || it.RepeatOf == newest.ID || it.IsUndo() || isOwn && t.isMeantRepeat(it, newest) {
		return nil
	}
	cannotServe := func(twin *record.Intent) bool { return t.isWithdrawn(twin) || t.isMeantRepeat(it, twin) }
	if !cannotServe(newest) && newest.IsEqualCall(it) {
		return newest
	}
	twins := t.allTwins(it, candidates)
	// It is meant as one more effect than the twin that it repeats, so only a newer twin can stand for it.
	if repeated := slices.IndexFunc(twins, func(twin *record.Intent) bool { return twin.ID == it.RepeatOf }); repeated >= 0 {
		twins = twins[:repeated]
	}
	twins = slices.DeleteFunc(twins, cannotServe)
	if len(twins) == 0 {
		return nil
	}
	return twins[max(slices.IndexFunc(twins, it.IsEqualCall), 0)]
}

// judgeLateTwins meets the twins that can appear after an intent was vetted, because their effect never
// passed the gate: an import, and a failure that evidence contradicts. Any other twin was judged against this intent
// at its own vetting. An import is the exception, as explained below.
func (t *tx) judgeLateTwins(it *record.Intent, local *tool.Tool) (r ruling) {
	if !canHaveTwins(local) {
		return r
	}
	candidates, cutShort := t.candidatesHolding(it, it.InQuestionMarks())
	// Nobody knows when an import was first asked for, so before its first real attempt it meets any twin in question.
	meetsAny := it.Imported() && len(it.Attempts) == 1 && it.RepeatOf == "" && !it.InDoubt()
	late := slices.DeleteFunc(t.allTwins(it, candidates), func(twin *record.Intent) bool {
		return passedGate(twin) && (!meetsAny || t.isWithdrawn(twin)) || twin.RepeatOf == it.ID || slices.Contains(it.KnownTwins, twin.ID)
	})
	need := record.ApprovalNeed{For: record.ForRepeat, Role: local.Policy.Owner.Role}
	switch {
	case len(late) == 0 && cutShort && !slices.ContainsFunc(it.PresentApprovals(), func(a intent.Approval) bool { return a.For == record.ForRepeat }):
		need.Why = tooManyToSearch
	case len(late) == 0:
		return r
	case it.RepeatOf == "" && intent.Root(it.ID) == it.ID && late[0].Undo == "":
		return ruling{duplicateOf: late[0]}
	default:
		need.Why = fmt.Sprintf("%q has turned up since it was recorded, and may have had the same effect", late[0].ID)
	}
	return ruling{twins: twinFindings{needs: []record.ApprovalNeed{need}, known: idsOf(late)}}
}

// passedGate reports whether every effect that an intent may have had came from an attempt that the gate allowed and still counts.
func passedGate(it *record.Intent) bool {
	mayHaveHappened := it.InDoubt() || it.State == intent.Succeeded
	bypassed := it.Imported() && mayHaveHappened || it.State == intent.Failed && it.Contradicted
	return !bypassed
}

func idsOf(intents []*record.Intent) (ids []string) {
	for _, it := range intents {
		ids = append(ids, it.ID)
	}
	return ids
}

// isMeantRepeat reports whether an intent asks for a second effect after its newest twin.
func (t *tx) isMeantRepeat(it, newest *record.Intent) bool {
	if it.RepeatOf == newest.ID || it.IsUndo() { // Each undo takes back an effect of its own.
		return true
	}
	// A plan that lists an effect twice means it twice. A resume means that only if its step did as planned.
	p := t.planOf(it.ID)
	if p == nil || newest.IsUndo() {
		return false
	}
	progress := record.ReadProgress(p, t.intent)
	i, _ := locateTry(progress, it.ID)
	borrows := func(step *record.Intent) bool { return step.SameAs == newest.ID }
	if intent.Root(newest.ID) != p.ID && !slices.ContainsFunc(progress.Latest[:i], borrows) {
		return false
	}
	planned := t.intent(intent.StepID(p.ID, p.Spec.Steps[i].Name, 1))
	return planned.IsEqualCall(it) || sharesMark(planned, it)
}

// isWithdrawn reports whether an intent is being undone, or a person has taken over its correction.
func (t *tx) isWithdrawn(it *record.Intent) bool {
	return t.isBeingUndone(it) || it.Undo == record.UndoAcknowledged
}

// isBeingUndone reports whether an intent's effect is about to be taken back, by its own undo or in its plan's turn.
func (t *tx) isBeingUndone(it *record.Intent) bool {
	switch {
	case it.State != intent.Succeeded:
		return false
	case it.Undo == record.UndoBegun:
		return !t.intent(intent.UndoID(it.ID)).State.Final()
	case it.Undo != "":
		return it.Undo == record.UndoWanted || it.Undo == record.UndoAsked
	}
	p := t.planOf(it.ID)
	if p == nil || it.IsUndo() {
		return false
	}
	move := compensate.Next(record.ReadProgress(p, t.intent).Facts)
	return move.State == intent.PlanUndoing || move.Action == compensate.StallOnUndo
}

// mentionTwin is a sentence that names an import's newest twin, or is empty. An import
// in doubt cannot be a duplicate, but whoever settles it must know of the twin's effect.
func (t *tx) mentionTwin(it *record.Intent, local *tool.Tool) string {
	if !it.Imported() || local == nil || !canHaveTwins(local) {
		return ""
	}
	candidates, _ := t.findCandidates(it)
	twin, _ := t.firstTwin(it, candidates)
	if twin == nil {
		return ""
	}
	return fmt.Sprintf(" %q asks for the same effect and is %s, so do not take its effect for this one's.", twin.ID, twin.State)
}
