package main

import (
	"strconv"

	"github.com/semelhq/semel/intent"
)

const planSteps = 3

func semelPlans() contender {
	return contender{
		id: "semel_plans", title: "Semel, three-step plans (latency of a whole plan)",
		jobs: planSteps, stepsOf: semelIntents().id, start: semelWith(plan, 1, slots),
	}
}

// plan's steps each make a lone intent's call, and take an argument from the step before.
func plan(id string) any {
	p := intent.Plan{ID: id, Run: "run-" + id}
	for i := range planSteps {
		step := intent.Step{Name: "step" + strconv.Itoa(i+1), Tool: "refund", Args: refundArgs(id, i)}
		if i > 0 {
			step.From = map[string]string{"after": p.Steps[i-1].Name + ".id"}
		}
		p.Steps = append(p.Steps, step)
	}
	return p
}
