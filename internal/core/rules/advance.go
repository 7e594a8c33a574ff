package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// advance works out what follows from an intent's facts: its state, its timers, its
// cases, and whether a call begins. It is safe to call at any time.
//
// An intent that is final, or has an attempt under way, only gets its timers. For any
// other, the classifier says whether an earlier attempt may have taken effect,
// and whether another attempt has a warrant. The two cases then part:
// advanceWithNoEffect may end the intent, and advanceInDoubt never does. Either
// takes a warranted attempt to the gate, begins it if the gate allows and the step
// has a slot, and otherwise sets a timer or opens a case.
func (t *tx) advance(it *record.Intent) {
	t.applyEarlyEvents(it)
	it.ClearTimers()
	if !it.State.Final() && !it.Running() {
		s := t.spec(it.Tool)
		if it.Unmarked && s.localTool != nil { // An import must be found as a twin even if it is never attempted.
			t.identify(it, s.localTool)
		}
		t.keepReplayRate(it, s)
		if move := t.nextMove(it, s); move.Doubt {
			t.advanceInDoubt(it, s, move)
		} else {
			t.advanceWithNoEffect(it, s, move)
		}
	}

	// These timers do not depend on which way the intent went.
	if it.Running() {
		it.CheckAt = t.lostAt(it)
	}
	if it.Undo == record.UndoWanted {
		setAskAt(it, t.now)
	}
	t.askForImportsMarks(it)
	t.keepWatch(it)
	if it.HasUndeliveredUpdate() {
		it.CheckAt = t.now
	}
}

// setAskAt schedules work that needs the tool and is no attempt: a lookup, vetting, the start of an undo, or the marks of an import.
func setAskAt(it *record.Intent, at time.Time) {
	it.AskAt = record.Earliest(it.AskAt, at)
	it.CallAt = record.Earliest(it.CallAt, at)
}

// nextMove asks the classifier what may happen next. An executor that lacks the tool assumes that the
// request is unchanged. That is safe, because it can only set a timer for an executor that knows.
func (t *tx) nextMove(it *record.Intent, s spec) classifier.Move {
	situation := classifier.Situation{Now: t.now, Skew: t.skew, History: &it.History, Contract: s.Contract, NotBefore: record.Latest(it.NotBefore, it.ResumeAt)}
	if n := len(it.Attempts); n > 0 && s.localTool == nil {
		situation.Digest = it.Attempts[n-1].Digest
	} else if n > 0 {
		situation.Digest = t.digest(it, s.localTool)
	}
	return classifier.Next(situation)
}

// advanceWithNoEffect moves an intent that has certainly had no effect so far.
func (t *tx) advanceWithNoEffect(it *record.Intent, s spec, move classifier.Move) {
	t.closeCasesOfKind(it, intent.CaseUnknownOutcome, "it is now certain that there was no effect")
	isHeld := slices.ContainsFunc(it.Cases, asksForApproval)
	switch unauthorized := t.checkAuthorization(it, t.now); {
	case move.End == classifier.Semantic:
		t.fail(it, failure(intent.CodeSemantic, "the provider refused it: %s", it.LastProviderMessage))
	case move.Permit != nil && it.State != intent.Dead && !isHeld:
		t.goThroughGate(it, s, move.Permit)
	case unauthorized != nil && unauthorized.Code != intent.CodeNotPermitted: // A missing grant matters only at the gate.
		t.fail(it, unauthorized)
	case it.State == intent.Dead: // It stays dead until an operator replays it.
	case move.End == classifier.Fatal:
		t.makeDead(it, failure(intent.CodeFatal, "the tool's set-up is wrong; mend it, then replay: %s", it.LastProviderMessage))
	case move.Permit == nil:
		t.makeDead(it, failure(intent.CodeExhausted, "%s; replay it once the provider works again: %s", move.Why, it.LastProviderMessage))
	}
	if !it.State.Final() {
		it.CheckAt = record.Earliest(it.CheckAt, it.ExpiresAt)
	}
}

