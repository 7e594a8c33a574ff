package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	// riverOwnConns serve inserts, fetches and upkeep, which so never queue behind completions.
	riverOwnConns = 6
	// riverChunk is how many jobs of a flood one COPY takes, so that work starts before the last is in.
	riverChunk   = 1000
	riverStopsIn = 30 * time.Second
)

// riverJobs is River with a pool of this size for its completions.
func riverJobs(poolSize int) contender {
	return riverWith(fmt.Sprintf("river_%d", poolSize), fmt.Sprintf("River, pool of %d", poolSize), poolSize, false)
}

// riverBatches leaves completions to River's own completer, which is slow to answer but writes many at once.
func riverBatches(poolSize int) contender {
	return riverWith("river_batches", "River, completing in batches", poolSize, true)
}

func riverWith(id, title string, poolSize int, batches bool) contender {
	return contender{id: id, title: title, jobs: 1, baseline: true, start: func(ctx context.Context, s *stack, schema string) (system, error) {
		sys := &riverSystem{caller: newCaller(s), batches: batches, inserts: make(chan refund, slots)}
		return started(sys, sys.start(ctx, s, schema, poolSize))
	}}
}

func (refund) Kind() string { return "refund" }

// riverSystem is a client, its worker and its submitters, in one process.
type riverSystem struct {
	river.WorkerDefaults[refund]
	caller
	batches          bool
	own, completions *pgxpool.Pool
	client           *river.Client[pgx.Tx]
	inserts          chan refund
	inserter         sync.WaitGroup
	waiters          waiters
}

func (sys *riverSystem) start(ctx context.Context, s *stack, schema string, poolSize int) (err error) {
	sys.own, err = s.pool(ctx, riverOwnConns, genericPlans)
	if err != nil {
		return err
	}
	sys.completions, err = s.pool(ctx, poolSize, genericPlans)
	if err != nil {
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
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}},
		FetchCooldown: time.Millisecond,
		// An insert within the cooldown of the last sends no notification, and waits for this poll.
		FetchPollInterval: time.Millisecond,
	})
	if err != nil {
		return err
	}
	if sys.batches {
		// River drops events that do not fit, and closes the channel when it stops.
		events, _ := sys.client.SubscribeConfig(&river.SubscribeConfig{ChanSize: maxCount, Kinds: []river.EventKind{river.EventKindJobCompleted}})
		go sys.hear(events)
	}
	sys.inserter.Go(func() { sys.insert(ctx) })
	return sys.client.Start(ctx)
}

func (sys *riverSystem) do(ctx context.Context, id string) error {
	return sys.waiters.await(ctx, func() error {
		sys.inserts <- refundOf(id)
		return nil
	}, id)
}

func (sys *riverSystem) doAll(ctx context.Context, ids []string) error {
	return sys.waiters.await(ctx, func() error {
		for chunk := range slices.Chunk(ids, riverChunk) {
			jobs := make([]river.InsertManyParams, len(chunk))
			for i, id := range chunk {
				jobs[i].Args = refundOf(id)
			}
			if _, err := sys.client.InsertManyFast(ctx, jobs); err != nil {
				return err
			}
		}
		return nil
	}, ids...)
}

func (sys *riverSystem) hear(events <-chan *river.Event) {
	for event := range events {
		var r refund
		err := json.Unmarshal(event.Job.EncodedArgs, &r)
		sys.waiters.tell(r.ID, err)
	}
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

// Work completes its own job unless batches are asked for, since River's completer would hold the result for up to 250 ms.
func (sys *riverSystem) Work(ctx context.Context, job *river.Job[refund]) error {
	err := sys.call(ctx, job.Args)
	if err != nil || sys.batches {
		return err // after an error River tries again, and the submitter goes on waiting
	}
	err = pgx.BeginFunc(ctx, sys.completions, func(tx pgx.Tx) error {
		_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
		return err
	})
	sys.waiters.tell(job.Args.ID, err)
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
