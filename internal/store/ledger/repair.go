package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/witness"
)

const (
	repairLease = `repair_until = clock_timestamp() + interval '8s'`
	// isWhole does not hold during a pg_restore, which makes the keys and the triggers after it has loaded the rows.
	isWhole = `(SELECT count(*) = 9 FROM pg_constraint WHERE contype = 'p' AND conrelid IN (SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace($2)
			AND relname IN ('dedupe', 'marks', 'payloads', 'intents', 'plans', 'journal', 'cases', 'flows', 'unwitnessed')))
		AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = to_regclass($2 || '.journal') AND tgname = 'journal_is_append_only')`
	beginRepair = `UPDATE {schema}.incarnation SET state = ` + presentState + `, repairer = $1, ` + repairLease + `, ` + signRow + `
		WHERE (NOT ` + isCurrent + ` OR state NOT IN ('open', 'stopped') AND coalesce(repair_until < clock_timestamp(), true)) AND ` + isWhole + `
		RETURNING state, why, epoch, stream, through, repairer, accepted_by, note`
	ownRepair   = ` WHERE repairer = $1 AND ` + isCurrent
	renewRepair = `UPDATE {schema}.incarnation SET ` + repairLease + `, ` + signRow + ownRepair
	endRepair   = `UPDATE {schema}.incarnation SET state = $2, why = $3, epoch = $4, stream = $5, through = $6, repairer = 0, repair_until = NULL, ` + signRow + ownRepair
	// keepReport leaves out the admin's note. The audit trail has that, where an erasure reaches it.
	keepReport = `UPDATE {schema}.incarnation SET repaired_at = clock_timestamp(), repair = $2::jsonb - 'note', ` + signRow + ownRepair
	// takeOverSuperseded makes its executor the repairer of an open database, so that it can stop it.
	takeOverSuperseded = `UPDATE {schema}.incarnation SET state = 'stopped', why = $3, repairer = $1, ` + signRow + `
		WHERE state = 'open' AND epoch = $2 AND ` + isCurrent

	selectUnfinished = `SELECT id FROM {schema}.intents WHERE state IN ('held', 'ready', 'running', 'pending', 'unknown', 'dead')
		UNION ALL SELECT id FROM {schema}.plans WHERE state IN ('running', 'stalled', 'undoing')`
	askAboutPermissions = "is NATS up, and may this user reach the witness as deploy/nats/permissions.conf allows?"
	wipedOrLost         = "the witness has since been wiped, or has lost messages"
	// doubtsAtOnce bounds the locks that one batch takes.
	doubtsAtOnce = 64
)

var errRepairLost = errors.New("another executor has taken over the repair, or the database has changed again")

// A repair compares a new incarnation of the database with the witness, and writes back what it lacks. One
// executor makes it, under a lease. All of it may be done again, so another can start over if that one dies.
type repair struct {
	*Ledger
	// was is the row as the database had kept it, and commits are those that the witness may have lacked then.
	was     incarnation
	commits unwitnessedCommits
	// missing says why the witness cannot tell all that the database may have lost. It is empty if it can.
	missing string
	report  intent.Repair
	// erasures are those that the witness has told of.
	erasures []*erasureNotice
}

func (l *Ledger) repair(ctx context.Context) error {
	// The last fence is read before the lease is taken. So an executor whose lease has run out cannot set one after its successor's.
	stream, lookErr := l.lookAtWitness(ctx)
	r, begin := &repair{Ledger: l}, &pgx.Batch{}
	begin.Queue(l.sql(beginRepair), rand.Int64(), l.schema).QueryRow(r.was.scan)
	if l.gapIsOpen.Load() { // Perhaps only this executor knows of it, and it may be restarted before an admin comes.
		begin.Queue(l.sql(recordGap), rand.Int64())
	}
	l.queueUnwitnessed(begin, &r.commits)
	if err := l.send(ctx, begin); err != nil || r.was.state == "" {
		return err
	}
	err := r.run(ctx, stream, lookErr)
	if err != nil && ctx.Err() == nil {
		l.trouble.Warn().Err(err).Msg("the database could not be compared with the witness; calls wait, and it is tried again")
		_ = r.end(ctx, r.was) // If this fails too, the lease runs out.
	}
	return err
}

