package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"
)

// primers is how many untimed submissions open a turn's connections and prepare its statements.
const primers = 256

// A scenario is a pattern of load, and those who are put under it.
type scenario struct {
	id, title  string
	contenders []contender
	// drive has every id done once, and returns how long each took.
	drive func(ctx context.Context, sys system, ids []string) ([]time.Duration, error)
}

// A sample is what one turn measured. Latencies are of a submission, in milliseconds, and the rest is by the job.
type sample struct{ perSecond, median, p99, commits, wal float64 }

type result struct {
	contender
	samples []sample
}

type runner struct {
	options
	stack    *stack
	progress io.Writer
	// issued counts the submissions so far, and orders has their jobs.
	issued int
	orders []string
}

// play gives each contender a turn in each round. Round 0 only warms up.
func (r *runner) play(ctx context.Context, sc scenario) ([]result, error) {
	results := make([]result, len(sc.contenders))
	for round := range r.rounds + 1 {
		for place := range sc.contenders {
			i := (place + round) % len(sc.contenders) // so that nobody always goes first
			c, profile := sc.contenders[i], ""
			if r.profile != "" && round == r.rounds {
				profile = filepath.Join(r.profile, sc.id+"-"+c.id+".pprof")
			}
			s, err := r.turn(ctx, sc, c, profile)
			if err != nil {
				return nil, fmt.Errorf("%s, round %d: %w", c.id, round, err)
			}
			_, _ = fmt.Fprintf(r.progress, "round %d of %d: %-14s %6.0f jobs/s\n", round, r.rounds, c.id, s.perSecond)
			if round > 0 {
				results[i] = result{c, append(results[i].samples, s)}
			}
		}
	}
	return results, nil
}

func (r *runner) turn(ctx context.Context, sc scenario, c contender, profile string) (sample, error) {
	if err := r.stack.tidy(ctx); err != nil {
		return sample{}, err
	}
	sys, err := c.start(ctx, r.stack, c.id)
	if err != nil {
		return sample{}, err
	}
	ids := r.issue(c, r.count/c.jobs)
	if _, err := sc.drive(ctx, sys, r.issue(c, min(primers, len(ids)))); err != nil {
		return sample{}, errors.Join(err, sys.stop())
	}
	before, err := r.stack.written(ctx)
	if err != nil {
		return sample{}, errors.Join(err, sys.stop())
	}
	runtime.GC() // of what the last contender left
	var latencies []time.Duration
	var took time.Duration
	err = profiled(profile, func() (err error) {
		began := time.Now()
		latencies, err = sc.drive(ctx, sys, ids)
		took = time.Since(began)
		return err
	})
	if err := errors.Join(err, sys.stop()); err != nil {
		return sample{}, err
	}
	after, err := r.stack.written(ctx)
	if err != nil {
		return sample{}, err
	}
	jobs := float64(len(ids) * c.jobs)
	return sample{
		perSecond: jobs / took.Seconds(),
		median:    quantile(latencies, 0.5).Seconds() * 1000, p99: quantile(latencies, 0.99).Seconds() * 1000,
		commits: float64(after.transactions-before.transactions) / jobs, wal: float64(after.wal-before.wal) / jobs,
	}, checkEffects(r.stack.provider, r.orders)
}

// issue returns n new ids, and notes the effects that they must have.
func (r *runner) issue(c contender, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		r.issued++
		ids[i] = fmt.Sprintf("order-%08d", r.issued)
		for job := range c.jobs {
			r.orders = append(r.orders, order(ids[i], job))
		}
	}
	return ids
}

// profiled runs work, under the CPU profiler if there is a path for its profile.
func profiled(path string, work func() error) (err error) {
	if path == "" {
		return work()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return work()
}
