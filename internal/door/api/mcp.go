package api

import "net/http"

const mcpPath = "/mcp"

// serveMCP lets an agent through to the MCP door, which speaks for itself from there.
func (a *api) serveMCP(w http.ResponseWriter, r *http.Request) {
	c := &call{Request: r, w: w, route: &route{audience: agents}}
	if err := a.letIn(c); err != nil {
		a.fail(c, err)
		return
	}
	a.MCP(w, r, c.actor)
}
