package cli

import (
	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/server"
)

func (a *app) streams() *cobra.Command {
	return noun("streams", "Look after the namespace's streams", a.bindStreams())
}

func (a *app) bindStreams() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bind", Short: "Bind the streams to the configuration's database", Args: cobra.NoArgs,
		Long: "Bind the namespace's streams to the database that the configuration names, so that\n" +
			"executors of any other are refused. A restore or a failover does not need this.",
	}
	a.configFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "take them from another database")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		from, to, err := server.BindStreams(cmd.Context(), cfg, *yes)
		if err != nil {
			return err
		}
		if a.json {
			a.out.JSON(map[string]any{"namespace": cfg.Namespace, "from": from, "to": to})
			return nil
		}
		a.log.Linef("The streams of %s are bound to %s.", cfg.Namespace, to)
		return nil
	}
	return cmd
}
