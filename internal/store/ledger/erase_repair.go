package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/witness"
)

const selectHoldersBefore = `SELECT intent FROM {schema}.marks WHERE mark = $1::uuid AND since <= $2`

// An erasureNotice tells a repair what to erase again from a backup, which has more than the witness writes back. It never has the value.
type erasureNotice struct {
	About dedupe.Mark `json:"about"`
	// Before, if set, asks for all that was about the value by then. A backup may have intents that were pruned before the erasure.
	Before   time.Time `json:"before,omitzero"`
	Families []string  `json:"families,omitempty"`
	// Rows has keys by the names of erasableTables.
	Rows map[string][]string `json:"rows,omitempty"`
}

// SendFirstNotice tells the witness that an erasure has begun at this time of the database's.
func (e *Eraser) SendFirstNotice(ctx context.Context, at time.Time) error {
	return e.sendNotice(ctx, erasureNotice{Before: at})
}

// sendNotice goes on without a witness that is away, as a commit does, and says so.
func (e *Eraser) sendNotice(ctx context.Context, notice erasureNotice) error {
	if e.isInRepair() || e.witnessIsAway { // A repair only carries out what the witness has.
		return nil
	}
	in, _, err := e.ledger.readIncarnation(ctx)
	if err != nil {
		return err
	}
	if !in.isOpen() {
		return ErrClosed
	}
	notice.About = e.about
	err = e.ledger.appendCopy(ctx, in.epoch, &commitCopy{Erasure: &notice})
	if errors.Is(err, witness.ErrSuperseded) {
		return ErrClosed
	}
	if err != nil {
		e.witnessIsAway = true
		e.Leave("the witness", "it could not be told of the erasure, so erase again after any restore: "+err.Error())
	}
	return nil
}

// eraseAgain carries out the erasures that came after the database's checkpoint.
func (r *repair) eraseAgain(ctx context.Context) error {
	erasers := map[dedupe.Mark]*Eraser{}
	for _, notice := range r.erasures {
		if erasers[notice.About] == nil {
			erasers[notice.About] = r.newEraser(notice.About, func(ctx context.Context, erase rules.Erase) (rules.Erasing, error) {
				asked := rules.Ask(erase)
				err := r.commit(ctx, asked)
				return asked.Answer, err
			})
		}
		if err := errors.Join(erasers[notice.About].carryOut(ctx, notice), r.update(ctx, renewRepair)); err != nil {
			return err
		}
	}
	// The outbox is judged by what is erased, so one pass serves all of them.
	for after, more := "", len(erasers) > 0; more; more = after != "" {
		var err error
		if after, err = r.newEraser(dedupe.Mark{}, nil).eraseOutbox(ctx, after); err != nil {
			return err
		}
		if err := r.update(ctx, renewRepair); err != nil {
			return err
		}
	}
	return nil
}

func (e *Eraser) carryOut(ctx context.Context, notice *erasureNotice) error {
	l := e.ledger
	holders, err := queryAll(ctx, l, pgx.RowTo[string], selectHoldersBefore, [16]byte(notice.About), notice.Before)
	if err != nil {
		return err
	}
	for _, id := range append(holders, notice.Families...) {
		if err := e.eraseFamily(ctx, intent.Root(id), true); err != nil {
			return err
		}
	}
	for _, table := range erasableTables {
		if keys := notice.Rows[table.table]; len(keys) > 0 {
			if err := l.eraseRows(ctx, table, keys); err != nil {
				return err
			}
		}
	}
	return nil
}
