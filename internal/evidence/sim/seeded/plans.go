package seeded

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim/check"
)

// maxTries bounds how often a step is resumed.
const maxTries = 3

// A planSpec is a plan as its agent meant it.
type planSpec struct {
	facts      *check.Plan
	agent, run string
	onFailure  intent.OnFailure
	steps      []stepSpec
	// queued is when it was sent, if it had to wait for an executor.
	queued time.Duration
	// corrections has what is to replace a try, by that try's id.
	corrections map[string]stepSpec
}

type stepSpec struct {
	action string
	tool   *check.Tool
	args   check.Args
	// from says that it builds on the result of the step before.
	from bool
	// resumedBy is the role of the operator who asks for it, if one does.
	resumedBy string
}

func stepName(i int) string { return "s" + strconv.Itoa(i+1) }

func (w *world) drawPlan() planSpec {
	spec := planSpec{agent: pick(w.dice, agentNames...), run: w.drawRun(), onFailure: pick(w.dice, intent.Complete, intent.Undo)}
	for i := range 2 + w.IntN(3) {
		s := stepSpec{action: w.newID("a"), tool: pick(w.dice, w.tools...), args: w.drawArgs()}
		if i > 0 && w.chance(8) { // It means an earlier step's effect a second time.
			earlier := pick(w.dice, spec.steps...)
			s.tool, s.args = earlier.tool, earlier.args
		}
		s.from = i > 0 && spec.steps[i-1].tool.Effect != check.Read && w.chance(30)
		spec.steps = append(spec.steps, s)
	}
	if like := w.drawEarlier(); like != nil && like.Ref == "" && w.chance(25) { // It begins with what has been asked for before.
		spec.agent, spec.run = like.Agent, like.Run
		spec.steps[0] = stepSpec{action: like.Action, tool: like.Tool, args: w.copyOf(like).Args}
	}
	return spec
}

// submitPlan sends a plan under a new id.
func (w *world) submitPlan(drawn planSpec) {
	spec := &drawn
	spec.facts = &check.Plan{ID: w.newID("p"), Steps: make([][]*check.Intent, len(spec.steps)), MayUndo: check.Never, OperatorUndo: check.Never}
	spec.queued, spec.corrections = w.queuedAt(), map[string]stepSpec{}
	if spec.onFailure == intent.Undo {
		spec.facts.MayUndo = 0
	}
	id := spec.facts.ID
	w.specs[id], w.history.Plans = spec, append(w.history.Plans, spec.facts)
	w.say(id, "%s asks for a plan of %d steps, run %q, on_failure %s", spec.agent, len(spec.steps), spec.run, spec.onFailure)
	w.send(w.planAdmission(spec))

	later := func(percent int, do func()) {
		if w.chance(percent) {
			w.inStorm(w.tail(time.Second, stormFor), do)
		}
	}
	later(10, func() { w.sendAgain(id) })
	later(20, func() { w.undoPlan(spec.facts) })
	later(12, func() {
		if w.hasRoom() {
			w.submitPlan(*spec)
		}
	})
}

func (w *world) planAdmission(spec *planSpec) errand {
	plan := intent.Plan{ID: spec.facts.ID, Run: spec.run, OnFailure: spec.onFailure}
	for i, s := range spec.steps {
		step := intent.Step{Name: stepName(i), Tool: s.tool.Name, Args: encode(s.args)}
		if s.from {
			step.From = map[string]string{"ref": stepName(i-1) + ".id"}
		}
		plan.Steps = append(plan.Steps, step)
	}
	admit := rules.NewAdmit(spec.agent, parse(plan))
	admit.SentAt = sentAt(spec.queued)
	asked := rules.Ask(admit)
	return errand{about: plan.ID, tool: plan.Steps[0].Tool, command: asked,
		landed: func(*rules.Outcome) { w.toldOfPlan(asked.Answer.Plan) }}
}

