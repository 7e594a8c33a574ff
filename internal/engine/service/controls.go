package service

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/engine/executor"
)

// StopAgent stops an agent's attempts in the whole fleet, or resumes them, for an admin.
func (s *Service) StopAgent(ctx context.Context, stop rules.StopAgent) (*intent.AgentStatus, error) {
	if err := access.CheckOperator(stop.Actor); err != nil {
		return nil, err
	}
	if err := intent.CheckAgent(stop.Agent); err != nil {
		return nil, access.Refuse(access.Invalid, "%v", err)
	}
	return executor.Do(ctx, s.executor, stop)
}

// Agents gives any operator the agents that the configuration names and those that are stopped, in order of name.
func (s *Service) Agents(ctx context.Context, actor access.Actor) ([]*intent.AgentStatus, error) {
	if err := access.CheckOperator(actor); err != nil {
		return nil, err
	}
	stopped, err := s.read.StoppedAgents(ctx)
	byName := map[string]*intent.AgentStatus{}
	for _, name := range s.Catalog().AgentNames() {
		byName[name] = &intent.AgentStatus{Agent: name}
	}
	for _, agent := range stopped {
		byName[agent.Name] = view.AgentStatus(agent)
	}
	agents := slices.AppendSeq([]*intent.AgentStatus{}, maps.Values(byName))
	slices.SortFunc(agents, func(a, b *intent.AgentStatus) int { return strings.Compare(a.Agent, b.Agent) })
	return agents, err
}

// Budgets tells an operator what is left of this executor's budgets. With per, it shows only the accounts of that name.
func (s *Service) Budgets(ctx context.Context, actor access.Actor, per string) ([]intent.BudgetView, error) {
	if err := access.CheckOperator(actor); err != nil {
		return nil, err
	}
	views := []intent.BudgetView{}
	for _, b := range s.Catalog().Budgets() {
		if !seesBudget(actor, b) {
			continue
		}
		told, err := s.read.Budget(ctx, b, per)
		if err != nil {
			return nil, err
		}
		views = append(views, told)
	}
	return views, nil
}
