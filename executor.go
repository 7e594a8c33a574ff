package semel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/gotool"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/store/pooler"
)

// An Executor records intents and calls their tools. It keeps no state that
// matters: any number may share a namespace, with one another and with
// `semel serve`, and any may be killed. It is safe for concurrent use.
type Executor struct {
	// given is the program's pool, and pool is the ledger's.
	given, pool *pgxpool.Pool
	engine      *engine.Engine
	log         zerolog.Logger
	// submitting is held for reading by each caller that uses the ledger's pool.
	submitting sync.RWMutex

	// toolPool is there while the executor runs. It connects only when a transactional tool asks.
	toolPool *pgxpool.Pool
	started  atomic.Bool
	// stopped is closed when Run returns, and failure is what it returned.
	stopped chan struct{}
	failure error
}

// NewExecutor checks the configuration, and reports all that is wrong with it.
// Nothing is sent to either server until [Executor.Run].
func NewExecutor(config Config) (*Executor, error) {
	problems := config.check()
	e := &Executor{given: config.Pool, log: config.Log, stopped: make(chan struct{})}
	tools, toolProblems := bindTools(config.Tools, gotool.Host{
		Namespace: config.Namespace, Pool: config.Pool, ToolPool: func() (*pgxpool.Pool, error) { return e.toolPool, nil },
	})
	spec := catalog.Spec{Namespace: config.Namespace, Tools: tools, Agents: config.Agents}
	for _, budget := range config.Budgets {
		spec.Budgets = append(spec.Budgets, &budget)
	}
	known := catalog.New(spec)
	problems = append(problems, toolProblems...)
	if len(problems) > 0 {
		return nil, errors.Join(append(problems, known.Check())...)
	}
	settings := e.poolSettings()
	pooler.Pin(settings, config.Namespace)
	streams := consumer.Streams{Namespace: config.Namespace, Replicas: config.Streams.Replicas, EventsFor: config.Streams.EventsFor, Verify: config.Streams.Verify,
		WitnessFor: config.Streams.WitnessFor, WitnessBytes: config.Streams.WitnessBytes, MaxBytes: config.Streams.MaxBytes}
	var err error
	e.pool, err = pgxpool.NewWithConfig(context.Background(), settings)
	if err != nil {
		return nil, err
	}
	runtime.AddCleanup(e, (*pgxpool.Pool).Close, e.pool) // Run closes it, but an executor may never run.
	e.engine, err = engine.New(engine.Config{
		Pool: e.pool, Conn: config.Conn, Streams: streams, Slots: config.Slots, PruneAfter: config.PruneAfter, Log: config.Log,
	}, known)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// poolSettings are the program's, for a pool that connects only when it is used.
func (e *Executor) poolSettings() *pgxpool.Config {
	settings := e.given.Config()
	settings.MinConns, settings.MinIdleConns = 0, 0
	return settings
}

// Run migrates the schema, makes the streams, and works until ctx ends. It then
// lets the calls in flight finish, records their outcomes, and returns nil. Wait
// for that before the program exits, or those calls are left in doubt.
//
// Both servers must answer at the start. Later outages are waited out.
// An executor runs once.
func (e *Executor) Run(ctx context.Context) (err error) {
	if e.started.Swap(true) {
		return errors.New("this executor has been run already; make another with NewExecutor")
	}
	defer func() {
		e.failure = err
		close(e.stopped)
		e.submitting.Lock() // Callers that wait read their last views first.
		defer e.submitting.Unlock()
		e.pool.Close()
	}()
	if err := e.prepare(ctx); err != nil {
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
	e.toolPool, err = pgxpool.NewWithConfig(ctx, e.poolSettings())
	if err != nil {
		return err
	}
	if err := e.engine.Run(ctx); err != nil {
		go e.toolPool.Close() // Close waits for every connection, and a tool that never returns holds one.
		return err
	}
	e.toolPool.Close()
	return nil
}

// Ready is closed once the executor takes work. If Run fails first, it never is.
func (e *Executor) Ready() <-chan struct{} { return e.engine.Ready() }

func (e *Executor) prepare(ctx context.Context) error {
	risk := pooler.Risk(ctx, e.pool)
	if risk != "" {
		e.log.Warn().Msg(risk)
	}
	err := e.engine.Prepare(ctx, true)
	if err != nil && risk != "" {
		return fmt.Errorf("%w; %s", err, risk)
	}
	return err
}

var errExecutorStopped = errors.New("the executor has stopped; send the same id to another, or after a restart")

// awaitReady returns nil once the executor takes work, or else the reason why the caller cannot wait for that.
func (e *Executor) awaitReady(ctx context.Context) error {
	select {
	case <-e.Ready():
	case <-e.stopped:
	case <-ctx.Done():
	}
	return e.interrupted(ctx)
}

// interrupted says why a caller cannot go on waiting, if it cannot.
func (e *Executor) interrupted(ctx context.Context) error {
	select {
	case <-e.stopped:
		if e.failure != nil {
			return fmt.Errorf("the executor has failed: %w", e.failure)
		}
		return cmp.Or(ctx.Err(), errExecutorStopped)
	default:
		return ctx.Err()
	}
}
