package seeded

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/tool"
)

// drawBudgets draws budgets that the world's work can use up, most with windows that are shorter than a doubt can last.
func (w *world) drawBudgets() {
	for i := range pick(w.dice, 0, 0, 0, 1, 1, 2) {
		b := &check.Budget{Name: "budget" + strconv.Itoa(i+1), Per: pick(w.dice, "", "", check.PerAgent, check.PerLine),
			Window: pick(w.dice, 3*time.Second, 20*time.Second, time.Minute, time.Hour), Sums: w.chance(65), Refuses: w.chance(30)}
		b.Max = pick(w.dice, 1, 3, 8)
		if b.Sums {
			b.Max = pick(w.dice, 3*small, 2*large, 2*large+2*small, 6*large)
		}
		sure := pick(w.dice, w.tools...)
		for _, t := range w.tools {
			if t == sure || w.chance(50) {
				b.Tools = append(b.Tools, t.Name)
			}
		}
		w.history.Budgets = append(w.history.Budgets, b)
		w.say("", "%+v", *b)
	}
}

func declareBudget(b *check.Budget) *tool.Budget {
	declared := &tool.Budget{Name: b.Name, Tools: b.Tools, Max: json.Number(strconv.Itoa(b.Max)), Window: b.Window, Refuse: b.Refuses}
	if b.Sums {
		declared.Sum = argument("amount")
	}
	switch b.Per {
	case check.PerAgent:
		declared.Per = func(call intent.Call) (json.RawMessage, error) { return json.Marshal(call.Agent) }
	case check.PerLine:
		declared.Per = argument("line")
	}
	return declared
}

// drawStop plans to stop an agent, and to resume it unless the storm is over by then.
func (w *world) drawStop() {
	agent, from := pick(w.dice, agentNames...), w.between(0, pick(w.dice, 20*time.Second, stormFor/2))
	w.inStorm(from, func() { w.stopAgent(agent, false) })
	w.inStorm(from+w.between(time.Second, pick(w.dice, 30*time.Second, stormFor)), func() { w.stopAgent(agent, true) })
}

func (w *world) stopAgent(agent string, resume bool) {
	e := plain("", rules.Ask(rules.StopAgent{Agent: agent, Resume: resume, Actor: operator(access.AdminRole), Note: note}))
	e.landed = func(*rules.Outcome) {
		w.history.AgentStops = w.span(w.history.AgentStops, agent, !resume)
		w.tally.add("acts", "stop or resume an agent")
		w.say("", "%s is stopped: %t", agent, !resume)
	}
	w.send(e)
}
