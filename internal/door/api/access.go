package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
)

func (a *api) checkReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyWithin)
	defer cancel()
	if err := a.Ready(ctx); err != nil {
		a.Log.Debug().Err(err).Msg("not ready")
		return problem(http.StatusServiceUnavailable, "unavailable", "the executor is starting, or cannot reach its database; send the same request again")
	}
	a.started.Store(true)
	return nil
}

// checkWorking is checkReady, but also fails while the ledger is stopped or cannot commit. The API still serves then, so that an admin can act.
func (a *api) checkWorking(ctx context.Context) error {
	if err := a.checkReady(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, readyWithin)
	defer cancel()
	switch status, err := a.Service.Standing(ctx); {
	case err == nil && status.State == wire.Running:
		return a.checkCommits(ctx)
	case status.State == wire.Stopped:
		return problem(http.StatusServiceUnavailable, "unavailable", "calls are stopped, because %s; see `semel restore show`", status.Why)
	}
	return problem(http.StatusServiceUnavailable, "unavailable", "the database is being compared with the witness; send the same request again")
}

func (a *api) checkCommits(ctx context.Context) error {
	if err := a.Service.CheckWritable(ctx); err != nil {
		a.Log.Debug().Err(err).Msg("not ready")
		return problem(http.StatusServiceUnavailable, "unavailable", "the database is not taking writes; see whether it is read-only, full, locked or waiting for a standby")
	}
	return nil
}

func (a *api) checkStarted(ctx context.Context) error {
	if a.started.Load() {
		return nil
	}
	return a.checkReady(ctx)
}

func (a *api) letIn(c *call) error {
	if err := a.checkStarted(c.Context()); err != nil {
		return err
	}
	return a.authorize(c)
}

// authorize comes before the body is read, so that only those who may use a route can make it work.
func (a *api) authorize(c *call) error {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return problem(http.StatusUnauthorized, "unauthorized", "a token is needed; send the header Authorization: Bearer TOKEN")
	}
	var known bool
	c.actor, known = a.Service.Catalog().Caller(token)
	switch {
	case !known:
		if a.Refused != nil {
			a.Refused(c.Request, c.route.path)
		}
		return problem(http.StatusUnauthorized, "unauthorized", "no agent, worker or operator has this token; use one from the executor's configuration")
	case c.route.audience == workers:
		return access.CheckRunner(c.actor)
	case c.actor.Worker:
		return access.Refuse(access.Forbidden, "%s is a worker, whose token only takes and answers jobs; use an agent's or an operator's", c.actor.Name)
	case c.route.audience == agents:
		return access.CheckAgent(c.actor)
	case c.route.audience == operators:
		return access.CheckOperator(c.actor)
	}
	return nil
}

const mcpPath = "/mcp"

// serveMCP lets an agent through to the MCP door, which speaks for itself from there.
func (a *api) serveMCP(w http.ResponseWriter, r *http.Request) {
	c := &call{Request: r, w: w, route: &route{path: mcpPath, audience: agents}}
	if err := a.letIn(c); err != nil {
		a.fail(c, err)
		return
	}
	a.MCP(w, r, c.actor)
}
