package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/door/mcpdoor"
)

func (a *app) mcp() *cobra.Command {
	return a.remote(asAgent, &cobra.Command{
		Use:   "mcp",
		Short: "Serve an agent's tools over MCP on standard input and output",
		Long: "Serve an agent's tools to an MCP host that starts its servers as programs.\n\n" +
			"Each message goes to the executor's /mcp, once. Standard output carries nothing but the answers.",
		Example: "  SEMEL_URL=http://127.0.0.1:8470 SEMEL_TOKEN=$BOT_TOKEN semel mcp",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *session, _ []string) error {
		bridge := mcpdoor.Bridge{URL: s.base + "/mcp", Token: s.bearer, Report: func(err error) { s.log.Linef("semel: %s", err) }}
		return bridge.Run(ctx, s.stdin, s.stdout)
	})
}
