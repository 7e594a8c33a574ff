package server

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/engine"
)

// Migrate brings the schema up to date, and returns the migrations that it ran.
func Migrate(ctx context.Context, cfg *config.Config) ([]string, error) {
	pool, err := openDatabase(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	ran, err := engine.Migrate(ctx, pool, cfg.Namespace)
	return ran, cfg.Secrets.ScrubError(err)
}

// prepare makes the schema and the streams. It waits for a server that is away,
// and fails on what waiting will not cure.
func prepare(ctx context.Context, cfg *config.Config, e *engine.Engine, log zerolog.Logger) error {
	waiting := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	return backoff.RetryNotify(func() error {
		err := e.Prepare(ctx, cfg.Database.Migrate)
		if err != nil && !engine.MayPass(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx), func(err error, _ time.Duration) {
		waiting.Warn().Err(cfg.Secrets.ScrubError(err)).Msg("waiting to start")
	})
}
