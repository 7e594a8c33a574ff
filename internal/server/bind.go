package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/migrations"
)

// bindWithin bounds all of [BindStreams], so that a silent server is noticed.
const bindWithin = 20 * time.Second

// BindStreams gives the namespace's streams to the configuration's database, and returns
// the ledgers that had them and that has them. It takes them from another only if move is set.
func BindStreams(ctx context.Context, cfg *config.Config, move bool) (from, to consumer.Ledger, err error) {
	defer func() { err = cfg.Secrets.ScrubError(err) }()
	ctx, cancel := context.WithTimeout(ctx, bindWithin)
	defer cancel()
	to, err = readIdentity(ctx, cfg)
	if err != nil {
		return from, to, err
	}
	conn, err := openNATS(cfg, zerolog.Nop())
	if err != nil {
		return from, to, err
	}
	defer closeNATS(conn)
	if !conn.IsConnected() {
		return from, to, errors.New("NATS is not connected; check its url, creds and tls")
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return from, to, err
	}
	streams := consumer.Streams{Namespace: cfg.Namespace, Ledger: to}
	from, err = streams.BoundTo(ctx, js)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return from, to, fmt.Errorf("the stream %s does not exist; create it first, or start an executor that manages its streams", streams.Intents())
	}
	if err != nil {
		return from, to, err
	}
	if from.ID != "" && from.ID != to.ID && !move {
		return from, to, fmt.Errorf("%s is bound to %s; %s does not know what that one has run, so an id that is sent again would run again. "+
			"To move the streams all the same, stop the other's executors and give --yes", streams.Intents(), from, to)
	}
	return from, to, streams.Bind(ctx, js)
}

func readIdentity(ctx context.Context, cfg *config.Config) (consumer.Ledger, error) {
	pool, err := openDatabase(ctx, cfg)
	if err != nil {
		return consumer.Ledger{}, err
	}
	defer pool.Close()
	if err := migrations.Verify(ctx, pool, cfg.Namespace); err != nil {
		return consumer.Ledger{}, err
	}
	return engine.ReadIdentity(ctx, pool, cfg.Namespace)
}
