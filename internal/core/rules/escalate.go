package rules

import (
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
)

// Escalate marks a case overdue if its time has come, which lets the next role decide it.
type Escalate struct{ CaseID string }

// Keys implements [Command].
func (e Escalate) Keys(*catalog.Catalog) []Key { return []Key{{CaseKey, e.CaseID}} }

func (e Escalate) step(t *tx) (any, error) {
	c := t.lockedCase(e.CaseID)
	if c == nil || c.Closed != nil || c.Overdue || !t.due(c.DueAt) {
		return nil, nil
	}
	overdue := *c
	overdue.Overdue = true
	cases := *t.ownersCases(c)
	if i := slices.IndexFunc(cases, func(other Case) bool { return other.ID == c.ID }); i >= 0 {
		cases[i] = overdue
	}
	t.write(overdue, intent.EventCaseOverdue)
	return nil, nil
}
