package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// A ruling is the gate's answer. At most one of its first six fields is set. If none is, nothing stands in the way so far.
type ruling struct {
	// refusal says why the intent may not be attempted. Only a missing grant can be mended.
	refusal *intent.Failure
	// duplicateOf is the twin that stands for its effect.
	duplicateOf *record.Intent
	// awaitsUndoOf names a twin that is being undone. The intent is judged again once that is settled.
	awaitsUndoOf string
	// unmarkedImport may be a twin, but cannot be found as one yet. The intent is judged again once that has its marks.
	unmarkedImport *dedupe.Holder
	// awaitsOriginal says that the intent which it repeats has yet to be vetted. It is judged again after that.
	awaitsOriginal bool
	// need is the approval that it lacks.
	need *record.ApprovalNeed

	// mayBegin is the only leave to begin an attempt. Nothing but the gate sets it.
	mayBegin bool
	// spends are what the attempt adds to the intent's.
	spends []record.Spend
	// until is when the intent expires or its approval lapses, whichever is first.
	until time.Time
	// vetted says that the intent has passed the checks that are made once. twins is what they found, to be recorded.
	vetted bool
	twins  twinFindings
}

func (r ruling) passes() bool {
	return r.refusal == nil && r.duplicateOf == nil && !r.postpones() && r.need == nil
}

// postpones reports whether the intent cannot be judged until another has moved on.
func (r ruling) postpones() bool {
	return r.awaitsUndoOf != "" || r.unmarkedImport != nil || r.awaitsOriginal
}

// why words what stands in an intent's way.
func (r ruling) why(it *record.Intent) string {
	switch {
	case r.refusal != nil && r.refusal.Code == intent.CodeExpired:
		return fmt.Sprintf("no attempt may start after %s", view.Stamp(it.ExpiresAt))
	case r.refusal != nil:
		return r.refusal.Message
	case r.duplicateOf != nil:
		return fmt.Sprintf("%q asks for the same effect", r.duplicateOf.ID)
	case r.awaitsUndoOf != "":
		return fmt.Sprintf("%q had the same effect, and is being undone", r.awaitsUndoOf)
	case r.unmarkedImport != nil:
		return fmt.Sprintf("the import %q may be its twin", r.unmarkedImport.Intent)
	case r.awaitsOriginal:
		return fmt.Sprintf("%q, which it repeats, has yet to be checked", it.RepeatOf)
	case r.need.For == record.ForRule:
		return "it has no approval that would still be valid"
	}
	return r.need.Why
}

// gate decides whether an intent that has a warrant may be attempted at a time. Every
// attempt passes it, whatever made the intent and whatever woke it. It changes nothing.
//
// With imminent set, the attempt would begin in this step. Only then does the gate look for
// twins that have appeared since the intent was vetted, and for room in its budgets. Only then
// does it give leave, and never while the intent's agent is stopped.
func (t *tx) gate(it *record.Intent, s spec, permit *classifier.Permit, at time.Time, imminent bool) (r ruling) {
	unauthorized := t.checkAuthorization(it, at)
	// An expired intent is still vetted, since a late copy of something done is a duplicate and no failure.
	if unauthorized != nil && (unauthorized.Code != intent.CodeExpired || !it.Unvetted) {
		return ruling{refusal: unauthorized}
	}

	if !it.InDoubt() && (it.Unvetted || imminent) {
		if unmarked := t.findUnmarkedImport(it.Tool); unmarked != nil {
			return ruling{unmarkedImport: unmarked}
		}
	}
	switch local := s.localTool; {
	case it.Unvetted && local == nil:
		// Vetting must wait for an executor that has the tool, and nobody is asked for an approval before that.
		if twin := t.twinByGeneratedID(it); twin != nil {
			return ruling{duplicateOf: twin}
		}
		return ruling{refusal: unauthorized}
	case it.Unvetted:
		if why := cmp.Or(t.checkLoop(it), t.checkArgs(it, local)); why != nil {
			return ruling{refusal: why}
		}
		if unauthorized == nil && t.repeatsUnvetted(it) {
			return ruling{awaitsOriginal: true}
		}
		r = t.judgeTwins(it, local)
		r.vetted = r.awaitsUndoOf == ""
	case imminent && local != nil:
		r = t.judgeLateTwins(it, local)
	}

	switch {
	case r.duplicateOf != nil:
		return r
	case unauthorized != nil:
		return ruling{refusal: unauthorized}
	case r.awaitsUndoOf != "":
		return r
	}
	// The twin that it repeats may have been denied since it was vetted.
	if r.vetted || imminent && s.localTool != nil && it.RepeatOf != "" && len(it.Attempts) == 0 {
		r.twins.needs = append(r.twins.needs, t.checkDenials(it, s.localTool)...)
	}
	approval := t.checkApprovals(it, s, r.twins.needs, permit, at)
	r.refusal, r.need, r.until = approval.refusal, approval.need, record.Earliest(it.ExpiresAt, approval.until)
	if !r.passes() || !imminent || s.localTool == nil || t.isStopped(it.Agent) {
		return r
	}
	// Budgets come last, since only an attempt that begins takes room in them.
	budgets := t.checkBudgets(it, s)
	r.refusal, r.need, r.spends = budgets.refusal, budgets.need, budgets.spends
	r.mayBegin = r.passes()
	return r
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

// checkArgs says why the tool cannot use an intent's arguments. It returns nil if it can.
func (t *tx) checkArgs(it *record.Intent, local *tool.Tool) *intent.Failure {
	if validate := local.Policy.Validate; validate != nil {
		q := question{function: "validate", owner: local, call: intent.Call{Agent: it.Agent, Args: it.Args}}
		if _, err := evaluate(t, q, func() (struct{}, error) { return struct{}{}, validate(q.call.Args) }); err != nil {
			return invalidArgs(err)
		}
	}
	_, err := t.prepare(it, local)
	if err := cmp.Or(err, t.vettingOf(it).err); err != nil {
		return invalidArgs(err)
	}
	return nil
}

// recordRuling adds what the gate has found to an intent's facts.
func (t *tx) recordRuling(it *record.Intent, r ruling) {
	if r.vetted {
		it.Unvetted = false
		it.SentAt = time.Time{}
	}
	it.Rank = record.Latest(it.Rank, r.twins.rank)
	it.ApprovalNeeds = append(slices.Clip(it.ApprovalNeeds), r.twins.needs...)
	it.KnownTwins = append(slices.Clip(it.KnownTwins), r.twins.known...)
	if r.twins.byCircumstance && !r.duplicateOf.Questioned {
		// Its agent is sending it again, and will not stop when the tool is resumed or the late reply comes.
		t.edit(r.duplicateOf).Questioned = true
	}
}
