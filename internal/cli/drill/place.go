package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/driver/receipt"
	"github.com/semelhq/semel/internal/server"
)

// setUpWithin bounds making or removing a namespace, and an executor's start.
const setUpWithin = time.Minute

// maxStreamBytes is the most that each of a drill's streams reserves, beside the real ones in the same account.
const maxStreamBytes = 8 << 20

// A place is where a drill's executors keep their records.
type place struct {
	Namespace, Database, NATS string
}

// enter moves a configuration to the place, with a sql tool's receipts.
func (p place) enter(cfg *config.Config, name string) {
	cfg.Namespace, cfg.Database.URL, cfg.Database.Migrate = p.Namespace, p.Database, true
	if cfg.NATS.URL != p.NATS {
		cfg.NATS = config.NATS{URL: p.NATS}
	}
	cfg.NATS.Verify, cfg.NATS.Replicas = false, 0
	cfg.NATS.MaxBytes, cfg.Witness.Bytes = min(cfg.NATS.MaxBytes, maxStreamBytes), 0
	if book := cfg.Receipts(name); book != nil {
		book.Namespace, book.Create = p.Namespace, true
	}
}

// setUpNamespace makes the namespace, on private servers where the configuration names
// none. Its cleanUp removes whatever it made, even if it failed, and even once ctx has ended.
func (d *Drill) setUpNamespace(ctx context.Context) (cleanUp func() error, err error) {
	var undo []func() error
	cleanUp = func() (err error) {
		for _, step := range slices.Backward(undo) {
			err = errors.Join(err, step())
		}
		return err
	}
	remove := func(what string, step func(context.Context) error) {
		undo = append(undo, func() error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), setUpWithin)
			defer cancel()
			if err := step(ctx); err != nil {
				return fmt.Errorf("the %s of the namespace %s may be left, for you to remove: %w", what, d.place.Namespace, err)
			}
			return nil
		})
	}
	cfg := d.Config
	d.place = place{"semel_" + newTrialValue(), cfg.Database.URL, cfg.NATS.URL}
	d.say("Setting up the namespace %s.", d.place.Namespace)
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{URL: cfg.Database.URL, Progress: d.Progress, Fast: true})
	if err != nil {
		return cleanUp, err
	}
	undo = append(undo, postgres.Stop)
	d.place.Database = postgres.URL()
	if cfg.Database.URL != "" {
		remove("schema", d.dropOwnSchema)
	}
	if cfg.NATS.URL == "" {
		broker, err := devstack.StartNATS(devstack.NATSOptions{Protected: true})
		if err != nil {
			return cleanUp, err
		}
		d.place.NATS, undo = broker.URL(), append(undo, broker.Stop)
	}
	d.place.enter(cfg, d.Tool)

	making, cancel := context.WithTimeout(ctx, setUpWithin)
	defer cancel()
	if _, err := server.Migrate(making, cfg); err != nil {
		return cleanUp, fmt.Errorf("the drill cannot make a schema of its own: %w; let the role create one, or leave `database` out to have a private PostgreSQL", err)
	}
	if err := d.withBroker(func(js jetstream.JetStream) error {
		remove("streams", d.dropStreams)
		return consumer.Streams{Namespace: cfg.Namespace, MaxBytes: cfg.NATS.MaxBytes}.Ensure(making, js)
	}); err != nil {
		return cleanUp, fmt.Errorf("the drill cannot make streams of its own: %w; check `nats`, or leave it out to have a private one", err)
	}
	if book := cfg.Receipts(d.Tool); book != nil && book.Database != receipt.OwnDatabase {
		remove("receipts", func(ctx context.Context) error {
			pool, err := book.Pool()
			if err != nil {
				return err
			}
			return d.dropSchema(ctx, pool)
		})
	}
	return cleanUp, nil
}

func (d *Drill) dropOwnSchema(ctx context.Context) error {
	pool, err := pgxpool.New(ctx, d.place.Database)
	if err != nil {
		return err
	}
	defer pool.Close()
	return d.dropSchema(ctx, pool)
}

func (d *Drill) dropSchema(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, "DROP SCHEMA IF EXISTS "+pgx.Identifier{d.place.Namespace}.Sanitize()+" CASCADE")
	return err
}

func (d *Drill) dropStreams(ctx context.Context) error {
	return d.withBroker(func(js jetstream.JetStream) error {
		streams := consumer.Streams{Namespace: d.place.Namespace}
		for _, name := range []string{streams.Intents(), streams.Events(), streams.Dead(), streams.Witness()} {
			if err := js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
		}
		return nil
	})
}

// withBroker connects anew each time, since a drill may last a day.
func (d *Drill) withBroker(use func(jetstream.JetStream) error) error {
	conn, err := nats.Connect(d.place.NATS, append(d.Config.NATS.Options(), nats.Timeout(10*time.Second))...)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	return use(js)
}
