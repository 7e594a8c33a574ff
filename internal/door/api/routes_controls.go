package api

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/wire"
)

func (a *api) controlRoutes() []route {
	per := text("per", "Shows only the accounts of this name.", func(c *call) *string { return &c.filter.per })
	return []route{
		get("/v1/budgets", route{name: "listBudgets", summary: "What is left of each budget, in one page", audience: operators, params: []param{per}},
			func(c *call) (intent.Page[intent.BudgetView], error) {
				budgets, err := a.Service.Budgets(c.Context(), c.actor, c.filter.per)
				return intent.Page[intent.BudgetView]{Items: budgets}, err
			}),
		get("/v1/agents", route{name: "listAgents", summary: "List the agents, and whether each is stopped, in one page", audience: operators},
			func(c *call) (intent.Page[*intent.AgentStatus], error) {
				agents, err := a.Service.Agents(c.Context(), c.actor)
				return intent.Page[*intent.AgentStatus]{Items: agents}, err
			}),
		a.stopRoute("stop", "Stop an agent's attempts in the whole fleet; a note is required"),
		a.stopRoute("resume", "Let a stopped agent's intents go on; a note is required"),
		a.bulkRoute("/v1/cancel", intent.Cancel, "Cancel unfinished intents"),
	}
}

func (a *api) stopRoute(verb, summary string) route {
	return post("/v1/agents/{name}/"+verb, route{name: verb + "Agent", summary: summary, audience: operators, maxBody: maxNoteBody},
		strictly[wire.Note], func(c *call, body wire.Note) (*intent.AgentStatus, error) {
			return a.Service.StopAgent(c.Context(), rules.StopAgent{Agent: c.id, Resume: verb == "resume", Actor: c.actor, Note: body.Note})
		})
}
