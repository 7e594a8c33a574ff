package ledger

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

const (
	// stepFor is how long a batch may compute while it holds locks. The server
	// ends a transaction that is silent for ten times as long.
	stepFor = 500 * time.Millisecond
	// maxBytes ends a batch once it has this much to write, which the driver copies several times.
	maxBytes = 8 << 20
	// maxRejoins stops a command whose needs never end. A plan may rightly take a few batches for each step.
	maxRejoins = 1000
)

// A batch is one transaction. It has two round trips, lock and write, with the steps between them.
type batch struct {
	ledger   *Ledger
	catalog  *catalog.Catalog
	requests []*request
	locks    []int64
	// token goes into each journal row, so that the batch can know its own commit.
	token int64
	clock Clock

	// outcomes has one entry for each request that was stepped, and commit is the sum of theirs.
	outcomes   []*rules.Outcome
	commit     record.Commit
	sentCommit bool
}

// newBatch takes the requests' locks as locksOf gives them.
func newBatch(l *Ledger, requests []*request, locks []int64) *batch {
	return &batch{ledger: l, catalog: l.config.Catalog.Load(), requests: requests, locks: locks, token: rand.Int64()}
}

// run takes a batch through every stage up to confirm. If it returns nil, the batch may be released.
// It calls onlyWritesLeft once another batch may begin.
func (b *batch) run(ctx context.Context, onlyWritesLeft func()) error {
	err := b.transact(ctx, onlyWritesLeft)
	return b.confirm(ctx, err)
}

func (b *batch) transact(ctx context.Context, onlyWritesLeft func()) error {
	ctx, cancel := context.WithTimeout(ctx, transactionWithin)
	defer cancel()
	conn, err := b.ledger.config.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // If the transaction is still open, this closes the connection, and so rolls it back.

	snap, now, err := b.lock(ctx, conn)
	if err != nil {
		return err
	}
	b.step(snap, now)
	// While some command must join the next batch, a later one could pass it on a lock that neither has named yet.
	mustRejoin := func(out *rules.Outcome) bool { return out.Needs != nil }
	if len(b.outcomes) == len(b.requests) && !slices.ContainsFunc(b.outcomes, mustRejoin) {
		onlyWritesLeft()
	}
	return b.write(ctx, conn)
}

// lock is the first stage. In one round trip it begins the transaction, takes the locks, and reads the records and the time.
func (b *batch) lock(ctx context.Context, conn *pgxpool.Conn) (*record.Snapshot, time.Time, error) {
	var now time.Time
	r := b.ledger.newReader()
	queueBegin(r.batch, b.locks, &b.clock.database, &now)
	r.loadFor(b.requests)
	b.clock.local = time.Now() // This comes before the database reads its clock, so that deadlines err on the early side.
	if err := conn.SendBatch(ctx, r.batch).Close(); err != nil {
		return nil, now, err
	}
	r.snap.Seal(r.keys)
	return r.snap, now.UTC(), nil
}

// queueBegin queues the start of a transaction and its locks. What is read after
// them, in later statements, includes all that their last holder committed.
func queueBegin(b *pgx.Batch, locks []int64, began, locked *time.Time) {
	b.Queue("begin isolation level read committed")
	b.Queue(takeLocks, locks).QueryRow(func(row pgx.Row) error { return row.Scan(began, locked) })
}

// step is the second stage. It runs the rules for each command in turn, and merges
// their commits. It stops early if the batch has taken too long or grown too large.
func (b *batch) step(snap *record.Snapshot, now time.Time) {
	began, size := time.Now(), 0
	var reserved rules.Reservations
	for i, r := range b.requests {
		if i > 0 && (time.Since(began) > stepFor || size >= maxBytes) {
			return
		}
		out := &rules.Outcome{Needs: []record.Key{}} // A command that is blocked lacks nothing, and joins the next batch as it is.
		if !reserved.Blocks(r.input.Command, r.keys) {
			// Each step gets its own microsecond, so that times order what a batch admits.
			out = b.stepOne(snap, r, now.Add(time.Duration(i)*time.Microsecond))
		}
		if out.Needs != nil {
			reserved.Add(r.keys)
		}
		snap.Apply(&out.Commit)
		b.commit.Merge(&out.Commit)
		b.outcomes = append(b.outcomes, out)
		size += out.SizeInBytes()
	}
}

