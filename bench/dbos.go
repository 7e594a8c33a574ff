package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// dbosConns is the size of the pool that DBOS would make for itself.
const dbosConns = 20

// dbosWorkflows runs a workflow of one step for each job, with no queue. By default DBOS does not retry a step.
func dbosWorkflows() contender { return dbosWith("dbos", "DBOS") }

func dbosRetrying() contender {
	return dbosWith("dbos_retries", "DBOS, with step retries", dbos.WithStepMaxRetries(3))
}

func dbosWith(id, title string, step ...dbos.StepOption) contender {
	return contender{id: id, title: title, jobs: 1, start: func(ctx context.Context, s *stack, schema string) (system, error) {
		sys := &dbosSystem{caller: newCaller(s), step: step}
		return started(sys, sys.start(ctx, s, schema))
	}}
}

type dbosSystem struct {
	parts
	caller
	step    []dbos.StepOption
	runtime dbos.Context
}

func (sys *dbosSystem) start(ctx context.Context, s *stack, schema string) error {
	sys.onStop(sys.http.CloseIdleConnections)
	pool, err := s.pool(ctx, dbosConns, genericPlans)
	if err != nil {
		return err
	}
	sys.onStop(pool.Close)
	runtime, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "bench", SystemDBPool: pool, DatabaseSchema: schema, Logger: slog.New(slog.DiscardHandler),
		ApplicationVersion: "1", // or it hashes the whole program at each start
	})
	if err != nil {
		return err
	}
	sys.runtime = runtime
	sys.closers = append(sys.closers, func() error { return dbos.Shutdown(runtime, 30*time.Second) })
	dbos.RegisterWorkflow(runtime, sys.workflow)
	return dbos.Launch(runtime)
}

func (sys *dbosSystem) workflow(ctx dbos.Context, r refund) (bool, error) {
	return dbos.RunAsStep(ctx, func(ctx context.Context) (bool, error) { return true, sys.call(ctx, r) }, sys.step...)
}

// do hears of the result through a channel, since the workflow runs in this process.
func (sys *dbosSystem) do(_ context.Context, id string) error {
	handle, err := dbos.RunWorkflow(sys.runtime, sys.workflow, refundOf(id), dbos.WithWorkflowID(id))
	if err != nil {
		return err
	}
	if _, err := handle.GetResult(); err != nil {
		return fmt.Errorf("%w: %w", errFailed, err)
	}
	return nil
}
