package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/demo"
	"github.com/semelhq/semel/internal/terminal"
)

func (a *app) demo() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Watch a lost refund be paid once, with nothing to set up", Args: cobra.NoArgs}
	database := textFlag(cmd, "database", "the `URL` of a PostgreSQL to use (default: a temporary one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := demo.Options{Out: terminal.Safe(a.stdout), Progress: a.stderr, DatabaseURL: *database}
		if !a.json {
			return demo.Run(cmd.Context(), options)
		}
		var story strings.Builder
		options.Out = &story
		err := demo.Run(cmd.Context(), options)
		a.out.JSON(map[string]any{"complete": err == nil, "story": story.String()})
		return err
	}
	return cmd
}
