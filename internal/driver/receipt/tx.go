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

func (t toolTx) Commit(ctx context.Context) error {
	if !t.savepoint {
		return errEnded
	}
	return t.open(ctx).Commit(ctx)
}

func (t toolTx) Rollback(ctx context.Context) error {
	if !t.savepoint {
		return errEnded
	}
	return t.open(ctx).Rollback(ctx)
}

// open closes the connection if a statement has ended the transaction, since the
// next one would commit by itself, with no receipt.
func (t toolTx) open(ctx context.Context) pgx.Tx {
	if conn := t.Conn(); !t.returned.Load() && conn.PgConn().TxStatus() == idle {
		_ = conn.Close(ctx)
	}
	return t.Tx
}

func (t toolTx) Begin(ctx context.Context) (pgx.Tx, error) {
	tx, err := t.open(ctx).Begin(ctx)
	if err != nil {
		return nil, err
	}
	return toolTx{tx, t.returned, true}, nil
}

func (t toolTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return t.open(ctx).Exec(ctx, sql, args...)
}

func (t toolTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return t.open(ctx).Query(ctx, sql, args...)
}

func (t toolTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return t.open(ctx).QueryRow(ctx, sql, args...)
}

func (t toolTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return t.open(ctx).SendBatch(ctx, batch)
}

func (t toolTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	return t.open(ctx).CopyFrom(ctx, table, columns, rows)
}
