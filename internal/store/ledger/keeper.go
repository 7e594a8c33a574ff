package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/witness"
)

const (
	keepEvery = time.Second
	// idleEvery is no longer than sweepAfter, so that an idle executor sweeps as soon as a busy one.
	idleEvery = sweepAfter
	// lookWithin bounds a question to the witness.
	lookWithin = 2 * time.Second
	// A commit that its executor has not cleared after sweepAfter is copied by any.
	sweepAfter = 2 * time.Second
	// keysAtOnce bounds the records that one copy of the sweep is made from.
	keysAtOnce = 32

	// moveCheckpoint need not wait for the disk. An older checkpoint only makes a repair read more.
	moveCheckpoint = `UPDATE {schema}.incarnation SET stream = $2, through = $3, ` + signRow + `
		WHERE state = 'open' AND epoch = $1 AND ` + isCurrent + ` AND (stream <> $2 OR through <> $3)`
	commitLazily = `SELECT set_config('synchronous_commit', 'off', true), set_config('lock_timeout', '1s', true)`

	// selectSettled gives no row while the witness may lack a commit.
	selectSettled   = selectIncarnation + ` AND NOT EXISTS (SELECT FROM {schema}.unwitnessed)`
	selectJournalOf = `SELECT id, version, at, state, token, notes FROM {schema}.journal WHERE id = ANY($1::text[]) AND token = ANY($2::bigint[])`
)

func (l *Ledger) wakeKeeper() {
	select {
	case l.keeperWake <- struct{}{}:
	default:
	}
}

// keepInStep is the keeper. It repairs the database after a change of incarnation, and gives the witness the commits that it lacks.
func (l *Ledger) keepInStep(ctx context.Context) {
	for ctx.Err() == nil {
		if err := l.keepOnce(ctx); err != nil && ctx.Err() == nil {
			l.config.Log.Debug().Err(err).Msg("the database and the witness could not be brought in step, which will be tried again")
		}
		l.awaitKeeperWork(ctx)
	}
}

// awaitKeeperWork returns once the keeper may have something to do, or ctx has ended.
func (l *Ledger) awaitKeeperWork(ctx context.Context) {
	for pause := keepEvery; ; pause = idleEvery {
		select {
		case <-time.After(pause):
			if !l.isInStep(ctx) {
				return
			}
		case <-l.keeperWake:
			return
		case <-ctx.Done():
			return
		}
	}
}

// isInStep reports whether the keeper is known to have nothing to do. It takes one statement, which keeps an idle executor quiet.
func (l *Ledger) isInStep(ctx context.Context) bool {
	if l.witnessIsAway.Load() || l.gapIsOpen.Load() {
		return false
	}
	var in incarnation
	reads := &pgx.Batch{}
	reads.Queue(l.sql(selectSettled)).QueryRow(in.scan)
	if err := l.send(ctx, reads); err != nil || !in.isOpen() {
		return false
	}
	stream, err := l.lookAtWitness(ctx)
	return err == nil && !stream.Fence.Supersedes(in.epoch) && stream.Last == in.through && stream.Made.Equal(in.stream)
}

func (l *Ledger) keepOnce(ctx context.Context) error {
	in, commits, err := l.readIncarnation(ctx)
	switch {
	case err != nil || in.state == "" || in.state == stateStopped:
		return err
	case !in.isOpen():
		return l.repair(ctx)
	}
	stream, err := l.lookAtWitness(ctx)
	if err != nil {
		return err
	}
	if stream.Fence.Supersedes(in.epoch) {
		return l.stopSuperseded(ctx, in.epoch)
	}
	err = l.sweep(ctx, in, commits, stream)
	trimming, cancel := context.WithTimeout(ctx, lookWithin)
	defer cancel()
	if err := l.config.Witness.Trim(trimming, stream, err); err != nil && ctx.Err() == nil {
		l.trouble.Warn().Err(err).Msg("the witness has outgrown its bound, and cannot be trimmed; may this user publish to $JS.API.STREAM.PURGE.*?")
	}
	return err
}

func (l *Ledger) lookAtWitness(ctx context.Context) (witness.State, error) {
	ctx, cancel := context.WithTimeout(ctx, lookWithin)
	defer cancel()
	return l.config.Witness.Look(ctx)
}

