package executor

import (
	"context"

	"github.com/semelhq/semel/consumer"
)

// SetIdentity names the ledger that the streams must be bound to. Call it before [Executor.Run].
func (e *Executor) SetIdentity(identity consumer.Ledger) { e.identity = identity }

// ConsumerFault is [consumer.Consumer.Fault], or nil before the executor consumes.
func (e *Executor) ConsumerFault() error {
	if c := e.consumer.Load(); c != nil {
		return c.Fault()
	}
	return nil
}

// runConsumer consumes for this executor's ledger until ctx ends.
func (e *Executor) runConsumer(ctx context.Context, config consumer.Config) error {
	config.Streams.Ledger = e.identity
	c := consumer.New(config)
	e.consumer.Store(c)
	return c.Run(ctx)
}
