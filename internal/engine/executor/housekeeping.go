package executor

import (
	"context"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
)

// choresEvery is also the time that the rest of a fleet has to come back after
// a long stop, before its tools count as abandoned.
const choresEvery = time.Minute

func (e *Executor) runChores(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	if e.config.PruneAfter > 0 {
		chores.Go(func() { e.keepPruning(ctx) })
	}
	ticker := time.NewTicker(choresEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		e.watchers.unsubscribeIfIdle()
		if err := e.renewTools(ctx); err != nil && ctx.Err() == nil {
			e.config.Log.Warn().Err(err).Msg("cannot renew the tools' registration")
		}
		if err := e.forgetEarlyEvents(ctx); err != nil && ctx.Err() == nil {
			e.config.Log.Warn().Err(err).Msg("cannot delete the webhooks' events that have waited for a day")
		}
	}
}

func (e *Executor) forgetEarlyEvents(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, choresEvery/4)
	defer cancel()
	return e.ledger.ForgetEarlyEvents(ctx)
}

// renewTools offers this executor's tools again, and ticks the intents of those that nobody offers.
func (e *Executor) renewTools(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, choresEvery/2)
	defer cancel()
	if err := e.offerTools(ctx); err != nil {
		return err
	}
	for {
		ids, err := e.ledger.Abandoned(ctx, timersAtOnce)
		if err != nil {
			return err
		}
		ticks := make([]rules.Command, len(ids))
		for i, id := range ids {
			ticks[i] = rules.Tick{ID: id}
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
