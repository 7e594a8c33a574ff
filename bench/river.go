package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	// riverWorkers equals an executor's default slots.
	riverWorkers = 256
	// riverOwnConns serve inserts, fetches and upkeep, which so never queue behind completions.
	riverOwnConns = 6
	// riverPlans spares River the planning of each statement, as Semel spares itself.
	riverPlans   = "plan_cache_mode=force_generic_plan"
	riverStopsIn = 30 * time.Second
)

// riverJobs is River with a pool of this size for its completions.
func riverJobs(poolSize int) contender {
	return contender{
		id: fmt.Sprintf("river_%d", poolSize), title: fmt.Sprintf("River, pool of %d", poolSize), jobs: 1, baseline: true,
		start: func(ctx context.Context, s *stack, schema string) (system, error) {
			sys := &riverSystem{
				url: s.refundURL(), inserts: make(chan refund, riverWorkers),
				http: &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: riverWorkers}},
			}
			if err := sys.start(ctx, s, schema, poolSize); err != nil {
				return nil, errors.Join(err, sys.stop())
			}
			return sys, nil
		},
	}
}

type refund struct {
	ID     string `json:"id"`
	Order  string `json:"order"`
	Amount int    `json:"amount"`
}

func (refund) Kind() string { return "refund" }

// riverSystem is a client, its worker and its submitters, in one process.
type riverSystem struct {
	river.WorkerDefaults[refund]
	url              string
	http             *http.Client
	own, completions *pgxpool.Pool
	client           *river.Client[pgx.Tx]
	inserts          chan refund
	inserter         sync.WaitGroup
	waiters          waiters
}

func (sys *riverSystem) start(ctx context.Context, s *stack, schema string, poolSize int) (err error) {
	if sys.own, err = s.pool(ctx, riverOwnConns, riverPlans); err != nil {
		return err
	}
	if sys.completions, err = s.pool(ctx, poolSize, riverPlans); err != nil {
		return err
	}
	if _, err := sys.own.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+pgx.Identifier{schema}.Sanitize()); err != nil {
		return err
	}
	driver := riverpgxv5.New(sys.own)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: schema, Logger: log})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, sys)
	sys.client, err = river.NewClient(driver, &river.Config{
		Schema: schema, Logger: log, Workers: workers,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}},
		FetchCooldown: time.Millisecond,
		// An insert within the cooldown of the last sends no notification, and waits for this poll.
		FetchPollInterval: time.Millisecond,
	})
	if err != nil {
		return err
	}
	sys.inserter.Go(func() { sys.insert(ctx) })
	return sys.client.Start(ctx)
}

func (sys *riverSystem) do(ctx context.Context, id string) error {
	return sys.waiters.await(ctx, id, func() error {
		sys.inserts <- refund{ID: id, Order: order(id, 0), Amount: amount}
		return nil
	})
}

// insert groups as Semel's ledger does: one InsertMany takes whatever queued up during the last, with no timer.
func (sys *riverSystem) insert(ctx context.Context) {
	for first := range sys.inserts {
		group := []river.InsertManyParams{{Args: first}}
		for range len(sys.inserts) {
			group = append(group, river.InsertManyParams{Args: <-sys.inserts})
		}
		if _, err := sys.client.InsertMany(ctx, group); err != nil {
			for _, job := range group {
				sys.waiters.tell(job.Args.(refund).ID, err)
			}
		}
	}
}

// Work completes its own job, since River's completer would hold the result for up to 250 ms.
func (sys *riverSystem) Work(ctx context.Context, job *river.Job[refund]) error {
	err := sys.call(ctx, job.Args)
	if err == nil {
		err = pgx.BeginFunc(ctx, sys.completions, func(tx pgx.Tx) error {
			_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
			return err
		})
	}
	sys.waiters.tell(job.Args.ID, err)
	return err
}

func (sys *riverSystem) call(ctx context.Context, r refund) error {
	body, err := json.Marshal(map[string]any{"order": r.Order, "amount": r.Amount})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, sys.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", r.ID)
	response, err := sys.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the provider answered %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body) // or the connection is not reused
	return err
}

func (sys *riverSystem) stop() (err error) {
	close(sys.inserts)
	sys.inserter.Wait()
	if sys.client != nil {
		ctx, cancel := context.WithTimeout(context.Background(), riverStopsIn)
		defer cancel()
		err = sys.client.Stop(ctx)
	}
	for _, pool := range []*pgxpool.Pool{sys.completions, sys.own} {
		if pool != nil {
			pool.Close()
		}
	}
	sys.http.CloseIdleConnections()
	return err
}
