// Package pooler sets up the ledger's connections. It pins their settings, and lets pgx work behind
// a pooler in transaction mode, such as PgBouncer, where a named prepared statement does not outlast its transaction.
package pooler

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const modeKey = "default_query_exec_mode"

// isPooled reports whether a pooler stands between conn and PostgreSQL. A pooler
// must make up the process id that it gives at login, since no one process serves the client.
func isPooled(ctx context.Context, conn *pgconn.PgConn) (bool, error) {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil {
		return false, err
	}
	return string(results[0].Rows[0][0]) != strconv.FormatUint(uint64(conn.PID()), 10), nil
}

// Risk is for a pool that cannot be adapted. It names the setting that the pool
// may need, or is empty. Only the pooler's operator knows whether it keeps statements.
func Risk(ctx context.Context, pool *pgxpool.Pool) string {
	if settings := pool.Config(); settings.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement || strings.Contains(settings.ConnString(), modeKey) {
		return ""
	}
	var pooled bool
	_ = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) { // the pool's next user meets the same error
		pooled, err = isPooled(ctx, conn.Conn().PgConn())
		return err
	})
	if !pooled {
		return ""
	}
	return "PostgreSQL is behind a pooler; unless that keeps prepared statements, add " + modeKey + "=cache_describe to the pool's URL"
}

// Adapt has a pool stop naming its statements once it meets a pooler. A URL
// that chooses a mode keeps it.
func Adapt(settings *pgxpool.Config) {
	if strings.Contains(settings.ConnString(), modeKey) {
		return
	}
	const unfit = "unfit behind a pooler"
	var met atomic.Bool
	settings.BeforeConnect = func(_ context.Context, config *pgx.ConnConfig) error {
		if met.Load() {
			config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		return nil
	}
	settings.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if conn.Config().DefaultQueryExecMode == pgx.QueryExecModeCacheDescribe {
			return nil
		}
		if within := settings.ConnConfig.ConnectTimeout; within > 0 { // the pool gives this hook no deadline
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, within)
			defer cancel()
		}
		pooled, err := isPooled(ctx, conn.PgConn())
		if pooled {
			met.Store(true)
			conn.PgConn().CustomData()[unfit] = true
		}
		return err
	}
	// A connection's mode is fixed, so the pool drops one that is unfit, and makes another.
	settings.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) {
		return conn.PgConn().CustomData()[unfit] == nil, nil
	}
}
