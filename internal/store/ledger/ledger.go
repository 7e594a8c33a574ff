// Package ledger commits the steps of package rules to PostgreSQL, in groups.
// It never chooses a state, a warrant or a due time. A batch of commands passes
// through five stages, which are in batch.go: lock, step, write, confirm and release.
//
// It copies each commit to the witness, and repairs the database from there if that forgets (repair.go).
//
// It owns the tables intents, payloads, plans, journal, cases, tools, flows, agents, spends, accounts,
// early_events, audit, audit_about, incarnation and unwitnessed. An erasure also rewrites the rows of other packages.
package ledger

import (
	"context"
	"errors"
	"hash/fnv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/witness"
	"github.com/semelhq/semel/outbox"
)

// ErrClosed is the error for a command that the ledger stopped before it could confirm.
var ErrClosed = errors.New("the executor is stopping")

// Config sets up a [Ledger]. Only Announced may be left out.
type Config struct {
	Pool    *pgxpool.Pool
	Witness *witness.Stream
	Catalog *catalog.Current
	// Messages turns a step's events and dead letters into rows for the outbox.
	Messages func(*catalog.Catalog, *rules.Outcome) ([]outbox.Message, error)
	// Confirmed hears of each confirmed commit before its commands do. It must not
	// block. It may hear of two at once, which then share no intent, plan or flow.
	Confirmed func(*record.Commit, Timing)
	// Announced hears the events of each step of a confirmed commit. It must not block.
	Announced func([]rules.Event)
	// Repaired hears of each repair that this executor has made. It must not block.
	Repaired func(intent.Repair)
	Log      zerolog.Logger
}

// Timing says when a commit was made, and what it took.
type Timing struct {
	Clock Clock
	// Commands is how many were stepped, and Took is the time from BEGIN until the commit was confirmed.
	Commands int
	Took     time.Duration
}

// A Result is what became of a command.
type Result struct {
	// Err is an [*access.Refusal], the error of the command's context, [ErrClosed], or a fault.
	Err error
	// Job is the call that the command has begun, if any, and Clock places its deadline.
	Job   *rules.Job
	Clock Clock
	// Stepped is how long its steps have computed.
	Stepped time.Duration
}

// A Ledger is one executor's way to change anything.
type Ledger struct {
	config    Config
	namespace string
	// schema is the namespace as SQL names it.
	schema  string
	claims  dedupe.ClaimTable
	marks   dedupe.MarkTable
	outbox  outbox.Table
	trouble zerolog.Logger
	queue   *queue
	// transactionWithin is the constant of that name, except in tests.
	transactionWithin time.Duration

	families   keptFamilies
	ownRows    ownRows
	keeperWake chan struct{}
	// asideWake says that a command has been blocked.
	asideWake chan struct{}
	// refusedAt is when the database refused a batch, if none has committed since.
	refusedAt atomic.Pointer[time.Time]
	// witnessIsAway says that commits go out without waiting for the witness. gapIsOpen stays set until it has them all.
	witnessIsAway, gapIsOpen atomic.Bool
	// someAgentIsStopped is as the last batch found it.
	someAgentIsStopped atomic.Bool
}

// A request is a command that waits for its commit.
type request struct {
	ctx   context.Context
	input rules.Input
	keys  []record.Key
	// locks are those of the keys.
	locks []int64
	done  func(Result)
	// rejoined counts the batches in which it lacked a key.
	rejoined int
	// stepped is [Result.Stepped].
	stepped time.Duration
	// orderedTool is [rules.Input.OrderedTool].
	orderedTool string

	evaluations rules.Evaluations
	// evaluating says that an evaluation which its step began is still under way.
	evaluating atomic.Bool
	// The queue's mutex guards these. slowAgent is whose evaluations it has waited for, wasSlow says that one of its own was abandoned,
	// blocked says that it waits for a row, and alone that its next batch must have no other command.
	slowAgent               string
	wasSlow, blocked, alone bool
}

// New returns a ledger, which commits nothing until [Ledger.Run].
func New(config Config) *Ledger {
	namespace := config.Catalog.Load().Namespace()
	return &Ledger{
		config: config, namespace: namespace, schema: pgx.Identifier{namespace}.Sanitize(),
		claims: dedupe.NewClaimTable(namespace), marks: dedupe.NewMarkTable(namespace), outbox: outbox.New(namespace),
		trouble: config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}),
		queue:   newQueue(), transactionWithin: transactionWithin, keeperWake: make(chan struct{}, 1), asideWake: make(chan struct{}, 1),
	}
}

// Submit queues a command, and calls done exactly once, after its commit is confirmed.
// It first runs the tool's functions that a new intent needs, which can take as long as their limits allow.
// done must not block. While the database is away the command waits. The end of ctx
// withdraws it, but never once it may have committed, so no job is orphaned.
func (l *Ledger) Submit(ctx context.Context, input rules.Input, done func(Result)) {
	withdrawn, open := l.queue.add(l.newRequest(ctx, input, done))
	answerWithdrawn(withdrawn)
	if !open {
		done(Result{Err: ErrClosed})
	}
}

func (l *Ledger) newRequest(ctx context.Context, input rules.Input, done func(Result)) (r *request) {
	r = &request{ctx: ctx, input: input, done: done}
	r.input.Evaluations = &r.evaluations
	// Keys and EvaluateAhead run a tool's own functions. If one panics, the step meets that again and reports it.
	defer func() { _ = recover() }()
	cat := l.config.Catalog.Load()
	r.orderedTool = input.OrderedTool(cat)
	r.keys = input.Keys(cat)
	r.locks = l.appendLocks(make([]int64, 0, len(r.keys)), r.keys)
	r.input.EvaluateAhead(cat)
	return r
}

func (l *Ledger) appendLocks(locks []int64, keys []record.Key) []int64 {
	for _, key := range keys {
		if name, locked := key.Lock(); locked {
			locks = append(locks, lockID(l.namespace, name))
		}
	}
	return locks
}

// lockID is shared by all executors of all versions. A collision costs a wait, and no more.
func lockID(namespace, name string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(namespace + " " + name)) // A hash never fails to write.
	return int64(hash.Sum64() >> 1)
}

// Run commits batches until ctx ends. A batch is whatever queued up during the
// last commit, so a lone command waits for no timer and a crowd shares one fsync.
func (l *Ledger) Run(ctx context.Context) {
	var writers sync.WaitGroup
	writers.Go(func() { l.keepInStep(ctx) })
	writers.Go(func() { l.watchBlocked(ctx) })
	for range maxWriters {
		writers.Go(func() { l.runWriter(ctx) })
	}
	writers.Wait()
	failAll(l.queue.close(), ErrClosed)
}

func (l *Ledger) runWriter(ctx context.Context) {
	for ctx.Err() == nil {
		g, dropped := l.queue.take()
		for _, tick := range dropped {
			tick.done(Result{Stepped: tick.stepped})
		}
		if g != nil {
			unanswered := l.commitGroup(ctx, g)
			l.queue.finish(g, unanswered)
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
