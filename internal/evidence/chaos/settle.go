//go:build unix

package chaos

import (
	"context"
	"fmt"
	"math"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

const settleEvery = 250 * time.Millisecond

const (
	// unsettled says of each intent that may still move whether it has, or needs, a timer of the near future.
	unsettled = `SELECT id, state, state IN ('running', 'pending') OR state = 'ready' AND call_at IS NOT NULL
			OR state = 'unknown' AND NOT waits OR coalesce(check_at < now() + interval '1 hour', false)
		FROM semel.intents WHERE state NOT IN ('succeeded', 'failed', 'duplicate') OR check_at IS NOT NULL`
	countOutbox = `SELECT count(*) FROM semel.outbox`
)

// settle waits until nothing more will happen without a person, and stops the
// executors. It judges nothing: if work stops moving, the audit says what is stuck.
func (r *run) settle(ctx context.Context) error {
	least, moved := math.MaxInt, time.Now()
	// The calm must outlast a late commit, which could still give a lookup something to find.
	for calm := moved; time.Since(calm) < lateBy+settleEvery; {
		var busy int
		if err := retry(ctx, "the ledger", func(context.Context) (err error) {
			busy, err = r.busy(ctx)
			return err
		}); err != nil {
			return err
		}
		if busy < least {
			least, moved = busy, time.Now()
		}
		if busy > 0 {
			calm = time.Now()
		}
		if time.Since(moved) > recoverWithin+2*r.options.Freeze {
			r.say("%d intents and events have stopped moving", busy)
			break
		}
		if err := sleep(ctx, settleEvery); err != nil {
			return err
		}
	}
	for i := range r.executors {
		e := &r.executors[i]
		if err := e.end(ctx, syscall.SIGTERM); err != nil {
			return err
		}
		if e.err != nil {
			return fmt.Errorf("an executor did not stop cleanly: %w", e.err)
		}
	}
	return nil
}

// busy counts the events and intents that are still to move.
func (r *run) busy(ctx context.Context) (busy int, err error) {
	if err := r.pool.QueryRow(ctx, countOutbox).Scan(&busy); err != nil {
		return 0, err
	}
	var id, state string
	var timed bool
	rows, _ := r.pool.Query(ctx, unsettled) // ForEachRow gives the error
	_, err = pgx.ForEachRow(rows, []any{&id, &state, &timed}, func() error {
		// Lookups go on, case or no case.
		ask := r.load.Asked[id]
		if tool := tools[ask.Tool]; timed || state == "unknown" && (tool.Settles || tool.Lookup && r.provider.Effects(ask.Args.Order) > 0) {
			busy++
		}
		return nil
	})
	return busy, err
}