func (b *batch) stepOne(snap *record.Snapshot, r *request, now time.Time) *rules.Outcome {
	r.input.Skew = b.clock.Skew()
	out := rules.Step(b.catalog, snap, r.input, now, rand.Uint64())
	messages, err := b.ledger.config.Messages(b.catalog, out)
	if err != nil {
		return &rules.Outcome{Err: err}
	}
	out.Messages = messages
	return out
}

// write is the third stage. In one round trip it writes each table once, and commits.
func (b *batch) write(ctx context.Context, conn *pgxpool.Conn) error {
	w := &writer{Ledger: b.ledger, batch: &pgx.Batch{}, commit: &b.commit, token: b.token}
	if err := w.writeAll(); err != nil {
		return err
	}
	w.batch.Queue("commit")
	b.sentCommit = true
	return conn.SendBatch(ctx, w.batch).Close()
}

// confirm is the fourth stage. It is given the error of the earlier ones, and returns nil
// only if the commit is known to stand. No call, answer, ack or event leaves before that.
func (b *batch) confirm(ctx context.Context, err error) error {
	answerWasLost := err != nil && b.sentCommit && !isDataError(err)
	if answerWasLost && b.readBack(ctx) {
		return nil
	}
	return err
}

// readBack finds out whether a COMMIT whose answer was lost took effect. Taking the
// batch's locks again waits out that transaction. Its journal rows then carry its token,
// or it never committed. A batch with no such row began no job, and is safe to run again.
func (b *batch) readBack(ctx context.Context) (committed bool) {
	if len(b.commit.Journal) == 0 {
		return false
	}
	l, entry := b.ledger, b.commit.Journal[0]
	for pauses := newBackoff(ctx); ; {
		reads := &pgx.Batch{}
		queueBegin(reads, b.locks, new(time.Time), new(time.Time))
		reads.Queue(l.sql(findOwnEntry), entry.ID, entry.Version, b.token).QueryRow(func(row pgx.Row) error { return row.Scan(&committed) })
		reads.Queue("commit")
		err := l.send(ctx, reads)
		if err == nil {
			l.config.Log.Warn().Bool("committed", committed).Msg("the answer to a COMMIT was lost, so its outcome was read back")
			return committed
		}
		l.prepareRetry(ctx, b, err)
		if !wait(ctx, pauses) {
			return false
		}
	}
}

// release is the last stage. It lets out what the commit has allowed: events, calls and
// answers. It returns the commands that have no answer yet, and must join the next batch.
func (b *batch) release() (unanswered []*request) {
	b.ledger.config.Confirmed(&b.commit, Timing{Clock: b.clock, Commands: len(b.outcomes), Took: time.Since(b.clock.local)})
	for i, out := range b.outcomes {
		switch r := b.requests[i]; {
		case out.Needs == nil:
			r.done(Result{Err: out.Err, Job: out.Job, Clock: b.clock})
		case len(out.Needs) == 0: // It only waited behind another command, which may happen any number of times.
			unanswered = append(unanswered, r)
		case r.rejoined >= maxRejoins:
			r.done(Result{Err: fmt.Errorf("%T still lacks what it reads after %d batches", r.input.Command, maxRejoins)})
		default:
			r.rejoined++
			r.keys = append(r.keys, out.Needs...)
			r.locks = b.ledger.appendLocks(r.locks, out.Needs)
			unanswered = append(unanswered, r)
		}
	}
	return append(unanswered, b.requests[len(b.outcomes):]...)
}
