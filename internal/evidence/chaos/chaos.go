//go:build unix

// Package chaos runs real executors, PostgreSQL and a NATS cluster on loopback,
// breaks them under load, and audits what is left. The binary does not link it.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

const (
	// The audit holds a whole run in memory.
	maxIntents = 1_000_000
	// intentsPerKill leaves some load between one fault and the next.
	intentsPerKill = 20
	// Within maxLimit no key grows too old to be a warrant.
	maxLimit  = retention / 2
	maxFreeze = time.Minute
)

// Options size a run.
type Options struct {
	// Intents is the least that are recorded.
	Intents int
	// Kills is the least number of executors killed. The other faults come in proportion, each at least once.
	Kills int
	// Seed fixes the load, the provider's faults and the order of the others, but not their timing.
	Seed uint64
	// Freeze is the longest that an executor is stopped. The bounded lookup's settles_within is a little longer.
	Freeze time.Duration
	// Limit is the time after which the run fails.
	Limit time.Duration
}

func (o Options) settlesWithin() time.Duration { return o.Freeze + settleMargin }

// Check says what is wrong with the options, if anything is.
func (o Options) Check() error {
	switch {
	case o.Intents < intentsPerKill || o.Intents > maxIntents:
		return fmt.Errorf("-intents must be from %d to %d", intentsPerKill, maxIntents)
	case o.Kills < 1 || o.Kills > o.Intents/intentsPerKill:
		return fmt.Errorf("-kills must be from 1 to %d, which is one for every %d intents", o.Intents/intentsPerKill, intentsPerKill)
	case o.Freeze <= 0 || o.Freeze > maxFreeze:
		return fmt.Errorf("-freeze must be above 0, and at most %s", maxFreeze)
	case o.Limit <= 0 || o.Limit > maxLimit:
		return fmt.Errorf("-limit must be above 0, and at most %s", maxLimit)
	}
	return nil
}

// A run is one load, with its faults, on one stack.
type run struct {
	*stack
	load   *load
	agents *agents
	report *Report
	backup backup
	losses []loss
	// repairs brings back what a fault has broken, while the load and other faults go on.
	repairs *errgroup.Group
	say     func(format string, args ...any)
}

// Run makes one run, and tells progress how it goes. An error means that it did not
// get as far as the audit. The program must have called [Child] first.
func Run(ctx context.Context, o Options, progress io.Writer) (_ *Report, err error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, o.Limit, fmt.Errorf("the limit of %s has passed; raise -limit, or lower -intents and -kills", o.Limit))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	r := &run{stack: newStack(o, abort), report: newReport(), say: func(format string, args ...any) {
		_, _ = fmt.Fprintf(progress, "%5.0f s  %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
	}}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			r.say("the executors had logged:\n%s", table(r.logs.counts()))
		}
		err = errors.Join(err, r.close())
	}()
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	r.load = newLoad(o, r.provider)
	r.agents, err = newAgents(r.stack)
	if err != nil {
		return nil, err
	}
	r.say("%d executors, PostgreSQL and %d NATS nodes are up", len(r.executors), len(r.broker.nodes))
	if err := r.runWithFaults(ctx); err != nil {
		return nil, err
	}
	r.say("the faults have stopped, and every message is recorded")
	if err := r.settle(ctx); err != nil {
		return nil, err
	}
	records, err := r.gather(ctx)
	if err != nil {
		return nil, err
	}
	r.report.count(records)
	r.report.Violations, r.report.Traffic[unsent] = audit.Check(records)
	r.report.Logged, r.report.Took = r.logs.counts(), time.Since(began)
	return r.report, context.Cause(ctx)
}

// runWithFaults releases the load a round at a time, and injects a fault in the middle of each.
// So however slow the machine, no fault finds the load already over.
func (r *run) runWithFaults(ctx context.Context) error {
	r.repairs, ctx = errgroup.WithContext(ctx)
	tasks, done := make(chan task, r.load.tasks), make(chan struct{}, r.load.tasks)
	for range senders {
		r.repairs.Go(func() error { return r.agents.work(ctx, tasks, done) })
	}
	r.repairs.Go(func() error {
		defer close(tasks)
		released, finished := 0, 0
		for i, round := range r.load.rounds {
			if loss := round.fault.backsUpFor; loss != nil {
				if err := r.backUp(ctx, loss); err != nil {
					return fmt.Errorf("taking a backup: %w", err)
				}
			}
			if err := r.await(ctx, round.fault); err != nil {
				return err
			}
			for _, t := range round.tasks {
				tasks <- t
			}
			for released += len(round.tasks); finished < released-len(round.tasks)/2; finished++ {
				if err := receive(ctx, done); err != nil {
					return err
				}
			}
			if err := r.injectFault(ctx, round.fault); err != nil {
				return fmt.Errorf("%s: %w", round.fault.kind, err)
			}
			if n, all := i+1, len(r.load.rounds); n*10/all > i*10/all {
				r.say("fault %d of %d: %s", n, all, round.fault.kind)
			}
		}
		return nil
	})
	return r.repairs.Wait()
}
