package ledger

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/witness"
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

// A batch is one transaction. It has two round trips, lock and write, with the steps between them (steps.go).
type batch struct {
	ledger   *Ledger
	catalog  *catalog.Catalog
	requests []*request
	locks    []int64
	// token goes into each journal row, so that the batch can know its own commit.
	token int64
	// repairer is set if the batch is part of that repair.
	repairer int64

	// These are what the stage lock has read.
	snap        *record.Snapshot
	now         time.Time
	clock       Clock
	incarnation incarnation
	unwitnessed unwitnessedCommits

	// outcomes has one entry for each request that was stepped, and commit is the sum of theirs.
	outcomes   []*rules.Outcome
	commit     record.Commit
	sentCommit bool

	// copy, which was made in the epoch copiedIn, goes to the witness. Until it has, the row rowID of the table unwitnessed names changedKeys.
	copy        commitCopy
	copiedIn    witness.Epoch
	rowID       int64
	changedKeys []byte
	// actedOn says that the batch is released without the witness.
	actedOn bool
}

// newBatch takes the requests' locks as locksOf gives them.
func newBatch(l *Ledger, requests []*request, locks []int64) *batch {
	return &batch{ledger: l, catalog: l.config.Catalog.Load(), requests: requests, locks: locks, token: rand.Int64()}
}

// run takes a batch through every stage up to confirm, which is in confirm.go. If it returns nil, the
// batch may be released. It calls onlyWritesLeft once another batch may begin.
func (b *batch) run(ctx context.Context, onlyWritesLeft func()) error {
	err := b.ledger.transact(ctx, func(t *transaction) error {
		if err := b.lock(t); err != nil {
			return err
		}
		b.step()
		// While some command must join the next batch, a later one could pass it on a lock that neither has named yet.
		mustRejoin := func(out *rules.Outcome) bool { return out.Needs != nil }
		if len(b.outcomes) == len(b.requests) && !slices.ContainsFunc(b.outcomes, mustRejoin) {
			onlyWritesLeft()
		}
		return b.write(t)
	})
	return b.confirm(ctx, err)
}

// lock is the first stage. In one round trip it begins the transaction, takes the
// locks, and reads the records, the time, and which incarnation of the database this is.
func (b *batch) lock(t *transaction) error {
	r := b.ledger.newReader()
	if b.repairer == 0 {
		t.waits = brief
	}
	t.queueBegin(r.batch, b.locks)
	r.loadFor(b.requests)
	r.loadStanding()
	sent := time.Now() // This comes before the database reads its clock, so that deadlines err on the early side.
	if err := t.send(r.batch); err != nil {
		if t.locked.IsZero() && gaveUpWaiting(err) {
			return fmt.Errorf("%w: %w", errLockHeld, err)
		}
		return err
	}
	if !b.mayCommitIn(r.incarnation) {
		return cmp.Or(t.commit(&pgx.Batch{}), errNotOpen)
	}
	r.snap.Seal(r.keys)
	b.clock, b.now = newClock(sent, t.began, t.locked), t.locked.UTC()
	b.snap, b.incarnation, b.unwitnessed = r.snap, r.incarnation, r.unwitnessed
	return nil
}

// mayCommitIn reports whether the database takes this batch. One that is stopped still
// takes an executor's offer of its tools, so that the executor can start and an admin can reach it.
func (b *batch) mayCommitIn(in incarnation) bool {
	if b.repairer != 0 {
		return in.repairer == b.repairer
	}
	isMoreThanOffer := func(r *request) bool { return !rules.IsOffer(r.input.Command) }
	return in.isOpen() || in.isStopped() && !slices.ContainsFunc(b.requests, isMoreThanOffer)
}

// write is the third stage. In one round trip it writes each table once, and commits.
func (b *batch) write(t *transaction) error {
	w := &writer{Ledger: b.ledger, batch: &pgx.Batch{}, commit: &b.commit, token: b.token}
	if err := cmp.Or(w.writeAll(), b.prepareCopy()); err != nil {
		return err
	}
	b.queueUnwitnessedRow(w.batch)
	b.ledger.marks.MoveLapsed(w.batch, b.snap.Crowded)
	b.sentCommit = true
	return t.commit(w.batch)
}

// release is the last stage. It lets out what the commit has allowed: events, calls and
// answers. It returns the commands that have no answer yet, and must join the next batch.
func (b *batch) release() (unanswered []*request) {
	b.ledger.config.Confirmed(&b.commit, Timing{Clock: b.clock, Commands: len(b.outcomes), Took: time.Since(b.clock.local)})
	for i, out := range b.outcomes {
		if announced := b.ledger.config.Announced; announced != nil {
			announced(out.Events)
		}
		switch r := b.requests[i]; {
		case out.Needs == nil:
			r.done(Result{Err: out.Err, Job: out.Job, Clock: b.clock, Stepped: r.stepped})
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
