package server

import (
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// catalogOf holds a configuration's tools and callers, and more callers besides.
// An agent among those may use every tool.
func catalogOf(cfg *config.Config, more map[string]access.Actor) *catalog.Catalog {
	spec := catalog.Spec{Namespace: cfg.Namespace, Tools: cfg.Tools, WorkerTools: cfg.WorkerTools, Budgets: cfg.Budgets, Callers: map[string]access.Actor{}}
	spec.SignOn = cfg.SignOn
	if cfg.Agents != nil {
		spec.Agents = map[string][]string{}
	}
	for token, actor := range more {
		spec.Callers[token] = actor
		if spec.Agents != nil && !actor.Operator {
			spec.Agents[actor.Name] = []string{"*"}
		}
	}
	for name, agent := range cfg.Agents {
		spec.Agents[name] = agent.Tools
		for _, token := range agent.Tokens {
			spec.Callers[token] = access.Actor{Name: name, Runs: agent.Runs}
		}
	}
	for name, worker := range cfg.Workers {
		for _, token := range worker.Tokens {
			spec.Callers[token] = access.Actor{Name: name, Worker: true, Works: worker.Tools}
		}
	}
	for name, operator := range cfg.Operators {
		for _, token := range operator.Tokens {
			spec.Callers[token] = access.Actor{Name: name, Operator: true, Roles: operator.Roles, Tools: operator.Tools}
		}
	}
	return catalog.New(spec)
}

// meteredTools are the tools that have series of their own in the metrics.
func meteredTools(known *catalog.Catalog) []string {
	return append(known.ToolNames(), known.WorkerToolNames()...)
}
