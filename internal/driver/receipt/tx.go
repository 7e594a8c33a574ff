package receipt

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// What the server says of a connection's transaction.
const (
	idle    = 'I'
	aborted = 'E'
)

var errEnded = errors.New("a tool cannot end its transaction; return no error to commit it, and an error to roll it back")

// toolTx is a transaction, or a savepoint in it, as work gets it.
type toolTx struct {
	pgx.Tx
	// returned says that work has, so that the connection may be another's by now.
	returned  *atomic.Bool
	savepoint bool
}

func (l toolTx) Commit(ctx context.Context) error {
	if !l.savepoint {
		return errEnded
	}
	return l.open(ctx).Commit(ctx)
}

func (l toolTx) Rollback(ctx context.Context) error {
	if !l.savepoint {
		return errEnded
	}
	return l.open(ctx).Rollback(ctx)
}

// open closes the connection if a statement has ended the transaction, since the
// next one would commit by itself, with no receipt.
func (l toolTx) open(ctx context.Context) pgx.Tx {
	if conn := l.Conn(); !l.returned.Load() && conn.PgConn().TxStatus() == idle {
		_ = conn.Close(ctx)
	}
	return l.Tx
}

func (l toolTx) Begin(ctx context.Context) (pgx.Tx, error) {
	tx, err := l.open(ctx).Begin(ctx)
	if err != nil {
		return nil, err
	}
	return toolTx{tx, l.returned, true}, nil
}

func (l toolTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return l.open(ctx).Exec(ctx, sql, args...)
}

func (l toolTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return l.open(ctx).Query(ctx, sql, args...)
}

func (l toolTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return l.open(ctx).QueryRow(ctx, sql, args...)
}

func (l toolTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return l.open(ctx).SendBatch(ctx, batch)
}

func (l toolTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	return l.open(ctx).CopyFrom(ctx, table, columns, rows)
}
