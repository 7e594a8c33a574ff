package main

import (
	"context"
	"strconv"
	"sync"
)

// amount is what every job asks the provider to refund.
const amount = 1500

// A contender is one way of getting jobs done. A job is one call to the provider.
type contender struct {
	// id also names its schema, which lasts for the whole run.
	id, title string
	// jobs is how many jobs one submission holds.
	jobs int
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

// order is the provider's name for one job of a submission.
func order(id string, job int) string { return id + "-" + strconv.Itoa(job) }

// waiters hands each outcome to the submitter that waits for it.
type waiters struct{ byID sync.Map }

// await calls submit, and then waits for the first outcome told of id.
func (w *waiters) await(ctx context.Context, id string, submit func() error) error {
	outcome := make(chan error, 1)
	w.byID.Store(id, outcome)
	defer w.byID.Delete(id)
	if err := submit(); err != nil {
		return err
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *waiters) tell(id string, err error) {
	if outcome, waits := w.byID.LoadAndDelete(id); waits {
		outcome.(chan error) <- err
	}
}
