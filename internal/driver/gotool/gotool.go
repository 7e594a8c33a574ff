// Package gotool drives the tools that are Go functions. It derives their schemas
// from their types, decodes their arguments, and turns their errors into verdicts.
package gotool

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/receipt"
	"github.com/semelhq/semel/tool"
)

// A Host is what an executor lends to its tools.
type Host struct {
	Namespace string
	// Pool is the executor's own. ToolPool gives a second pool for the same database, once the executor runs.
	Pool     *pgxpool.Pool
	ToolPool func() (*pgxpool.Pool, error)
}

// A Binder is a driver that an executor must bind before it calls the tool.
type Binder interface {
	// Bind checks an executor's copy of the tool, and fits it to that executor.
	Bind(t *tool.Tool, host Host) error
}

// A Func is the driver of a function that makes its effect at a provider. Find is its lookup, or nil.
type Func[Args, Result any] struct {
	Call    func(context.Context, intent.Call, Args) (Result, error)
	Find    func(context.Context, intent.Call, Args) (Result, bool, error)
	Types   Types[Args]
	running runningCalls
}

func (d *Func[Args, Result]) Bind(t *tool.Tool, _ Host) error {
	switch {
	case d.Call == nil:
		return errors.New("it has no Call; give it the function")
	case d.Find == nil && (t.Contract.Lookup != nil || t.Contract.SettlesWithin != 0):
		return errors.New("its contract speaks of lookups, but it has no Lookup; give it one, or remove SettlesWithin")
	}
	return d.Types.err
}

// Prepare cannot see the request that Call will make, so the key stands for it.
func (d *Func[Args, Result]) Prepare(call intent.Call) (tool.Request, error) {
	sum := sha256.Sum256([]byte("go " + call.Key))
	return request{classifier.Digest(sum[:]), func(ctx context.Context) tool.Reply { return d.send(ctx, call) }}, nil
}

func (d *Func[Args, Result]) send(ctx context.Context, call intent.Call) tool.Reply {
	args, err := d.Types.read(call.Args)
	if err != nil {
		return argsNoLongerFit(err)
	}
	d.running.add(call.ID, 1)
	defer d.running.add(call.ID, -1)
	result, err := d.Call(ctx, call, args)
	if err != nil {
		verdict, wait := markOf(err)
		return tool.Reply{Verdict: verdict, RetryAfter: wait, Detail: withoutURL(err.Error(), err)}
	}
	return tool.Reply{Verdict: classifier.Succeeded, Outcome: outcomeOf(result)}
}

func (d *Func[Args, Result]) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	args, err := d.Types.read(call.Args)
	if err != nil {
		return tool.Answer{Detail: argsNoLongerFit(err).Detail}
	}
	// Check before the lookup, because a call that returns during it may have sent too late to be seen.
	running := d.running.has(call.ID)
	result, found, err := d.Find(ctx, call, args)
	switch {
	case err != nil:
		_, wait := markOf(err)
		return tool.Answer{Detail: withoutURL(err.Error(), err), RetryAfter: wait}
	case found:
		return tool.Answer{Finding: classifier.Found, Outcome: outcomeOf(result)}
	case running:
		return tool.Answer{Detail: "nothing was found, but the tool's Call has not returned; make it stop when its context ends"}
	}
	return tool.Answer{Finding: classifier.Absent}
}

// runningCalls counts, by intent, the calls that have not returned. One that has
// outlasted its context may yet send, however long ago the attempt lapsed.
type runningCalls struct {
	mu   sync.Mutex
	byID map[string]int
}

func (r *runningCalls) add(id string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil {
		r.byID = map[string]int{}
	}
	r.byID[id] += n
	if r.byID[id] == 0 {
		delete(r.byID, id)
	}
}

func (r *runningCalls) has(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id] > 0
}

// argsNoLongerFit is for an intent that was admitted by another version of its tool.
func argsNoLongerFit(err error) tool.Reply {
	return tool.Reply{Verdict: classifier.Fatal, NotSent: true, Detail: fmt.Sprintf("the arguments were admitted, but do not fit the tool as it now is: %v", err)}
}

type request struct {
	digest classifier.Digest
	send   func(context.Context) tool.Reply
}

func (r request) Digest() classifier.Digest           { return r.digest }
func (r request) Send(ctx context.Context) tool.Reply { return r.send(ctx) }

// A Tx is the driver of a function whose whole effect is one PostgreSQL transaction.
type Tx[Args, Result any] struct {
	Call      func(context.Context, pgx.Tx, intent.Call, Args) (Result, error)
	Pool      *pgxpool.Pool
	Isolation pgx.TxIsoLevel
	Types     Types[Args]
	// book is set only in the copy that Bind makes for an executor.
	book *receipt.Book
}

var isolationLevels = []pgx.TxIsoLevel{"", pgx.ReadUncommitted, pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable}

func (d *Tx[Args, Result]) Bind(t *tool.Tool, host Host) error {
	switch {
	case d.Call == nil:
		return errors.New("it has no Call; give it the function")
	case !slices.Contains(isolationLevels, d.Isolation):
		return fmt.Errorf("%q is no level of isolation; use one of pgx's, such as pgx.Serializable", d.Isolation)
	}
	bound := *d
	bound.book = &receipt.Book{
		Pool: host.ToolPool, Database: receipt.OwnDatabase, Namespace: host.Namespace,
		Tool: t.Name, Isolation: d.Isolation, ReadOnly: t.Contract.Effect == classifier.Read,
	}
	if d.Pool != nil && d.Pool != host.Pool {
		bound.book.Pool = func() (*pgxpool.Pool, error) { return d.Pool, nil }
		bound.book.Database, bound.book.Create = receipt.Identity(&d.Pool.Config().ConnConfig.Config), true
	}
	t.Driver = &bound
	if t.Contract.Lookup == nil && !bound.book.ReadOnly {
		t.Contract.Lookup = receipt.Pace(t.Contract.Timeout)
	}
	return d.Types.err
}

func (d *Tx[Args, Result]) Prepare(call intent.Call) (tool.Request, error) {
	if d.book == nil {
		return nil, errors.New("a transactional tool runs only as one of an executor's Tools, with the Driver that it was made with")
	}
	return request{d.book.Digest(call), func(ctx context.Context) tool.Reply { return d.send(ctx, call) }}, nil
}

func (d *Tx[Args, Result]) send(ctx context.Context, call intent.Call) tool.Reply {
	args, err := d.Types.read(call.Args)
	if err != nil {
		return argsNoLongerFit(err)
	}
	var failure error
	reply := d.book.Attempt(ctx, call, func(ctx context.Context, tx pgx.Tx) (tool.Outcome, error) {
		result, err := d.Call(ctx, tx, call, args)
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

func (d *Tx[Args, Result]) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	return d.book.Lookup(ctx, call)
}
