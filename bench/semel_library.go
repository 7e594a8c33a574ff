package main

import (
	"context"
	"fmt"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
)

func semelLibrary() contender {
	return contender{id: "semel_library", title: "Semel, in process", jobs: 1, start: func(ctx context.Context, s *stack, schema string) (system, error) {
		sys := &librarySystem{}
		var err error
		sys.executor, err = sys.startExecutor(ctx, s, schema, slots)
		return started(sys, err)
	}}
}

// librarySystem is an executor whose submitters are in its process. Its events still go to JetStream.
type librarySystem struct {
	parts
	executor *semel.Executor
}

func (sys *librarySystem) do(ctx context.Context, id string) error {
	view, err := sys.executor.Do(ctx, agent, refundIntent(id))
	switch {
	case err != nil || view.State == intent.Succeeded:
		return err
	case view.State == intent.Unknown:
		return errInDoubt
	}
	return fmt.Errorf("%w: it is %s", errFailed, view.State)
}
