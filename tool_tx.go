package semel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/receipt"
	"github.com/semelhq/semel/tool"
)

// A TxFunc declares a tool whose whole effect is one PostgreSQL transaction. A
// receipt commits with that effect, so Semel can always find out what happened,
// and no doubt needs a person. Only Name and Call are required. Args, Result,
// UndoTool and Undo are as for [Func].
type TxFunc[Args, Result any] struct {
	Name        string
	Description string

	// Call makes the effect in tx, and nowhere else: it may run again after a
	// rollback. It cannot commit tx. Returning no error does, and an error rolls back.
	//
	// A data or constraint error, or pgx.ErrNoRows, counts as [Semantic]; a missing
	// table or permission as [Fatal]; and any other unmarked error as [Transient].
	Call func(ctx context.Context, tx pgx.Tx, call intent.Call, args Args) (Result, error)

	// Pool is the database of the effect. By default it is the executor's own.
	// In another, the table of receipts is made on first use.
	Pool *pgxpool.Pool
	// Isolation is the database's default, if empty.
	Isolation pgx.TxIsoLevel

	UndoTool string
	Undo     func(args Args, result Result) (undoArgs any, automatic bool)
}

// Tool makes the tool, as [Func.Tool] does.
func (f TxFunc[Args, Result]) Tool() *tool.Tool {
	d := &txDriver[Args, Result]{declared: f}
	t := tool.New(f.Name, d)
	t.Description = f.Description
	d.args, d.err = typeTool(t, f.UndoTool, f.Undo)
	return t
}

type txDriver[Args, Result any] struct {
	declared TxFunc[Args, Result]
	args     *argsReader[Args]
	err      error
	// book is set in the copy that an executor has.
	book *receipt.Book
}

var isolationLevels = []pgx.TxIsoLevel{"", pgx.ReadUncommitted, pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable}

func (d *txDriver[Args, Result]) bind(t *tool.Tool, e *Executor) error {
	f := d.declared
	switch {
	case f.Call == nil:
		return errors.New("it has no Call; give it the function")
	case !slices.Contains(isolationLevels, f.Isolation):
		return fmt.Errorf("%q is no level of isolation; use one of pgx's, such as pgx.Serializable", f.Isolation)
	}
	bound := *d
	bound.book = &receipt.Book{
		Pool: e.toolPool, Database: receipt.OwnDatabase, Namespace: e.namespace,
		Tool: t.Name, Isolation: f.Isolation, ReadOnly: t.Contract.Effect == classifier.Read,
	}
	if f.Pool != nil && f.Pool != e.pool {
		bound.book.Pool = func() (*pgxpool.Pool, error) { return f.Pool, nil }
		bound.book.Database, bound.book.Create = receipt.Identity(&f.Pool.Config().ConnConfig.Config), true
	}
	t.Driver = &bound
	if t.Contract.Lookup == nil && !bound.book.ReadOnly {
		t.Contract.Lookup = receipt.Pace(t.Contract.Timeout)
	}
	return d.err
}

func (d *txDriver[Args, Result]) Prepare(call intent.Call) (tool.Request, error) {
	if d.book == nil {
		return nil, errors.New("a transactional tool runs only as one of an executor's Tools, with the Driver that it was made with")
	}
	return goRequest{d.book.Digest(call), func(ctx context.Context) tool.Reply { return d.send(ctx, call) }}, nil
}

func (d *txDriver[Args, Result]) send(ctx context.Context, call intent.Call) tool.Reply {
	args, err := d.args.read(call.Args)
	if err != nil {
		return argsNoLongerFit(err)
	}
	var failure error
	reply := d.book.Attempt(ctx, call, func(ctx context.Context, tx pgx.Tx) (tool.Outcome, error) {
		result, err := d.declared.Call(ctx, tx, call, args)
		if err == nil {
			return outcomeOf(result), nil
		}
		failure = err
		if verdict, _ := markOf(err); verdict.Refusal() {
			err = receipt.Refuse(verdict, err)
		}
		return tool.Outcome{}, err
	})
	_, reply.RetryAfter = markOf(failure)
	reply.Detail = withoutURL(reply.Detail, failure)
	return reply
}

func (d *txDriver[Args, Result]) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	return d.book.Lookup(ctx, call)
}
