// Package ledger commits the steps of internal/core/rules to PostgreSQL, in groups.
// It locks what a batch of commands names, loads it, steps each command in
// turn, and writes each table once. It never chooses a state, a warrant or a
// due time.
//
// It owns the tables intents, payloads, plans, journal, cases, tools and flows.
// It may import the public packages and internal/core/rules.
package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/outbox"
)

// ErrClosed is the error for a command that the ledger stopped before it could confirm.
var ErrClosed = errors.New("the executor is stopping")

// Config sets up a [Ledger]. Every field is required.
type Config struct {
	Pool    *pgxpool.Pool
	Catalog *catalog.Current
	// Messages turns a step's news into rows for the outbox.
	Messages func(*rules.Changes) ([]outbox.Message, error)
	// Committed hears of each commit before its commands do. It must not block, and
	// may hear of two at once, which then share no intent, plan or flow.
	Committed func(*Commit)
	Log       zerolog.Logger
}

// A Commit is what one transaction wrote: the last version of each record.
type Commit struct {
	Clock    Clock
	Intents  []*rules.Intent
	Plans    []*rules.Plan
	Cases    []*rules.Case
	Flows    []*rules.Flow
	Messages []outbox.Message
	// Commands is how many were stepped, and Took the time from BEGIN until the commit was known.
	Commands int
	Took     time.Duration
}

// A Result is what became of a command.
type Result struct {
	Answer any
	// Err is a [*access.Refusal], the error of the command's context, [ErrClosed], or a fault.
	Err error
	// Job is the call that the command has begun, and Clock places its deadline.
	Job   *rules.Job
	Clock Clock
}

// A Clock ties the database's time to this process's monotonic clock.
type Clock struct{ database, local time.Time }

// At is the database's time when the clock was read.
func (c Clock) At() time.Time { return c.database }

// Local is a time on the monotonic clock that is no later than the database's time at.
func (c Clock) Local(at time.Time) time.Time { return c.local.Add(at.Sub(c.database)) }

// A Ledger is one executor's way to change anything.
type Ledger struct {
	config    Config
	namespace string
	sql       *statements
	claims    dedupe.ClaimTable
	marks     dedupe.MarkTable
	outbox    outbox.Table
	trouble   zerolog.Logger
	queue     *queue
}

type request struct {
	ctx     context.Context
	command rules.Command
	keys    []rules.Key
	// locks are those of the keys.
	locks []int64
	done  func(Result)
	// rejoined counts the batches in which it lacked a key.
	rejoined int
}

// New returns a ledger, which commits nothing until [Ledger.Run].
func New(config Config) *Ledger {
	schema := config.Catalog.Load().Namespace()
	return &Ledger{
		config: config, namespace: schema, sql: newStatements(schema), outbox: outbox.New(schema),
		claims: dedupe.NewClaimTable(schema), marks: dedupe.NewMarkTable(schema),
		trouble: config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}),
		queue:   newQueue(),
	}
}

// Submit queues a command, and calls done exactly once, after the commit. done
// must not block. While the database is away the command waits. The end of ctx
// withdraws it, but never once it may have committed, so no job is orphaned.
func (l *Ledger) Submit(ctx context.Context, command rules.Command, done func(Result)) {
	r := &request{ctx: ctx, command: command, done: done}
	l.name(r, l.keysOf(command))
	withdrawn, open := l.queue.add(r)
	if dropWithdrawn(withdrawn); !open {
		done(Result{Err: ErrClosed})
	}
}

// name adds to a request's keys.
func (l *Ledger) name(r *request, keys []rules.Key) {
	if r.keys == nil {
		r.keys, r.locks = keys, make([]int64, 0, len(keys))
	} else {
		r.keys = append(r.keys, keys...)
	}
	for _, key := range keys {
		if name, locked := key.Lock(); locked {
			r.locks = append(r.locks, lockID(l.namespace, name))
		}
	}
}

// keysOf outlasts a panic in a tool's own function, which the step meets again and reports.
func (l *Ledger) keysOf(command rules.Command) []rules.Key {
	defer func() { _ = recover() }()
	return command.Keys(l.config.Catalog.Load())
}

// Run commits batches until ctx ends. A batch is whatever queued up during the
// last commit, so a lone command waits for no timer and a crowd shares one fsync.
func (l *Ledger) Run(ctx context.Context) {
	var writers sync.WaitGroup
	for range maxWriters {
		writers.Go(func() { l.write(ctx) })
	}
	writers.Wait()
	failAll(l.queue.close(), ErrClosed)
}

func (l *Ledger) write(ctx context.Context) {
	for ctx.Err() == nil {
		if f := l.queue.take(); f != nil {
			l.queue.land(f, l.commit(ctx, f))
			continue
		}
		select {
		case <-l.queue.wake:
		case <-ctx.Done():
		}
	}
}

func failAll(requests []*request, err error) {
	for _, r := range requests {
		r.done(Result{Err: err})
	}
}
