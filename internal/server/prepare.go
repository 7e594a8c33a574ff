package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/migrations"
)

// Migrate brings the schema up to date, and returns the migrations that it ran.
func Migrate(ctx context.Context, cfg *config.Config) ([]string, error) {
	pool, err := openDatabase(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	ran, err := migrate(ctx, pool, cfg.Namespace)
	return ran, scrubbed(cfg, err)
}

// migrate adds the cure for a role that may connect, but not make or change the schema.
func migrate(ctx context.Context, pool *pgxpool.Pool, schema string) ([]string, error) {
	const noRight = "42501"
	ran, err := migrations.Apply(ctx, pool, schema)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == noRight && !errors.As(err, new(*pgconn.ConnectError)) {
		err = fmt.Errorf("%w; the role in `database` must own the schema, or have CREATE on the database to make it; "+
			"grant that, or run `semel migrate` as a role that does", err)
	}
	return ran, err
}

// prepare makes the schema and the streams. It waits for a server that is away,
// and fails on what waiting will not cure.
func prepare(ctx context.Context, cfg *config.Config, pool *pgxpool.Pool, conn *nats.Conn, streams consumer.Streams, log zerolog.Logger) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	waiting := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	return backoff.RetryNotify(func() error {
		if err := prepareSchema(ctx, cfg, pool, log); err != nil {
			return err
		}
		return prepareStreams(ctx, js, streams)
	}, backoff.WithContext(pauses, ctx), func(err error, _ time.Duration) {
		waiting.Warn().Err(scrubbed(cfg, err)).Msg("waiting to start")
	})
}

func prepareSchema(ctx context.Context, cfg *config.Config, pool *pgxpool.Pool, log zerolog.Logger) (err error) {
	var ran []string
	if cfg.Database.Migrate {
		ran, err = migrate(ctx, pool, cfg.Namespace)
	} else {
		err = migrations.Verify(ctx, pool, cfg.Namespace)
	}
	if len(ran) > 0 {
		log.Info().Strs("migrations", ran).Msg("migrated")
	}
	if err != nil && !databaseIsAway(err) {
		return backoff.Permanent(err)
	}
	return err
}

// databaseIsAway tells an outage from a server that answers and refuses, as it does a wrong password.
func databaseIsAway(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refusal
	}
	return service.Unavailable(err)
}

func prepareStreams(ctx context.Context, js jetstream.JetStream, streams consumer.Streams) error {
	if !js.Conn().IsConnected() {
		return errors.New("NATS is not connected; check `nats`: its url, creds and tls")
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	switch err := streams.Ensure(ctx, js); {
	case errors.Is(err, consumer.ErrSettings):
		return backoff.Permanent(err)
	case err != nil:
		return fmt.Errorf("making the streams (is JetStream enabled?): %w", err)
	}
	return nil
}

func streamsOf(cfg *config.Config) consumer.Streams {
	return consumer.Streams{Namespace: cfg.Namespace, Replicas: cfg.NATS.Replicas, Verify: cfg.NATS.Verify, EventsFor: cfg.Prune.Events}
}
