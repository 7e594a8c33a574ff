package rules

import (
	"fmt"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

func failure(code intent.Code, format string, args ...any) *intent.Failure {
	return &intent.Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalidArgs(err error) *intent.Failure {
	return failure(intent.CodeInvalidArgs, "the arguments cannot be used: %s", view.Clip(err.Error(), 2000))
}

// setState is the only place where an intent's state changes.
func (t *tx) setState(it *record.Intent, state intent.State) {
	if it.State != state {
		t.stateChanges = append(t.stateChanges, stateChange{it, it.State})
		it.State = state
		it.Error = nil
		if state == intent.Unknown || state == intent.Pending || state == intent.Dead {
			it.Questioned = true
		}
	}
	if state.Final() || state == intent.Held || state == intent.Dead {
		t.leaveLine(it)
		it.GaveBack = len(it.Spends) > 0 && state != intent.Succeeded
	}
	if state == intent.Dead { // A replay may come at any time, and must fit the budgets then.
		it.MayExceed = nil
	}
}

// end makes an intent final, and closes the cases that waited for that.
func (t *tx) end(it *record.Intent, state intent.State) {
	t.setState(it, state)
	it.ClearTimers()
	t.closeApprovalCases(it, "the intent has "+string(state))
	t.closeCasesOfKind(it, intent.CaseUnknownOutcome, "the intent has "+string(state))
}

// succeed ends an intent on evidence of its effect. A final state stays as it is.
func (t *tx) succeed(it *record.Intent, outcome tool.Outcome) {
	if it.State.Final() {
		return
	}
	if t.inQuestionByCircumstance(it) { // A copy that was sent meanwhile may still be queued.
		it.Questioned = true
	}
	t.end(it, intent.Succeeded)
	if !it.SucceededAt().Equal(t.now) { // An intent that a prompt reply ends stores nothing more.
		it.SettledAt = t.now
	}
	it.Result, it.Truncated, it.Scrubbed = outcome.Result, outcome.Truncated, outcome.Scrubbed
	t.settleSpends(it)
	it.Pending = false
	it.LastProviderMessage = ""
	setReference(it, outcome.Reference)
	if it.Questioned {
		it.QuestionedUntil = t.now
	}
	if len(it.Marks)+len(it.GeneratedIDMarks) > 0 {
		it.TwinUntil = t.now.Add(it.TwinFor)
	}
	t.recordOverwrite(it, t.now)
}

// fail ends an intent that has had no effect. An import that cannot pass vetting
// is left dead instead, since only its owner may write it off.
func (t *tx) fail(it *record.Intent, why *intent.Failure) {
	if it.Imported() && it.Unvetted && why.Code == intent.CodeInvalidArgs {
		t.makeDead(it, failure(intent.CodeFatal, "%s", why.Message))
		return
	}
	t.end(it, intent.Failed)
	it.Error = why
	if why.Code == intent.CodeLoop {
		t.reportLoop(it)
	}
}

// makeDead sets aside an intent that has had no effect, until an operator replays or discards it.
func (t *tx) makeDead(it *record.Intent, why *intent.Failure) {
	t.setState(it, intent.Dead)
	it.Error = why
	it.ClearTimers()
	it.CheckAt = it.ExpiresAt
	t.closeApprovalCases(it, "the intent is dead")
}

// setReference keeps a reference only if it can be stored and searched for.
// Any other must not fail the write that follows an effect.
func setReference(it *record.Intent, reference string) {
	if intent.CheckID(reference) == nil {
		it.Reference = reference
	}
}
