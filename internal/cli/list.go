package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/apiclient"
	"github.com/semelhq/semel/internal/terminal"
)

// A listing is what the list commands share.
type listing struct {
	filter  apiclient.Filter
	limit   uint
	idsOnly bool
}

func listFlags(cmd *cobra.Command) *listing {
	l := &listing{}
	cmd.Flags().UintVar(&l.limit, "limit", 100, "list at most this `many`; 0 is all of them")
	cmd.Flags().BoolVar(&l.idsOnly, "ids", false, "print only the ids, one a line, and all of them unless --limit is given")
	cmd.PreRun = func(*cobra.Command, []string) {
		// Ids feed another command, where nobody would see that some were left out.
		if !l.idsOnly || cmd.Flags().Changed("limit") {
			l.filter.Limit = int(l.limit)
		}
	}
	return l
}

// printList prints a page whose rows begin with the id.
func printList[T any](s *session, l *listing, page *intent.Page[T], none string, header []string, row func(*T) []any) {
	switch {
	case s.json:
		s.out.JSON(page)
	case len(page.Items) == 0:
		s.log.Linef("%s", none)
	case l.idsOnly:
		for i := range page.Items {
			s.out.Linef("%s", row(&page.Items[i])[0])
		}
	default:
		table := &terminal.Table{Header: header}
		for i := range page.Items {
			table.Row(row(&page.Items[i])...)
		}
		s.out.Table(table)
	}
	if page.Next != "" {
		s.log.Linef("There are more than these %d; --limit 0 lists them all.", len(page.Items))
	}
}

func (a *app) toolFlag(cmd *cobra.Command, usage string) *string {
	tool := textFlag(cmd, "tool", usage)
	_ = cmd.RegisterFlagCompletionFunc("tool", a.completeTools)
	return tool
}

// complete asks the executor for candidates. A person is waiting at the prompt, so it is brief and says nothing of errors.
func (a *app) complete(cmd *cobra.Command, ask func(context.Context, *apiclient.Client) []string) ([]string, cobra.ShellCompDirective) {
	s, err := a.connect(asOperator)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer s.api.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	return ask(ctx, s.api), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeTools(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, func(ctx context.Context, api *apiclient.Client) (names []string) {
		if page, err := api.Tools(ctx); err == nil {
			for _, t := range page.Items {
				names = append(names, terminal.Line(t.Name))
			}
		}
		return names
	})
}

func (a *app) completeCases(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, func(ctx context.Context, api *apiclient.Client) (ids []string) {
		if page, err := api.Cases(ctx, apiclient.Filter{Limit: 100}); err == nil {
			for _, c := range page.Items {
				ids = append(ids, cobra.CompletionWithDesc(terminal.Line(c.ID), terminal.Line(string(c.Kind))))
			}
		}
		return ids
	})
}
