// Package servertest runs executors for tests, in the test's own process or in
// one that it can kill, and sends them requests. It builds on package testsite.
package servertest

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

const startWithin = time.Minute // only a fault takes this long, even on a crowded machine

// Settings returns the lines of a configuration that name a stack's servers and namespace.
func Settings(stack *teststack.Stack) string {
	return fmt.Sprintf("database: %q\nnats: %q\nnamespace: %s\n", stack.DatabaseURL, stack.NATSURL, stack.Namespace)
}

// Config parses a stack's [Settings], followed by the text.
func Config(t testing.TB, stack *teststack.Stack, text string) *config.Config {
	t.Helper()
	return must.Get(config.Parse("semel.yaml", []byte(Settings(stack)+text)))(t)
}

// Start runs an executor on loopback until the test ends, and returns its URL once it is ready.
// It sets the options Listener and Ready.
func Start(t testing.TB, cfg *config.Config, options server.Options) string {
	t.Helper()
	ready := make(chan struct{})
	options.Ready = func() { close(ready) }
	e := &Executor{T: t, Process: newProcess(t)}
	e.host(cfg, options)
	e.await(ready)
	return e.URL
}

// Host is like [Start], but it keeps the executor's log and does not wait.
// It sets the options Listener and Log.
func Host(t testing.TB, cfg *config.Config, options server.Options) *Executor {
	t.Helper()
	e := &Executor{T: t, Process: newProcess(t)}
	options.Log = zerolog.New(e.log)
	e.host(cfg, options)
	return e
}

func (e *Executor) host(cfg *config.Config, options server.Options) {
	e.T.Helper()
	options.Listener = must.Get(new(net.ListenConfig).Listen(e.T.Context(), "tcp", "127.0.0.1:0"))(e.T)
	e.URL = "http://" + options.Listener.Addr().String()
	e.run(func(ctx context.Context) error { return server.Run(ctx, cfg, options) })
}

// An Engine is an executor with no listener: the library's, or the assembly inside it.
type Engine interface {
	Run(context.Context) error
	Ready() <-chan struct{}
}

// StartEngine runs an engine until the test ends, and returns once it is ready.
func StartEngine(t testing.TB, engine Engine) {
	t.Helper()
	e := &Executor{T: t, Process: newProcess(t)}
	e.run(engine.Run)
	e.await(engine.Ready())
}

func (e *Executor) run(loop func(context.Context) error) {
	// The test's own context would end before later cleanups have run, and they may need the executor.
	ctx, cancel := context.WithCancel(context.Background())
	e.end = cancel
	go func() {
		defer close(e.Ended)
		if err := loop(ctx); err != nil {
			e.T.Errorf("the executor: %v", err)
		}
	}()
	e.T.Cleanup(e.Kill)
}

func (e *Executor) await(ready <-chan struct{}) {
	e.T.Helper()
	select {
	case <-ready:
	case <-e.Ended:
		e.T.Fatal("the executor stopped before it was ready")
	case <-time.After(startWithin):
		e.T.Fatal("the executor did not become ready")
	}
}
