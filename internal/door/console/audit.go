package console

import (
	"cmp"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

// controlsSection is the menu's entry for the audit trail, the budgets, the agents, the workers and the ledger.
const controlsSection = "/audit"

type auditPage struct {
	query.AuditFilter
	Tools []service.Declared
	Acts  []act
	Pager pager
}

// An act is an entry of the audit trail, as it is shown.
type act struct{ intent.Act }

var actionWords = map[string]string{
	"approve": "approved", "deny": "denied", "happened": "settled as happened", "not_happened": "settled as not happened",
	"acknowledge": "acknowledged the case of", "amend": "changed the arguments of", "cancel": "canceled", "undo": "asked to undo",
	"replay": "replayed", "discard": "discarded", "recover": "recovered", "import": "imported", "reconcile": "reconciled",
	"resume_plan": "resumed the plan", "undo_plan": "asked to undo the plan", "pause_tool": "paused the tool", "resume_tool": "resumed the tool",
	"stop_agent": "stopped the agent", "resume_agent": "resumed the agent", "erase": "erased a person's data",
	"accept_restore": "accepted a loss of commits in", "configure": "took up a new configuration of",
}

// Did is the action as a verb. One that this version does not know is shown as it was recorded.
func (a act) Did() string { return cmp.Or(actionWords[a.Action], a.Action) }

// IsSearchable reports whether its subject is the id of an intent, a plan or a message, and not a mere name.
func (a act) IsSearchable() bool {
	return a.Agent != "" && a.Subject != "" && !strings.HasSuffix(a.Action, "_agent")
}

func (c *Console) audit(v *visit) (err error) {
	page := auditPage{AuditFilter: query.AuditFilter{Operator: strings.TrimSpace(v.param("operator")), Agent: strings.TrimSpace(v.param("agent")),
		Tool: v.param("tool"), About: strings.TrimSpace(v.param("about"))}}
	page.Tools, err = c.service.DeclaredTools(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	acts, pager, err := paged(c.links, v, func(paging query.Paging) (intent.Page[intent.Act], error) {
		filter := page.AuditFilter
		filter.Paging = paging
		return c.service.Audit(v.Context(), v.Actor, filter)
	})
	if err != nil {
		return err
	}
	page.Pager = pager
	for _, a := range acts {
		page.Acts = append(page.Acts, act{a})
	}
	return c.pages.show(v, "audit", heading{"Audit trail", controlsSection, true}, page)
}
