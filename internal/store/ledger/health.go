package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

const (
	// failingFor is how long a group may be under way, and how long a refused commit counts if no other follows it.
	failingFor = 5 * time.Second

	// tryWriting is refused wherever a commit would be for a read-only database, a missing privilege or a locked table. It changes no row.
	tryWriting = `UPDATE {schema}.intents SET version = version WHERE false`
	tryJournal = `INSERT INTO {schema}.journal SELECT * FROM {schema}.journal WHERE false`
	waitLittle = `SELECT set_config('lock_timeout', '` + batchWaitsForLock + `', true)`
)

var errCommitsFail = errors.New("commits fail, or do not end")

// CheckWritable says why commands cannot be committed now. It returns nil if they can. It
// also tries a write, since an executor that is not ready may be sent no command to find out with.
func (l *Ledger) CheckWritable(ctx context.Context) error {
	if refusedAt := l.refusedAt.Load(); refusedAt != nil && time.Since(*refusedAt) < failingFor || l.queue.longestUnderWay() > failingFor {
		return errCommitsFail
	}
	writes := &pgx.Batch{}
	writes.Queue(waitLittle)
	writes.Queue(l.sql(tryWriting))
	writes.Queue(l.sql(tryJournal))
	err := l.send(ctx, writes)
	if sqlState(err) == pgerrcode.ReadOnlySQLTransaction { // New connections may be able to write.
		l.config.Pool.Reset()
	}
	return err
}

// noteRefusal remembers a failure of a batch that a write of no rows would not show, such as a full disk.
func (l *Ledger) noteRefusal(err error) {
	code := sqlState(err)
	if code != "" && code != pgerrcode.ReadOnlySQLTransaction && !gaveUpWaiting(err) && !pgerrcode.IsOperatorIntervention(code) {
		l.refusedAt.Store(new(time.Now()))
	}
}
