package executor

import (
	"cmp"
	"context"
	"time"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/store/ledger"
)

// Admit is the door for callers that wait for their answer.
func (e *Executor) Admit(ctx context.Context, agent string, s intent.Submission) (rules.Admission, error) {
	return e.checkAndAdmit(ctx, rules.NewAdmit(agent, s), agent, s)
}

// AdmitWithGeneratedID is [Executor.Admit] for an intent whose id a door has made up. See [rules.Admit.SetGeneratedID].
func (e *Executor) AdmitWithGeneratedID(ctx context.Context, agent string, s intent.Submission, repeatWithin time.Duration) (rules.Admission, error) {
	admit := rules.NewAdmit(agent, s)
	admit.SetGeneratedID(repeatWithin)
	return e.checkAndAdmit(ctx, admit, agent, s)
}

// AdmitInTurn is [Executor.Admit] for a caller that will wait for the outcome
// however long it takes, and so may as well wait for a slot first.
func (e *Executor) AdmitInTurn(ctx context.Context, agent string, s intent.Submission) (rules.Admission, error) {
	admit := rules.NewAdmit(agent, s)
	return e.beginAdmission(ctx, admit, e.slots.await(ctx, admit.FirstTool()), agent, s)()
}

func (e *Executor) checkAndAdmit(ctx context.Context, admit *rules.Admit, agent string, s intent.Submission) (rules.Admission, error) {
	var await func() (rules.Admission, error)
	if err := e.checks.run(ctx, agent, func() { await = e.beginAdmission(ctx, admit, e.slotFor(admit), agent, s) }); err != nil {
		return rules.Admission{}, err
	}
	return await()
}

// beginAdmission checks a submission and queues it. The caller must call what it returns, once.
func (e *Executor) beginAdmission(ctx context.Context, admit *rules.Admit, slot *lease, agent string, s intent.Submission) func() (rules.Admission, error) {
	span := e.observer.admitting(ctx, admit, agent, s)
	await := begin(ctx, e, admit, slot, 1+int64(len(s.Raw))/askingUnit)
	return func() (rules.Admission, error) {
		admission, err := await()
		endAdmissionSpan(span, admission)
		return admission, err
	}
}

// consume is the door for senders who learn the outcome from events: JetStream, and the application's outbox.
// It does not block, since a message's checks can be slow and other agents' messages follow it.
func (e *Executor) consume(ctx context.Context, m consumer.Message, done func(error)) {
	a := &arrival{agent: m.Agent, size: len(m.Submission.Raw), since: time.Now(), admit: func(unchecked bool) { e.admitMessage(ctx, m, unchecked, done) }}
	if e.isInOrder(m) {
		a.orderedTool = firstTool(m.Submission)
	}
	e.arrivals.add(a)
}

func firstTool(s intent.Submission) string {
	if s.Plan != nil {
		return s.Plan.Steps[0].Tool
	}
	return s.Intent.Tool
}

func (e *Executor) admitMessage(ctx context.Context, m consumer.Message, unchecked bool, done func(error)) {
	admit := rules.NewAdmit(m.Agent, m.Submission)
	admit.Announce = true
	admit.SentAt = m.SentAt
	// A span that Run was called in is not the sender's.
	span := e.observer.admitting(tracing.WithHeader(context.Background(), m.Header), admit, m.Agent, m.Submission)
	asked := rules.Ask(admit)
	answer := func(result ledger.Result) {
		var admission rules.Admission
		if result.Err == nil {
			admission = asked.Answer
			e.receipts.add(m.Receipt, intent.Receipt{Intent: admission.Intent, Plan: admission.Plan, Conflict: admission.Conflict})
		}
		endAdmissionSpan(span, admission)
		done(result.Err)
	}
	// Tools that are not registered yet would count as unknown without their catalog.
	if cat := e.catalog.Load(); unchecked && e.offered.Load() == cat && cat.Tool(admit.FirstTool()) != nil {
		e.ledger.Submit(ctx, rules.Input{Command: asked, Catalog: cat.WithoutTools()}, answer)
		return
	}
	e.submit(ctx, asked, e.slotFor(admit), answer)
}

// hasOrder reports whether any tool that is known here has lines.
func (e *Executor) hasOrder() bool { return e.catalog.Load().HasOrder() || e.someWorkerHasOrder.Load() }

// isInOrder reports whether a message's admission may put an intent in a line.
func (e *Executor) isInOrder(m consumer.Message) bool {
	name, cat := firstTool(m.Submission), e.catalog.Load()
	if known := cmp.Or(cat.Tool(name), cat.WorkerTool(name)); known != nil && known.Policy.OrderBy != nil {
		return true
	}
	_, ordered := e.orderedByWorkers.Load(name)
	return ordered
}

// slotFor takes a slot if it can, so that the commit which records an intent also begins its attempt.
func (e *Executor) slotFor(admit *rules.Admit) *lease {
	if e.slots.backlogOf(admit.FirstTool()) != schedule.ForNothing {
		return nil
	}
	return e.slots.take(admit.FirstTool())
}
