package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/cli/demo"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) demo() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Watch a lost refund be paid once, with nothing to set up", Args: cobra.NoArgs}
	database := textFlag(cmd, "database", "the `URL` of a PostgreSQL to use (default: a temporary one)")
	stay := cmd.Flags().Bool("console", false, "stay up afterwards, with cases to decide in the console")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := secret.CheckPostgresURL(*database); err != nil {
			return usagef("--database %v", err)
		}
		options := demo.Options{Out: terminal.Safe(a.stdout), Progress: a.stderr, DatabaseURL: *database}
		var story strings.Builder
		if a.json {
			options.Out = &story
		}
		var staying bool
		if *stay {
			options.Console = func(link string) {
				staying = true
				if a.json {
					a.out.JSON(map[string]any{"complete": true, "story": story.String(), "console": link})
				}
			}
		}
		err := demo.Run(cmd.Context(), options)
		if a.json && !staying {
			a.out.JSON(map[string]any{"complete": err == nil, "story": story.String()})
		}
		return err
	}
	return cmd
}
