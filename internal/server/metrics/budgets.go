package metrics

import (
	"context"
	"encoding/json"

	"github.com/prometheus/client_golang/prometheus"
)

// A budget's accounts get no series of their own, since an agent can choose their names.
var (
	budgetsUp       = describe("semel_budgets_up", "Whether this executor could read its budgets from PostgreSQL.")
	budgetMax       = describe("semel_budget_max", "What each account of the budget may spend in its window.", "budget")
	budgetSpent     = describe("semel_budget_spent", "What the budget's fullest account has spent in the window.", "budget")
	budgetExhausted = describe("semel_budget_exhausted_accounts", "Accounts of the budget that have nothing left, up to 100.", "budget")
)

// readBudgets is a source of its own, so that a budget with very many accounts costs the other gauges nothing.
func (s Sources) readBudgets(ctx context.Context) ([]prometheus.Metric, error) {
	budgets, err := s.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	var c gaugeList
	for _, b := range budgets {
		var spent, exhausted float64
		for _, account := range b.Accounts {
			spent = max(spent, amount(account.Spent))
			exhausted += oneIf(amount(account.Left) == 0)
		}
		c.add(budgetMax, amount(b.Max), b.Name)
		c.add(budgetSpent, spent, b.Name)
		c.add(budgetExhausted, exhausted, b.Name)
	}
	return c, nil
}

func amount(n json.Number) float64 {
	value, _ := n.Float64() // Semel wrote it, and one that is too large becomes infinity.
	return value
}
