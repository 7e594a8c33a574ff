package executor

import (
	"context"
	"errors"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/internal/store/ledger"
)

const (
	// answerWithin is how long a caller waits for a commit. It outlasts the locks of a frozen executor.
	answerWithin = 8 * time.Second
	// maxAsking bounds the memory that callers can tie up while the database is slow.
	// A submission counts once more for each askingUnit of its bytes.
	maxAsking  = 10_000
	askingUnit = 16 << 10
)

// ErrUnavailable says that a command may or may not have been committed. Every command is safe to send again.
var ErrUnavailable = errors.New("the database did not confirm this in time, or the executor is stopping or overloaded; it is safe to send the same request again")

// Do commits a request and returns its answer. Concurrent calls share commits.
// The error is an [*access.Refusal], [ErrUnavailable], that of ctx, or a fault.
func Do[A any](ctx context.Context, e *Executor, request rules.Request[A]) (A, error) {
	return Begin(ctx, e, request)()
}

// Begin is [Do] for requests that must keep their order and still share commits.
// It queues the request at once. The caller must call await, once.
func Begin[A any](ctx context.Context, e *Executor, request rules.Request[A]) (await func() (A, error)) {
	return begin(ctx, e, request, nil, 1)
}

func begin[A any](ctx context.Context, e *Executor, request rules.Request[A], slot *lease, weight int64) func() (A, error) {
	var none A
	if e.asking.Add(weight) > maxAsking {
		e.asking.Add(-weight)
		e.passOn(slot, ledger.Result{})
		return func() (A, error) { return none, ErrUnavailable }
	}
	bounded, cancel := context.WithTimeout(ctx, answerWithin)
	asked := rules.Ask(request)
	results := e.queue(bounded, asked, slot)
	return func() (A, error) {
		defer e.asking.Add(-weight)
		defer cancel()
		if err := receive(bounded, results).Err; err != nil {
			return none, asUnavailable(ctx, err)
		}
		return asked.Answer, nil
	}
}

// asUnavailable gives [ErrUnavailable] if a caller who still waits has had no answer in time. It leaves any other error as it is.
func asUnavailable(ctx context.Context, err error) error {
	if ctx.Err() == nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ledger.ErrClosed)) {
		return ErrUnavailable
	}
	return err
}

// commitAll commits commands together, and gives a result for each. If ctx ends first, it gives no results.
func (e *Executor) commitAll(ctx context.Context, commands []rules.Command) []ledger.Result {
	pending := make([]<-chan ledger.Result, len(commands))
	for i, command := range commands {
		pending[i] = e.queue(ctx, command, nil)
	}
	results := make([]ledger.Result, len(commands))
	for i := range pending {
		results[i] = receive(ctx, pending[i])
		if ctx.Err() != nil {
			return nil
		}
	}
	return results
}

func (e *Executor) queue(ctx context.Context, command rules.Command, slot *lease) <-chan ledger.Result {
	results := make(chan ledger.Result, 1)
	e.submit(ctx, command, slot, func(result ledger.Result) { results <- result })
	return results
}

func receive(ctx context.Context, results <-chan ledger.Result) ledger.Result {
	select {
	case result := <-results:
		return result
	case <-ctx.Done():
		return ledger.Result{Err: ctx.Err()}
	}
}

// submit is the one way to the ledger. It offers a slot, if there is one, to the
// command, and passes that on whether or not anyone still waits for the result.
func (e *Executor) submit(ctx context.Context, command rules.Command, slot *lease, done func(ledger.Result)) {
	// The ledger decodes a command's arguments as it queues it, and keeps only their text.
	defer memory.From(ctx).Release(memory.Decoding)
	counted := e.countResult(command)
	e.ledger.Submit(ctx, rules.Input{Command: command, Slot: slot.toolName()}, func(result ledger.Result) {
		counted.Close()
		e.passOn(slot, result)
		done(result)
	})
}

// passOn gives a slot to the job that a confirmed commit has begun, and so is the only
// place where a call starts. If there is no job, it is the only place where a slot is released.
func (e *Executor) passOn(slot *lease, result ledger.Result) {
	switch {
	case result.Job != nil:
		go e.perform(result.Job, result.Clock.Local(result.Job.Deadline), slot)
	case slot != nil:
		e.slots.release(slot)
	}
}