func (r *repair) run(ctx context.Context, stream witness.State, witnessErr error) error {
	next, accepted := r.was, r.was.state == stateAccepted
	next.state, next.why = stateOpen, ""
	if r.was.state == stateNew && witnessErr != nil {
		return fmt.Errorf("%w; %s", witnessErr, askAboutPermissions)
	}
	if r.was.epoch == 0 && witnessErr == nil && stream.Last == 0 && !accepted { // Nothing has been witnessed yet.
		next.epoch, next.stream = newEpoch(), stream.Made
		return r.end(ctx, next)
	}
	if witnessErr == nil {
		stream.First, witnessErr = r.config.Witness.ReachBack(ctx, stream, r.firstNeeded(stream))
	}
	if witnessErr == nil {
		r.missing = r.whyNotCovered(stream)
	}
	if witnessErr == nil && (r.missing == "" || accepted) {
		fence, err := r.restoreFrom(ctx, stream)
		if _, ofDatabase := errors.AsType[databaseError](err); ofDatabase {
			return err
		}
		witnessErr = err
		if fence.Place > 0 {
			next.epoch, next.stream, next.through = fence.Epoch, stream.Made, fence.Place
		}
	}
	switch {
	case accepted:
		next.epoch = cmp.Or(next.epoch, newEpoch())
		r.report.AcceptedBy, r.report.Note = r.was.acceptedBy, r.was.note
		if err := r.doubtUnfinished(ctx); err != nil {
			return err
		}
	case witnessErr != nil:
		r.trouble.Warn().Err(witnessErr).Msg("the witness cannot be read; " + askAboutPermissions)
		return r.stop(ctx, stateUnreadable, "the database has restarted or been restored, and the witness cannot be read")
	case r.missing != "":
		return r.stop(ctx, stateStopped, "the database has restarted or been restored, and "+r.missing)
	}
	return r.open(ctx, next)
}

func newEpoch() witness.Epoch { return witness.Epoch(rand.Int64N(1<<62) + 1) }

// firstNeeded is the earliest place of the stream that the repair may read.
func (r *repair) firstNeeded(stream witness.State) uint64 {
	if r.was.epoch == 0 || !r.hasSamePlaces(stream) {
		return 1
	}
	return r.commits.firstPlace(r.was.through + 1)
}

func (r *repair) whyNotCovered(stream witness.State) string {
	switch {
	case r.was.epoch == 0:
		return "the witness holds commits from before this database knew of it"
	case !r.hasSamePlaces(stream):
		return wipedOrLost
	case stream.First > r.was.through+1:
		return "the witness no longer reaches back to the database's last commit"
	}
	return ""
}

// hasSamePlaces reports whether the database's checkpoint is still a place in the stream.
func (r *repair) hasSamePlaces(stream witness.State) bool {
	return stream.Made.Equal(r.was.stream) && !r.was.isAheadOf(stream)
}

// A databaseError is one that says nothing about the witness.
type databaseError struct{ error }

// restoreFrom begins a new epoch, and writes back the copies that came before it. Since the fence
// comes first, any commit of the old incarnation is either among those copies or never acted on.
func (r *repair) restoreFrom(ctx context.Context, stream witness.State) (witness.Fence, error) {
	fencing, cancel := context.WithTimeout(ctx, lookWithin)
	defer cancel()
	fence, err := r.config.Witness.Begin(fencing, newEpoch(), stream.Fence)
	if err != nil {
		return fence, err
	}
	if r.was.isAheadOf(stream) && fence.Place <= r.was.through {
		if err := r.recordLoss(ctx, fence.Epoch); err != nil {
			return fence, err
		}
	}
	first, epoch := stream.First, witness.Epoch(0)
	if r.missing == "" {
		first, epoch = r.was.through+1, r.was.epoch
	}
	restorer, err := newRestorer(ctx, r)
	if err != nil {
		return fence, err
	}
	restorer.mayReadEarlierEpochs = r.was.epoch != 0 && !r.hasSamePlaces(stream)
	gapIsOpen, unseen := r.commits.countActedOn() > 0, slices.Clone(r.commits)
	wentOn, hasLoss := false, false
	err = r.readCopies(ctx, first, fence.Place, epoch, func(found witness.Copy, c *commitCopy) error {
		if c.Gap != nil {
			gapIsOpen = *c.Gap
		}
		if c.Erasure != nil {
			r.erasures = append(r.erasures, c.Erasure)
		}
		hasLoss = hasLoss || c.FollowsLoss
		unseen = unseen.without(c.Tokens)
		wentOn = wentOn || found.Epoch != r.was.epoch
		return restorer.add(ctx, found.Epoch, c, len(found.Body))
	})
	if err == nil {
		err = restorer.flush(ctx)
	}
	if err != nil || r.was.state == stateAccepted {
		return fence, err
	}
	if gapIsOpen || r.gapIsOpen.Load() {
		r.missing = "work had gone on while the witness was away"
		// The witness must know of the gap too, or the next restore would forget it.
		return fence, r.appendCopy(ctx, fence.Epoch, &commitCopy{Gap: new(true)})
	}
	if wentOn {
		unseen, err = r.dropCopiedBeforeCheckpoint(ctx, stream, unseen)
	}
	switch {
	case hasLoss:
		r.missing = wipedOrLost
	case wentOn && len(unseen) > 0:
		r.missing = "it has commits that another copy of it went on without"
	case restorer.lacksOrigins:
		r.missing = "the witness lacks the beginning of some intents, which an older executor may have recorded"
	}
	return fence, err
}

