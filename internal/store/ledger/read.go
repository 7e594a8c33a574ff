package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/witness"
)

// Read loads what some keys name, as of one moment, and locks nothing. While the database
// is being compared with the witness it waits, and it tells nothing that the witness could lack.
func (l *Ledger) Read(ctx context.Context, keys ...record.Key) (*record.Snapshot, error) {
	for pauses := newBackoff(ctx); ; {
		r := l.newSnapshotReader(keys)
		if err := r.finish(ctx); err != nil {
			return nil, err
		}
		switch in := r.incarnation; {
		case in.state == stateNew, in.isStopped():
			return r.snap, nil
		case in.isOpen() && !errors.Is(l.copyRead(ctx, r), witness.ErrSuperseded):
			return r.snap, nil
		}
		l.wakeKeeper()
		if !wait(ctx, pauses) {
			return nil, fmt.Errorf("%w: %w", errNotOpen, ctx.Err())
		}
	}
}

// copyRead gives the witness those of a reader's records that it may lack.
func (l *Ledger) copyRead(ctx context.Context, r *reader) error {
	c := &commitCopy{}
	err := c.addRecords(r.snap, &record.Commit{}, l.ownRows.stillUnwitnessed(r.unwitnessed).mayHaveWritten)
	if err != nil || c.isEmpty() || l.witnessIsAway.Load() {
		return err
	}
	return l.appendCopy(ctx, r.incarnation.epoch, c)
}

// newSnapshotReader queues the reads of some keys in one snapshot. The caller may queue more, and then calls finish.
func (l *Ledger) newSnapshotReader(keys []record.Key) *reader {
	r := l.newReader()
	r.batch.Queue("begin isolation level repeatable read, read only")
	r.batch.Queue("SELECT " + pinPlans)
	r.keys = keys
	r.loadAll()
	r.loadStanding()
	return r
}

func (r *reader) finish(ctx context.Context) error {
	r.batch.Queue("commit")
	return r.send(ctx, r.batch)
}
