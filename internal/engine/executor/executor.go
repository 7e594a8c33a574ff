// Package executor runs what the ledger commits: it hands out slots, makes
// calls and lookups, keeps the timers, relays the outbox and consumes intents.
//
// It keeps no state that matters. Any number may run at once, and any may be
// killed.
package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/internal/store/witness"
	"github.com/semelhq/semel/outbox"
)

// recordWithin is how long a stopping executor waits for the database, beyond its longest call.
const recordWithin = 30 * time.Second

// Config sets up an [Executor]. Only Receivers, PruneAfter, Meter and Traces may be left out.
type Config struct {
	// Pool reaches a schema that has been migrated.
	Pool *pgxpool.Pool
	// Conn should reconnect without limit. The executor does not close it.
	Conn *nats.Conn
	// Streams must have been made. The executor makes them again if they vanish.
	Streams consumer.Streams
	// Slots is how many calls may be in flight.
	Slots     int
	Receivers []Receiver
	// PruneAfter is how long finished work is kept whole. With 0 it is kept for good.
	PruneAfter time.Duration
	Meter      Meter
	// Traces gets the spans of every intent. Without it, the global provider gets those of intents that come with a trace context.
	Traces trace.TracerProvider
	Log    zerolog.Logger
}

// An Executor is one member of a fleet.
type Executor struct {
	config    Config
	catalog   *catalog.Current
	ledger    *ledger.Ledger
	relays    *relays
	slots     *slots
	memory    *memory.Budget
	scheduler *scheduler
	watchers  watchers
	receipts  *receipts
	observer  *observer
	ready     chan struct{}
	arrivals  arrivals
	checks    checks
	// offered is the latest catalog whose tools are known to be registered.
	offered atomic.Pointer[catalog.Catalog]
	// trouble is the log for what may happen to every call.
	trouble zerolog.Logger
	// workForOthers has the tools which this executor lacks, and for which a commit has left work.
	workForOthers *toolSet
	// workersWork says the same to the workers that wait here.
	workersWork broadcast
	// orderedByWorkers has the names of the tools that workers have declared here with an order_by.
	orderedByWorkers   sync.Map
	someWorkerHasOrder atomic.Bool
	// departures holds back a call that would exceed its rate.
	departures departures
	// asking counts the commands of callers who wait for an answer.
	asking atomic.Int64
	// longestTimeout is the longest that a call of any catalog so far may take.
	longestTimeout atomic.Int64
	// identity is the ledger's, and consumer is there once the executor takes work.
	identity consumer.Ledger
	consumer atomic.Pointer[consumer.Consumer]
}

// New returns an executor, which does nothing until [Executor.Run].
func New(config Config, first *catalog.Catalog) (*Executor, error) {
	js, err := jetstream.New(config.Conn)
	if err != nil {
		return nil, err
	}
	e := &Executor{config: config, catalog: catalog.NewCurrent(first), observer: newObserver(config), ready: make(chan struct{}), workForOthers: newToolSet()}
	e.ledger = ledger.New(ledger.Config{
		Pool: config.Pool, Witness: witness.New(js, config.Streams), Catalog: e.catalog,
		Messages: e.messages, Confirmed: e.onConfirmed, Announced: e.observer.announced, Repaired: e.onRepaired, Log: config.Log,
	})
	e.trouble = config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second})
	e.scheduler = newScheduler(e)
	e.receipts = newReceipts(config.Conn, config.Log)
	e.slots = newSlots(config.Slots, first.ToolNames(), e.scheduler.wakeNow)
	e.memory = memory.New(memory.Size)
	e.slots.memory = e.memory
	e.noteTimeouts(first)
	e.watchers.conn, e.watchers.subject = config.Conn, config.Streams.EventSubject("*", ">")
	e.relays = newRelays(config, outbox.JetStream(js))
	return e, nil
}

// Ready is closed once the executor has registered its tools.
func (e *Executor) Ready() <-chan struct{} { return e.ready }

// Catalog holds the catalog that is in force. Change it only through [Executor.Swap].
func (e *Executor) Catalog() *catalog.Current { return e.catalog }

// Swap puts another catalog in force, and registers its tools. Only one swap may run at a time.
func (e *Executor) Swap(ctx context.Context, next *catalog.Catalog) error {
	e.noteTimeouts(next)
	e.catalog.Store(next)
	e.slots.setTools(next.ToolNames())
	e.scheduler.sweepNow()
	return e.offerTools(ctx)
}

// CallsEnded returns a channel that is closed once no call can be using a catalog that came before the present one.
func (e *Executor) CallsEnded() <-chan struct{} {
	ended, era := make(chan struct{}), e.slots.endEra()
	go func() {
		era.Wait()
		close(ended)
	}()
	return ended
}

func (e *Executor) noteTimeouts(cat *catalog.Catalog) {
	for _, name := range cat.ToolNames() {
		e.longestTimeout.Store(max(e.longestTimeout.Load(), int64(cat.Tool(name).Contract.Timeout)))
	}
}

func (e *Executor) offerTools(ctx context.Context) error {
	cat, offer := e.catalog.Load(), rules.Ask(rules.Offer{})
	if err := receive(ctx, e.queue(ctx, offer, nil)).Err; err != nil {
		return err
	}
	if e.catalog.Load() == cat {
		e.offered.Store(cat)
	}
	for _, name := range e.catalog.Load().ToolNames() {
		e.observer.compared(name, offer.Answer[name])
	}
	return nil
}

// Ledger is for reading. Commands go through [Do].
func (e *Executor) Ledger() *ledger.Ledger { return e.ledger }

// Run works until ctx ends. It then takes no more work, lets the calls in
// flight finish, records their outcomes and sends their events.
func (e *Executor) Run(ctx context.Context) error {
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	var recorders sync.WaitGroup
	defer recorders.Wait()
	defer stopRecording()
	defer e.watchers.close()
	recorders.Go(func() { e.ledger.Run(recording) })
	recorders.Go(func() { e.wakeOthers(recording) })
	recorders.Go(func() { e.receipts.run(recording) })
	recorders.Go(func() { e.relays.run(recording) })

	err := e.work(ctx)
	patience := recordWithin + time.Duration(e.longestTimeout.Load())
	select {
	case <-e.slots.close():
		return err
	case <-time.After(patience):
		return errors.Join(err, fmt.Errorf("some outcomes were not recorded within %s; another executor will treat their attempts as unknown", patience))
	}
}

// work takes on new work until ctx ends.
func (e *Executor) work(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	context.AfterFunc(ctx, func() { e.slots.close() })

	// Tools come first, so that no other executor calls one of them unknown once this one is ready.
	if err := e.offerTools(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("registering the tools: %w", err)
	}
	wakes, err := e.config.Conn.Subscribe(e.wakeSubject(), e.onWake)
	if err != nil {
		return err
	}
	defer func() { _ = wakes.Unsubscribe() }() // it fails only on a closed connection
	close(e.ready)
	loops.Go(func() { e.scheduler.run(ctx) })
	loops.Go(func() { e.runChores(ctx) })
	loops.Go(func() { e.relayIntake(ctx) })
	return e.runConsumer(ctx, consumer.Config{
		Conn: e.config.Conn, Streams: e.config.Streams, Pool: e.config.Pool,
		Admit: e.consume, Unreadable: e.receipts.unreadable, Committed: e.relays.committed,
		Room: e.slots.roomForNewIntents, Stalled: e.slots.areStalled, HasOrder: e.hasOrder, InOrder: e.isInOrder, Log: e.config.Log,
	})
}
