package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// A candidate may be a twin. Marks only find it, and its record decides.
type candidate struct {
	dedupe.Holder
	// byCircumstance says that it holds no mark, but is an equal call that is overdue or waits on a stopped tool.
	byCircumstance bool
	// byPlan says that it holds no mark, but is an equal call of the same plan, or of one from which that has borrowed.
	byPlan bool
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
	candidates = slices.Concat(holding, candidates, t.equalStepsOfPlans(it))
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
		for _, h := range t.otherLoadedHolders(mark, t.asOf(it), it.ID) {
			candidates = append(candidates, candidate{Holder: h})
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
// has passed its deadline, or it would go if only its tool or its agent were not stopped. It holds no mark for that,
// because no step may have run since the deadline, and because a pause would have to rewrite every intent.
func (t *tx) inQuestionByCircumstance(it *record.Intent) bool {
	if it.State == intent.Running {
		return t.due(it.LastAttempt().Deadline)
	}
	return it.State == intent.Ready && !it.Unvetted && !it.NotBefore.After(t.now) && (t.flow(it.Tool).Stopped() || t.isStopped(it.Agent))
}

func (t *tx) equalCallsByCircumstance(it *record.Intent) (candidates []candidate, cutShort bool) {
	keys := callKeys(record.OverdueKey, it)
	if t.flow(it.Tool).Stopped() || len(t.snap.StoppedAgents) > 0 {
		keys = append(keys, callKeys(record.WaitingKey, it)...)
	}
	t.need(keys...)
	for _, other := range t.snap.Intents.All() {
		if other.ID == it.ID || !it.IsEqualCall(other) {
			continue
		}
		if other := cmp.Or(t.out.Intents.Get(other.ID), other); t.inQuestionByCircumstance(other) {
			candidates = append(candidates, candidate{Holder: dedupe.Holder{Intent: other.ID, Since: other.TwinOrder()}, byCircumstance: true})
		}
	}
	return candidates, slices.ContainsFunc(keys, t.snap.HasMoreWaiting)
}

// equalStepsOfPlans lists the equal calls among the steps of an intent's plan, and of the plans from which
// that has borrowed. Those are one piece of work, whether or not they name a run.
func (t *tx) equalStepsOfPlans(it *record.Intent) (candidates []candidate) {
	own := t.planOf(it.ID)
	if own == nil || it.IsUndo() {
		return nil
	}
	t.needTwinsOfSteps(own)
	steps, read := record.ReadProgress(own, t.intent).Outcomes, []string{own.ID}
	for _, step := range steps {
		if step == nil || slices.Contains(read, intent.Root(step.ID)) {
			continue
		}
		read = append(read, intent.Root(step.ID))
		if lender := t.planOf(step.ID); lender != nil {
			steps = append(slices.Clip(steps), record.ReadProgress(lender, t.intent).Outcomes...)
		}
	}
	for _, step := range steps {
		if step != nil && step.ID != it.ID && step.IsEqualCall(it) && step.State != intent.Failed && step.Undo != record.UndoDone && !step.Unvetted {
			candidates = append(candidates, candidate{Holder: dedupe.Holder{Intent: step.ID, Since: step.TwinOrder()}, byPlan: true})
		}
	}
	return candidates
}

// confirmTwin returns a candidate's record, if that shows it to be a twin. Reading
// the record takes its lock, so the twin cannot end unseen in the meantime.
func (t *tx) confirmTwin(it *record.Intent, c candidate) *record.Intent {
	twin := t.intent(c.Intent)
	switch {
	case twin == nil, c.byPlan:
		return twin
	case c.byCircumstance && !t.inQuestionByCircumstance(twin), !c.byCircumstance && !twin.Holds(c.Mark, t.asOf(it)):
		return nil
	case hasMetBefore(it, twin):
		return nil
	case twin.Unvetted && twin.Amendment == nil && passedGate(twin) && twin.Created.After(it.Created) && sharesMark(it, twin):
		return nil // It came later, has done nothing yet and is sure to find this one, so it is the one to give way.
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
	marks := append(it.EqualInQuestionMarks(), deriveMarks(record.InQuestionUnder, t.vettingOf(it).searchMarks)...)
	inQuestion, _ := t.candidatesHolding(it, marks)
	// A twin that is unfinished may be in question by circumstance, even under another tool of the group.
	for _, c := range candidates {
		if c.Until.IsZero() {
			inQuestion = append(inQuestion, candidate{Holder: c.Holder, byCircumstance: true})
		}
	}
	return t.allTwins(it, inQuestion)
}
