package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
)

//go:embed semel.yaml
var semelYAML string

// semelConfig is the file, fitted to the provider of the moment.
func (s *stack) semelConfig() string {
	text := strings.Replace(semelYAML, "REFUND_URL", s.refundURL(), 1)
	if s.keyless { // only a key makes a refusal conclusive
		text = strings.NewReplacer("idempotency:", "# idempotency:", ", conclusive: true", "").Replace(text)
	}
	return text
}

// parts stops what was started, last first.
type parts struct{ closers []func() error }

func (p *parts) onStop(closer func()) {
	p.closers = append(p.closers, func() error { closer(); return nil })
}

func (p *parts) stop() (err error) {
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// startExecutor runs an executor in this process, with its own tool, pool and connection.
func (p *parts) startExecutor(ctx context.Context, s *stack, schema string, slots int) (*semel.Executor, error) {
	cfg, err := config.Parse("semel.yaml", []byte(s.semelConfig()))
	if err != nil {
		return nil, err
	}
	p.onStop(cfg.Close)
	pool, err := s.pool(ctx, cfg.Database.MaxConns)
	if err != nil {
		return nil, err
	}
	p.onStop(pool.Close)
	conn, err := nats.Connect(s.nats.URL(), nats.NoEcho())
	if err != nil {
		return nil, err
	}
	p.onStop(conn.Close)
	e, err := semel.NewExecutor(semel.Config{
		Pool: pool, Conn: conn, Namespace: schema, Slots: slots,
		Tools: slices.Collect(maps.Values(cfg.Tools)), Agents: map[string][]string{agent: cfg.Agents[agent].Tools},
		Log: zerolog.New(os.Stderr).Level(s.logLevel()),
	})
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	var fault error
	p.closers = append(p.closers, func() error { cancel(); <-stopped; return fault })
	go func() {
		defer close(stopped)
		fault = e.Run(running)
	}()
	select {
	case <-e.Ready():
		return e, nil
	case <-stopped:
		return nil, errors.New("the executor stopped before it was ready")
	}
}

// logLevel leaves out the warnings about replies that are lost on purpose.
func (s *stack) logLevel() zerolog.Level {
	if s.keyless {
		return zerolog.ErrorLevel
	}
	return zerolog.WarnLevel
}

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
