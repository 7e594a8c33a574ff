package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/dev/faulty"
)

const (
	// primers is how many untimed submissions open a turn's connections and prepare its statements.
	primers = 256
	// warmUpShare is how many times smaller the round that warms up is.
	warmUpShare = 4
)

// A load is a pattern of submissions that is timed.
type load struct {
	title          string
	count, primers int
	drive          drive
	// byLatency has ratios compare median latencies, and not jobs a second.
	byLatency bool
}

// A sample is what one turn measured. What could not be measured is NaN.
type sample [figureCount]float64

// A sample's figures. Latencies are of a submission, in milliseconds. Writes and CPU, in microseconds, are by the job.
const (
	perSecond = iota
	median
	p99
	commits
	wal
	benchCPU
	postgresCPU
	// busy is the percentage of the machine's CPU time that was used, and others what neither of those two used.
	busy
	others
	figureCount
)

type result struct {
	contender
	samples []sample
}

type runner struct {
	options
	stack    *stack
	progress io.Writer
	// scenario is the id of the one that is being played.
	scenario string
	// issued counts the submissions so far, and orders has the jobs of this scenario's.
	issued int
	orders []string
	// figures has what the targets are judged by.
	figures map[string]float64
}

// schema is a contender's for the length of one scenario.
func (r *runner) schema(c contender) string { return r.scenario + "_" + c.id }

// keep names a figure SCENARIO.CONTENDER.NAME.
func (r *runner) keep(c contender, name string, value float64) {
	r.figures[r.scenario+"."+c.id+"."+name] = value
}

func (r *runner) say(format string, args ...any) {
	_, _ = fmt.Fprintf(r.progress, r.scenario+": "+format+"\n", args...)
}

// interleave gives each contender a turn in each round. Round 0 only warms up.
func (r *runner) interleave(ctx context.Context, l load, contenders []contender) ([]result, error) {
	results := make([]result, len(contenders))
	for round := range r.rounds + 1 {
		for place := range contenders {
			i := (place + round) % len(contenders) // so that nobody always goes first
			c, l, profile := contenders[i], l, ""
			if round == 0 {
				l.count = max(l.count/warmUpShare, c.jobs)
			}
			if r.profile != "" && round == r.rounds {
				profile = filepath.Join(r.profile, r.scenario+"-"+c.id+".pprof")
			}
			s, err := r.turn(ctx, l, c, profile)
			if err != nil {
				return nil, fmt.Errorf("%s, round %d: %w", c.id, round, err)
			}
			r.say("round %d of %d: %-14s %6.0f jobs/s", round, r.rounds, c.id, s[perSecond])
			if round > 0 {
				results[i] = result{c, append(results[i].samples, s)}
			}
		}
	}
	return results, nil
}

func (r *runner) turn(ctx context.Context, l load, c contender, profile string) (sample, error) {
	if err := r.stack.tidy(ctx, r.schema(c)); err != nil {
		return sample{}, err
	}
	r.stack.executorProfile = strings.Replace(profile, ".pprof", "-executor.pprof", 1)
	sys, err := c.start(ctx, r.stack, r.schema(c))
	r.stack.executorProfile = ""
	if err != nil {
		return sample{}, err
	}
	ids := r.issue(c, l.count*max(c.fleet, 1)/c.jobs)
	if _, err := closedLoop(submitters)(ctx, sys, r.issue(c, min(l.primers, len(ids)))); err != nil {
		return sample{}, errors.Join(err, sys.stop())
	}
	before, err := r.stack.written(ctx)
	if err != nil {
		return sample{}, errors.Join(err, sys.stop())
	}
	runtime.GC() // of what the last contender left
	jobs := float64(len(ids) * c.jobs)
	var s sample
	err = profiled(profile, func() (err error) {
		s, err = r.measure(ctx, jobs, func() ([]time.Duration, error) { return l.drive(ctx, sys, ids) })
		return err
	})
	if err := errors.Join(err, sys.stop()); err != nil {
		return sample{}, err
	}
	after, err := r.stack.written(ctx)
	if err != nil {
		return sample{}, err
	}
	s[commits], s[wal] = float64(after.transactions-before.transactions)/jobs, float64(after.wal-before.wal)/jobs
	if err := checkEffects(r.stack.provider, r.orders); err != nil {
		return sample{}, err
	}
	if c.fleet > 0 {
		s[perSecond] = steadyRate(r.stack.provider.Ledger()[len(r.orders)-len(ids):], c.fleet*fleetSlots, s[perSecond])
	}
	return s, nil
}

// measure takes the time and the CPU of work.
func (r *runner) measure(ctx context.Context, jobs float64, work func() ([]time.Duration, error)) (sample, error) {
	before, err := r.stack.ticks(ctx)
	if err != nil {
		return sample{}, err
	}
	began := time.Now()
	latencies, err := work()
	if err != nil {
		return sample{}, err
	}
	s := sample{perSecond: jobs / time.Since(began).Seconds(), median: math.NaN(), p99: math.NaN()}
	after, err := r.stack.ticks(ctx)
	if len(latencies) > 0 {
		s[median], s[p99] = quantile(latencies, 0.5).Seconds()*1000, quantile(latencies, 0.99).Seconds()*1000
	}
	bench, postgres, used, all := after.bench-before.bench, after.postgres-before.postgres, after.busy-before.busy, after.all-before.all
	s[benchCPU], s[postgresCPU] = bench*tickMicros/jobs, postgres*tickMicros/jobs
	s[busy], s[others] = 100*used/all, 100*max(used-bench-postgres, 0)/all
	return s, err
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
	return errors.Join(work(), writeAllocations(strings.TrimSuffix(path, ".pprof")+"-allocs.pprof"))
}

// writeAllocations writes the profile of all that this process has allocated.
func writeAllocations(path string) error {
	var profile bytes.Buffer
	runtime.GC() // The profile is as of the last collection.
	return errors.Join(pprof.Lookup("allocs").WriteTo(&profile, 0), os.WriteFile(path, profile.Bytes(), 0o600))
}

// checkEffects fails unless the provider holds one effect of the right amount for each order, and no other.
func checkEffects(provider *faulty.Provider, orders []string) error {
	for _, name := range orders {
		if n := provider.Effects(name); n != 1 {
			return fmt.Errorf("the provider has %d effects for %s, and should have 1", n, name)
		}
	}
	effects := provider.Ledger()
	if len(effects) != len(orders) {
		return fmt.Errorf("the provider has %d effects for %d jobs", len(effects), len(orders))
	}
	for _, effect := range effects {
		if effect.Amount != amount {
			return fmt.Errorf("the provider refunded %d for %s, and was to refund %d", effect.Amount, effect.Order, amount)
		}
	}
	return nil
}
