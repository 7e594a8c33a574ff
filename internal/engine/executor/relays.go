package executor

import (
	"context"
	"sync"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/outbox"
)

// A Receiver gets a copy of some events, through the outbox.
type Receiver struct {
	// Relay needs its Destination and Send. The executor fills in Pool, Table and Log.
	Relay outbox.RelayConfig
	Wants func(rules.Event, *catalog.Catalog) bool
}

// relays delivers the outbox: to JetStream, and to the receivers that are in force.
type relays struct {
	config      Config
	toJetStream outbox.Sender

	mu        sync.RWMutex
	receivers []Receiver
	current   []*outbox.Relay
	// replaced is closed when other relays take the place of current.
	replaced chan struct{}
}

func newRelays(config Config, toJetStream outbox.Sender) *relays {
	r := &relays{config: config, toJetStream: toJetStream, replaced: make(chan struct{})}
	r.set(config.Receivers)
	return r
}

// SetReceivers puts other receivers in force. What waits for a destination that is kept goes on waiting for it.
func (e *Executor) SetReceivers(receivers []Receiver) { e.relays.set(receivers) }

// Receivers are those in force.
func (e *Executor) Receivers() []Receiver {
	e.relays.mu.RLock()
	defer e.relays.mu.RUnlock()
	return e.relays.receivers
}

func (r *relays) set(receivers []Receiver) {
	configs := []outbox.RelayConfig{{Send: r.toJetStream}}
	for _, receiver := range receivers {
		configs = append(configs, receiver.Relay)
	}
	var next []*outbox.Relay
	for _, relay := range configs {
		relay.Pool, relay.Table, relay.Log = r.config.Pool, outbox.New(r.config.Streams.Namespace), r.config.Log
		next = append(next, outbox.NewRelay(relay))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.replaced)
	r.receivers, r.current, r.replaced = receivers, next, make(chan struct{})
}

// committed tells the relays of messages that a commit wrote. It holds the lock, so that none goes to a relay that has stopped.
func (r *relays) committed(messages []outbox.Message) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, relay := range r.current {
		relay.Committed(messages)
	}
}

// run delivers until ctx ends. Relays that are replaced send what they hold while the new ones are already at work.
func (r *relays) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for ctx.Err() == nil {
		r.mu.RLock()
		current, replaced := r.current, r.replaced
		r.mu.RUnlock()
		inForce, stop := context.WithCancel(ctx)
		running.Go(func() { outbox.RunTogether(inForce, current...) })
		select {
		case <-replaced:
		case <-ctx.Done():
		}
		stop()
	}
}
