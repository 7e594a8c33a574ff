// Package demo tells the story of a refund whose reply is lost. It runs a real
// executor against a faulty provider, and takes every count from that
// provider's own records.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/door/console"
	"github.com/semelhq/semel/internal/server"
)

//go:embed semel.yaml
var configuration string

// storyWithin is far more than the story takes.
const storyWithin = time.Minute

// Options say where the demo writes. The rest is optional.
type Options struct {
	Out, Progress io.Writer
	DatabaseURL   string
	// Console keeps the executor up after the story, until the context ends, with
	// cases to decide. It is called once they are open, with a link that signs in.
	Console func(link string)
}

// Run starts everything, tells the story, and leaves nothing behind. It fails
// if the provider's records are not as the story says.
func Run(ctx context.Context, options Options) (err error) {
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{URL: options.DatabaseURL, Progress: options.Progress})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Stop()) }()
	broker, err := devstack.StartNATS(devstack.NATSOptions{Protected: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Stop()) }()
	provider, err := faulty.Start(faulty.Options{KeepsKeys: 24 * time.Hour})
	if err != nil {
		return err
	}
	defer provider.Close()

	cfg, err := config.Parse("semel.yaml", []byte(strings.ReplaceAll(configuration, "PROVIDER", provider.URL())))
	if err != nil {
		return err
	}
	// A namespace of its own keeps the demo out of a database that is in use.
	cfg.Database.URL, cfg.NATS.URL, cfg.Namespace = postgres.URL(), broker.URL(), "semel_demo_"+strings.ToLower(rand.Text()[:8])
	if options.DatabaseURL != "" {
		defer func() { err = errors.Join(err, dropSchema(ctx, cfg)) }()
	}
	return perform(ctx, cfg, &stage{out: options.Out, provider: provider, streams: consumer.Streams{Namespace: cfg.Namespace}}, options.Console)
}

// perform runs an executor for as long as the story takes, or with stay until ctx ends.
func perform(ctx context.Context, cfg *config.Config, s *stage, stay func(link string)) error {
	conn, err := nats.Connect(cfg.NATS.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	s.js, err = jetstream.New(conn)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	url, agentToken, operatorToken, code := "http://"+listener.Addr().String(), rand.Text(), rand.Text(), rand.Text()
	if err := s.connect(url, agentToken, operatorToken); err != nil {
		return errors.Join(err, listener.Close())
	}

	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	late := time.AfterFunc(storyWithin, func() { stop(context.DeadlineExceeded) })
	defer late.Stop()
	told := make(chan error, 1)
	err = server.Run(serving, cfg, server.Options{
		Listener: listener, Links: map[string]string{code: operatorToken},
		Callers: map[string]access.Actor{agentToken: {Name: agent}, operatorToken: {Name: "finance-lead", Operator: true, Roles: []string{"finance"}}},
		Ready: func() {
			defer stop(nil)
			err := s.tell(serving)
			switch {
			case err != nil:
			case stay == nil:
				s.print("\nNext: `semel demo --console` leaves you cases to decide, and `semel init` writes a configuration.")
			default:
				err = s.stay(serving, console.SignInLink(url, code), func(link string) {
					late.Stop()
					stay(link)
				})
			}
			told <- err
		},
	})
	select {
	case story := <-told:
		return errors.Join(story, err)
	default:
		return errors.Join(err, context.Cause(serving))
	}
}

func dropSchema(ctx context.Context, cfg *config.Config) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	conn, err := pgx.Connect(ctx, cfg.Database.URL)
	if err != nil {
		return fmt.Errorf("the schema %s may be left in the database: %w", cfg.Namespace, err)
	}
	_, err = conn.Exec(ctx, "DROP SCHEMA IF EXISTS "+pgx.Identifier{cfg.Namespace}.Sanitize()+" CASCADE")
	return errors.Join(err, conn.Close(ctx))
}
