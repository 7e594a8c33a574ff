package server

import (
	"maps"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/rules"
)

func rulesOf(cfg *config.Config, more map[string]rules.Actor) *rules.Config {
	c := &rules.Config{Namespace: cfg.Namespace, Tools: cfg.Tools}
	if cfg.Agents == nil {
		return c
	}
	c.Agents = map[string][]string{}
	for _, actor := range more {
		if !actor.Operator {
			c.Agents[actor.Name] = []string{"*"}
		}
	}
	for name, agent := range cfg.Agents {
		c.Agents[name] = agent.Tools
	}
	return c
}

func callersOf(cfg *config.Config, more map[string]rules.Actor) map[string]rules.Actor {
	callers := map[string]rules.Actor{}
	maps.Copy(callers, more)
	for name, agent := range cfg.Agents {
		for _, token := range agent.Tokens {
			callers[token] = rules.Actor{Name: name}
		}
	}
	for name, operator := range cfg.Operators {
		for _, token := range operator.Tokens {
			callers[token] = rules.Actor{Name: name, Operator: true, Roles: operator.Roles}
		}
	}
	return callers
}
