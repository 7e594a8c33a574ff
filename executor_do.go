package semel

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
)

// Do is [Client.Do] for an agent in this process, with no trip through JetStream:
// it records an intent and waits until that is final, dead, or waits for a person.
// It may be called before [Executor.Run] is ready, and outlasts an outage of PostgreSQL.
//
// An intent that fails is a view, not an error. If the id already stands for
// something else, the error is an [*intent.Conflict]. If ctx ends or the executor
// stops, the intent goes on, and Do returns the error with the last view, which may
// be nil. Call it again with the same id, never with a new one.
func (e *Executor) Do(ctx context.Context, agent string, in intent.Intent) (*intent.View, error) {
	return doInProcess(ctx, e, agent, in, e.engine.Service.SubmitIntent)
}

// DoPlan is [Executor.Do] for a plan.
func (e *Executor) DoPlan(ctx context.Context, agent string, plan intent.Plan) (*intent.PlanView, error) {
	return doInProcess(ctx, e, agent, plan, e.engine.Service.SubmitPlan)
}

func doInProcess[S intent.Intent | intent.Plan, V interface{ AtRest() bool }](
	ctx context.Context, e *Executor, agent string, value S,
	submit func(context.Context, access.Actor, intent.Submission, service.Wait) (V, error),
) (view V, err error) {
	submission, err := encodeSubmission(value)
	if err := cmp.Or(err, intent.CheckAgent(agent)); err != nil {
		return view, err
	}
	e.submitting.RLock()
	defer e.submitting.RUnlock()
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	for {
		if err := e.awaitReady(ctx); err != nil {
			return view, err
		}
		view, err = submit(ctx, access.Actor{Name: agent}, submission, service.Wait{For: service.Forever, Stop: e.stopped})
		switch {
		case err == nil && view.AtRest():
			return view, nil
		case err == nil:
			return view, e.interrupted(ctx)
		case !service.Unavailable(err):
			return view, err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-e.stopped:
		case <-ctx.Done():
		}
	}
}
