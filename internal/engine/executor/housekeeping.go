package executor

import (
	"context"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
)

// houseEvery is also the time that the rest of a fleet has to come back after
// a long stop, before its tools count as abandoned.
const houseEvery = time.Minute

func (e *Executor) keepHouse(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	if e.config.PruneAfter > 0 {
		chores.Go(func() { e.keepPruning(ctx) })
	}
	ticker := time.NewTicker(houseEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		e.watchers.rest()
		if err := e.tidy(ctx); err != nil && ctx.Err() == nil {
			e.config.Log.Warn().Err(err).Msg("cannot renew the tools' registration")
		}
	}
}

// tidy offers this executor's tools again, and ticks the intents of those that nobody offers.
func (e *Executor) tidy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, houseEvery/2)
	defer cancel()
	if result := e.await(ctx, rules.Offer{}, ""); result.Err != nil {
		return result.Err
	}
	for {
		ids, err := e.ledger.Abandoned(ctx, timersAtOnce)
		if err != nil {
			return err
		}
		ticks := make([]tick, len(ids))
		for i, id := range ids {
			ticks[i] = tick{id: id, command: rules.Tick{ID: id}}
		}
		for _, result := range e.commitAll(ctx, ticks) {
			if result.Err != nil {
				return result.Err
			}
		}
		if len(ids) < timersAtOnce {
			return nil
		}
	}
}
