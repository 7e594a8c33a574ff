package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/executor"
	"github.com/semelhq/semel/internal/rules"
	"github.com/semelhq/semel/migrations"
)

const agent = "bench"

//go:embed semel.yaml
var semelConfig string

func semelIntents() contender {
	return contender{id: "semel_intents", title: "Semel, through JetStream", jobs: 1, start: semelWith(func(id string) any {
		return intent.Intent{ID: id, Tool: "refund", Args: refundArgs(id, 0), Run: "run-" + id}
	})}
}

func refundArgs(id string, job int) json.RawMessage {
	return fmt.Appendf(nil, `{"order":%q,"amount":%d}`, order(id, job), amount)
}

// semelSystem is an executor and an agent, which share nothing but the broker.
type semelSystem struct {
	message func(id string) any
	streams consumer.Streams
	agent   jetstream.JetStream
	waiters waiters
	// closers run last first.
	closers []func()
	fault   error
}

// semelWith starts Semel, with an agent that publishes this message for an id.
func semelWith(message func(id string) any) func(context.Context, *stack, string) (system, error) {
	return func(ctx context.Context, s *stack, schema string) (system, error) {
		sys := &semelSystem{message: message, streams: consumer.Streams{Namespace: schema}}
		err := sys.startAgent(ctx, s)
		if err == nil {
			err = sys.startExecutor(ctx, s)
		}
		if err != nil {
			return nil, errors.Join(err, sys.stop())
		}
		return sys, nil
	}
}

func (sys *semelSystem) startAgent(ctx context.Context, s *stack) error {
	conn, err := nats.Connect(s.nats.URL())
	if err != nil {
		return err
	}
	sys.closers = append(sys.closers, conn.Close)
	if sys.agent, err = jetstream.New(conn); err != nil {
		return err
	}
	if _, err := conn.Subscribe(sys.streams.EventSubject(agent, ">"), sys.hear); err != nil {
		return err
	}
	return sys.streams.Ensure(ctx, sys.agent)
}

func (sys *semelSystem) startExecutor(ctx context.Context, s *stack) error {
	cfg, err := config.Parse("semel.yaml", []byte(strings.Replace(semelConfig, "REFUND_URL", s.refundURL(), 1)))
	if err != nil {
		return err
	}
	pool, err := s.pool(ctx, cfg.Database.MaxConns)
	if err != nil {
		return err
	}
	sys.closers = append(sys.closers, pool.Close)
	if _, err := migrations.Apply(ctx, pool, sys.streams.Namespace); err != nil {
		return err
	}
	conn, err := nats.Connect(s.nats.URL(), nats.NoEcho())
	if err != nil {
		return err
	}
	sys.closers = append(sys.closers, conn.Close)
	e, err := executor.New(executor.Config{
		Pool: pool, Conn: conn, Streams: sys.streams, Slots: cfg.Slots,
		Rules: &rules.Config{Namespace: sys.streams.Namespace, Tools: cfg.Tools, Agents: map[string][]string{agent: cfg.Agents[agent].Tools}},
		Log:   zerolog.New(os.Stderr).Level(zerolog.WarnLevel),
	})
	if err != nil {
		return err
	}
	running, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	sys.closers = append(sys.closers, func() { cancel(); <-stopped })
	go func() {
		defer close(stopped)
		sys.fault = e.Run(running)
	}()
	select {
	case <-e.Ready():
		return nil
	case <-stopped:
		return errors.New("the executor stopped before it was ready")
	}
}

func (sys *semelSystem) do(ctx context.Context, id string) error {
	message, err := json.Marshal(sys.message(id))
	if err != nil {
		return err
	}
	return sys.waiters.await(ctx, id, func() error {
		_, err := sys.agent.Publish(ctx, sys.streams.IntentSubject(agent), message)
		return err
	})
}

func (sys *semelSystem) hear(msg *nats.Msg) {
	var event intent.Event
	if json.Unmarshal(msg.Data, &event) != nil {
		return // its submitter waits in vain, which fails the run
	}
	switch event.Type {
	case intent.PlanRunning.Event():
	case intent.Succeeded.Event(), intent.PlanSucceeded.Event():
		sys.waiters.tell(event.Subject, nil) // nobody waits for a step
	default:
		sys.waiters.tell(intent.Root(event.Subject), fmt.Errorf("%s: %s", event.Type, event.Data))
	}
}

func (sys *semelSystem) stop() error {
	for i := len(sys.closers) - 1; i >= 0; i-- {
		sys.closers[i]()
	}
	return sys.fault
}
