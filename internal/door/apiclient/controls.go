package apiclient

import (
	"context"
	"net/url"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
)

// Budgets says what is left of each budget. If per is not empty, it shows only the accounts of that name.
func (c *Client) Budgets(ctx context.Context, per string) (*intent.Page[intent.BudgetView], error) {
	query := url.Values{}
	if per != "" {
		query.Set("per", per)
	}
	return call[intent.Page[intent.BudgetView]](ctx, c, request{path: "/v1/budgets", query: query})
}

// Agents lists the agents that the configuration names, and those that are stopped.
func (c *Client) Agents(ctx context.Context) (*intent.Page[intent.AgentStatus], error) {
	return call[intent.Page[intent.AgentStatus]](ctx, c, request{path: "/v1/agents"})
}

// StopAgent stops an agent's attempts in the whole fleet.
func (c *Client) StopAgent(ctx context.Context, agent, note string) (*intent.AgentStatus, error) {
	return call[intent.AgentStatus](ctx, c, request{path: "/v1/agents/" + segment(agent) + "/stop", body: wire.Note{Note: note}})
}

// ResumeAgent lets a stopped agent's intents go on.
func (c *Client) ResumeAgent(ctx context.Context, agent, note string) (*intent.AgentStatus, error) {
	return call[intent.AgentStatus](ctx, c, request{path: "/v1/agents/" + segment(agent) + "/resume", body: wire.Note{Note: note}})
}
