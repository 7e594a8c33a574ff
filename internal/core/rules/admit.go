package rules

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// Admit records an intent or plan, or finds that its id is taken. Every door ends here.
type Admit struct {
	// Announce says that the sender listens for events, and gets no other answer.
	Announce bool
	// Trace is a trace context, which the intent or plan keeps for its calls and events.
	Trace string
	// SentAt is when the message was sent, if it waited in a queue. Its twins are judged as of then.
	SentAt time.Time

	claim dedupe.Claim
	// A plan has plan and raw. An intent has draft. Keys works out firstStep for a plan, and the vetting of that or of the draft.
	plan      *intent.Plan
	raw       []byte
	draft     *record.Intent
	firstStep *record.Intent
	vetting   *vetting
}

// An Admission is exactly one of an intent's view, a plan's view and a conflict.
type Admission struct {
	Intent   *intent.View
	Plan     *intent.PlanView
	Conflict *intent.Conflict
}

// NewAdmit does the part of an admission that needs no lock.
func NewAdmit(agent string, s intent.Submission) *Admit {
	if p := s.Plan; p != nil {
		return &Admit{plan: p, raw: s.Raw, claim: dedupe.Claim{ID: p.ID, Agent: agent, Run: p.Run, Fingerprint: dedupe.OfPlan(p)}}
	}
	draft := newDraft(agent, s.Intent, s.Raw)
	return &Admit{draft: draft, claim: draft.Claim()}
}

// SetGeneratedID says that a door made up the intent's id, so a second copy of the
// call would come under another. An equal call by the same agent, with a generated
// id, is then a twin until this one is final, and for repeatWithin after its success.
func (a *Admit) SetGeneratedID(repeatWithin time.Duration) { a.draft.RepeatWithin = repeatWithin }

// Agent is who has sent the submission.
func (a *Admit) Agent() string { return a.claim.Agent }

// FirstTool is the tool for which admission could use a slot.
func (a *Admit) FirstTool() string {
	if a.plan != nil {
		return a.plan.Steps[0].Tool
	}
	return a.draft.Tool
}

// Claim is what the submission's id would stand for. A plan has no arguments.
func (a *Admit) Claim() (dedupe.Claim, *intent.Args) {
	if a.plan != nil {
		return a.claim, nil
	}
	return a.claim, a.draft.Args
}

// Keys implements [Request].
func (a *Admit) Keys(cat *catalog.Catalog) []record.Key {
	keys := append(make([]record.Key, 0, 8), record.ClaimKey.Of(a.claim.ID))
	if a.plan == nil {
		a.draft.SentAt = a.SentAt
		a.vetting = newVetting(cat, a.draft)
		return append(keys, a.vetting.keys...)
	}
	for _, step := range a.plan.Steps {
		keys = append(keys, toolKeys(cat, step.Tool)...)
	}
	first := newStepDraft(a.claim.Agent, a.plan, a.plan.Steps[0], 1)
	first.SentAt = a.SentAt
	a.firstStep, a.vetting = first, newVetting(cat, first)
	return append(keys, a.vetting.keys...)
}

// evaluateAhead asks the tool all that the gate will ask about the intent, or about the plan's first step.
func (a *Admit) evaluateAhead(t *tx) {
	it := cmp.Or(a.draft, a.firstStep)
	a.lendVetting(t)
	t.ownAbout(it)
	if local := t.catalog.Tool(it.Tool); local != nil && t.catalog.Permits(it.Agent, it.Tool) && t.checkArgs(it, local) == nil {
		t.ruleNeed(it, spec{localTool: local})
	}
}

// lendVetting spares a step the vetting that Keys has worked out, unless the catalog has been swapped since.
func (a *Admit) lendVetting(t *tx) {
	if a.vetting != nil && a.vetting.catalog == t.catalog {
		t.vettings = append(t.vettings, a.vetting)
	}
}

func (a *Admit) answer(t *tx) (Admission, error) {
	id := a.claim.ID
	t.need(record.ClaimKey.Of(id))
	if earlier := t.snap.Claims.Get(id); earlier != nil {
		return a.answerTakenID(t, earlier), nil
	}
	a.lendVetting(t)
	if a.plan != nil {
		t.admitPlan(a)
		return Admission{Plan: t.finishAndViewPlan(id)}, nil
	}
	it := t.create(a.draft)
	it.Trace = a.Trace
	t.admit(it)
	return Admission{Intent: t.finishAndView(id)}, nil
}

// answerTakenID answers a submission whose id is taken. It changes no record.
func (a *Admit) answerTakenID(t *tx, earlier *record.Claim) Admission {
	announce := func(event string, data any) {
		if a.Announce {
			t.emit(event, earlier.ID, a.claim.Agent, data)
		}
	}
	if conflict := earlier.Conflict(a.Claim()); conflict != nil {
		announce(intent.EventConflict, conflict)
		return Admission{Conflict: conflict}
	}
	if a.plan != nil {
		v := view.PrunedPlan(earlier)
		if t.plan(earlier.ID) != nil {
			v = t.planView(earlier.ID)
		}
		v.SeenBefore = true
		announce(v.State.Event(), view.BriefPlan(v, view.MaxEventResult))
		return Admission{Plan: v}
	}
	v := view.PrunedIntent(earlier)
	if it := t.intent(earlier.ID); it != nil {
		v = t.view(it)
	}
	v.SeenBefore = true
	if hasEvent(v.State) {
		announce(v.State.Event(), view.Brief(v, view.MaxEventResult))
	}
	return Admission{Intent: v}
}

// newDraft is an intent's record before its first step.
func newDraft(agent string, in *intent.Intent, raw []byte) *record.Intent {
	args := intent.NewArgs(in.Args)
	return &record.Intent{
		ID: in.ID, Agent: agent, Tool: in.Tool, Run: in.Run, Fingerprint: dedupe.OfCall(in.Tool, args),
		Payload: record.Payload{Raw: raw, Args: args, Reason: in.Reason},
		Facts:   record.Facts{RepeatOf: in.RepeatOf, NotBefore: in.NotBefore, ExpiresAt: in.ExpiresAt, Unvetted: true},
	}
}

// newDerivedDraft drafts a step or an undo. No agent sent a message for it, so one is made up for the dead stream.
func newDerivedDraft(agent string, in *intent.Intent) *record.Intent {
	raw, _ := json.Marshal(in) // Its arguments are valid JSON.
	return newDraft(agent, in, raw)
}

// create records a draft. It takes the id for good, whatever becomes of the intent.
func (t *tx) create(draft *record.Intent) *record.Intent {
	t.need(t.vettingOf(draft).keys...)
	it := t.edit(draft)
	it.Created = t.now
	it.Trace = t.traceOf(intent.Root(it.ID))
	t.setAbout(it)
	t.out.Claims.Put(&record.Claim{Claim: it.Claim()})
	return it
}

// admit sets a new intent on its way, unless there is no tool that its agent may use for it.
func (t *tx) admit(it *record.Intent) {
	why := t.checkUsable(it.Agent, it.Tool, it.IsUndo())
	switch {
	case why == nil:
		if p := t.planOf(it.ID); p != nil && p.Doubted {
			t.addForgottenAttempt(it, "", "")
		}
		t.advance(it)
	case why.Code == intent.CodeUnknownTool:
		t.fail(it, cmp.Or(t.checkLoop(it), why))
	default:
		t.fail(it, why)
	}
}
