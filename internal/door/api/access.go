package api

import (
	"net/http"
	"strings"

	"github.com/semelhq/semel/internal/core/access"
)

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
