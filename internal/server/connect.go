package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/store/pooler"
)

// openDatabase makes no connection yet.
func openDatabase(ctx context.Context, cfg *config.Config) (*pgxpool.Pool, error) {
	if cfg.Database.URL == "" {
		return nil, errors.New("the configuration has no `database`; give a PostgreSQL URL, or run `semel dev`, which brings its own")
	}
	settings, err := pgxpool.ParseConfig(cfg.Database.URL)
	if err != nil {
		// The driver's error quotes the URL, and cannot always find the password in one that it cannot parse.
		return nil, errors.New("`database` cannot be read; write it as postgres://USER:PASSWORD@HOST:5432/NAME, with the password percent-encoded, and check any files that it names")
	}
	settings.MaxConns = int32(cfg.Database.MaxConns)
	settings.ConnConfig.ConnectTimeout = cmp.Or(settings.ConnConfig.ConnectTimeout, 5*time.Second)
	if params := settings.ConnConfig.RuntimeParams; params["application_name"] == "" {
		params["application_name"] = "semel"
	}
	pooler.Adapt(settings)
	pooler.Pin(settings, cfg.Namespace)
	return pgxpool.NewWithConfig(ctx, settings)
}

// openNATS returns at once, and connects and reconnects for as long as it takes.
func openNATS(cfg *config.Config, log zerolog.Logger) (*nats.Conn, error) {
	if cfg.NATS.URL == "" {
		return nil, errors.New("the configuration has no `nats`; give the URL of a server with JetStream, or run `semel dev`, which brings its own")
	}
	if err := secret.CheckNATSURL(cfg.NATS.URL); err != nil {
		return nil, fmt.Errorf("`nats` %w", err)
	}
	trouble := log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 30 * time.Second})
	warn := func(what string, err error) {
		if err != nil {
			trouble.Warn().Err(cfg.Secrets.ScrubError(err)).Msg(what)
		}
	}
	conn, err := nats.Connect(cfg.NATS.URL, append(cfg.NATS.ReconnectingOptions(),
		nats.Name("semel"),
		nats.NoEcho(), // an executor knows its own events already
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { warn("NATS is away; events wait in the outbox", err) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { warn("cannot connect to NATS", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info().Msg("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { warn("NATS reports an error", err) }),
	)...)
	if err != nil {
		return nil, fmt.Errorf("`nats` cannot be used; write it as nats://HOST:4222: %w", err)
	}
	return conn, nil
}

func closeNATS(conn *nats.Conn) {
	if conn.IsConnected() {
		_ = conn.FlushTimeout(time.Second) // an ack that is lost costs a redelivery, and no more
	}
	conn.Close()
}
