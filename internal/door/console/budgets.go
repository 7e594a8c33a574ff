package console

import "github.com/semelhq/semel/intent"

type budgetsPage struct {
	// Per is the one account that was asked for, or empty.
	Per     string
	Budgets []intent.BudgetView
}

// budgets does not refresh by itself, since it reads every account.
func (c *Console) budgets(v *visit) (err error) {
	page := budgetsPage{Per: v.param("per")}
	page.Budgets, err = c.service.Budgets(v.Context(), v.Actor, page.Per)
	if err != nil {
		return err
	}
	return c.pages.show(v, "budgets", heading{Title: "Budgets", Section: controlsSection}, page)
}
