// Package ledger commits the steps of internal/rules to PostgreSQL, in groups.
// It locks what a batch of commands names, loads it, steps each command in
// turn, and writes each table once. It never chooses a state, a warrant or a
// due time.
//
// It owns the tables intents, payloads, plans, journal, cases, tools and flows.
// It may import the public packages and internal/rules.
package ledger

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/rules"
	"github.com/semelhq/semel/outbox"
)

const (
	maxCommands = 256
	// maxKeys bounds a batch's advisory locks, of which a whole server has about 12,000.
	maxKeys = 1024
	// sweepEvery is how often a queue that is still being added to lets go of withdrawn commands.
	sweepEvery = time.Second
)

// ErrClosed is the error for a command that the ledger stopped before it could confirm.
var ErrClosed = errors.New("the executor is stopping")

// Config sets up a [Ledger]. Every field is required.
type Config struct {
	Pool  *pgxpool.Pool
	Rules *rules.Config
	// Messages turns a step's news into rows for the outbox.
	Messages func(*rules.Changes) ([]outbox.Message, error)
	// Committed hears of each commit before its commands do. It must not block.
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
	// Err is a [*rules.Refusal], the error of the command's context, [ErrClosed], or a fault.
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
	config  Config
	sql     *statements
	dedupe  *dedupe.Tables
	outbox  outbox.Table
	trouble zerolog.Logger
	// most is how many commands the next batch may have. It falls when a batch
	// fails or is cut short, and doubles when one commits whole. Only Run touches it.
	most int

	wake   chan struct{}
	mu     sync.Mutex
	queue  []*request
	swept  time.Time
	closed bool
}

type request struct {
	ctx     context.Context
	command rules.Command
	keys    []rules.Key
	done    func(Result)
	// rejoined counts the batches in which it lacked a key.
	rejoined int
}

// New returns a ledger, which commits nothing until [Ledger.Run].
func New(config Config) *Ledger {
	schema := config.Rules.Namespace
	return &Ledger{
		config: config, sql: newStatements(schema), dedupe: dedupe.NewTables(schema), outbox: outbox.New(schema),
		trouble: config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}),
		wake:    make(chan struct{}, 1), most: maxCommands,
	}
}

// Submit queues a command, and calls done exactly once, after the commit. done
// must not block. While the database is away the command waits. The end of ctx
// withdraws it, but never once it may have committed, so no job is orphaned.
func (l *Ledger) Submit(ctx context.Context, command rules.Command, done func(Result)) {
	r := &request{ctx: ctx, command: command, keys: l.keysOf(command), done: done}
	l.mu.Lock()
	withdrawn := l.sweep()
	closed := l.closed
	if !closed {
		l.queue = append(l.queue, r)
	}
	l.mu.Unlock()
	dropWithdrawn(withdrawn)
	if closed {
		done(Result{Err: ErrClosed})
		return
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// keysOf outlasts a panic in a tool's own function, which the step meets again and reports.
func (l *Ledger) keysOf(command rules.Command) []rules.Key {
	defer func() { _ = recover() }()
	return command.Keys(l.config.Rules)
}

// sweep takes withdrawn commands out of the queue. While nothing commits, their
// payloads would otherwise pile up without bound. The caller holds mu.
func (l *Ledger) sweep() (withdrawn []*request) {
	if time.Since(l.swept) < sweepEvery {
		return nil
	}
	l.swept = time.Now()
	l.queue = slices.DeleteFunc(l.queue, func(r *request) bool {
		gone := r.ctx.Err() != nil
		if gone {
			withdrawn = append(withdrawn, r)
		}
		return gone
	})
	return withdrawn
}

// Run commits batches until ctx ends. A batch is whatever queued up during the
// last commit, so a lone command waits for no timer and a crowd shares one fsync.
func (l *Ledger) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if batch := l.take(); len(batch) > 0 {
			l.requeue(l.commit(ctx, batch))
			continue
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
		}
	}
	l.mu.Lock()
	left := l.queue
	l.queue, l.closed = nil, true
	l.mu.Unlock()
	failAll(left, ErrClosed)
}

func (l *Ledger) take() []*request {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, keys := 0, 0
	for ; n < min(len(l.queue), l.most); n++ {
		if keys += len(l.queue[n].keys); keys > maxKeys && n > 0 {
			break
		}
	}
	batch := slices.Clone(l.queue[:n])
	l.queue = slices.Delete(l.queue, 0, n)
	return batch
}

// requeue puts commands back at the front, in their order.
func (l *Ledger) requeue(requests []*request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = slices.Insert(l.queue, 0, requests...)
}

func failAll(requests []*request, err error) {
	for _, r := range requests {
		r.done(Result{Err: err})
	}
}
