package executor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/ledger"
	"github.com/semelhq/semel/internal/rules"
	"github.com/semelhq/semel/internal/tracing"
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

// Admit is the door for callers that wait for their answer.
func (e *Executor) Admit(ctx context.Context, agent string, s intent.Submission) (rules.Admission, error) {
	admit, span := e.admission(ctx, agent, s)
	answer, err := e.ask(ctx, admit, admit.Slot, 1+int64(len(s.Raw))/askingUnit)
	admitted(span, answer)
	admission, _ := answer.(rules.Admission)
	return admission, err
}

// AdmitInTurn is [Executor.Admit] for a caller that will wait for the outcome
// however long it takes, and so may as well wait for a slot first.
func (e *Executor) AdmitInTurn(ctx context.Context, agent string, s intent.Submission) (rules.Admission, error) {
	admit := rules.NewAdmit(agent, s)
	if tool := admit.FirstTool(); e.slots.await(ctx, tool) {
		admit.Slot = tool
	}
	answer, err := e.ask(ctx, admit, admit.Slot, 1+int64(len(s.Raw))/askingUnit)
	admission, _ := answer.(rules.Admission)
	return admission, err
}

// consume is the door for senders who learn the outcome from events: JetStream, and the application's outbox.
func (e *Executor) consume(ctx context.Context, m consumer.Message, done func(error)) {
	// A span that Run was called in is not the sender's.
	admit, span := e.admission(tracing.WithHeader(context.Background(), m.Header), m.Agent, m.Submission)
	admit.Announce = true
	e.submit(ctx, admit, admit.Slot, func(result ledger.Result) {
		admitted(span, result.Answer)
		if admission, ok := result.Answer.(rules.Admission); ok && result.Err == nil {
			e.receipts.add(m.Receipt, intent.Receipt{Intent: admission.Intent, Plan: admission.Plan, Conflict: admission.Conflict})
		}
		done(result.Err)
	})
}

// admission reserves a slot if it can, so that the commit which records an intent also begins its attempt.
func (e *Executor) admission(ctx context.Context, agent string, s intent.Submission) (*rules.Admit, trace.Span) {
	admit := rules.NewAdmit(agent, s)
	if tool := admit.FirstTool(); !e.slots.backlogged(tool) && e.slots.take(tool) {
		admit.Slot = tool
	}
	return admit, e.observer.admitting(ctx, admit, agent, s)
}

// Do commits a command and returns its answer. Concurrent calls share commits.
// The error is a [*rules.Refusal], [ErrUnavailable], that of ctx, or a fault.
func (e *Executor) Do(ctx context.Context, command rules.Command) (any, error) {
	return e.ask(ctx, command, "", 1)
}

// Begin is [Executor.Do] for commands that must keep their order and still share
// commits. It queues the command at once. The caller must call answer, once.
func (e *Executor) Begin(ctx context.Context, command rules.Command) (answer func() (any, error)) {
	return e.begin(ctx, command, "", 1)
}

func (e *Executor) ask(ctx context.Context, command rules.Command, slot string, weight int64) (any, error) {
	return e.begin(ctx, command, slot, weight)()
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
			go e.perform(result.Job, e.observer.warrants[result.Job.Token], result.Clock.Local(result.Job.Deadline))
		} else {
			e.slots.release(slot)
		}
		done(result)
	})
}
