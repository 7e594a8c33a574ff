package rules

import (
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
)

// Admit records an intent or plan, or finds that its id is taken. Every door
// ends here. Its answer is an [Admission].
type Admit struct {
	// Slot is the tool for which the executor has reserved a slot, if any.
	Slot string
	// Announce says that the sender listens for events, and gets no other answer.
	Announce bool
	// Trace is a trace context, which the intent or plan keeps for its calls and events.
	Trace string

	claim dedupe.Claim
	plan  *intent.Plan
	raw   []byte
	draft *Intent
}

// An Admission is exactly one of an intent's view, a plan's view and a conflict.
type Admission struct {
	Intent   *intent.View
	Plan     *intent.PlanView
	Conflict *intent.Conflict
}

// NewAdmit does the work that needs no lock.
func NewAdmit(agent string, s intent.Submission) *Admit {
	if p := s.Plan; p != nil {
		return &Admit{plan: p, raw: s.Raw, claim: dedupe.Claim{ID: p.ID, Agent: agent, Run: p.Run, Fingerprint: dedupe.OfPlan(p)}}
	}
	draft := newIntent(agent, s.Intent, s.Raw)
	return &Admit{draft: draft, claim: draft.claim()}
}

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

// Keys implements [Command].
func (a *Admit) Keys(cfg *catalog.Catalog) []Key {
	keys := append(append(make([]Key, 0, 8), Key{ClaimKey, a.claim.ID}), slotKeys(cfg, a.Slot)...)
	if a.plan != nil {
		first := newStep(a.claim.Agent, a.plan, a.plan.Steps[0], 1)
		return append(append(keys, toolKeys(cfg, toolsOf(a.plan)...)...), vetKeys(cfg, first)...)
	}
	return append(keys, vetKeys(cfg, a.draft)...)
}

func (a *Admit) step(t *tx) (any, error) {
	t.slot = a.Slot
	id := a.claim.ID
	t.need(Key{ClaimKey, id})
	if earlier, taken := t.snap.Claims[id]; taken {
		return a.again(t, earlier), nil
	}
	if a.plan != nil {
		p := t.admitPlan(a.claim, a.plan, a.raw, a.Trace)
		return afterwards(func() any { return Admission{Plan: t.planView(p)} }), nil
	}
	it := t.create(a.draft)
	it.Trace = a.Trace
	t.enter(it)
	return afterwards(func() any { return Admission{Intent: t.view(it)} }), nil
}

// again answers a submission whose id is taken. It changes nothing.
func (a *Admit) again(t *tx, earlier dedupe.Claim) Admission {
	var answer Admission
	var event string
	var data any
	switch answer.Conflict = earlier.Conflict(a.Claim()); {
	case answer.Conflict != nil:
		event, data = intent.EventConflict, answer.Conflict
	case a.plan != nil:
		answer.Plan = PrunedPlanView(earlier)
		if p := t.plan(earlier.ID); p != nil {
			answer.Plan = t.planView(p)
		}
		answer.Plan.SeenBefore = true
		event, data = answer.Plan.State.Event(), BriefPlan(answer.Plan, maxEventResult)
	default:
		answer.Intent = PrunedView(earlier)
		if it := t.intent(earlier.ID); it != nil {
			answer.Intent = t.view(it)
		}
		answer.Intent.SeenBefore = true
		if announced(answer.Intent.State) {
			event, data = answer.Intent.State.Event(), Brief(answer.Intent, maxEventResult)
		}
	}
	if a.Announce && event != "" {
		t.emit(event, earlier.ID, a.claim.Agent, data)
	}
	return answer
}

// newIntent is an intent's record before its first step.
func newIntent(agent string, in *intent.Intent, raw []byte) *Intent {
	args := intent.NewArgs(in.Args)
	return &Intent{
		ID: in.ID, Agent: agent, Tool: in.Tool, Run: in.Run, Fingerprint: dedupe.OfCall(in.Tool, args),
		Payload: Payload{Raw: raw, Args: args, Reason: in.Reason},
		Facts:   Facts{RepeatOf: in.RepeatOf, NotBefore: in.NotBefore, ExpiresAt: in.ExpiresAt, Unvetted: true},
	}
}

func (it *Intent) claim() dedupe.Claim {
	return dedupe.Claim{ID: it.ID, Agent: it.Agent, Run: it.Run, Tool: it.Tool, Fingerprint: it.Fingerprint}
}

// create takes an id for good, whatever becomes of the intent.
func (t *tx) create(draft *Intent) *Intent {
	t.need(vetKeys(t.cfg, draft)...)
	it := t.edit(draft)
	it.Created, it.Trace = t.now, t.traceOf(intent.Root(it.ID))
	t.out.Claims = append(t.out.Claims, it.claim())
	return it
}

// enter makes the checks that any executor can make, and sets a new intent on its way.
func (t *tx) enter(it *Intent) {
	failure := t.unusable(it.Agent, it.Tool, it.isUndo())
	switch {
	case failure == nil && t.cfg.Tool(it.Tool) == nil && t.meetMinted(it):
	case failure == nil:
		t.advance(it)
	case failure.Code == intent.CodeUnknownTool && t.looping(it):
	default:
		t.fail(it, failure)
	}
}
