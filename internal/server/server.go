// Package server puts a configuration to work: it connects to PostgreSQL and
// NATS, and runs an executor with its HTTP API and console until it is told to stop.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/door/api"
	"github.com/semelhq/semel/internal/door/console"
	"github.com/semelhq/semel/internal/door/mcpdoor"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/server/metrics"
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
	streams := consumer.Streams{Namespace: cfg.Namespace, Replicas: cfg.NATS.Replicas, MaxBytes: cfg.NATS.MaxBytes, Verify: cfg.NATS.Verify,
		EventsFor: cfg.Prune.Events, WitnessFor: cfg.Witness.Keep, WitnessBytes: cfg.Witness.Bytes}
	first := catalogOf(cfg, options.Callers)
	meter := metrics.NewMeter(append(first.ToolNames(), first.WorkerToolNames()...))
	e, scrape, err := meteredEngine(meter, engine.Config{
		Pool: pool, Conn: conn, Streams: streams, Slots: cfg.Slots, Receivers: receivers,
		PruneAfter: cfg.Prune.Payloads, Traces: options.Traces, Log: log,
	}, first)
	if err != nil {
		return err
	}
	e.Service.Declare = cfg.Declare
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
		Webhooks: webhooksOf(cfg), CountEvent: meter.Received,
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

// meteredEngine returns an engine, and the handler of its metrics.
func meteredEngine(meter *metrics.Meter, config engine.Config, first *catalog.Catalog) (*engine.Engine, http.Handler, error) {
	js, err := jetstream.New(config.Conn)
	if err != nil {
		return nil, nil, err
	}
	config.Meter = meter
	e, err := engine.New(config, first)
	if err != nil {
		return nil, nil, err
	}
	sources := metrics.Sources{
		Pool: config.Pool, Schema: config.Streams.Namespace, JetStream: js, Intents: config.Streams.Intents(), Slots: e.Slots, Log: config.Log,
	}
	for _, receiver := range config.Receivers {
		sources.Destinations = append(sources.Destinations, receiver.Relay.Destination)
	}
	return e, meter.Handler(sources), nil
}

// catalogOf holds a configuration's tools and callers, and more callers besides.
// An agent among those may use every tool.
func catalogOf(cfg *config.Config, more map[string]access.Actor) *catalog.Catalog {
	spec := catalog.Spec{Namespace: cfg.Namespace, Tools: cfg.Tools, WorkerTools: cfg.WorkerTools, Budgets: cfg.Budgets, Callers: map[string]access.Actor{}}
	if cfg.Agents != nil {
		spec.Agents = map[string][]string{}
	}
	for token, actor := range more {
		spec.Callers[token] = actor
		if spec.Agents != nil && !actor.Operator {
			spec.Agents[actor.Name] = []string{"*"}
		}
	}
	for name, agent := range cfg.Agents {
		spec.Agents[name] = agent.Tools
		for _, token := range agent.Tokens {
			spec.Callers[token] = access.Actor{Name: name, Runs: agent.Runs}
		}
	}
	for name, worker := range cfg.Workers {
		for _, token := range worker.Tokens {
			spec.Callers[token] = access.Actor{Name: name, Worker: true, Works: worker.Tools}
		}
	}
	for name, operator := range cfg.Operators {
		for _, token := range operator.Tokens {
			spec.Callers[token] = access.Actor{Name: name, Operator: true, Roles: operator.Roles}
		}
	}
	return catalog.New(spec)
}
