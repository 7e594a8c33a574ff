package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/internal/server/heap"
	"github.com/semelhq/semel/internal/server/otlp"
)

func (a *app) serve() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run an executor for production", Args: cobra.NoArgs,
		Long: "Run an executor on the PostgreSQL and NATS that the configuration names.\n" +
			"SIGHUP reloads the configuration. SIGTERM or Ctrl-C lets calls in flight finish. A second signal stops it at once.",
	}
	a.configFlag(cmd)
	level := logLevelFlag(cmd, "info")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, reload, stop := a.onHangup(cmd.Context())
		defer stop()
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		return runServer(ctx, cfg, server.Options{Log: a.logger(*level), Reload: reload})
	}
	return cmd
}

func runServer(ctx context.Context, cfg *config.Config, options server.Options) error {
	heap.Tune()
	// A write to a log whose reader has gone would end the process, with its calls in flight. Ignoring the signal would pass that on to children.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)
	for _, warning := range cfg.Warnings {
		options.Log.Warn().Msg(warning)
	}
	traces, flush := otlp.Start(ctx, options.Log)
	defer flush()
	host, _ := os.Hostname() // The trail is kept even if the system gives no name.
	options.Traces, options.Host = traces, cmp.Or(host, "a host with no name")
	err := server.Run(ctx, cfg, options)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // stopped while it was starting
	}
	return err
}

func (a *app) migrate() *cobra.Command {
	cmd := &cobra.Command{Use: "migrate", Short: "Bring the database's schema up to date", Args: cobra.NoArgs}
	a.configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		ran, err := server.Migrate(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		if a.json {
			a.out.JSON(map[string]any{"namespace": cfg.Namespace, "ran": append([]string{}, ran...)})
			return nil
		}
		for _, name := range ran {
			a.out.Linef("%s", name)
		}
		a.log.Linef("The schema %s is up to date.", cfg.Namespace)
		return nil
	}
	return cmd
}