// sweep copies the commits that the witness may lack, clears their rows, and moves the checkpoint.
func (l *Ledger) sweep(ctx context.Context, in incarnation, commits unwitnessedCommits, stream witness.State) error {
	if err := l.checkForLoss(ctx, in, stream); err != nil {
		return err
	}
	hasGap := commits.countActedOn() > 0
	if hasGap || l.witnessIsAway.Load() {
		if err := l.appendCopy(ctx, in.epoch, &commitCopy{Gap: new(true)}); err != nil {
			return err
		}
		l.witnessIsAway.Store(false)
		l.gapIsOpen.Store(true)
	}
	var done, lacking unwitnessedCommits
	for _, c := range commits {
		if l.ownRows.isWitnessed(c) {
			done = append(done, c)
		} else if hasGap || c.Age.Abs() >= sweepAfter {
			lacking = append(lacking, c)
		}
	}
	if err := l.copyCommits(ctx, in.epoch, lacking); err != nil {
		return err
	}
	done = append(done, lacking...)
	// Every copy up to stream.Last was made after its commit. So a backup that has this checkpoint has those commits too.
	if len(done) > 0 || stream.Last != in.through || !stream.Made.Equal(in.stream) {
		writes := newPinnedBatch()
		writes.Queue(commitLazily)
		writes.Queue(l.sql(deleteUnwitnessed), column(done, rowIDOf), column(done, tokenOf))
		writes.Queue(l.sql(moveCheckpoint), in.epoch, stream.Made, stream.Last)
		if err := l.send(ctx, writes); err != nil {
			return err
		}
	}
	switch {
	case hasGap || len(lacking) > 0 && len(commits) == maxUnwitnessed:
		l.wakeKeeper() // There may be more.
	case len(commits) < maxUnwitnessed && l.gapIsOpen.Swap(false):
		if err := l.appendCopy(ctx, in.epoch, &commitCopy{Gap: new(false)}); err != nil {
			return err
		}
		l.config.Log.Info().Msg("the witness has caught up")
	}
	return nil
}

// checkForLoss records it if the stream has lost messages. A replica that lags
// can make it seem so, and therefore it looks again after a write has gone through.
func (l *Ledger) checkForLoss(ctx context.Context, in incarnation, stream witness.State) error {
	if !in.isAheadOf(stream) {
		return nil
	}
	if err := l.appendCopy(ctx, in.epoch, &commitCopy{}); err != nil {
		return err
	}
	stream, err := l.lookAtWitness(ctx)
	if err != nil || stream.Last > in.through {
		return err
	}
	return l.recordLoss(ctx, in.epoch)
}

// recordLoss tells later repairs that the stream has lost messages. It gives their places to new ones, so nothing else would show that.
func (l *Ledger) recordLoss(ctx context.Context, epoch witness.Epoch) error {
	l.config.Log.Warn().Msg("the witness has lost messages, so it cannot repair the backups that were taken until now; take a new one")
	return l.appendCopy(ctx, epoch, &commitCopy{FollowsLoss: true})
}

func rowIDOf(c unwitnessedCommit) int64 { return c.RowID }
func tokenOf(c unwitnessedCommit) int64 { return c.Token }

// copyCommits gives the witness the present records of all that some commits changed.
func (l *Ledger) copyCommits(ctx context.Context, epoch witness.Epoch, commits unwitnessedCommits) error {
	if len(commits) == 0 {
		return nil
	}
	packed, err := queryAll(ctx, l, pgx.RowTo[[]byte], selectUnwitnessedKeys, column(commits, rowIDOf))
	if err != nil {
		return err
	}
	tokens := column(commits, tokenOf)
	for keys := range slices.Chunk(unpackKeys(slices.Concat(packed...)), keysAtOnce) {
		c, err := l.copyRecords(ctx, epoch, keys, tokens)
		if err != nil {
			return err
		}
		if err := l.appendCopy(ctx, epoch, c); err != nil {
			return err
		}
	}
	return l.appendCopy(ctx, epoch, &commitCopy{Tokens: tokens})
}

// copyRecords copies what some keys load, with the rows of its journal that carry these tokens.
func (l *Ledger) copyRecords(ctx context.Context, epoch witness.Epoch, keys []record.Key, tokens []int64) (*commitCopy, error) {
	c, ids := &commitCopy{}, column(keys, func(key record.Key) string { return key.Name })
	for i, key := range keys {
		if key.Kind == record.IntentKey && intent.Root(key.Name) != key.Name { // A step or an undo does not stand without its family.
			keys[i] = record.FamilyKey.Of(intent.Root(key.Name))
		}
	}
	r := l.newSnapshotReader(keys)
	r.batch.Queue(l.sql(selectJournalOf), ids, tokens).Query(func(rows pgx.Rows) error {
		var e entryCopy
		var at time.Time
		_, err := pgx.ForEachRow(rows, []any{&e.ID, &e.Version, &at, &e.State, &e.Token, (*[]byte)(&e.Notes)}, func() error {
			e.At = toMicros(at)
			c.Journal = append(c.Journal, e)
			return nil
		})
		return err
	})
	if err := r.finish(ctx); err != nil {
		return nil, err
	}
	if !r.incarnation.isOpen() || r.incarnation.epoch != epoch {
		return nil, errNotOpen
	}
	c.Cases, c.Flows, c.EarlyEvents = r.snap.Cases.All(), r.snap.Flows.All(), r.snap.EarlyEvents.All()
	c.Acts = r.snap.Acts.All()
	c.Agents = r.snap.Agents.All()
	return c, c.addRecords(r.snap, &record.Commit{}, func(time.Time) bool { return true })
}
