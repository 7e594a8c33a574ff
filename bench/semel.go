package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
)

const (
	agent = "bench"
	// unacked is how far a flood's publisher runs ahead of the broker's acks.
	unacked = 2048
)

func semelIntents() contender {
	return contender{id: "semel_intents", title: "Semel, through JetStream", jobs: 1, start: semelServer(lone)}
}

func lone(id string) any { return refundIntent(id) }

func refundIntent(id string) intent.Intent {
	return intent.Intent{ID: id, Tool: "refund", Args: refundArgs(id, 0), Run: "run-" + id}
}

func refundArgs(id string, job int) json.RawMessage {
	return fmt.Appendf(nil, `{"order":%q,"amount":%d}`, order(id, job), amount)
}

// semelSystem is an agent and its executors, which share nothing but the broker.
type semelSystem struct {
	parts
	message func(id string) any
	streams consumer.Streams
	agent   jetstream.JetStream
	waiters waiters
}

// semelServer starts a server in a process of its own, and an agent that publishes this message for an id.
func semelServer(message func(id string) any) func(context.Context, *stack, string) (system, error) {
	return func(ctx context.Context, s *stack, schema string) (system, error) {
		sys := &semelSystem{message: message}
		err := sys.startAgent(s, schema)
		if err == nil {
			_, err = sys.startProcess(ctx, s, schema, func(float64) {})
		}
		return started(sys, err)
	}
}

// semelWith starts executors in this process, and an agent that publishes this message for an id.
func semelWith(message func(id string) any, executors, slots int) func(context.Context, *stack, string) (system, error) {
	return func(ctx context.Context, s *stack, schema string) (system, error) {
		sys := &semelSystem{message: message}
		err := sys.startAgent(s, schema)
		for i := 0; i < executors && err == nil; i++ {
			_, err = sys.startExecutor(ctx, s, schema, slots)
		}
		return started(sys, err)
	}
}

func (sys *semelSystem) startAgent(s *stack, schema string) error {
	sys.streams = consumer.Streams{Namespace: schema}
	conn, err := nats.Connect(s.nats.URL())
	if err != nil {
		return err
	}
	sys.onStop(conn.Close)
	sys.agent, err = jetstream.New(conn)
	if err != nil {
		return err
	}
	_, err = conn.Subscribe(sys.streams.EventSubject(agent, ">"), sys.hear)
	return err
}

func (sys *semelSystem) do(ctx context.Context, id string) error {
	message, err := json.Marshal(sys.message(id))
	if err != nil {
		return err
	}
	return sys.waiters.await(ctx, func() error {
		_, err := sys.agent.Publish(ctx, sys.streams.IntentSubject(agent), message)
		return err
	}, id)
}

func (sys *semelSystem) doAll(ctx context.Context, ids []string) error {
	return sys.waiters.await(ctx, func() error {
		acks := make([]jetstream.PubAckFuture, len(ids))
		for i := range len(ids) + unacked {
			if i < len(ids) {
				message, err := json.Marshal(sys.message(ids[i]))
				if err == nil {
					acks[i], err = sys.agent.PublishAsync(sys.streams.IntentSubject(agent), message)
				}
				if err != nil {
					return err
				}
			}
			if i >= unacked {
				select {
				case <-acks[i-unacked].Ok():
				case err := <-acks[i-unacked].Err():
					return err
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
		}
		return nil
	}, ids...)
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

const planSteps = 3

func semelPlans() contender {
	return contender{
		id: "semel_plans", title: "Semel, three-step plans (latency of a whole plan)",
		jobs: planSteps, stepsOf: semelIntents().id, start: semelServer(plan),
	}
}

// plan's steps each make a lone intent's call, and take an argument from the step before.
func plan(id string) any {
	p := intent.Plan{ID: id, Run: "run-" + id}
	for i := range planSteps {
		step := intent.Step{Name: "step" + strconv.Itoa(i+1), Tool: "refund", Args: refundArgs(id, i)}
		if i > 0 {
			step.From = map[string]string{"after": p.Steps[i-1].Name + ".id"}
		}
		p.Steps = append(p.Steps, step)
	}
	return p
}
