package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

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

// A candidate may be a twin. Marks only find it, and its record decides.
type candidate struct {
	dedupe.Holder
	// byCircumstance says that it holds no mark, but is an equal call that is overdue or waits on a stopped tool.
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
	if newest != nil && t.isWithdrawn(newest) && !t.isMeantRepeat(it, newest) {
		// An older twin whose effect is to stay still stands for it.
		staying := slices.DeleteFunc(t.allTwins(it, candidates), t.isWithdrawn)
		if len(staying) > 0 && !t.isMeantRepeat(it, staying[0]) {
			return ruling{duplicateOf: staying[0]}
		}
	}
	switch {
	case newest == nil && cutShort:
		askOwner("there are too many calls like it to be sure that none is its twin")
	case newest == nil:
	case t.isMeantRepeat(it, newest):
		inQuestion := t.twinsInQuestion(it, candidates)
		r.twins.known = idsOf(slices.DeleteFunc(slices.Clone(inQuestion), passedGate))
		switch {
		case len(inQuestion) > 0:
			askOwner("it is meant as a second effect, while the outcome of %q is still in question", inQuestion[0].ID)
		case local.Policy.Twins.RepeatNeedsApproval:
			askOwner("it is meant as a second effect after %q", newest.ID)
		case it.IsUndo() && !newest.IsUndo():
			askOwner("%q asks for the same effect, and may have been meant as this undo", newest.ID)
		}
	case t.isBeingUndone(newest) && t.now.Before(it.Created.Add(local.Policy.Owner.ReviewWithin)):
		return ruling{awaitsUndoOf: newest.ID}
	case t.isBeingUndone(newest):
		askOwner("%q had the same effect, and its undo has not finished", newest.ID)
	case newest.Undo == record.UndoAcknowledged:
		askOwner("%q had the same effect, and a person took over its correction, so only a person knows whether it still stands", newest.ID)
	default:
		return ruling{duplicateOf: newest, twins: twinFindings{byCircumstance: found.byCircumstance}}
	}
	if newest != nil && !it.TwinOrder().After(found.Since) && !it.Questioned && it.Version == 1 {
		// It must now be the newest twin, or every copy of it would run too. The order of a mark that it already holds cannot change.
		r.twins.rank = found.Since.Add(time.Microsecond)
	}
	if need := t.checkDenials(it, local); need != nil {
		r.twins.needs = append(r.twins.needs, *need)
	}
	return r
}

// judgeLateTwins meets the twins that can appear after an intent was vetted, because their effect never
// passed the gate: an import, and a failure that evidence contradicts. Any other twin met this intent itself.
func (t *tx) judgeLateTwins(it *record.Intent, local *tool.Tool) (r ruling) {
	if !canHaveTwins(local) {
		return r
	}
	candidates, cutShort := t.candidatesHolding(it, it.InQuestionMarks())
	late := slices.DeleteFunc(t.allTwins(it, candidates), func(twin *record.Intent) bool {
		return passedGate(twin) || twin.RepeatOf == it.ID || slices.Contains(it.KnownTwins, twin.ID)
	})
	need := record.ApprovalNeed{For: record.ForRepeat, Role: local.Policy.Owner.Role}
	switch {
	case len(late) == 0 && cutShort && !slices.ContainsFunc(it.Approvals, func(a intent.Approval) bool { return a.For == record.ForRepeat }):
		need.Why = "there are too many calls like it to be sure that none is its twin"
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
	return !(it.Imported() && mayHaveHappened) && !(it.State == intent.Failed && it.Contradicted)
}

func idsOf(intents []*record.Intent) (ids []string) {
	for _, it := range intents {
		ids = append(ids, it.ID)
	}
	return ids
}

// findCandidates lists all that may be an intent's twins, newest first. cutShort says that there may be more.
func (t *tx) findCandidates(it *record.Intent) (candidates []candidate, cutShort bool) {
	// The calls by circumstance were read before the marks. One that has moved on between the two holds a mark by then.
	candidates, cutShort = t.equalCallsByCircumstance(it)
	marks := append(it.EqualInQuestionMarks(), t.vettingOf(it).searchMarks...)
	if it.HasGeneratedID() {
		marks = append(marks, it.MarksOfGeneratedID()...)
	}
	holding, moreHolders := t.candidatesHolding(it, marks)
	candidates = append(holding, candidates...)
	slices.SortStableFunc(candidates, func(a, b candidate) int { return record.NewestFirst(a.Holder, b.Holder) })
	return candidates, cutShort || moreHolders
}

// candidatesHolding lists the other intents that held one of these marks when an intent was sent, or have since.
func (t *tx) candidatesHolding(it *record.Intent, marks []dedupe.Mark) (candidates []candidate, cutShort bool) {
	var since time.Time // The present holders are enough for an intent that has come straight from its sender.
	if t.asOf(it).Before(t.now) {
		since = t.asOf(it)
	}
	t.need(markKeys(marks, since)...)
	for _, mark := range marks {
		for _, h := range t.loadedHolders(mark, t.asOf(it)) {
			if h.Intent != it.ID {
				candidates = append(candidates, candidate{Holder: h})
			}
		}
		_, cut := t.snap.CutShort(mark)
		cutShort = cutShort || cut
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return record.NewestFirst(a.Holder, b.Holder) })
	return candidates, cutShort
}

// asOf is the time as of which an intent's twins are judged.
func (t *tx) asOf(it *record.Intent) time.Time { return record.Earliest(it.JudgedAsOf(), t.now) }

