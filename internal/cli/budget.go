package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) budgets() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the budgets, with what each account has spent and has left", Args: cobra.NoArgs}
	per := textFlag(cmd, "per", "only the accounts of this `name`, such as an agent's")
	return noun("budget", "See what is left of the budgets", a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		page, err := s.api.Budgets(ctx, *per)
		return s.show(page, err, func() { s.printBudgets(page.Items) })
	}))
}

func (s *session) printBudgets(budgets []intent.BudgetView) {
	if len(budgets) == 0 {
		s.log.Linef("This executor has no budget that you may see.")
		return
	}
	t := &terminal.Table{Header: []string{"BUDGET", "PER", "SPENT", "UNSETTLED", "LEFT", "MAX", "WINDOW", "OVER", "TOOLS"}}
	for _, b := range budgets {
		accounts := b.Accounts
		if len(accounts) == 0 {
			accounts = []intent.Account{{Spent: "0", Unsettled: "0", Left: b.Max}}
		}
		for _, account := range accounts {
			t.Row(b.Name, terminal.Cut(account.Per, maxCell), account.Spent.String(), account.Unsettled.String(), account.Left.String(),
				b.Max.String(), b.Window, b.Over, terminal.Cut(strings.Join(b.Tools, ", "), maxCell))
		}
	}
	s.out.Table(t)
	for _, b := range budgets {
		if b.More {
			s.log.Linef("%s has more accounts than these %d, which are the fullest; name one with --per.", b.Name, len(b.Accounts))
		}
	}
}
