package rules

import (
	"cmp"
	"fmt"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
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
	it.Result, it.Truncated, it.Scrubbed = outcome.Result, outcome.Truncated, outcome.Scrubbed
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

// Cancel stops an intent's attempts. If none can have taken effect, the intent
// fails. Otherwise its outcome is still sought. The answer is its view.
type Cancel struct {
	ID    string
	Actor access.Actor
	Note  string
}

// Keys implements [Request].
func (c Cancel) Keys(*catalog.Catalog) []record.Key { return []record.Key{intentKey(c.ID)} }

func (c Cancel) answer(t *tx) (*intent.View, error) {
	it, err := t.intentFor(c.Actor, c.ID, "cancel")
	if err := cmp.Or(err, access.CheckOptionalNote(c.Note)); err != nil {
		return nil, err
	}
	if !c.Actor.Operator && it.IsUndo() && !it.State.Final() && !t.onlyAgentWantsUndo(it) {
		return nil, access.Refuse(access.Forbidden, "an operator asked for the undo %q, so only the role %q may cancel it", it.ID, t.spec(it.Tool).Owner.Role)
	}
	if canCancel(it) {
		t.auditIntent(c.Actor, "cancel", it, c.Note, "it was "+string(it.State))
	}
	t.cancel(it, c.Actor.Name, c.Note)
	return t.finishAndView(c.ID), nil
}

func canCancel(it *record.Intent) bool { return !it.State.Final() && !it.Canceled }

func (t *tx) cancel(it *record.Intent, by, remark string) {
	if !canCancel(it) {
		return
	}
	it = t.edit(it)
	it.Canceled = true
	t.note(it.ID, record.Note{Kind: record.NoteCanceled, By: by, Remark: remark})
	t.advance(it)
}
