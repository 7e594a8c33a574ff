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

// A planSpec is a plan as its agent meant it.
type planSpec struct {
	facts      *check.Plan
	agent, run string
	steps      []stepSpec
}

type stepSpec struct {
	name string
	tool *check.Tool
	args check.Args
	// from says that it builds on the result of the step before.
	from bool
}

// argsOfTry is the agent's correction for each try, from 0.
func (s stepSpec) argsOfTry(try int) check.Args {
	s.args.Order += try
	return s.args
}

func (w *world) submitPlan() {
	spec := &planSpec{facts: &check.Plan{ID: w.newID("p"), MayUndo: check.Never}, agent: pick(w.dice, agentNames...), run: w.drawRun()}
	plan := intent.Plan{ID: spec.facts.ID, Run: spec.run, OnFailure: pick(w.dice, intent.Complete, intent.Undo)}
	if plan.OnFailure == intent.Undo {
		spec.facts.MayUndo = 0
	}
	for i := range 2 + w.IntN(3) {
		s := stepSpec{name: "s" + strconv.Itoa(i+1), tool: pick(w.dice, w.tools...), args: w.drawArgs()}
		step := intent.Step{Name: s.name, Tool: s.tool.Name, Args: encode(s.args)}
		s.from = i > 0 && spec.steps[i-1].tool.Effect != check.Read && w.chance(30)
		if s.from {
			step.From = map[string]string{"ref": spec.steps[i-1].name + ".id"}
		}
		spec.steps, plan.Steps = append(spec.steps, s), append(plan.Steps, step)
	}
	spec.facts.Steps = make([][]*check.Intent, len(spec.steps))
	w.specs[plan.ID], w.history.Plans = spec, append(w.history.Plans, spec.facts)
	w.say(plan.ID, "%s asks for a plan of %d steps, on_failure %s", spec.agent, len(spec.steps), plan.OnFailure)

	admission := errand{about: plan.ID, tool: plan.Steps[0].Tool, command: rules.Ask(rules.NewAdmit(spec.agent, parse(plan)))}
	w.send(admission)
	if w.chance(10) {
		w.inStorm(w.tail(time.Second, stormFor), func() { w.send(admission) })
	}
	if w.chance(20) {
		w.inStorm(w.tail(time.Second, stormFor), func() { w.undoPlan(spec.facts) })
	}
}

// derive works out, from its id and from what agents asked, what a step or an undo was meant to be.
func (w *world) derive(id string) *check.Intent {
	if originalID, isUndo := intent.Undoes(id); isUndo {
		original := w.intents[originalID]
		return &check.Intent{ID: id, Agent: original.Agent, Run: original.Run, Tool: w.tools[0], Args: original.Args,
			Expires: check.Never, From: original, Undoes: original}
	}
	spec := w.specs[intent.Root(id)]
	i := spec.index(id)
	step, tries := spec.steps[i], spec.facts.Steps
	it := &check.Intent{ID: id, Agent: spec.agent, Run: spec.run, Tool: step.tool, Args: step.argsOfTry(len(tries[i])), Expires: check.Never, Plan: spec.facts}
	if step.from && len(tries[i-1]) > 0 {
		it.From = tries[i-1][len(tries[i-1])-1]
	}
	tries[i] = append(tries[i], it)
	return it
}

func (p *planSpec) index(id string) int {
	name := strings.Split(id, "~")[1]
	return slices.IndexFunc(p.steps, func(s stepSpec) bool { return s.name == name })
}

func (w *world) resume(failed *check.Intent) {
	const maxTries = 3
	spec := w.specs[failed.Plan.ID]
	i := spec.index(failed.ID)
	if try := slices.Index(spec.facts.Steps[i], failed) + 1; try < maxTries {
		e := plain(failed.ID, rules.Ask(rules.Resume{PlanID: failed.Plan.ID, Actor: access.Actor{Name: spec.agent},
			Resume: intent.Resume{Replaces: failed.ID, Args: encode(spec.steps[i].argsOfTry(try))}}))
		e.landed = func(*rules.Outcome) { w.tally.add("acts", "resume") }
		w.send(e)
	}
}

func (w *world) undoPlan(p *check.Plan) {
	e := plain(p.ID, rules.Ask(rules.UndoPlan{ID: p.ID, Actor: access.Actor{Name: w.specs[p.ID].agent}}))
	e.landed = func(*rules.Outcome) {
		p.MayUndo = min(p.MayUndo, w.Elapsed())
		w.tally.add("acts", "undo a plan")
		w.say(p.ID, "is asked to be undone")
	}
	w.send(e)
}
