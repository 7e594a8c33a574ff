package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/terminal"
)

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
