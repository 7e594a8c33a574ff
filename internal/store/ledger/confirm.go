package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/store/witness"
)

// witnessWithin is how long a commit waits for the witness, before work goes on without it.
const witnessWithin = time.Second

// confirm is the fourth stage. It is given the error of the earlier ones, and returns nil only if the commit
// is known to stand, and to outlive this incarnation of the database. No call, answer, ack or event leaves before that.
//
// The one exception is a witness that is away. The commit then goes out once the database has that on record.
func (b *batch) confirm(ctx context.Context, err error) error {
	witnessed := false
	if b.rowID != 0 {
		defer func() { b.ledger.ownRows.giveBack(b.rowID, b.token, witnessed) }()
	}
	answerWasLost := err != nil && b.sentCommit && !isDataError(err) && !isRowLocked(err)
	if err != nil && (!answerWasLost || !b.readBack(ctx, 0)) {
		return err
	}
	if answerWasLost {
		b.ledger.config.Log.Warn().Msg("the answer to a COMMIT was lost, and reading back showed that it stands")
	}
	// A repair's own commits are left for the sweep, since the witness may be what is missing.
	for !b.actedOn && b.repairer == 0 && !b.copy.isEmpty() {
		var superseded witness.Epoch
		err := b.sendCopy(ctx)
		_, ofDatabase := errors.AsType[databaseError](err)
		switch {
		case err == nil:
			witnessed = true
			return nil
		case ofDatabase: // Reading back waits until the database is open again.
		case errors.Is(err, witness.ErrSuperseded):
			superseded = b.incarnation.epoch
		case b.rowID == 0: // It changed nothing, and the commits that it read have their own rows.
			return nil
		default:
			b.actedOn = true
		}
		if !b.readBack(ctx, superseded) {
			return err
		}
	}
	if b.actedOn && b.rowID != 0 {
		b.ledger.gapIsOpen.Store(true)
	}
	return nil
}

// sendCopy gives the witness the batch's copy. If the epoch has changed since that was made, it is made again from the present
// records. A repair lets the first copy of a later epoch overrule the earlier ones, so an old version would undo what followed it.
func (b *batch) sendCopy(ctx context.Context) error {
	if epoch := b.incarnation.epoch; epoch != b.copiedIn {
		present, err := b.ledger.copyRecords(ctx, epoch, b.copy.keys(), b.copy.Tokens)
		if err != nil {
			return databaseError{err}
		}
		present.Tokens = b.copy.Tokens
		b.copy, b.copiedIn = *present, epoch
	}
	return b.ledger.appendCopy(ctx, b.copiedIn, &b.copy)
}

// appendCopy gives the witness a copy, and notes if it is away.
func (l *Ledger) appendCopy(ctx context.Context, epoch witness.Epoch, c *commitCopy) error {
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	// A large copy gets more time, as if it were sent at this speed.
	const bytesPerSecond = 4 << 20
	bounded, cancel := context.WithTimeout(ctx, witnessWithin+time.Duration(len(body))*time.Second/bytesPerSecond)
	defer cancel()
	err = l.config.Witness.Append(bounded, epoch, body)
	switch {
	case err == nil, ctx.Err() != nil:
	case errors.Is(err, witness.ErrSuperseded):
		l.wakeKeeper()
	case !l.witnessIsAway.Swap(true):
		l.config.Log.Warn().Err(err).Msg("the witness takes no copies, so work goes on without it; until it has caught up, a restore or failover needs an admin")
	}
	return err
}

// readBack finds out whether the database has the batch's commit, once it is open. If superseded is set, that must be under another epoch.
// Taking the batch's locks again waits out its transaction. Its journal rows then carry its token, or it never
// committed, or was forgotten. A batch with no such row began no job, and is safe to run again.
//
// It also writes the batch's row of unwitnessed again. So it waits for a synchronous standby, which the commit may not have.
func (b *batch) readBack(ctx context.Context, superseded witness.Epoch) (committed bool) {
	if len(b.commit.Journal) == 0 {
		return false
	}
	for pauses := newBackoff(ctx); ; {
		err := b.ledger.transact(ctx, func(t *transaction) error {
			var in incarnation
			entry, reads := b.commit.Journal[0], &pgx.Batch{}
			t.queueBegin(reads, b.locks)
			b.ledger.queueIncarnation(reads, &in)
			reads.Queue(b.ledger.sql(findOwnEntry), entry.ID, entry.Version, b.token).QueryRow(func(row pgx.Row) error { return row.Scan(&committed) })
			if err := t.send(reads); err != nil {
				return err
			}
			if !b.mayCommitIn(in) || superseded != 0 && in.epoch == superseded {
				return cmp.Or(t.commit(&pgx.Batch{}), errNotOpen)
			}
			b.incarnation = in
			writes := &pgx.Batch{}
			if committed {
				b.queueUnwitnessedRow(writes)
			}
			return t.commit(writes)
		})
		if err == nil {
			return committed
		}
		b.ledger.prepareRetry(ctx, b, err)
		if b.repairer != 0 || !wait(ctx, pauses) {
			return false
		}
	}
}

// prepareCopy makes the copy for the witness. If the commit changes what the witness keeps, it also takes a row of unwitnessed.
func (b *batch) prepareCopy() error {
	c := &b.commit
	b.copy = commitCopy{Tokens: []int64{b.token}, Cases: c.Cases.All(), Flows: c.Flows.All(), Agents: c.Agents.All(), EarlyEvents: c.EarlyEvents.All(), Acts: c.Acts.All()}
	b.copiedIn = b.incarnation.epoch
	b.changedKeys = packKeys(c)
	if len(b.changedKeys) > 0 {
		b.rowID = b.ledger.ownRows.take()
	}
	b.actedOn = b.repairer == 0 && b.ledger.witnessIsAway.Load()
	if b.actedOn {
		return nil
	}
	return cmp.Or(b.copy.addRecords(b.snap, c, b.ledger.ownRows.stillUnwitnessed(b.unwitnessed).mayHaveWritten), b.copy.addJournal(c.Journal, b.token))
}

func (b *batch) queueUnwitnessedRow(writes *pgx.Batch) {
	if b.rowID != 0 {
		writes.Queue(b.ledger.sql(upsertUnwitnessed), b.rowID, b.token, b.now, b.incarnation.through, len(b.outcomes), b.actedOn, b.changedKeys)
	}
}
