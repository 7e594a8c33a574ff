package executor

import (
	"context"
	"time"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/store/ledger"
)

// Admit is the door for callers that wait for their answer.
func (e *Executor) Admit(ctx context.Context, agent string, s intent.Submission) (rules.Admission, error) {
	return e.admit(ctx, e.admission(agent, s), agent, s)
}

// AdmitMinted is [Executor.Admit] for an intent whose id a door has made up. See [rules.Admit.Minted].
func (e *Executor) AdmitMinted(ctx context.Context, agent string, s intent.Submission, repeatWithin time.Duration) (rules.Admission, error) {
	admit := e.admission(agent, s)
	admit.Minted(repeatWithin)
	return e.admit(ctx, admit, agent, s)
}

// AdmitInTurn is [Executor.Admit] for a caller that will wait for the outcome
// however long it takes, and so may as well wait for a slot first.
func (e *Executor) AdmitInTurn(ctx context.Context, agent string, s intent.Submission) (rules.Admission, error) {
	admit := rules.NewAdmit(agent, s)
	if tool := admit.FirstTool(); e.slots.await(ctx, tool) {
		admit.Slot = tool
	}
	return e.admit(ctx, admit, agent, s)
}

func (e *Executor) admit(ctx context.Context, admit *rules.Admit, agent string, s intent.Submission) (rules.Admission, error) {
	span := e.observer.admitting(ctx, admit, agent, s)
	answer, err := e.begin(ctx, admit, admit.Slot, 1+int64(len(s.Raw))/askingUnit)()
	admitted(span, answer)
	admission, _ := answer.(rules.Admission)
	return admission, err
}

// consume is the door for senders who learn the outcome from events: JetStream, and the application's outbox.
func (e *Executor) consume(ctx context.Context, m consumer.Message, done func(error)) {
	admit := e.admission(m.Agent, m.Submission)
	admit.Announce = true
	// A span that Run was called in is not the sender's.
	span := e.observer.admitting(tracing.WithHeader(context.Background(), m.Header), admit, m.Agent, m.Submission)
	e.submit(ctx, admit, admit.Slot, func(result ledger.Result) {
		admitted(span, result.Answer)
		if admission, ok := result.Answer.(rules.Admission); ok && result.Err == nil {
			e.receipts.add(m.Receipt, intent.Receipt{Intent: admission.Intent, Plan: admission.Plan, Conflict: admission.Conflict})
		}
		done(result.Err)
	})
}

// admission reserves a slot if it can, so that the commit which records an intent also begins its attempt.
func (e *Executor) admission(agent string, s intent.Submission) *rules.Admit {
	admit := rules.NewAdmit(agent, s)
	if tool := admit.FirstTool(); !e.slots.backlogged(tool) && e.slots.take(tool) {
		admit.Slot = tool
	}
	return admit
}