// inQuestionByCircumstance reports whether an intent is in question though no step has said so: its attempt
// has passed its deadline, or it would go if only its tool were not stopped. It holds no mark for that,
// because no step may have run since the deadline, and because a pause would have to rewrite every intent.
func (t *tx) inQuestionByCircumstance(it *record.Intent) bool {
	if it.State == intent.Running {
		return t.due(it.Attempts[len(it.Attempts)-1].Deadline)
	}
	return it.State == intent.Ready && !it.Unvetted && !it.NotBefore.After(t.now) && t.flow(it.Tool).Stopped()
}

func (t *tx) equalCallsByCircumstance(it *record.Intent) (candidates []candidate, cutShort bool) {
	keys := callKeys(record.OverdueKey, it)
	if t.flow(it.Tool).Stopped() {
		keys = append(keys, callKeys(record.WaitingKey, it)...)
	}
	t.need(keys...)
	for _, other := range t.snap.Intents.All() {
		if other.ID == it.ID || !it.IsEqualCall(other) {
			continue
		}
		if other := cmp.Or(t.out.Intents.Get(other.ID), other); t.inQuestionByCircumstance(other) {
			candidates = append(candidates, candidate{dedupe.Holder{Intent: other.ID, Since: other.TwinOrder()}, true})
		}
	}
	return candidates, slices.ContainsFunc(keys, t.snap.HasMoreWaiting)
}

// confirmTwin returns a candidate's record, if that shows it to be a twin. Reading
// the record takes its lock, so the twin cannot end unseen in the meantime.
func (t *tx) confirmTwin(it *record.Intent, c candidate) *record.Intent {
	twin := t.intent(c.Intent)
	switch {
	case twin == nil:
		return nil
	case c.byCircumstance && !t.inQuestionByCircumstance(twin), !c.byCircumstance && !twin.Holds(c.Mark, t.asOf(it)):
		return nil
	case twin.Unvetted && passedGate(twin) && twin.Created.After(it.Created):
		return nil // It came later and has done nothing yet, so it is the one to give way.
	}
	return twin
}

// firstTwin is the first of the candidates that is a twin, or nil.
func (t *tx) firstTwin(it *record.Intent, candidates []candidate) (*record.Intent, candidate) {
	for i, c := range candidates {
		if i == 1 { // The first is nearly always a twin. If it is not, the others are loaded together.
			t.needCandidates(candidates)
		}
		if twin := t.confirmTwin(it, c); twin != nil {
			return twin, c
		}
	}
	return nil, candidate{}
}

// allTwins lists those of the candidates that are twins, each once.
func (t *tx) allTwins(it *record.Intent, candidates []candidate) (twins []*record.Intent) {
	t.needCandidates(candidates)
	for _, c := range candidates {
		if twin := t.confirmTwin(it, c); twin != nil && !slices.Contains(twins, twin) {
			twins = append(twins, twin)
		}
	}
	return twins
}

func (t *tx) needCandidates(candidates []candidate) {
	holders := make([]dedupe.Holder, len(candidates))
	for i, c := range candidates {
		holders[i] = c.Holder
	}
	t.needIntents(holders)
}

// twinsInQuestion lists the twins that were in question when an intent was sent, or have been since.
func (t *tx) twinsInQuestion(it *record.Intent, candidates []candidate) []*record.Intent {
	marks := append(it.EqualInQuestionMarks(), under(record.InQuestionUnder, t.vettingOf(it).searchMarks)...)
	inQuestion, _ := t.candidatesHolding(it, marks)
	// A twin that is unfinished may be in question by circumstance, even under another tool of the group.
	for _, c := range candidates {
		if c.Until.IsZero() {
			inQuestion = append(inQuestion, candidate{c.Holder, true})
		}
	}
	return t.allTwins(it, inQuestion)
}

// isMeantRepeat reports whether an intent asks for a second effect after its newest twin.
func (t *tx) isMeantRepeat(it, newest *record.Intent) bool {
	if it.RepeatOf == newest.ID || it.IsUndo() { // Each undo takes back an effect of its own.
		return true
	}
	// A plan that lists an effect twice means it twice. A resume means that only if its step did as planned.
	p := t.planOf(it.ID)
	if p == nil || intent.Root(newest.ID) != p.ID || newest.IsUndo() {
		return false
	}
	i, _ := locateTry(record.ReadProgress(p, t.intent), it.ID)
	planned := t.intent(intent.StepID(p.ID, p.Spec.Steps[i].Name, 1))
	return planned.IsEqualCall(it) || slices.ContainsFunc(planned.Marks, func(mark dedupe.Mark) bool { return slices.Contains(it.Marks, mark) })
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

// checkDenials asks for an approval if a person has denied a twin of the intent. Otherwise
// an agent could get round a denial by asking for a little less than the rule's threshold.
func (t *tx) checkDenials(it *record.Intent, local *tool.Tool) *record.ApprovalNeed {
	candidates, _ := t.candidatesHolding(it, under(record.DeniedUnder, it.Marks))
	if len(candidates) == 0 {
		return nil
	}
	need := &record.ApprovalNeed{For: record.ForDenial, Role: local.Policy.Owner.Role, Why: fmt.Sprintf("%q asked for the same effect, and a person denied it", candidates[0].Intent)}
	if denied := t.intent(candidates[0].Intent); denied != nil {
		need.Role = cmp.Or(denied.DeniedByRole, need.Role)
	}
	if rule := local.Policy.Approval; rule != nil { // This approval also counts for the rule.
		need.ValidFor = rule.ValidFor
	}
	return need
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
