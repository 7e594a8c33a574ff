package rules

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

// lapseAfter is how long past an attempt's deadline its executor has to report.
const lapseAfter = 2 * time.Second

// advance works out an intent's state and timers from its facts, and begins an
// attempt or a lookup if one is due and the command has offered a slot.
func (t *tx) advance(it *Intent) {
	it.clearTimers()
	if !it.State.Final() && !it.Running() {
		s := t.spec(it.Tool)
		if move := t.next(it, s); move.Doubt {
			t.advanceInDoubt(it, s, move)
		} else {
			t.closeCases(it, "it is now certain that there was no effect", intent.CaseUnknownOutcome)
			t.advanceClear(it, s, move)
		}
	}
	if it.Running() {
		it.CheckAt = it.Attempts[len(it.Attempts)-1].Deadline.Add(lapseAfter)
	}
	if it.Undo == undoWanted {
		it.askAt(t.now)
	}
	t.markImport(it)
	t.remindOfFollowers(it)
}

func (it *Intent) clearTimers() {
	it.CallAt, it.AskAt, it.CheckAt = time.Time{}, time.Time{}, time.Time{}
}

// askAt calls on an executor that has the tool, for something other than an attempt.
func (it *Intent) askAt(at time.Time) { it.AskAt, it.CallAt = at, earliest(it.CallAt, at) }

// next asks the classifier. Without the tool it assumes that the request is
// unchanged, which can only make it wait for an executor that knows.
func (t *tx) next(it *Intent, s spec) classifier.Move {
	situation := classifier.Situation{Now: t.now, History: &it.History, Contract: s.Contract, NotBefore: latest(it.NotBefore, it.ResumeAt)}
	if n := len(it.Attempts); n > 0 && s.here == nil {
		situation.Digest = it.Attempts[n-1].Digest
	} else if n > 0 {
		situation.Digest = t.digest(it, s)
	}
	return classifier.Next(situation)
}

// digest is that of the request as it would be sent now, or zero if it cannot be built.
func (t *tx) digest(it *Intent, s spec) classifier.Digest {
	request, err := t.prepare(it, s.here)
	if err != nil {
		return classifier.Digest{}
	}
	return request.Digest()
}

// withdrawn says why the authorization will not stand at a time.
func (t *tx) withdrawn(it *Intent, at time.Time) *intent.Failure {
	switch {
	case it.Canceled:
		return failure(intent.CodeCanceled, "it was canceled")
	case !it.ExpiresAt.IsZero() && !at.Before(it.ExpiresAt):
		return failure(intent.CodeExpired, "it expired at %s, before it could take effect", stamp(it.ExpiresAt))
	case !it.isUndo() && !t.cfg.Permits(it.Agent, it.Tool):
		return notPermitted(it.Agent, it.Tool)
	}
	return nil
}

// advanceClear moves an intent that has certainly had no effect so far.
func (t *tx) advanceClear(it *Intent, s spec, move classifier.Move) {
	withdrawn := t.withdrawn(it, t.now)
	// Vetting comes before expiry, since a late copy of something done is a duplicate and no failure.
	if it.Unvetted && s.here != nil && move.Permit != nil && it.State != intent.Dead &&
		(withdrawn == nil || withdrawn.Code == intent.CodeExpired) && !t.vet(it, s.here) {
		return
	}
	switch {
	case move.End == classifier.Semantic:
		t.fail(it, failure(intent.CodeSemantic, "the provider refused it: %s", it.Words))
	case withdrawn != nil:
		t.fail(it, withdrawn)
	case it.State == intent.Dead: // only a replay revives it
	case move.End == classifier.Fatal:
		t.die(it, failure(intent.CodeFatal, "the tool's set-up is wrong; mend it, then replay: %s", it.Words))
	case move.Permit == nil:
		t.die(it, failure(intent.CodeExhausted, "%s; replay it once the provider works again: %s", move.Why, it.Words))
	case t.hold(it, s, move.Permit):
	default:
		t.attemptOrWait(it, s, move.Permit)
	}
	if !it.State.Final() {
		it.CheckAt = earliest(it.CheckAt, it.ExpiresAt)
	}
}

func (t *tx) attemptOrWait(it *Intent, s spec, permit *classifier.Permit) {
	behind := t.awaitsTurn(it)
	if !behind && !permit.At.After(t.now) && t.mayAttempt(s) {
		if err := t.beginAttempt(it, s, permit); err != nil {
			t.fail(it, invalidArgs(err))
		}
		return
	}
	t.setState(it, intent.Ready)
	switch {
	case it.Unvetted && !it.Imported():
		it.askAt(it.Created)
	case !behind:
		it.CallAt = latest(it.Created, permit.At)
	}
}

// fail ends an intent that has had no effect. An import is left dead instead
// if it cannot pass vetting, since only its owner may write it off.
func (t *tx) fail(it *Intent, why *intent.Failure) {
	if it.Imported() && it.Unvetted && (why.Code == intent.CodeInvalidArgs || why.Code == intent.CodeNotPermitted) {
		t.die(it, failure(intent.CodeFatal, "%s", why.Message))
		return
	}
	t.end(it, intent.Failed)
	it.Error = why
}

func (t *tx) die(it *Intent, why *intent.Failure) {
	t.setState(it, intent.Dead)
	it.Error = why
	it.clearTimers()
	it.CheckAt = it.ExpiresAt
	t.closeGates(it, "the intent is dead")
}

// end makes an intent final, and closes the cases that waited for that.
func (t *tx) end(it *Intent, state intent.State) {
	t.setState(it, state)
	it.clearTimers()
	t.closeGates(it, "the intent has "+string(state))
	t.closeCases(it, "the intent has "+string(state), intent.CaseUnknownOutcome)
}
