package rules

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A Plan is the record of a plan. How far it has come is read from its steps' intents.
type Plan struct {
	ID, Agent        string
	State            intent.PlanState
	Version          int
	Created, Updated time.Time
	// Raw is the message as submitted, and Spec what it says.
	Raw  []byte
	Spec *intent.Plan
	PlanFacts
}

// PlanFacts is the part of a plan that is stored as JSON.
type PlanFacts struct {
	UndoRequested bool            `json:"undo_requested,omitempty"`
	GivenUp       bool            `json:"given_up,omitempty"`
	Resumes       int             `json:"resumes,omitempty"`
	Error         *intent.Failure `json:"error,omitempty"`
	Cases         []Case          `json:"cases,omitempty"`
	Trace         string          `json:"trace,omitempty"`
}

func toolsOf(spec *intent.Plan) []string {
	var names []string
	for _, step := range spec.Steps {
		names = append(names, step.Tool)
	}
	return names
}

func (t *tx) editingPlan(id string) *Plan {
	if i := slices.IndexFunc(t.out.Plans, func(p *Plan) bool { return p.ID == id }); i >= 0 {
		return t.out.Plans[i]
	}
	return nil
}

// plan reads a plan, or returns nil if there is none.
func (t *tx) plan(id string) *Plan {
	if p := t.editingPlan(id); p != nil {
		return p
	}
	t.need(familyKey(id))
	return t.snap.Plans[id]
}

func (t *tx) editPlan(p *Plan) *Plan {
	if next := t.editingPlan(p.ID); next != nil {
		return next
	}
	next := *p
	next.Cases, next.Version, next.Updated = slices.Clone(p.Cases), p.Version+1, t.now
	t.out.Plans = append(t.out.Plans, &next)
	return &next
}

// planOf returns the plan of which an id is a step or a step's undo, or nil.
func (t *tx) planOf(id string) *Plan {
	if root := intent.Root(id); root != id {
		return t.plan(root)
	}
	return nil
}

// admitPlan checks every step's tool and permission before the first runs.
func (t *tx) admitPlan(claim dedupe.Claim, spec *intent.Plan, raw []byte, trace string) *Plan {
	t.out.Claims = append(t.out.Claims, claim)
	p := t.editPlan(&Plan{ID: claim.ID, Agent: claim.Agent, State: intent.PlanRunning, Created: t.now, Raw: raw, Spec: spec})
	p.Trace = trace
	for _, step := range spec.Steps {
		if why := t.unusable(p.Agent, step.Tool, false); why != nil {
			p.GivenUp, p.Error = true, failure(why.Code, "step %q: %s", step.Name, why.Message)
			break
		}
	}
	t.advancePlan(p.ID)
	return p
}

// movePlan lets the plan that an intent belongs to, if any, react to it.
func (t *tx) movePlan(id string) {
	if p := t.planOf(id); p != nil {
		t.advancePlan(p.ID)
	}
}

// advancePlan makes a plan's moves until it has to wait.
func (t *tx) advancePlan(id string) {
	for {
		p := t.plan(id)
		progress := readProgress(p, t.intent)
		move := compensate.Next(progress.facts)
		switch move.Action {
		case compensate.Start:
			t.startStep(p, progress, move.Step, p.Spec.Steps[move.Step])
		case compensate.Cancel:
			t.cancel(progress.steps[move.Step], "", "its plan is being undone or ended")
		case compensate.Undo:
			t.requestUndo(progress.steps[move.Step], "", "its plan is being undone")
		default:
			t.restPlan(p, progress, move)
			return
		}
	}
}

// newDerived drafts a step or an undo. Its message is made up, for the dead stream.
func newDerived(agent string, in *intent.Intent) *Intent {
	raw, _ := json.Marshal(in) // its arguments are valid JSON
	return newIntent(agent, in, raw)
}

func newStep(agent string, spec *intent.Plan, step intent.Step, try int) *Intent {
	return newDerived(agent, &intent.Intent{
		ID: intent.StepID(spec.ID, step.Name, try), Tool: step.Tool, Args: step.Args, Run: spec.Run, Reason: clip(spec.Reason, maxEventReason),
	})
}

// draft is a try of step i. If its arguments cannot be built it keeps the step's own, and the error says why.
func (pr progress) draft(p *Plan, i int, step intent.Step, try int) (*Intent, error) {
	args, err := pr.args(p, i, step)
	if err == nil {
		step.Args = args
	}
	return newStep(p.Agent, p.Spec, step, try), err
}

// startStep begins the next try of step i.
func (t *tx) startStep(p *Plan, progress progress, i int, step intent.Step) {
	draft, err := progress.draft(p, i, step, progress.tries[i]+1)
	it := t.create(draft)
	if err != nil {
		t.fail(it, invalidArgs(err))
		return
	}
	t.enter(it)
}
