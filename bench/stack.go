package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/faulty"
)

// A stack is what all contenders share. All of it is private, temporary and on loopback.
type stack struct {
	// executorPID is that of the executor which runs in its own process, if one does. executorProfile is where the next writes its profile, if anywhere.
	executorPID     int
	executorProfile string

	postgres *devstack.Postgres
	nats     *devstack.NATS
	provider *faulty.Provider
	admin    *pgxpool.Pool
	// databaseURL is how contenders reach postgres.
	databaseURL string
	// keyless has contenders send no idempotency key.
	keyless bool
	// natsDir is set only if NATS syncs every write.
	natsDir string
}

func startStack(ctx context.Context, syncNATS bool, progress io.Writer) (_ *stack, err error) {
	s := &stack{}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.stop())
		}
	}()
	s.postgres, err = devstack.StartPostgres(ctx, devstack.PostgresOptions{Progress: progress})
	if err != nil {
		return nil, err
	}
	s.databaseURL = s.postgres.URL()
	s.admin, err = s.pool(ctx, 1)
	if err != nil {
		return nil, err
	}
	if syncNATS {
		s.natsDir, err = os.MkdirTemp("", "semel-bench-")
		if err != nil {
			return nil, err
		}
	}
	s.nats, err = devstack.StartNATS(devstack.NATSOptions{Dir: s.natsDir})
	return s, err
}

// newProvider replaces the provider. It ignores keys, so that a repeated call shows as a second effect.
func (s *stack) newProvider(options faulty.Options) (err error) {
	if s.provider != nil {
		s.provider.Close()
	}
	s.provider, err = faulty.Start(options)
	return err
}

func (s *stack) stop() (err error) {
	if s.provider != nil {
		s.provider.Close()
	}
	if s.nats != nil {
		err = s.nats.Stop()
	}
	if s.natsDir != "" {
		err = errors.Join(err, os.RemoveAll(s.natsDir))
	}
	if s.admin != nil {
		s.admin.Close()
	}
	if s.postgres != nil {
		err = errors.Join(err, s.postgres.Stop())
	}
	return err
}

// pool connects with these settings, each NAME=VALUE.
func (s *stack) pool(ctx context.Context, size int, settings ...string) (*pgxpool.Pool, error) {
	url := fmt.Sprintf("%s&pool_max_conns=%d", s.databaseURL, size)
	return pgxpool.New(ctx, strings.Join(append([]string{url}, settings...), "&"))
}

func (s *stack) refundURL() string { return s.provider.URL() + "/refunds" }

// tidy gives each turn fresh statistics, and spares it the vacuuming of an earlier turn's rows.
func (s *stack) tidy(ctx context.Context, schema string) error {
	tables, err := s.tables(ctx, schema)
	if err == nil && len(tables) > 0 {
		_, err = s.admin.Exec(ctx, "VACUUM ANALYZE "+strings.Join(tables, ", "))
	}
	return err
}

// tables gives whole names, quoted.
func (s *stack) tables(ctx context.Context, schema string) ([]string, error) {
	rows, _ := s.admin.Query(ctx, "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname = $1", schema) // CollectRows reports the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func (s *stack) drop(ctx context.Context, schema string) error {
	_, err := s.admin.Exec(ctx, "DROP SCHEMA IF EXISTS "+pgx.Identifier{schema}.Sanitize()+" CASCADE")
	return err
}

// written is how far the whole server has come.
type written struct{ transactions, wal int64 }

// written counts transaction ids. Every transaction that writes takes one, and
// those are the ones whose commit waits for the disk. Unlike pg_stat_database,
// the count does not lag.
func (s *stack) written(ctx context.Context) (w written, err error) {
	const query = `SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, (pg_current_wal_insert_lsn() - '0/0')::bigint`
	err = s.admin.QueryRow(ctx, query).Scan(&w.transactions, &w.wal)
	return w, err
}

// describe says what the figures were taken on, with the settings as the server reports them.
func (s *stack) describe(ctx context.Context) (string, error) {
	var version, fsync, commit string
	const query = `SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('fsync'), current_setting('synchronous_commit')`
	if err := s.admin.QueryRow(ctx, query).Scan(&version, &fsync, &commit); err != nil {
		return "", err
	}
	syncs := "default sync interval"
	if s.natsDir != "" {
		syncs = "every write synced"
	}
	return fmt.Sprintf("%d cores, %s/%s, %s, PostgreSQL %s (fsync %s, synchronous_commit %s), NATS %s (%s).\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), version, fsync, commit, server.VERSION, syncs), nil
}
