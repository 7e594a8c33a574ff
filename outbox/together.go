package outbox

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// RunTogether is [Relay.Run] for several relays at once. Those with the first
// one's Pool and Table look for due messages together, so while idle they cost
// one statement a second in all, and no message waits any longer.
func RunTogether(ctx context.Context, relays ...*Relay) {
	var running sync.WaitGroup
	defer running.Wait()
	var sharing []*Relay
	for _, r := range relays {
		shares := r.config.Pool == relays[0].config.Pool && r.config.Table == relays[0].config.Table
		if shares {
			sharing = append(sharing, r)
		}
		running.Go(func() { r.run(ctx, !shares) })
	}
	if len(sharing) > 0 {
		pollFor(ctx, sharing)
	}
}

// pollFor wakes the sweep of each relay that has due messages, until ctx ends.
func pollFor(ctx context.Context, relays []*Relay) {
	destinations := make([]string, len(relays))
	for i, r := range relays {
		destinations[i] = r.config.Destination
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
