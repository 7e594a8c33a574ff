package api

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/store/query"
)

func (a *api) auditRoute() route {
	filters := append([]param{
		text("operator", "The operator's name.", func(c *call) *string { return &c.filter.operator }),
		agentParam, toolParam, aboutParam, sinceParam, untilParam}, pageParams...)
	return get("/v1/audit", route{name: "listAudit", summary: "List what people have done, newest first", audience: operators, params: filters},
		func(c *call) (intent.Page[intent.Act], error) {
			f := c.filter
			return a.Service.Audit(c.Context(), c.actor, query.AuditFilter{Operator: f.operator, Agent: f.agent, Tool: f.tool,
				About: f.about, Since: f.since, Until: f.until, Paging: c.paging})
		})
}
