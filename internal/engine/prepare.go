package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/migrations"
)

// streamsWithin bounds the making of the streams, so that a silent broker is noticed.
const streamsWithin = 10 * time.Second

// A passingError is a failure of [Engine.Prepare] that waiting may cure.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// MayPass reports whether [Engine.Prepare] failed only because a server is away.
func MayPass(err error) bool {
	_, passing := errors.AsType[passingError](err)
	return passing
}

// Prepare makes the schema and the streams. Unless migrate is set, it only checks the schema.
func (e *Engine) Prepare(ctx context.Context, migrate bool) error {
	streams := e.config.Streams
	err := e.prepareSchema(ctx, migrate)
	if err == nil {
		streams.Ledger, err = ReadIdentity(ctx, e.config.Pool, streams.Namespace)
	}
	if err != nil {
		if databaseIsAway(err) {
			return passingError{err}
		}
		return err
	}
	e.SetIdentity(streams.Ledger)
	if !e.config.Conn.IsConnected() {
		return passingError{errors.New("NATS is not connected; check its url, creds and tls")}
	}
	js, err := jetstream.New(e.config.Conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, streamsWithin)
	defer cancel()
	err = streams.Ensure(ctx, js)
	if err == nil && streams.Verify {
		err = e.warnIfUnbound(ctx, js, streams)
	}
	if err == nil {
		err = e.warnIfUnlimited(ctx, js, streams)
	}
	if err == nil || errors.Is(err, consumer.ErrSettings) {
		return err
	}
	return passingError{fmt.Errorf("making the streams (is JetStream enabled?): %w", err)}
}

// warnIfUnlimited is for streams that executors may not change, or whose store has no room to set aside.
func (e *Engine) warnIfUnlimited(ctx context.Context, js jetstream.JetStream, streams consumer.Streams) error {
	names, err := streams.Unbounded(ctx, js)
	if len(names) > 0 {
		e.config.Log.Warn().Strs("streams", names).Msg("these streams can grow until agents cannot publish; give each a max_age and a max_bytes")
	}
	return err
}

func (e *Engine) prepareSchema(ctx context.Context, migrate bool) error {
	pool, schema := e.config.Pool, e.config.Streams.Namespace
	if !migrate {
		return migrations.Verify(ctx, pool, schema)
	}
	ran, err := Migrate(ctx, pool, schema)
	if len(ran) > 0 {
		e.config.Log.Info().Strs("migrations", ran).Msg("migrated")
	}
	return err
}

// Migrate brings a schema up to date, and returns the migrations that it ran.
func Migrate(ctx context.Context, pool *pgxpool.Pool, schema string) ([]string, error) {
	ran, err := migrations.Apply(ctx, pool, schema)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if refused && refusal.Code == pgerrcode.InsufficientPrivilege && !connecting {
		err = fmt.Errorf("%w; the role in `database` must own the schema, or have CREATE on the database to make it; "+
			"grant that, or run `semel migrate` as a role that does", err)
	}
	return ran, err
}

// databaseIsAway tells an outage from a server that answers and refuses, as it does a wrong password.
func databaseIsAway(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refusal
	}
	return service.Unavailable(err)
}
