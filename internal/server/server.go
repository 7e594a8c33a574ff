// Package server puts a configuration to work: it connects to PostgreSQL and
// NATS, and runs an executor with its HTTP API and console until it is told to stop.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/door/api"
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
	// Reload asks for the configuration's file to be read again. The files that it names are watched in any case.
	Reload <-chan os.Signal
	// Reloaded is told what each reload has changed.
	Reloaded func(changes []string)
	// Host names this executor in the audit trail. Without it, changes of configuration are not recorded.
	Host string
	// Traces gets the spans. Without it, trace contexts are only passed on.
	Traces trace.TracerProvider
}

// A server is one run. What a reload can change is in its generation.
type server struct {
	options  Options
	log      zerolog.Logger
	pool     *pgxpool.Pool
	engine   *engine.Engine
	meter    *metrics.Meter
	refusals refusals
	api      http.Handler
	// stopping is closed once the last call has ended.
	stopping chan struct{}

	current atomic.Pointer[generation]
	// retiring has the earlier generations whose calls have not all ended.
	retiring sync.WaitGroup
	// unrecorded has the reloads that are not yet in the audit trail.
	unrecorded chan revision
	// stopFollowing ends the looks at the MCP servers of the generation in force. Only one goroutine at a time uses it.
	stopFollowing func()
}

// Run serves until ctx ends, lets the calls in flight finish, and returns nil.
// It waits for a database or a broker that is not up yet. It closes cfg.
func Run(ctx context.Context, cfg *config.Config, options Options) (err error) {
	defer func() { err = cfg.Secrets.ScrubError(err) }()
	defer cfg.Close()
	log, listener := options.Log, options.Listener
	if listener == nil {
		listener, err = listen(ctx, "listen", cfg.Listen)
		if err != nil {
			return err
		}
	}
	defer func() { _ = listener.Close() }()
	if cfg.Unfit != nil {
		return cfg.Unfit
	}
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

	s := &server{options: options, log: log, pool: pool, stopping: make(chan struct{}), unrecorded: make(chan revision, maxUnrecorded)}
	scrape, err := s.assemble(cfg, conn)
	if err != nil {
		return err
	}
	apiConfig := api.Config{
		Service: s.engine.Service, MCP: s.serveMCP, Ready: readiness(s.engine, pool), Draining: ctx.Done(), Stopping: s.stopping, Log: log,
		Webhook: s.webhook, CountEvent: s.meter.Received, Refused: s.refusals.note,
	}
	if cfg.MetricsListen == "" {
		apiConfig.Metrics = scrape
	}
	s.api = api.New(apiConfig)
	first, err := s.newGeneration(cfg)
	if err != nil {
		return err
	}
	s.current.Store(first)
	defer func() { s.current.Load().close() }()
	defer s.retiring.Wait()
	if cfg.MetricsListen != "" {
		stopMetrics, err := s.serveMetrics(ctx, cfg.MetricsListen, scrape)
		if err != nil {
			return err
		}
		defer stopMetrics()
	}
	stopHTTP := serveHTTP(s.secured(writeTimeoutListener{listener, writeWithin}), log, s)
	defer stopHTTP()
	defer close(s.stopping) // waiters hear the outcomes of the last calls first
	return s.work(ctx, listener.Addr())
}

// work prepares the schema and the streams, and runs the executor and the reloads until ctx ends.
func (s *server) work(ctx context.Context, address net.Addr) error {
	cfg := s.config()
	if err := prepare(ctx, cfg, s.engine, s.log); errors.Is(err, context.Canceled) {
		return nil // it was stopped while it waited
	} else if err != nil {
		return err
	}
	var awaitFirstLooks func()
	s.stopFollowing, awaitFirstLooks = followServers(ctx, cfg, s.log)
	defer func() { s.stopFollowing() }()
	awaitFirstLooks()
	stopped := make(chan error, 1)
	go func() { stopped <- s.engine.Run(ctx) }()
	select {
	case err := <-stopped:
		return err
	case <-s.engine.Ready():
	}

	reloading, stopReloading := context.WithCancel(ctx)
	var reloads sync.WaitGroup
	defer reloads.Wait()
	defer stopReloading()
	reloads.Go(func() { s.keepReloading(reloading, s.options.Reload) })
	reloads.Go(func() { s.keepRecording(reloading, cfg) })
	s.log.Info().Stringer("listen", address).Bool("tls", cfg.Certificate != nil).Str("namespace", cfg.Namespace).Int("tools", len(cfg.Tools)).Msg("ready")
	if s.options.Ready != nil {
		s.options.Ready()
	}
	defer context.AfterFunc(ctx, func() { s.log.Info().Msg("stopping once the calls in flight have finished") })()
	return <-stopped
}

// assemble makes the engine and its meter, and returns the handler of the metrics.
func (s *server) assemble(cfg *config.Config, conn *nats.Conn) (scrape http.Handler, err error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	receivers, err := notify.Receivers(cfg)
	if err != nil {
		return nil, err
	}
	streams := consumer.Streams{Namespace: cfg.Namespace, Replicas: cfg.NATS.Replicas, MaxBytes: cfg.NATS.MaxBytes, Verify: cfg.NATS.Verify,
		EventsFor: cfg.Prune.Events, WitnessFor: cfg.Witness.Keep, WitnessBytes: cfg.Witness.Bytes}
	first := catalogOf(cfg, s.options.Callers)
	s.meter = metrics.NewMeter(meteredTools(first))
	s.refusals = newRefusals(s.log, s.meter)
	s.engine, err = engine.New(engine.Config{
		Pool: s.pool, Conn: conn, Streams: streams, Slots: cfg.Slots, Receivers: receivers,
		PruneAfter: cfg.Prune.Payloads, Meter: s.meter, Traces: s.options.Traces, Log: s.log,
	}, first)
	if err != nil {
		return nil, err
	}
	s.engine.Service.Declare = func(actor access.Actor, declarations []byte) (map[string]*tool.Tool, error) {
		return s.config().Declare(actor, declarations)
	}
	return s.meter.Handler(metrics.Sources{
		Pool: s.pool, Schema: cfg.Namespace, Destinations: s.destinations, JetStream: js, Intents: streams.Intents(), Slots: s.engine.Slots,
		Budgets: func(ctx context.Context) ([]intent.BudgetView, error) {
			return s.engine.Service.Budgets(ctx, access.Actor{Operator: true}, "")
		},
		Certificate: func() *tls.Certificate { return s.config().Certificate }, Log: s.log,
	}), nil
}

func (s *server) destinations() (names []string) {
	for _, receiver := range s.engine.Receivers() {
		names = append(names, receiver.Relay.Destination)
	}
	return names
}
