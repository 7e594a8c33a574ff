package semel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/store/pooler"
)

// An Executor records intents and calls their tools. It keeps no state that
// matters: any number may share a namespace, with one another and with
// `semel serve`, and any may be killed. It is safe for concurrent use.
type Executor struct {
	pool      *pgxpool.Pool
	namespace string
	engine    *engine.Engine
	log       zerolog.Logger

	// forTools is there while the executor runs. It connects only when a transactional tool asks.
	forTools *pgxpool.Pool
	started  atomic.Bool
	// stopped is closed when Run returns, and failure is what it returned.
	stopped chan struct{}
	failure error
}

// NewExecutor checks the configuration, and reports all that is wrong with it.
// Nothing is sent to either server until [Executor.Run].
func NewExecutor(config Config) (*Executor, error) {
	problems := config.check()
	e := &Executor{pool: config.Pool, namespace: config.Namespace, log: config.Log, stopped: make(chan struct{})}
	tools, toolProblems := e.adopt(config.Tools)
	known := catalog.New(catalog.Spec{Namespace: config.Namespace, Tools: tools, Agents: config.Agents})
	problems = append(problems, toolProblems...)
	if len(problems) > 0 {
		return nil, errors.Join(append(problems, known.Check())...)
	}
	var err error
	e.engine, err = engine.New(engine.Config{
		Pool: config.Pool, Conn: config.Conn, Streams: config.streams(), Slots: config.Slots, PruneAfter: config.PruneAfter, Log: config.Log,
	}, known)
	if err != nil {
		return nil, err
	}
	return e, nil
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
	}()
	if err := e.prepare(ctx); err != nil {
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
	settings := e.pool.Config()
	settings.MinConns, settings.MinIdleConns = 0, 0
	if e.forTools, err = pgxpool.NewWithConfig(ctx, settings); err != nil {
		return err
	}
	if err = e.engine.Run(ctx); err != nil {
		go e.forTools.Close() // it waits for every connection, and a tool that never returns has one
		return err
	}
	e.forTools.Close()
	return nil
}

// Ready is closed once the executor takes work. If Run fails first, it never is.
func (e *Executor) Ready() <-chan struct{} { return e.engine.Ready() }

func (e *Executor) toolPool() (*pgxpool.Pool, error) { return e.forTools, nil }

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
