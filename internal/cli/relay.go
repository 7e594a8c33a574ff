package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/engine/intake"
	"github.com/semelhq/semel/internal/store/pooler"
)

func (a *app) relay() *cobra.Command {
	cmd := &cobra.Command{
		Use: "relay", Short: "Bring intents from an application's own database to the executors", Args: cobra.NoArgs,
		Long: "Send what `SELECT semel.publish(agent, intent_json)` has written in another database to JetStream,\n" +
			"and delete each row once an executor has recorded it. Semel's own database needs no relay.\n" +
			"Any number may run at once. SIGTERM or Ctrl-C lets the rows in hand finish.",
		Example: "  semel relay --install --database postgres://owner@db/shop\n" +
			"  semel relay --database postgres://relay@db/shop --nats nats://broker:4222",
	}
	flags := cmd.Flags()
	database := flags.String("database", "", "the application's PostgreSQL `URL` (default: SEMEL_RELAY_DATABASE_URL)")
	broker := flags.String("nats", "", "the executors' NATS `URL` (default: SEMEL_RELAY_NATS_URL)")
	namespace := flags.String("namespace", "semel", "the executors' `namespace`, and the outbox's schema")
	install := flags.Bool("install", false, "make the outbox and its functions in that database, and end")
	printDDL := flags.Bool("print-ddl", false, "print what --install would run, and end")
	cmd.MarkFlagsMutuallyExclusive("install", "print-ddl")
	login := addBrokerFlags(cmd)
	level := logLevelFlag(cmd, "info")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		databaseURL := strings.TrimSpace(cmp.Or(*database, os.Getenv("SEMEL_RELAY_DATABASE_URL")))
		natsURL := strings.TrimSpace(cmp.Or(*broker, os.Getenv("SEMEL_RELAY_NATS_URL")))
		switch {
		case catalog.CheckNamespace(*namespace) != nil:
			return usagef("%.80q cannot be a namespace; give the one in the executors' configuration", *namespace)
		case *printDDL:
			a.printOutboxDDL(*namespace)
			return nil
		case databaseURL == "":
			return usagef("there is no database; give --database, or set SEMEL_RELAY_DATABASE_URL")
		case natsURL == "" && !*install:
			return usagef("there is no broker; give --nats, or set SEMEL_RELAY_NATS_URL")
		}
		pool, err := openOutbox(cmd.Context(), databaseURL)
		if err != nil {
			return err
		}
		defer pool.Close()
		if *install {
			return a.installOutbox(cmd.Context(), pool, *namespace)
		}
		target, err := login.over(config.NATS{URL: natsURL})
		if err != nil {
			return err
		}
		return runRelay(cmd.Context(), pool, target, *namespace, a.logger(*level))
	}
	return cmd
}

func (a *app) printOutboxDDL(namespace string) {
	if a.json {
		a.out.JSON(map[string]string{"namespace": namespace, "ddl": intake.DDL(namespace)})
		return
	}
	a.out.Text("BEGIN;\n" + intake.DDL(namespace) + "COMMIT;\n")
}

func (a *app) installOutbox(ctx context.Context, pool *pgxpool.Pool, namespace string) error {
	if err := intake.Install(ctx, pool, namespace); err != nil {
		return fmt.Errorf("installing the outbox: %w; %s", err, installCure(err))
	}
	if a.json {
		a.out.JSON(map[string]string{"namespace": namespace})
	}
	a.log.Linef("%[1]s.publish is installed. Let a role use it with SELECT %[1]s.grant_publish('ROLE', 'AGENT').", namespace)
	return nil
}

func installCure(err error) string {
	switch refusal, refused := errors.AsType[*pgconn.PgError](err); {
	case !refused || errors.As(err, new(*pgconn.ConnectError)):
		return "check the database's URL, and that PostgreSQL is running there"
	case refusal.Code == pgerrcode.InsufficientPrivilege:
		return "have the database's owner run what --print-ddl prints"
	case refusal.Code == pgerrcode.LockNotAvailable:
		return "another transaction is using the outbox, so try again"
	}
	return "nothing was changed, and --print-ddl shows what was tried"
}

// openOutbox makes no connection yet.
func openOutbox(ctx context.Context, url string) (*pgxpool.Pool, error) {
	if err := secret.CheckPostgresURL(url); err != nil {
		return nil, usagef("the database's URL %v", err)
	}
	settings, err := pgxpool.ParseConfig(url)
	if err != nil { // it quotes the URL
		return nil, usagef("the database's URL cannot be read; write it as postgres://USER:PASSWORD@HOST:5432/NAME, with the password percent-encoded")
	}
	settings.MaxConns = 1
	// The pool would ping before each look, which is a second statement. A look that fails is made again.
	settings.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	settings.ConnConfig.ConnectTimeout = cmp.Or(settings.ConnConfig.ConnectTimeout, 5*time.Second)
	params := settings.ConnConfig.RuntimeParams
	params["application_name"] = cmp.Or(params["application_name"], "semel relay")
	pooler.Adapt(settings)
	return pgxpool.NewWithConfig(ctx, settings)
}

func runRelay(ctx context.Context, pool *pgxpool.Pool, broker config.NATS, namespace string, log zerolog.Logger) error {
	if err := secret.CheckNATSURL(broker.URL); err != nil {
		return usagef("the broker's URL %v", err)
	}
	trouble := log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 30 * time.Second})
	conn, err := nats.Connect(broker.URL, append(broker.ReconnectingOptions(),
		nats.Name("semel relay"),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { trouble.Warn().Err(err).Msg("cannot connect to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			trouble.Warn().Err(err).Msg("NATS reports an error")
		}),
	)...)
	if err != nil {
		return usagef("the broker's URL cannot be used; write it as nats://HOST:4222: %v", err)
	}
	defer conn.Close()
	if err := checkOutbox(ctx, pool, namespace); err != nil {
		return err
	}
	log.Info().Str("namespace", namespace).Msg("relaying")
	intake.NewRelay(intake.Config{Pool: pool, Schema: namespace, Door: intake.NewBroker(conn, namespace, log), Log: log}).Run(ctx)
	return nil
}

// checkOutbox fails on what waiting will not cure. The relay itself waits for a database that is away.
func checkOutbox(ctx context.Context, pool *pgxpool.Pool, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := intake.Check(ctx, pool, namespace)
	switch refusal, ok := errors.AsType[*pgconn.PgError](err); {
	case !ok:
	case intake.Missing(err):
		return fmt.Errorf("this database has no outbox in the schema %s; run `semel relay --install`, or check --namespace", namespace)
	case refusal.Code == pgerrcode.InsufficientPrivilege:
		return fmt.Errorf("%w; the relay's role needs USAGE on the schema, and SELECT, UPDATE and DELETE on %s.intake", refusal, namespace)
	case pgerrcode.IsInvalidAuthorizationSpecification(refusal.Code), refusal.Code == pgerrcode.InvalidCatalogName:
		return fmt.Errorf("%w; check the database's URL", refusal)
	}
	return nil
}
