package semel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/pooler"
	"github.com/semelhq/semel/migrations"
)

// An Executor records intents and calls their tools. It keeps no state that
// matters: any number may share a namespace, with one another and with
// `semel serve`, and any may be killed. It is safe for concurrent use.
type Executor struct {
	pool    *pgxpool.Pool
	conn    *nats.Conn
	streams consumer.Streams
	core    *executor.Executor
	service *service.Service
	log     zerolog.Logger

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
	e := &Executor{pool: config.Pool, conn: config.Conn, streams: config.streams(), log: config.Log, stopped: make(chan struct{})}
	tools, more := e.adopt(config.Tools)
	err := errors.Join(append(problems, more...)...)
	if err != nil {
		return nil, err
	}
	shared := &rules.Config{Namespace: config.Namespace, Tools: tools, Agents: config.Agents}
	e.core, err = executor.New(executor.Config{
		Pool: e.pool, Conn: e.conn, Streams: e.streams, Rules: shared, Slots: config.Slots, PruneAfter: config.PruneAfter, Log: config.Log,
	})
	if err != nil {
		return nil, err
	}
	e.service = service.New(service.Config{Executor: e.core, Pool: e.pool, Rules: shared})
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
	if err = e.core.Run(ctx); err != nil {
		go e.forTools.Close() // it waits for every connection, and a tool that never returns has one
		return err
	}
	e.forTools.Close()
	return nil
}

// Ready is closed once the executor takes work. If Run fails first, it never is.
func (e *Executor) Ready() <-chan struct{} { return e.core.Ready() }

func (e *Executor) toolPool() (*pgxpool.Pool, error) { return e.forTools, nil }

func (e *Executor) prepare(ctx context.Context) error {
	risk := pooler.Risk(ctx, e.pool)
	if risk != "" {
		e.log.Warn().Msg(risk)
	}
	if _, err := migrations.Apply(ctx, e.pool, e.streams.Namespace); err != nil {
		if risk != "" {
			return fmt.Errorf("%w; %s", err, risk)
		}
		return err
	}
	js, err := jetstream.New(e.conn)
	if err == nil {
		err = e.streams.Ensure(ctx, js)
	}
	if err != nil && !errors.Is(err, consumer.ErrSettings) {
		return fmt.Errorf("making the streams (is JetStream enabled?): %w", err)
	}
	return err
}
