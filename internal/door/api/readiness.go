package api

import (
	"context"
	"net/http"
	"time"

	"github.com/semelhq/semel/internal/core/wire"
)

// readyWithin bounds a check of readiness.
const readyWithin = 3 * time.Second

func (a *api) checkReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyWithin)
	defer cancel()
	if err := a.Ready(ctx); err != nil {
		a.Log.Debug().Err(err).Msg("not ready")
		return problem(http.StatusServiceUnavailable, "unavailable", "the executor is starting, or cannot reach its database; send the same request again")
	}
	a.started.Store(true)
	return nil
}

// checkWorking is checkReady, but also fails while the ledger is stopped or cannot commit. The API still serves then, so that an admin can act.
func (a *api) checkWorking(ctx context.Context) error {
	if err := a.checkReady(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, readyWithin)
	defer cancel()
	switch status, err := a.Service.Standing(ctx); {
	case err == nil && status.State == wire.Running:
		return a.checkCommits(ctx)
	case status.State == wire.Stopped:
		return problem(http.StatusServiceUnavailable, "unavailable", "calls are stopped, because %s; see `semel restore show`", status.Why)
	}
	return problem(http.StatusServiceUnavailable, "unavailable", "the database is being compared with the witness; send the same request again")
}

func (a *api) checkCommits(ctx context.Context) error {
	if err := a.Service.CheckWritable(ctx); err != nil {
		a.Log.Debug().Err(err).Msg("not ready")
		return problem(http.StatusServiceUnavailable, "unavailable", "the database is not taking writes; see whether it is read-only, full, locked or waiting for a standby")
	}
	return nil
}

func (a *api) checkStarted(ctx context.Context) error {
	if a.started.Load() {
		return nil
	}
	return a.checkReady(ctx)
}
