package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/version"
)

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			if a.json {
				a.out.JSON(map[string]string{"version": version.Number, "commit": version.Commit(), "go": runtime.Version()})
				return
			}
			a.out.Linef("semel %s, commit %s, built with %s", version.Number, version.Commit(), runtime.Version())
		},
	}
}
