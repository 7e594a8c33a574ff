package main

import (
	"context"
	"errors"
	"strconv"
	"sync"
)

const (
	// amount is what every job asks the provider to refund.
	amount = 1500
	// slots is how many calls a contender may have in flight, and an executor's default.
	slots = 256
	// genericPlans spares the peers the planning of each statement, as Semel spares itself.
	genericPlans = "plan_cache_mode=force_generic_plan"
)

// What a system may report of a job, besides success.
var (
	errInDoubt = errors.New("left in doubt")
	errFailed  = errors.New("reported as failed")
)

// A contender is one way of getting jobs done. A job is one call to the provider.
type contender struct {
	// id also names its schema, which lasts for one scenario.
	id, title string
	// jobs is how many jobs one submission holds.
	jobs int
	// fleet is how many executors it has, if it is there to show scaling. Its turns are that many times as large.
	fleet int
	// baseline marks those of which the fastest is what ratios compare with.
	baseline bool
	// stepsOf is the id of the contender whose lone jobs this one's steps are compared with.
	stepsOf string
	// start is called for each turn, so that nobody polls during another's.
	start func(ctx context.Context, s *stack, schema string) (system, error)
}

// A system is a contender at work.
type system interface {
	// do submits, and returns once it has heard that the success is committed.
	// Job i must make its effect for order(id, i).
	do(ctx context.Context, id string) error
	// stop finishes whatever writing was put off, and frees everything.
	stop() error
}

// A bulk system has a path for many jobs at once.
type bulk interface {
	doAll(ctx context.Context, ids []string) error
}

// order is the provider's name for one job of a submission.
func order(id string, job int) string { return id + "-" + strconv.Itoa(job) }

// waiters hands each outcome to the submitter that waits for it.
type waiters struct{ byID sync.Map }

// await calls submit, and then waits for the first outcome told of each id, or for a failure.
func (w *waiters) await(ctx context.Context, submit func() error, ids ...string) error {
	outcomes := make(chan error, len(ids))
	for _, id := range ids {
		w.byID.Store(id, outcomes)
	}
	err := submit()
	for i := 0; i < len(ids) && err == nil; i++ {
		select {
		case err = <-outcomes:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

func (w *waiters) tell(id string, err error) {
	if outcome, waits := w.byID.LoadAndDelete(id); waits {
		outcome.(chan error) <- err
	}
}

// started returns a system whose start gave this error, or stops what there is of it.
func started(sys system, err error) (system, error) {
	if err != nil {
		return nil, errors.Join(err, sys.stop())
	}
	return sys, nil
}
