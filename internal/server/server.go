// Package server puts a configuration to work: it connects to PostgreSQL and
// NATS, and runs an executor with its HTTP API and console until it is told to stop.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/door/api"
	"github.com/semelhq/semel/internal/door/console"
	"github.com/semelhq/semel/internal/door/mcpdoor"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/server/notify"
	"github.com/semelhq/semel/tool"
)

// Options are what [Run] takes besides the configuration. All may be left out.
type Options struct {
	Log zerolog.Logger
	// Listener is used, and closed, in place of the configuration's address.
	Listener net.Listener
	// Callers are more tokens. An agent among them may use every tool.
	Callers map[string]access.Actor
	// Links maps the code of a link that signs in to the console to one of those tokens.
	Links map[string]string
	// Ready is called once the executor takes work.
	Ready func()
	// Traces gets the spans. Without it, trace contexts are only passed on.
	Traces trace.TracerProvider
}

// Run serves until ctx ends, lets the calls in flight finish, and returns nil.
// It waits for a database or a broker that is not up yet. It closes cfg.
func Run(ctx context.Context, cfg *config.Config, options Options) (err error) {
	defer func() { err = scrubbed(cfg, err) }()
	defer cfg.Close()
	log, listener := options.Log, options.Listener
	if listener == nil {
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen); err != nil {
			return fmt.Errorf("%w; stop what uses the address, or set another `listen`", err)
		}
	}
	defer func() { _ = listener.Close() }()
	pool, err := openDatabase(ctx, cfg)
	if err != nil {
		return err
	}
	defer pool.Close()
	conn, err := openNATS(cfg, log)
	if err != nil {
		return err
	}
	defer closeNATS(conn)

	receivers, err := notify.Receivers(cfg)
	if err != nil {
		return err
	}
	e, scrape, err := meteredEngine(engine.Config{
		Pool: pool, Conn: conn, Streams: streamsOf(cfg), Slots: cfg.Slots, Receivers: receivers,
		PruneAfter: cfg.Prune.Payloads, Traces: options.Traces, Log: log,
	}, catalogOf(cfg, options.Callers))
	if err != nil {
		return err
	}
	stopping := make(chan struct{})
	door := mcpdoor.New(mcpdoor.Config{
		Service: e.Service, Wait: cfg.MCP.Wait, RepeatWithin: cfg.MCP.RepeatWithin, PublicURL: cfg.PublicURL, Stopping: stopping, Log: log,
	})
	pages, err := console.New(console.Config{
		Service: e.Service, Pool: pool, Namespace: cfg.Namespace, Links: options.Links, PublicURL: cfg.PublicURL, Ready: e.Ready(), Log: log,
		Guarantee: func(t *tool.Tool) string {
			guarantee, _ := cfg.Describe(t)
			return guarantee
		},
	})
	if err != nil {
		return err
	}
	defer pages.Close()
	stopHTTP := serveHTTP(listener, log, pages.Before(api.New(api.Config{
		Service: e.Service, MCP: door.Serve, Metrics: scrape, Ready: readiness(e, pool), Draining: ctx.Done(), Stopping: stopping, Log: log,
	})))
	defer stopHTTP()
	defer close(stopping) // waiters hear the outcomes of the last calls first

	if err := prepare(ctx, cfg, e, log); errors.Is(err, context.Canceled) {
		return nil // it was stopped while it waited
	} else if err != nil {
		return err
	}
	defer followServers(ctx, cfg, log)()
	stopped := make(chan error, 1)
	go func() { stopped <- e.Run(ctx) }()
	select {
	case err := <-stopped:
		return err
	case <-e.Ready():
	}
	log.Info().Stringer("listen", listener.Addr()).Str("namespace", cfg.Namespace).Int("tools", len(cfg.Tools)).Msg("ready")
	if options.Ready != nil {
		options.Ready()
	}
	defer context.AfterFunc(ctx, func() { log.Info().Msg("stopping once the calls in flight have finished") })()
	return <-stopped
}

// scrubbed keeps a driver's error from quoting a secret.
func scrubbed(cfg *config.Config, err error) error {
	if err == nil {
		return nil
	}
	if clean := cfg.Secrets.Scrub(err.Error()); clean != err.Error() {
		return errors.New(clean)
	}
	return err
}
