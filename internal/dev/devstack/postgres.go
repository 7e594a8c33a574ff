package devstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 30 * time.Second // to a server that was given

// PostgresOptions says which PostgreSQL to use. The zero value is a private,
// temporary one.
type PostgresOptions struct {
	// Dir keeps the data for the next start. If it is empty, the data is
	// temporary. If PostgreSQL's user cannot reach it, the data goes to a
	// folder elsewhere, which the file postgres.path in Dir names.
	Dir string
	// URL names a running server to use in place of a private one.
	URL string
	// Progress is told of a download, and of data that goes elsewhere.
	Progress io.Writer
	// Fast turns fsync off. Commits then survive Crash, but not the machine's.
	Fast bool
	// Env is added to the environment of a private server.
	Env []string
}

// Postgres is a running PostgreSQL, version 15 or later. It is safe for
// concurrent use.
type Postgres struct {
	url     string
	port    int
	options PostgresOptions

	mu          sync.Mutex
	cluster     *cluster // nil if the server was given, and after Stop
	server      *postmaster
	releasePort func()
}

// StartPostgres returns a server that takes connections: the one at the URL
// given, else a private one run from installed binaries, else from binaries
// that are downloaded once. The context bounds the start alone.
func StartPostgres(ctx context.Context, options PostgresOptions) (*Postgres, error) {
	if options.URL == "" {
		return startPrivate(ctx, options, source{installed: installedPlaces()})
	}
	if err := checkGiven(ctx, options.URL); err != nil {
		return nil, err
	}
	return &Postgres{url: options.URL}, nil
}

func startPrivate(ctx context.Context, options PostgresOptions, from source) (*Postgres, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	c, err := openCluster(ctx, options, from)
	if err != nil {
		return nil, err
	}
	p := &Postgres{cluster: c, options: options}
	p.releasePort, err = onFreePort(func(port int) (err error) {
		p.port = port
		p.server, err = c.start(ctx, port, p.options)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, c.folder.close())
	}
	p.url = fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", superuser, c.password, loopback(p.port))
	return p, nil
}

func checkGiven(ctx context.Context, url string) error {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's error quotes the URL, and a broken one defeats its redaction.
		return errors.New("the database URL is unreadable: write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded")
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return fmt.Errorf("the given PostgreSQL cannot be used (correct its URL, or give none to have a private one started): %w", err)
	}
	defer func() { _ = conn.Close(ctx) }()
	var major int
	const query = "SELECT current_setting('server_version_num')::int / 10000"
	if err := conn.QueryRow(ctx, query, pgx.QueryExecModeSimpleProtocol).Scan(&major); err != nil {
		return fmt.Errorf("ask the given PostgreSQL for its version: %w", err)
	}
	if major < oldestMajor {
		return fmt.Errorf("the given PostgreSQL is version %d: use %d or later", major, oldestMajor)
	}
	return nil
}

// URL connects to the server. It holds the password, so keep it out of logs.
func (p *Postgres) URL() string { return p.url }

// Stop ends a private server for good, and removes its data if that is
// temporary. It leaves a given server alone, and may be called again.
func (p *Postgres) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cluster == nil {
		return nil
	}
	mode := stopClean
	if p.cluster.folder.temporary {
		mode = stopImmediate // no checkpoint is worth writing
	}
	err := errors.Join(p.server.stop(mode), p.cluster.folder.close())
	p.releasePort()
	p.cluster = nil
	return err
}

// Crash stops a private server at once, as a power cut would: sessions break
// and no checkpoint is written. The data and the port are kept for Restart.
func (p *Postgres) Crash() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cluster == nil {
		return errNotOurs
	}
	return p.server.stop(stopImmediate)
}

// Restart starts a private server again with the same port and data, after a
// Crash or after stopping it cleanly.
func (p *Postgres) Restart(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cluster == nil {
		return errNotOurs
	}
	if err := p.server.stop(stopClean); err != nil {
		return err
	}
	server, err := p.cluster.start(ctx, p.port, p.options)
	if err == nil {
		p.server = server
	}
	return err
}

var errNotOurs = errors.New("only a private PostgreSQL can crash or restart, and only before Stop")