// goThroughGate acts on the gate's ruling for an intent that has a warrant, and has had no effect.
func (t *tx) goThroughGate(it *record.Intent, s spec, permit *classifier.Permit) {
	if it.Unvetted && s.localTool != nil {
		t.identify(it, s.localTool)
	}
	r := t.gate(it, s, permit, t.now, !permit.At.After(t.now) && t.canAttemptNow(s))
	t.recordRuling(it, r)
	switch {
	case r.refusal != nil && r.refusal.Code == intent.CodeNotPermitted:
		// It was admitted under a grant. This executor cannot tell whether that was revoked, or has yet to reach it.
		t.makeDead(it, failure(intent.CodeFatal, "%s, on every executor, and then replay", r.refusal.Message))
	case r.refusal != nil:
		t.fail(it, r.refusal)
	case r.duplicateOf != nil:
		t.endAsDuplicate(it, t.intent(r.duplicateOf.ID))
	case r.awaitsUndoOf != "":
		t.awaitUndo(it, r.awaitsUndoOf)
	case r.unmarkedImport != nil:
		t.markImport(*r.unmarkedImport)
		t.joinLine(it)
		t.setState(it, intent.Ready)
		setAskAt(it, it.Created)
	case r.awaitsOriginal:
		t.joinLine(it)
		t.judgeAgainLater(it)
	case r.need != nil:
		t.holdForApproval(it, s, r.need)
	default:
		t.attemptOrWait(it, s, permit, r)
	}
}

// awaitUndo has an intent wait until its twin's undo is settled.
func (t *tx) awaitUndo(it *record.Intent, twin string) {
	if it.State != intent.Ready {
		t.note(it.ID, record.Note{Kind: record.NoteAwaitsUndo, About: twin})
	}
	t.leaveLine(it) // The undo may be in the same line.
	t.judgeAgainLater(it)
}

// judgeAgainLater brings an intent back to the gate, at gaps that grow.
func (t *tx) judgeAgainLater(it *record.Intent) {
	const shortestGap, longestGap = 250 * time.Millisecond, 5 * time.Minute
	t.setState(it, intent.Ready)
	setAskAt(it, t.now.Add(min(max(t.now.Sub(it.Created)/2, shortestGap), longestGap)))
}

// attemptOrWait begins the attempt of an intent that nothing stands in the way of, or sets its timer.
func (t *tx) attemptOrWait(it *record.Intent, s spec, permit *classifier.Permit, r ruling) {
	t.joinLine(it)
	if r.mayBegin && !it.Behind {
		if err := t.beginAttempt(it, s, permit, r); err != nil {
			t.fail(it, invalidArgs(err))
		}
		return
	}
	if it.State != intent.Ready && t.isStopped(it.Agent) {
		t.note(it.ID, record.Note{Kind: record.NoteAgentStopped})
	}
	t.setState(it, intent.Ready)
	switch {
	case it.Unvetted && !it.Imported():
		setAskAt(it, it.Created) // Vetting is due at once, even while the tool is stopped.
	case !it.Behind:
		it.CallAt = record.Latest(it.Created, permit.At)
	}
}

