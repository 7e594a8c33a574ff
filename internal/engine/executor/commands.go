package executor

import (
	"context"
	"errors"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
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

// Do commits a command and returns its answer. Concurrent calls share commits.
// The error is a [*access.Refusal], [ErrUnavailable], that of ctx, or a fault.
func (e *Executor) Do(ctx context.Context, command rules.Command) (any, error) {
	return e.Begin(ctx, command)()
}

// Begin is [Executor.Do] for commands that must keep their order and still share
// commits. It queues the command at once. The caller must call answer, once.
func (e *Executor) Begin(ctx context.Context, command rules.Command) (answer func() (any, error)) {
	return e.begin(ctx, command, "", 1)
}

func (e *Executor) begin(ctx context.Context, command rules.Command, slot string, weight int64) func() (any, error) {
	if e.asking.Add(weight) > maxAsking {
		e.asking.Add(-weight)
		e.slots.release(slot)
		return func() (any, error) { return nil, ErrUnavailable }
	}
	bounded, cancel := context.WithTimeout(ctx, answerWithin)
	results := e.queue(bounded, command, slot)
	return func() (any, error) {
		defer e.asking.Add(-weight)
		defer cancel()
		result := receive(bounded, results)
		if ctx.Err() == nil && (errors.Is(result.Err, context.DeadlineExceeded) || errors.Is(result.Err, ledger.ErrClosed)) {
			return nil, ErrUnavailable
		}
		return result.Answer, result.Err
	}
}

func (e *Executor) await(ctx context.Context, command rules.Command, slot string) ledger.Result {
	return receive(ctx, e.queue(ctx, command, slot))
}

func (e *Executor) queue(ctx context.Context, command rules.Command, slot string) <-chan ledger.Result {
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

// submit is the one way to the ledger. It owns the slot from here: that goes to
// the job that the command begins, or is freed, whether or not anyone still waits.
func (e *Executor) submit(ctx context.Context, command rules.Command, slot string, done func(ledger.Result)) {
	e.ledger.Submit(ctx, command, func(result ledger.Result) {
		if result.Job != nil {
			go e.perform(result.Job, result.Clock.Local(result.Job.Deadline))
		} else {
			e.slots.release(slot)
		}
		done(result)
	})
}
