package outbox

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Watch looks for due messages on behalf of relays that share a pool and a
// table, until ctx ends. Meanwhile they do not poll, so all of them together
// cost one statement a second while idle, and no message waits any longer.
// Each must still be run.
func Watch(ctx context.Context, relays ...*Relay) {
	if len(relays) == 0 {
		return
	}
	destinations := make([]string, len(relays))
	for i, r := range relays {
		destinations[i] = r.config.Destination
		r.watched.Add(1)
		defer r.watched.Add(-1)
	}
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		due, err := relays[0].peek(ctx, destinations)
		for _, r := range relays {
			if err != nil || slices.Contains(due, r.config.Destination) { // its sweep reports what is wrong
				r.sweepSoon.raise()
			}
		}
	}
}

// peek lists the destinations that have a due message.
func (r *Relay) peek(ctx context.Context, destinations []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// Planned afresh each time, so it needs no settings to suit a table that has filled. CollectRows reports the error.
	rows, _ := r.config.Pool.Query(ctx, r.config.Table.peek, pgx.QueryExecModeExec, destinations)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
