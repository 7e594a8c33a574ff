// Service is a shop's returns desk. It stores a return and the intent to refund
// it in one transaction, and runs the refund in an executor of its own.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/tool"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log := zerolog.New(os.Stderr).With().Timestamp().Logger()
	if err := run(ctx, os.Getenv, log); err != nil {
		log.Fatal().Err(err).Msg("stopped")
	}
}

func run(ctx context.Context, env func(string) string, log zerolog.Logger) error {
	for _, name := range []string{"DATABASE_URL", "NATS_URL", "PAY_URL"} {
		if env(name) == "" {
			return fmt.Errorf("%s is not set; examples/README.md says where to get it", name)
		}
	}
	pool, err := pgxpool.New(ctx, env("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer pool.Close()
	conn, err := nats.Connect(env("NATS_URL"), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()

	sender := semel.Sender{Agent: "returns-desk", Namespace: cmp.Or(env("SEMEL_NAMESPACE"), "shop")}
	executor, err := semel.NewExecutor(semel.Config{
		Pool: pool, Conn: conn, Namespace: sender.Namespace, Tools: []*tool.Tool{refundTool(env("PAY_URL"))}, Log: log,
	})
	if err != nil {
		return err
	}
	d := &desk{pool: pool, executor: executor, sender: sender, log: log}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return executor.Run(ctx) })
	group.Go(func() error {
		select {
		case <-executor.Ready(): // its migration makes the outbox that PublishTx writes to
			return serve(ctx, d, cmp.Or(env("LISTEN"), "127.0.0.1:8480"))
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait() // a refund in flight is finished and recorded first
}

func serve(ctx context.Context, d *desk, address string) error {
	if _, err := d.pool.Exec(ctx, createReturns); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	d.log.Info().Stringer("listen", listener.Addr()).Msg("ready")
	server := &http.Server{Handler: d.routes(), ReadTimeout: 10 * time.Second}
	// A caller that is cut off may send its request again.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
