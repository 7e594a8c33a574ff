package outbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
)

const (
	// One send takes this many messages, or stops at the first that passes the bytes.
	batchCount = 500
	batchBytes = 4 << 20

	defaultLease = 10 * time.Second
	// stopWithin bounds the last sends of a relay that is stopping, and then its last delete.
	stopWithin = 2 * time.Second
	// logEvery is the least time between two reports of one kind of trouble.
	logEvery = 30 * time.Second
)

// A Sender delivers messages, which it must not change, and returns when ctx
// ends at the latest. It gives one error for each message; a nil entry or a
// nil slice means delivered. A relay passes it up to 500 messages, of about
// 4 MiB in all. Only a relay for JetStream makes two calls at once.
type Sender func(ctx context.Context, msgs []Message) []error

// RelayConfig sets up a [Relay]. Pool, Table and Send are required.
type RelayConfig struct {
	Pool  *pgxpool.Pool
	Table Table
	// Destination is the one whose messages the relay delivers. The empty one is JetStream.
	Destination string
	// Subject, if set, is that of the messages which are meant for this relay, whatever their destination.
	// The relay takes over those whose destination no relay beside it has, as happens when one is renamed.
	Subject string
	Send    Sender
	// Lease is how long one call of Send may take, and about how long the
	// messages of a relay that dies wait for another. The default is 10 s.
	Lease time.Duration
	// MaxTries is how many failed sends of a message the sweeps make before they
	// drop it and log an error. Zero is no limit. The pauses between them grow
	// from 1 s to 10 minutes, or for JetStream to 2 s.
	MaxTries int
	// Gather is how long a sweep that has found messages waits for more, so that
	// a burst goes to Send in one call. It counts against Lease, and is at most half of it.
	Gather time.Duration
	Log    zerolog.Logger
}

// A Relay delivers the messages of one destination. Any number of them, in any
// number of processes, may share a table.
type Relay struct {
	config RelayConfig
	// Each kind of trouble has its own allowance, so that none hides another.
	sendLog, dropLog, databaseLog zerolog.Logger

	sweepSoon, forwardSoon, removeSoon, removeNow signal

	mu         sync.Mutex
	fresh      []Message // committed, and not yet sent
	freshBytes int
	delivered  []pgtype.UUID // sent, and not yet deleted

	removing sync.Mutex // lets a sweep wait for a delete that is under way
}

// NewRelay returns a relay, which does nothing until [RunTogether].
func NewRelay(config RelayConfig) *Relay {
	if config.Lease <= 0 {
		config.Lease = defaultLease
	}
	config.Gather = min(config.Gather, config.Lease/2)
	if config.Destination != toJetStream {
		config.Log = config.Log.With().Str("destination", config.Destination).Logger()
	}
	return &Relay{
		config:      config,
		sendLog:     config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: logEvery}),
		dropLog:     config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: logEvery}),
		databaseLog: config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: logEvery}),
		sweepSoon:   make(signal, 1), forwardSoon: make(signal, 1),
		removeSoon: make(signal, 1), removeNow: make(signal, 1),
	}
}

func (r *Relay) run(ctx context.Context) {
	// Work under way outlives ctx, so that stopping does not cause a second delivery.
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var loops sync.WaitGroup
	loops.Go(func() { r.keepForwarding(work, ctx.Done()) })
	loops.Go(func() { r.keepSweeping(work, ctx.Done()) })
	loops.Go(func() { r.keepRemoving(work, ctx.Done()) })

	<-ctx.Done()
	limit := time.AfterFunc(stopWithin, abandon)
	defer limit.Stop()
	loops.Wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWithin)
	defer cancel()
	if err := r.remove(last); err != nil {
		r.config.Log.Warn().Err(err).Msg("delivered messages are still in the outbox, and will be sent again")
	}
}

// send delivers a batch, notes what arrived, and returns one entry for each message.
func (r *Relay) send(ctx context.Context, msgs []Message) []error {
	ctx, cancel := context.WithTimeout(ctx, r.config.Lease-r.config.Gather)
	defer cancel()
	errs := r.config.Send(ctx, msgs)
	switch len(errs) {
	case len(msgs):
	case 0:
		errs = make([]error, len(msgs))
	default:
		errs = failAll(len(msgs), fmt.Errorf("the Sender gave %d results for %d messages; it must give one for each", len(errs), len(msgs)))
	}
	arrived := make([]pgtype.UUID, 0, len(msgs))
	for i, err := range errs {
		switch {
		case err == nil:
			arrived = append(arrived, key(msgs[i].ID))
		case isUndeliverable(err): // Such rows would pile up for ever, and take the turns of others.
			r.dropLog.Error().Err(err).Stringer("message_id", msgs[i].ID).Msg("an event was dropped from the outbox")
			arrived = append(arrived, key(msgs[i].ID))
			errs[i] = nil
		default:
			r.sendLog.Warn().Err(err).Stringer("message_id", msgs[i].ID).Msg("a message was not delivered, and waits in the outbox")
		}
	}
	r.queueRemoval(arrived)
	return errs
}

func failAll(n int, err error) []error {
	errs := make([]error, n)
	for i := range errs {
		errs[i] = err
	}
	return errs
}

// A signal wakes one loop. Raising it never blocks, and is not lost.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause reports whether the time passed before stop was closed.
func pause(d time.Duration, stop <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-stop:
		return false
	}
}

func stopped(stop <-chan struct{}) bool {
	select {
	case <-stop:
		return true
	default:
		return false
	}
}

// RunTogether delivers messages until ctx ends, outlasting outages of the database
// and of the destinations. Each relay then sends what it holds and deletes what it
// has sent, within 5 s. What is left stays in the table for the next relay.
//
// It takes one or more relays with the same Pool and Table. They look for due
// messages together, so while idle they cost one statement a second in all.
func RunTogether(ctx context.Context, relays ...*Relay) {
	var running sync.WaitGroup
	for _, r := range relays {
		running.Go(func() { r.run(ctx) })
	}
	running.Go(func() { keepAdopting(ctx, relays) })
	pollFor(ctx, relays)
	running.Wait()
}

// pollFor wakes the sweep of each relay that has due messages, until ctx ends.
func pollFor(ctx context.Context, relays []*Relay) {
	destinations := make([]string, len(relays))
	for i, r := range relays {
		destinations[i] = r.config.Destination
	}
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		due, err := relays[0].peek(ctx, destinations)
		for _, r := range relays {
			if err != nil || slices.Contains(due, r.config.Destination) { // After an error, the sweep meets it too and logs it.
				r.sweepSoon.raise()
			}
		}
	}
}

// peek lists the destinations that have a due message.
func (r *Relay) peek(ctx context.Context, destinations []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// Planned afresh each time, so it needs no settings to suit a table that has filled. CollectRows reports the error.
	rows, _ := r.config.Pool.Query(ctx, r.config.Table.peek, pgx.QueryExecModeExec, destinations)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
