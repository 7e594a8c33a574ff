package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// transactionWithin bounds a transaction, so that a silent network is noticed.
const transactionWithin = 30 * time.Second

// lockWaits say how long a transaction waits for each of the ledger's own locks, and then for any other, such as a row's.
type lockWaits struct{ ownLock, other string }

// batchWaitsForLock is longer than a healthy batch holds a lock, but for a few.
const batchWaitsForLock = "500ms"

var (
	// Every other command waits with a batch, so that gives up soon, and sets aside those that are blocked.
	brief   = lockWaits{ownLock: batchWaitsForLock, other: "50ms"}
	patient = lockWaits{ownLock: "10s", other: "10s"}
)

// A transaction is one that holds locks and writes. It is cut off after transactionWithin, unless its
// COMMIT is waiting for a synchronous standby. Cutting that off would show others a commit that the standby lacks.
type transaction struct {
	ledger *Ledger
	ctx    context.Context
	conn   *pgxpool.Conn
	waits  lockWaits
	// began and locked are the database's time before and after the locks were taken.
	began, locked time.Time
	// process has the id of the server's process, once that is known.
	process chan int32
}

// transact runs a transaction, which must call queueBegin and commit.
func (l *Ledger) transact(ctx context.Context, run func(*transaction) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &transaction{ledger: l, ctx: ctx, waits: patient, process: make(chan int32, 1)}
	limit := time.AfterFunc(l.transactionWithin, func() {
		defer cancel()
		t.outwaitStandby()
	})
	defer limit.Stop()
	var err error
	if t.conn, err = l.config.Pool.Acquire(ctx); err != nil {
		return err
	}
	defer t.conn.Release() // If the transaction is still open, this closes the connection, and so rolls it back.
	err = run(t)
	if gaveUpWaiting(err) { // This can be frequent, and the connection is sound.
		_, _ = t.conn.Exec(ctx, "rollback")
	}
	return err
}

// queueBegin queues the start of the transaction and its locks. What is read after
// them, in later statements, includes all that their last holder committed.
func (t *transaction) queueBegin(b *pgx.Batch, locks []int64) {
	b.Queue("begin isolation level read committed")
	b.Queue(takeLocks, locks, t.waits.ownLock, t.waits.other).QueryRow(func(row pgx.Row) error {
		var process int32
		err := row.Scan(&t.began, &t.locked, &process, nil)
		t.process <- process
		return err
	})
}

func (t *transaction) send(b *pgx.Batch) error { return t.conn.SendBatch(t.ctx, b).Close() }

// commit sends the last statements with the COMMIT.
func (t *transaction) commit(b *pgx.Batch) error {
	b.Queue("commit")
	return t.send(b)
}

// outwaitStandby returns once the transaction has ended, or its server no longer says that it waits for a standby.
func (t *transaction) outwaitStandby() {
	var process int32
	select {
	case process = <-t.process:
	default:
		return
	}
	for waited := false; ; waited = true {
		var waits bool
		probe := &pgx.Batch{}
		probe.Queue(waitsForStandby, process).QueryRow(func(row pgx.Row) error { return row.Scan(&waits) })
		if err := t.ledger.send(t.ctx, probe); err != nil || !waits && !waited {
			return
		}
		if waits {
			t.ledger.trouble.Warn().Msg("a commit waits for PostgreSQL's synchronous standby; bring that back, or change synchronous_standby_names")
		}
		select { // If the wait has just ended, this leaves time for the answer to come.
		case <-time.After(time.Second):
		case <-t.ctx.Done():
		}
		if !waits {
			return
		}
	}
}
