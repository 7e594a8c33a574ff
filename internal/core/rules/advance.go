package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// advance works out an intent's state and timers from its facts. Commands only
// record facts, and then call it. It is safe to call at any time.
//
// An intent that is final, or has an attempt under way, keeps its state. For any
// other, the classifier says whether an earlier attempt may have taken effect,
// and whether another attempt has a warrant. The two cases then part:
// advanceWithNoEffect may end the intent, and advanceInDoubt never does. Either
// begins a call if one is due and the step has a slot, and otherwise sets a timer
// or opens a case.
func (t *tx) advance(it *record.Intent) {
	it.ClearTimers()
	if !it.State.Final() && !it.Running() {
		s := t.spec(it.Tool)
		if move := t.nextMove(it, s); move.Doubt {
			t.advanceInDoubt(it, s, move)
		} else {
			t.advanceWithNoEffect(it, s, move)
		}
	}

	// These timers do not depend on which way the intent went.
	if it.Running() {
		it.CheckAt = it.Attempts[len(it.Attempts)-1].Deadline.Add(record.ReportWithin)
	}
	if it.Undo == record.UndoWanted {
		setAskAt(it, t.now)
	}
	t.markImport(it)
	if it.HasUndeliveredUpdate() {
		it.CheckAt = t.now
	}
}

// setAskAt calls on an executor that has the tool, for something other than an attempt.
func setAskAt(it *record.Intent, at time.Time) {
	it.AskAt = at
	it.CallAt = record.Earliest(it.CallAt, at)
}

// nextMove asks the classifier what may happen next. An executor that lacks the tool assumes that the
// request is unchanged. That is safe, because it can only set a timer for an executor that knows.
func (t *tx) nextMove(it *record.Intent, s spec) classifier.Move {
	situation := classifier.Situation{Now: t.now, History: &it.History, Contract: s.Contract, NotBefore: record.Latest(it.NotBefore, it.ResumeAt)}
	if n := len(it.Attempts); n > 0 && s.localTool == nil {
		situation.Digest = it.Attempts[n-1].Digest
	} else if n > 0 {
		situation.Digest = t.digest(it, s.localTool)
	}
	return classifier.Next(situation)
}

// checkAuthorization says why an intent may not be attempted at a time: it is
// canceled or expired, or its agent has lost the tool. It returns nil if it may.
func (t *tx) checkAuthorization(it *record.Intent, at time.Time) *intent.Failure {
	switch {
	case it.Canceled:
		return failure(intent.CodeCanceled, "it was canceled")
	case record.IsDue(it.ExpiresAt, at):
		return failure(intent.CodeExpired, "it expired at %s, before it could take effect", view.Stamp(it.ExpiresAt))
	case !it.IsUndo() && !t.catalog.Permits(it.Agent, it.Tool):
		return notPermitted(it.Agent, it.Tool)
	}
	return nil
}

// advanceWithNoEffect moves an intent that has certainly had no effect so far.
func (t *tx) advanceWithNoEffect(it *record.Intent, s spec, move classifier.Move) {
	t.closeCasesOfKind(it, intent.CaseUnknownOutcome, "it is now certain that there was no effect")
	unauthorized := t.checkAuthorization(it, t.now)

	// An expired intent is vetted too, since a late copy of something done is a duplicate and no failure.
	canVet := s.localTool != nil && move.Permit != nil && it.State != intent.Dead
	if it.Unvetted && canVet && (unauthorized == nil || unauthorized.Code == intent.CodeExpired) {
		t.vet(it, s.localTool)
		if it.State.Final() || it.State == intent.Dead {
			return
		}
	}

	switch {
	case move.End == classifier.Semantic:
		t.fail(it, failure(intent.CodeSemantic, "the provider refused it: %s", it.LastProviderMessage))
	case unauthorized != nil:
		t.fail(it, unauthorized)
	case it.State == intent.Dead: // It stays dead until an operator replays it.
	case move.End == classifier.Fatal:
		t.makeDead(it, failure(intent.CodeFatal, "the tool's set-up is wrong; mend it, then replay: %s", it.LastProviderMessage))
	case move.Permit == nil:
		t.makeDead(it, failure(intent.CodeExhausted, "%s; replay it once the provider works again: %s", move.Why, it.LastProviderMessage))
	default:
		t.holdOrAttempt(it, s, move.Permit)
	}
	if !it.State.Final() {
		it.CheckAt = record.Earliest(it.CheckAt, it.ExpiresAt)
	}
}

// holdOrAttempt takes an intent that has a warrant as far as it can go: to a person, to its attempt, or to waiting.
func (t *tx) holdOrAttempt(it *record.Intent, s spec, permit *classifier.Permit) {
	if slices.ContainsFunc(it.Cases, asksForApproval) {
		return // It is held already.
	}
	if need := t.nextApprovalNeed(it, s, permit); need != nil {
		t.holdForApproval(it, s, need)
		return
	}
	t.joinLine(it)
	if !it.Behind && !permit.At.After(t.now) && t.canAttemptNow(s) {
		if err := t.beginAttempt(it, s, permit); err != nil {
			t.fail(it, invalidArgs(err))
		}
		return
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
	permit, whyNot := t.authorizedPermit(it, s, move)
	if permit != nil && !move.AskFirst && !permit.At.After(t.now) && t.canAttemptNow(s) {
		err := t.beginAttempt(it, s, permit)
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
	case t.due(move.EscalateAt):
		t.askOwnerForOutcome(it, s, whyNot)
	case !it.HasOpenCase(intent.CaseUnknownOutcome):
		it.CheckAt = move.EscalateAt
	}
}

// authorizedPermit narrows a move's permit to the time in which the intent stays
// authorized and approved. If there is no such time, it says why.
func (t *tx) authorizedPermit(it *record.Intent, s spec, move classifier.Move) (_ *classifier.Permit, whyNot string) {
	if move.Permit == nil {
		return nil, move.Why
	}
	permit := *move.Permit
	at := record.Latest(t.now, permit.At)
	if unauthorized := t.checkAuthorization(it, at); unauthorized != nil {
		if unauthorized.Code == intent.CodeExpired {
			return nil, fmt.Sprintf("no attempt may start after %s", view.Stamp(it.ExpiresAt))
		}
		return nil, unauthorized.Message
	}
	need, approvedUntil := t.checkApprovalRule(it, s, at)
	if need != nil {
		return nil, "it has no approval that would still be valid"
	}
	permit.Until = record.Earliest(permit.Until, it.ExpiresAt, approvedUntil)
	return &permit, ""
}

// askOwnerForOutcome opens the case that says that Semel cannot find out by itself.
func (t *tx) askOwnerForOutcome(it *record.Intent, s spec, why string) {
	if it.HasOpenCase(intent.CaseUnknownOutcome) {
		return
	}
	c := t.newCase(intent.CaseUnknownOutcome, it.ID, it.Agent, s, intent.Happened, intent.NotHappened)
	c.Summary = fmt.Sprintf("%s may or may not have taken effect for %q (%s). It will not be sent again, because %s. Look at the provider's records, and say whether it happened.",
		it.Tool, it.ID, it.LastProviderMessage, why)
	t.openCaseOn(it, c)
}