// derive works out, from its id and from what agents asked, what a step or an undo was meant to be.
func (w *world) derive(id string) *check.Intent {
	if originalID, isUndo := intent.Undoes(id); isUndo {
		original := w.intents[originalID]
		return &check.Intent{ID: id, Action: undoAction(original), Origin: check.Undo, Agent: original.Agent, Run: original.Run,
			Tool: w.tools[0], Args: original.Args, Expires: check.Never, From: original, Undoes: original}
	}
	spec := w.specs[intent.Root(id)]
	i := spec.index(id)
	step, origin, tries := spec.steps[i], check.Step, spec.facts.Steps
	if n := len(tries[i]); n > 0 {
		step, origin = spec.corrections[tries[i][n-1].ID], check.Resumed
	}
	it := &check.Intent{ID: id, Action: step.action, Origin: origin, Agent: spec.agent, Run: spec.run,
		Tool: step.tool, Args: step.args, Expires: check.Never, Plan: spec.facts, ResumedBy: step.resumedBy}
	if i == 0 && origin == check.Step {
		it.Queued = spec.queued
	}
	if spec.steps[i].from && len(tries[i-1]) > 0 {
		it.From = tries[i-1][len(tries[i-1])-1]
	}
	tries[i] = append(tries[i], it)
	w.say(id, "is for %s with %+v (the action %q)", it.Tool.Name, it.Args, it.Action)
	return it
}

func (p *planSpec) index(id string) int {
	name := strings.Split(id, "~")[1]
	n, _ := strconv.Atoi(strings.TrimPrefix(name, "s")) // It is what stepName gave.
	return n - 1
}

// resume has a plan's agent, or the owner of a step's tool, put another call in that step's place.
func (w *world) resume(failed *check.Intent) {
	spec := w.specs[failed.Plan.ID]
	i := spec.index(failed.ID)
	if slices.Index(spec.facts.Steps[i], failed)+1 >= maxTries {
		return
	}
	step, actor := w.drawCorrection(spec, i, failed), access.Actor{Name: spec.agent}
	if w.chance(30) {
		step.resumedBy = failed.Tool.Owner
		actor = operator(step.resumedBy)
	}
	spec.corrections[failed.ID] = step
	asked := rules.Ask(rules.Resume{PlanID: failed.Plan.ID, Actor: actor,
		Resume: intent.Resume{Replaces: failed.ID, Tool: step.tool.Name, Args: encode(step.args)}})
	e := plain(failed.ID, asked)
	e.landed = func(*rules.Outcome) {
		w.tally.add("acts", "resume")
		w.toldOfPlan(asked.Answer)
	}
	w.send(e)
}

func (w *world) drawCorrection(spec *planSpec, i int, failed *check.Intent) stepSpec {
	step := stepSpec{action: failed.Action, tool: failed.Tool, args: failed.Args}
	switch n, earlier := w.IntN(100), spec.steps[w.IntN(max(i, 1))]; {
	case n < 25:
		step.tool = pick(w.dice, w.tools...)
	case n < 50 && earlier.args.Order != spec.steps[i].args.Order: // It has lost track, and asks for a finished step again.
		step = earlier
	case n < 60:
		step.args.Amount = small
	default:
		step.action = w.newID("a")
		step.args.Order++
	}
	return step
}

// undoPlan has a plan's agent, or the owner of its first step's tool, ask for its undo.
func (w *world) undoPlan(p *check.Plan) {
	spec := w.specs[p.ID]
	actor := access.Actor{Name: spec.agent}
	if w.chance(25) {
		actor = operator(spec.steps[0].tool.Owner)
	}
	asked := rules.Ask(rules.UndoPlan{ID: p.ID, Actor: actor})
	e := plain(p.ID, asked)
	e.landed = func(*rules.Outcome) {
		p.MayUndo = min(p.MayUndo, w.Elapsed())
		if actor.Operator {
			p.OperatorUndo = min(p.OperatorUndo, w.Elapsed())
		}
		w.tally.add("acts", "undo a plan")
		w.say(p.ID, "is asked to be undone, by %s", actor.Name)
		w.toldOfPlan(asked.Answer)
	}
	w.send(e)
}
