package main

import (
	"context"
	"errors"
	"fmt"
)

// settleShare is how many times shorter than the watch is the wait for an executor to calm down.
const settleShare = 5

// idle counts what an executor asks of PostgreSQL after its one job is done.
func idle(ctx context.Context, r *runner, contenders []contender) (string, error) {
	var rows [][]string
	for _, c := range contenders {
		statements, transactions, err := r.watch(ctx, c)
		if err != nil {
			return "", fmt.Errorf("%s: %w", c.id, err)
		}
		r.keep(c, "statements", statements)
		rows = append(rows, []string{c.title, number(statements, 1), number(transactions, 1)})
	}
	return fmt.Sprintf("An idle executor, watched on the wire for %s.\n\n", r.idle) +
		markdown([]string{"Contender", "Statements a second", "Transactions a second"}, rows), checkEffects(r.stack.provider, r.orders)
}

func (r *runner) watch(ctx context.Context, c contender) (statements, transactions float64, err error) {
	t, err := startTap(ctx, r.stack.databaseURL)
	if err != nil {
		return 0, 0, err
	}
	defer t.stop()
	tapped := *r.stack
	tapped.databaseURL = t.url
	sys, err := c.start(ctx, &tapped, r.schema(c))
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, sys.stop()) }()
	if err := errors.Join(sys.do(ctx, r.issue(c, 1)[0]), pause(ctx, r.idle/settleShare)); err != nil {
		return 0, 0, err
	}
	t.transactions.Store(0)
	if t.statements.Swap(0) == 0 {
		return 0, 0, errors.New("its job's statements did not pass the tap, so nothing would be counted")
	}
	err = pause(ctx, r.idle)
	seconds := r.idle.Seconds() // by the clock, a late timer would make exactly 5 a second a little under 5
	return float64(t.statements.Load()) / seconds, float64(t.transactions.Load()) / seconds, err
}