// advanceInDoubt moves an intent that may have had its effect. Nothing here
// ends it: it gets an attempt that has a warrant, a lookup, or a person.
func (t *tx) advanceInDoubt(it *record.Intent, s spec, move classifier.Move) {
	t.closeApprovalCases(it, "an earlier attempt may have taken effect")
	t.recordOverwrite(it, it.LastAttempt().Ended)
	t.addKeyMark(it, s) // Its attempts may be older than the tool's webhook.
	imminent := move.Permit != nil && !move.AskFirst && !move.Permit.At.After(t.now) && t.canAttemptNow(s)
	permit, r, whyNot := t.gatedPermit(it, s, move, imminent)
	if permit != nil && r.mayBegin {
		err := t.beginAttempt(it, s, permit, r)
		if err == nil {
			return
		}
		permit, whyNot = nil, invalidArgs(err).Message
	}
	if t.due(move.LookupAt) && t.canLookUpNow(s) {
		t.beginLookup(it, s)
		move.LookupAt = it.Asked.At // Another lookup is due then, if this one is lost.
		move.AskFirst = true
	}

	if it.Pending {
		t.setState(it, intent.Pending)
		move.EscalateAt = record.Latest(move.EscalateAt, it.LastAttempt().Ended.Add(s.Owner.ReviewWithin))
		if !t.due(move.EscalateAt) && !t.wasPending(it) {
			t.closeCasesOfKind(it, intent.CaseUnknownOutcome, "the provider says that it is working on it")
		}
	} else {
		t.setState(it, intent.Unknown)
	}
	setAskAt(it, move.LookupAt)
	switch {
	case permit != nil:
		if !move.AskFirst {
			it.CallAt = record.Earliest(it.CallAt, record.Latest(permit.At, it.Created))
		}
		if !permit.Until.IsZero() { // If no slot comes before the permit ends, a person may be needed.
			it.CheckAt = permit.Until.Add(time.Millisecond)
		}
		if permit.Overtime {
			t.openOvertimeCase(it, s)
		}
	case it.Unmarked && !t.isAbandoned(s): // Its case must name its twin, and only an executor with the tool can find that.
	case t.due(move.EscalateAt):
		t.askOwnerForOutcome(it, s, whyNot)
	case !it.HasOpenCase(intent.CaseUnknownOutcome):
		it.CheckAt = move.EscalateAt
	}
}

// gatedPermit takes a move's permit to the gate, and narrows it to the time
// for which the gate's ruling holds. If the gate stands in the way, it says why instead.
func (t *tx) gatedPermit(it *record.Intent, s spec, move classifier.Move, imminent bool) (_ *classifier.Permit, r ruling, whyNot string) {
	if move.Permit == nil {
		return nil, r, move.Why
	}
	permit := *move.Permit
	r = t.gate(it, s, &permit, record.Latest(t.now, permit.At), imminent)
	if !r.passes() {
		return nil, r, r.why(it)
	}
	permit.Until = record.Earliest(permit.Until, r.until)
	return &permit, r, ""
}

// wasPending reports whether an intent was pending before this step.
func (t *tx) wasPending(it *record.Intent) bool {
	before := t.snap.Intents.Get(it.ID)
	return before != nil && before.Pending
}

// openOvertimeCase tells the owner that the provider stays busy with the key. The case stays open through the attempts that say nothing.
func (t *tx) openOvertimeCase(it *record.Intent, s spec) {
	if it.HasOpenCase(intent.CaseUnknownOutcome) {
		return
	}
	c := t.newCase(intent.CaseUnknownOutcome, it.ID, it.Agent, s, intent.Happened, intent.NotHappened)
	c.Summary = fmt.Sprintf("%s may or may not have taken effect for %q: the provider keeps answering 409 under its key (%s). "+
		"Semel asks again while the key lives, so this may close by itself. If you know the outcome, say whether it happened.%s",
		it.Tool, it.ID, it.LastProviderMessage, t.mentionTwin(it, s.localTool))
	t.openCaseOn(it, c)
}

// closeOvertimeCase is for an attempt that may have changed something. A decision that rests on what a person saw before it must not count.
func (t *tx) closeOvertimeCase(it *record.Intent) {
	t.closeCasesOfKind(it, intent.CaseUnknownOutcome, "a later attempt has ended in another way")
}

// askOwnerForOutcome opens the case that says that Semel cannot find out by itself.
func (t *tx) askOwnerForOutcome(it *record.Intent, s spec, why string) {
	if it.HasOpenCase(intent.CaseUnknownOutcome) {
		return
	}
	c := t.newCase(intent.CaseUnknownOutcome, it.ID, it.Agent, s, intent.Happened, intent.NotHappened)
	c.Summary = fmt.Sprintf("%s may or may not have taken effect for %q (%s). It will not be sent again, because %s. Look at the provider's records, and say whether it happened.%s",
		it.Tool, it.ID, it.LastProviderMessage, why, t.mentionTwin(it, s.localTool))
	t.openCaseOn(it, c)
}
