// Package engine is the one assembly of Semel. It puts an executor and its
// service together around a catalog, for the Go library and the server alike.
package engine

import (
	"context"
	"fmt"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/engine/service"
)

// These bounds hold for the library and the server.
const (
	DefaultSlots = 256
	MaxSlots     = 100_000
	MaxReplicas  = 5
)

// Config sets up an [Engine].
type Config = executor.Config

// An Engine is one member of a fleet. Call [Engine.Prepare], and then Run.
type Engine struct {
	*executor.Executor
	// Service is what the doors call.
	Service *service.Service

	config Config
}

// New checks the catalog and assembles an engine. It sends nothing to either server.
func New(config Config, first *catalog.Catalog) (*Engine, error) {
	if err := first.Check(); err != nil {
		return nil, err
	}
	config.Streams.Namespace = first.Namespace()
	e, err := executor.New(config, first)
	if err != nil {
		return nil, err
	}
	return &Engine{Executor: e, Service: service.New(e, config.Pool), config: config}, nil
}

// Swap checks another catalog, puts it in force, and registers its tools. Calls
// in flight finish with the tool that began them. A catalog that is refused changes nothing.
func (e *Engine) Swap(ctx context.Context, next *catalog.Catalog) error {
	if namespace := e.config.Streams.Namespace; next.Namespace() != namespace {
		return fmt.Errorf("the namespace cannot change from %q to %q while the executor runs; restart it", namespace, next.Namespace())
	}
	if err := next.Check(); err != nil {
		return err
	}
	return e.Executor.Swap(ctx, next)
}
