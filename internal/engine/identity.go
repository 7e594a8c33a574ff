package engine

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
)

// ReadIdentity says which ledger a migrated schema holds.
func ReadIdentity(ctx context.Context, pool *pgxpool.Pool, schema string) (consumer.Ledger, error) {
	address := pool.Config().ConnConfig
	var id, database string
	err := pool.QueryRow(ctx, "SELECT id::text, current_database()::text FROM "+pgx.Identifier{schema, "identity"}.Sanitize()).Scan(&id, &database)
	if err != nil {
		return consumer.Ledger{}, fmt.Errorf("reading the ledger's identity: %w", err)
	}
	return consumer.Ledger{ID: id, Database: fmt.Sprintf("%s:%d/%s", address.Host, address.Port, database)}, nil
}

// warnIfUnbound is for streams that are only verified, which no executor binds.
func (e *Engine) warnIfUnbound(ctx context.Context, js jetstream.JetStream, streams consumer.Streams) error {
	bound, err := streams.BoundTo(ctx, js)
	if err == nil && bound.ID == "" {
		e.config.Log.Warn().Msgf("%s is bound to no database, so a second one would not be refused; run `semel streams bind`, or give the stream the metadata semel_ledger=%s",
			streams.Intents(), streams.Ledger.ID)
	}
	return err
}
