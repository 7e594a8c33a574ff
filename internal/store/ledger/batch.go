package ledger

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/rules"
)

const (
	// stepFor is how long a batch may compute while it holds locks. The server
	// ends a transaction that is silent for ten times as long.
	stepFor = 500 * time.Millisecond
	// maxBytes ends a batch once it has this much to write, which the driver copies several times.
	maxBytes = 8 << 20
	// maxRejoins stops a command whose needs never end. A plan may rightly take a few for each step.
	maxRejoins = 1000
)

// A batch is one transaction: two round trips, with the steps between them.
type batch struct {
	ledger   *Ledger
	requests []*request
	// keys are to be read, and recalled only confirmed.
	keys     []rules.Key
	recalled recalled
	locks    []int64
	// token goes into each journal row, by which the batch knows its own commit.
	token int64
	clock Clock

	// outcomes has one entry for each request that was stepped.
	outcomes         []rules.Outcome
	writes           writes
	mayHaveCommitted bool
}

// newBatch takes the locks of these requests, as locksOf gives them.
func newBatch(l *Ledger, requests []*request, locks []int64) *batch {
	b := &batch{ledger: l, requests: requests, locks: locks, token: rand.Int64(), recalled: recalled{map[string]*rules.Intent{}, map[string]*rules.Plan{}}}
	named := 0
	for _, r := range requests {
		b.recalled.add(r)
		named += len(r.keys)
	}
	seen := make(map[rules.Key]bool, named)
	b.keys, b.outcomes = make([]rules.Key, 0, named), make([]rules.Outcome, 0, len(requests))
	for _, r := range requests {
		for _, key := range r.keys {
			if seen[key] {
				continue
			}
			if seen[key] = true; !b.recalled.has(key) {
				b.keys = append(b.keys, key)
			}
		}
	}
	return b
}

// lockID is shared by all executors of all versions. A collision costs a wait, and no more.
func lockID(namespace, name string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(namespace + " " + name)) // a hash never fails to write
	return int64(hash.Sum64() >> 1)
}

// begin queues the start of a transaction and its locks. What is read after
// them, in later statements, includes all that their last holder committed.
func (l *Ledger) begin(b *pgx.Batch, locks []int64, began, locked *time.Time) {
	b.Queue("begin isolation level read committed")
	b.Queue(lock, locks).QueryRow(func(row pgx.Row) error { return row.Scan(began, locked) })
}

// run calls stepped once only the writes are left, unless some command must join
// the next batch: later ones could pass it on a lock that neither has named yet.
func (b *batch) run(ctx context.Context, stepped func()) error {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	l := b.ledger
	conn, err := l.config.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // which closes it, and so rolls back, if the transaction is still open

	var now time.Time
	snap, reads := rules.NewSnapshot(), &pgx.Batch{}
	l.begin(reads, b.locks, &b.clock.database, &now)
	l.load(reads, b.keys, snap, b.recalled)
	b.recalled.confirm(l, reads, snap, func(key rules.Key) { b.keys = append(b.keys, key) })
	b.clock.local = time.Now() // before the database reads its clock, so deadlines err early
	if err := conn.SendBatch(ctx, reads).Close(); err != nil {
		return err
	}
	snap.Seal(b.keys)
	b.step(snap, now.UTC())
	if len(b.outcomes) == len(b.requests) && !slices.ContainsFunc(b.outcomes, func(out rules.Outcome) bool { return out.Needs != nil }) {
		stepped()
	}

	writes := &pgx.Batch{}
	if err := b.writes.queue(l, writes, b.token); err != nil {
		return err
	}
	writes.Queue("commit")
	b.mayHaveCommitted = true
	return conn.SendBatch(ctx, writes).Close()
}

func (b *batch) step(snap *rules.Snapshot, now time.Time) {
	config, began := b.ledger.config, time.Now()
	known, awaited := config.Catalog.Load(), reserved{}
	for i, r := range b.requests {
		if i > 0 && (time.Since(began) > stepFor || b.writes.bytes >= maxBytes) {
			return
		}
		if awaited.blocks(r) {
			awaited.add(b.ledger, r)
			b.outcomes = append(b.outcomes, rules.Outcome{Needs: []rules.Key{}})
			continue
		}
		// Each step gets its own microsecond, so that times order what a batch admits.
		out := rules.Step(known, snap, r.command, now.Add(time.Duration(i)*time.Microsecond), rand.Uint64())
		messages, err := config.Messages(&out.Changes)
		if err != nil {
			out = rules.Outcome{Err: err}
		}
		if out.Needs != nil {
			awaited.add(b.ledger, r)
		}
		snap.Apply(&out.Changes)
		b.writes.add(&out.Changes, messages)
		b.outcomes = append(b.outcomes, out)
	}
}

// reserved are the locks of the ids and lines whose commands must rejoin. A later command
// that names one rejoins too, or it could take the id, miss the intent, or jump the line.
type reserved map[int64]bool

func (locks reserved) add(l *Ledger, r *request) {
	for _, key := range r.keys {
		if key.Kind == rules.ClaimKey || key.Kind == rules.LineKey {
			name, _ := key.Lock()
			locks[lockID(l.namespace, name)] = true
		}
	}
}

func (locks reserved) blocks(r *request) bool {
	return len(locks) > 0 && slices.ContainsFunc(r.locks, func(lock int64) bool { return locks[lock] })
}

// deliver answers the commands of a batch that has committed, and returns those that have no answer yet.
func (b *batch) deliver() (again []*request) {
	w := &b.writes
	b.ledger.config.Committed(&Commit{Clock: b.clock, Intents: w.intents.list, Plans: w.plans.list, Cases: w.cases.list,
		Flows: w.flows.list, Messages: w.messages, Commands: len(b.outcomes), Took: time.Since(b.clock.local)})
	for i, out := range b.outcomes {
		switch r := b.requests[i]; {
		case out.Needs == nil:
			r.done(Result{Answer: out.Answer, Err: out.Err, Job: out.Job, Clock: b.clock})
		case r.rejoined >= maxRejoins:
			r.done(Result{Err: fmt.Errorf("%T still lacks what it reads after %d batches", r.command, maxRejoins)})
		default:
			r.rejoined++
			b.ledger.name(r, out.Needs)
			again = append(again, r)
		}
	}
	return append(again, b.requests[len(b.outcomes):]...)
}
