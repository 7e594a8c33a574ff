package receipt

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// rollBackWithin bounds a courtesy: a connection that misses it is closed, which rolls back too.
const rollBackWithin = time.Second

// Work makes an effect in a transaction that it cannot end.
type Work func(context.Context, pgx.Tx) (tool.Outcome, error)

// Attempt commits work with its receipt, or returns the outcome on an earlier
// attempt's. Whatever fails before COMMIT is sent certainly had no effect.
func (b *Book) Attempt(ctx context.Context, call intent.Call, work Work) tool.Reply {
	var ended bool
	reply := b.attempt(ctx, call, func(ctx context.Context, tx pgx.Tx) (tool.Outcome, error) {
		outcome, err := b.do(ctx, tx, work)
		ended = errors.Is(err, errEnded)
		return outcome, err
	})
	if ended && !b.ReadOnly {
		return b.checkEndedTransaction(ctx, call, reply)
	}
	return reply
}

// checkEndedTransaction lets a refusal stand only if the transaction that work ended has
// left no receipt. It has left one if work closed the guard, and then committed.
func (b *Book) checkEndedTransaction(ctx context.Context, call intent.Call, refusal tool.Reply) tool.Reply {
	doubt := tool.Reply{Detail: refusal.Detail}
	conn, err := b.acquire(ctx)
	if err != nil {
		return doubt
	}
	defer conn.Release()
	row, err := exec(ctx, conn.Conn(), b.readSQL(b.key(call)))
	if err == nil && row == nil {
		return refusal
	}
	switch found, unreadable := readRow(row); {
	case err != nil, unreadable != nil:
		return doubt
	case found.outcome == nil:
		return refusal
	default:
		return found.answers(call.Attempt)
	}
}

func (b *Book) attempt(ctx context.Context, call intent.Call, work Work) tool.Reply {
	pooled, err := b.acquire(ctx)
	if err != nil {
		return unsent(err)
	}
	defer pooled.Release() // it closes a connection that is still in a transaction
	var tx pgx.Tx
	conn, cutOff := pooled.Conn(), make(chan struct{})
	socket := conn.PgConn().Conn()
	// Work that ignores its context must keep neither the transaction alive, nor
	// its place in the pool, which the lookup and other intents need.
	stop := context.AfterFunc(ctx, func() {
		defer close(cutOff)
		_ = socket.Close()
		pooled.Hijack()
	})
	defer func() {
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollBackWithin)
		defer cancel()
		if !stop() {
			<-cutOff
			_ = conn.Close(bounded)
		}
		if tx != nil {
			_ = tx.Rollback(bounded) // nothing is sent after COMMIT
		}
	}()

	key := b.key(call)
	var earlier *record
	err = b.withTable(ctx, conn, func() (err error) {
		tx, err = conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: b.beginSQL(ctx)})
		if err == nil && !b.ReadOnly {
			earlier, err = b.claim(ctx, conn, key, call.Attempt)
		}
		return err
	})
	switch {
	case err != nil:
		return unsent(err)
	case earlier != nil:
		return earlier.answers(call.Attempt)
	}

	outcome, err := work(ctx, tx)
	if err == nil {
		_, err = exec(ctx, conn, b.finishSQL(key, call.Attempt, encode(outcome)))
	}
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		if ctx.Err() != nil && judge(err) == classifier.Transient {
			err = fmt.Errorf("the transaction outlasted the tool's timeout, and was rolled back: %w", err)
		}
		return refusal(err)
	}
	if err := tx.Commit(ctx); err != nil {
		if refusedCommit(err) {
			return refusal(err)
		}
		return tool.Reply{Code: code(err), Detail: "COMMIT was not confirmed: " + err.Error()}
	}
	return tool.Reply{Verdict: classifier.Succeeded, Outcome: outcome}
}

// claim returns what stands in the attempt's way, or nil if the key is now its own.
func (b *Book) claim(ctx context.Context, conn *pgx.Conn, key string, attempt int) (*record, error) {
	row, err := exec(ctx, conn, b.claimSQL(key, attempt))
	if err != nil || row != nil {
		return nil, err
	}
	row, err = exec(ctx, conn, b.readSQL(key))
	if err != nil {
		return nil, err
	}
	earlier, err := readRow(row)
	return &earlier, err
}

// answers is the reply of an attempt that has met this record.
func (r *record) answers(attempt int) tool.Reply {
	switch {
	case r.outcome == nil:
		return tool.Reply{Verdict: classifier.Transient, Detail: "a lookup had already fenced this attempt off"}
	case r.attempt > attempt:
		// If this attempt was fenced off, a success would contradict that. If the
		// ledger has been restored, a refusal would deny the effect. A lookup tells.
		return tool.Reply{Detail: fmt.Sprintf("attempt %d has left a receipt", r.attempt)}
	}
	return tool.Reply{Verdict: classifier.Succeeded, Outcome: *r.outcome}
}

// do runs work, and fails unless the transaction can still commit.
func (b *Book) do(ctx context.Context, tx pgx.Tx, work Work) (outcome tool.Outcome, err error) {
	returned := new(atomic.Bool)
	defer returned.Store(true)
	outcome, err = work(ctx, toolTx{Tx: tx, returned: returned})
	switch status := tx.Conn().PgConn().TxStatus(); {
	case status == idle:
		err = errEnded
	case status == aborted && err == nil:
		err = Refuse(classifier.Fatal, errors.New("a statement failed, which spoils the transaction, yet the tool returned no error; return it, or run that statement under tx.Begin"))
	case b.ReadOnly && code(err) == pgerrcode.ReadOnlySQLTransaction:
		err = Refuse(classifier.Fatal, fmt.Errorf("the tool's effect is declared as read; declare it as write: %w", err))
	}
	return outcome, err
}