// dropCopiedBeforeCheckpoint leaves out the commits whose copies came before the checkpoint.
// Those copies are never written back. The database has them, and they may be of epochs before its own.
func (r *repair) dropCopiedBeforeCheckpoint(ctx context.Context, stream witness.State, commits unwitnessedCommits) (unwitnessedCommits, error) {
	end := r.was.through + 1
	err := r.readCopies(ctx, max(commits.firstPlace(end), stream.First), end, 0, func(_ witness.Copy, c *commitCopy) error {
		commits = commits.without(c.Tokens)
		return nil
	})
	return commits, err
}

// readCopies decodes what [witness.Stream.Read] finds.
func (r *repair) readCopies(ctx context.Context, first, end uint64, epoch witness.Epoch, each func(witness.Copy, *commitCopy) error) error {
	return r.config.Witness.Read(ctx, first, end, epoch, func(found witness.Copy) error {
		c := &commitCopy{}
		if err := json.Unmarshal(found.Body, c); err != nil {
			return fmt.Errorf("a copy is unreadable: %w", err)
		}
		return each(found, c)
	})
}

// doubtUnfinished puts all that has not ended in doubt, since the commits that are lost may have run it.
func (r *repair) doubtUnfinished(ctx context.Context) error {
	ids, err := queryAll(ctx, r.Ledger, pgx.RowTo[string], selectUnfinished)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(ids, doubtsAtOnce) {
		if err := r.commit(ctx, column(some, func(id string) rules.Command { return rules.Doubt{ID: id, By: r.was.acceptedBy, Note: r.was.note} })...); err != nil {
			return err
		}
	}
	r.report.Doubted = len(ids)
	return nil
}

// commit runs commands although the ledger is not open.
func (r *repair) commit(ctx context.Context, commands ...rules.Command) (failed error) {
	requests := column(commands, func(command rules.Command) *request {
		return r.newRequest(ctx, rules.Input{Command: command}, func(result Result) { failed = cmp.Or(failed, result.Err) })
	})
	for len(requests) > 0 {
		if err := r.update(ctx, renewRepair); err != nil {
			return err
		}
		b := newBatch(r.Ledger, requests, locksOf(requests))
		b.repairer = r.was.repairer
		if err := b.run(ctx, func() {}); err != nil {
			return err
		}
		requests = b.release()
	}
	return failed
}

// queueUpdate queues a change of the incarnation's row, which fails the batch unless this repair still has the lease.
func (r *repair) queueUpdate(b *pgx.Batch, statement string, args ...any) {
	b.Queue(r.sql(statement), append([]any{r.was.repairer}, args...)...).Exec(func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return errRepairLost
		}
		return nil
	})
}

func (r *repair) update(ctx context.Context, statement string, args ...any) error {
	b := &pgx.Batch{}
	r.queueUpdate(b, statement, args...)
	return r.send(ctx, b)
}

func (r *repair) end(ctx context.Context, next incarnation) error {
	return r.update(ctx, endRepair, next.state, next.why, next.epoch, nullIfZero(next.stream), next.through)
}

func (r *repair) stop(ctx context.Context, state, why string) error {
	if why != r.was.why || !r.was.isStopped() {
		r.config.Log.Error().Str("why", why).Msg("calls are stopped; see `semel restore show`")
	}
	if err := r.commit(ctx, rules.LedgerStopped{Why: why}); err != nil {
		return err
	}
	next := r.was
	next.state, next.why = state, why
	return r.end(ctx, next)
}

// open announces the repair, and lets commands commit again.
func (r *repair) open(ctx context.Context, next incarnation) error {
	if err := r.eraseAgain(ctx); err != nil {
		return err
	}
	if err := r.commit(ctx, rules.LedgerRepaired{Report: r.report}); err != nil {
		return err
	}
	if r.report != (intent.Repair{}) {
		if err := r.update(ctx, keepReport, r.report); err != nil {
			return err
		}
	}
	if err := r.end(ctx, next); err != nil {
		return err
	}
	r.gapIsOpen.Store(false)
	r.config.Log.Info().Interface("restored", r.report).Msg("the database has restarted or been restored, and has been compared with the witness")
	r.config.Repaired(r.report)
	return nil
}

// stopSuperseded stops a database that is still running after another copy of it has taken over.
func (l *Ledger) stopSuperseded(ctx context.Context, epoch witness.Epoch) error {
	const why = "another copy of this database has taken over, so this one is out of date"
	defer l.config.Pool.Reset() // New connections may lead to the other.
	r := &repair{Ledger: l, was: incarnation{repairer: rand.Int64()}}
	if err := r.update(ctx, takeOverSuperseded, epoch, why); err != nil {
		return err
	}
	l.config.Log.Error().Str("why", why).Msg("calls are stopped; see `semel restore show`")
	return r.commit(ctx, rules.LedgerStopped{Why: why})
}
