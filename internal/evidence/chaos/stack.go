//go:build unix

package chaos

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"text/template"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/proxy"
	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

const (
	fleet     = 3
	timeout   = time.Second
	retention = 24 * time.Hour
	// lateBy is how long the provider holds a late commit back: past the attempt's deadline.
	lateBy = timeout + timeout/2
	// settleMargin is what settles_within has over the longest freeze: room for a late commit after it.
	settleMargin = lateBy + time.Second
	// latency keeps calls in flight for long enough that a fault finds some.
	latency = 20 * time.Millisecond
)

//go:embed semel.yaml
var configText string

var (
	configTemplate = template.Must(template.New("semel.yaml").Delims("<", ">").Parse(configText))

	tools = map[string]audit.Tool{
		"key":       {Key: true, Attempts: 5, AfterLookup: 1},
		"ordered":   {Key: true, Attempts: 5, AfterLookup: 1},
		"bounded":   {Lookup: true, Settles: true, Attempts: 5, AfterLookup: 1},
		"unbounded": {Lookup: true, Attempts: 5, AfterLookup: 1},
		"none":      {Attempts: 5, AfterLookup: 1},
	}
)

// A stack is everything that a run starts.
type stack struct {
	options Options
	abort   func(error)
	closers []func() error

	group     *devstack.Group
	children  sync.WaitGroup
	logs      logs
	provider  *faulty.Provider
	postgres  *devstack.Postgres
	clock     clock
	proxy     *proxy.Proxy
	pool      *pgxpool.Pool // which goes round the proxy
	broker    broker
	executors [fleet]executor
	http      *http.Client
}

// An executor is one address, and whichever `semel serve` now has it.
type executor struct {
	turn
	*child
	address, config string
}

func newStack(o Options, abort func(error)) *stack {
	return &stack{
		options: o, abort: abort, logs: logs{count: map[string]int{}},
		http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}},
	}
}

func (s *stack) atClose(closer func()) {
	s.closers = append(s.closers, func() error { closer(); return nil })
}

func (s *stack) close() (err error) {
	s.abort(nil)
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	s.children.Wait()
	s.http.CloseIdleConnections()
	return err
}

func (s *stack) start(ctx context.Context) (err error) {
	s.group, err = devstack.NewGroup("chaos")
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.group.Close)
	if err := s.startNodes(); err != nil {
		return err
	}
	s.provider, err = faulty.Start(faulty.Options{KeepsKeys: retention, Latency: latency})
	if err != nil {
		return err
	}
	s.atClose(s.provider.Close)
	env, err := s.startClock()
	if err != nil {
		return err
	}
	s.postgres, err = devstack.StartPostgres(ctx, devstack.PostgresOptions{Progress: os.Stderr, Env: env})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.postgres.Stop)
	s.proxy, err = proxy.Start(s.postgres.URL())
	if err != nil {
		return err
	}
	s.atClose(s.proxy.Close)
	s.pool, err = pgxpool.New(ctx, s.postgres.URL())
	if err != nil {
		return err
	}
	s.atClose(s.pool.Close)
	if err := s.broker.awaitFormed(ctx); err != nil {
		return err
	}
	for i := range s.executors {
		if err := errors.Join(s.configure(i), s.serve(&s.executors[i])); err != nil {
			return err
		}
	}
	for i := range s.executors {
		if err := s.awaitReady(ctx, &s.executors[i]); err != nil {
			return err
		}
	}
	return s.broker.awaitWhole(ctx)
}

func (s *stack) reservePort() (int, error) {
	port, release, err := devstack.ReservePort()
	if err == nil {
		s.atClose(release)
	}
	return port, err
}

func (s *stack) configure(i int) error {
	port, err := s.reservePort()
	if err != nil {
		return err
	}
	e := &s.executors[i]
	e.turn, e.address, e.config = newTurn(), fmt.Sprint("127.0.0.1:", port), filepath.Join(s.group.Dir(), fmt.Sprintf("semel%d.yaml", i))
	var text bytes.Buffer
	if err := configTemplate.Execute(&text, map[string]any{
		"Database": s.proxy.URL(), "NATS": s.broker.url(), "Listen": e.address, "Provider": s.provider.URL(), "Agents": agentNames,
		"Tools": tools, "Timeout": timeout, "Retention": retention, "Settles": s.options.settlesWithin(),
	}); err != nil {
		return err
	}
	return os.WriteFile(e.config, text.Bytes(), 0o600)
}

func (s *stack) serve(e *executor) (err error) {
	e.child, err = s.spawn("executor", "serve", "--config", e.config, "--log-level", "warn")
	return err
}

func (s *stack) awaitReady(ctx context.Context, e *executor) error {
	return retry(ctx, "an executor to be ready", func(ctx context.Context) error {
		_, _, err := s.call(ctx, e, http.MethodGet, "/readyz", "", nil)
		return err
	})
}
