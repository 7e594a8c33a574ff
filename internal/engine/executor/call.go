package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cenkalti/backoff/v4"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

// perform makes a job's call in its slot, and records what came of it. Neither is
// tied to the executor's context, because a call that is cut short is a doubt, and
// so is an outcome that is not written.
func (e *Executor) perform(job *rules.Job, deadline time.Time, slot *lease) {
	time.Sleep(e.departures.delay(job.Tool, time.Now(), deadline))
	account := e.openAccount(job, deadline)
	defer account.Close()
	ctx, cancel := context.WithDeadline(account, withinTimeout(job, deadline))
	defer cancel()
	// The report is deferred, so that it is made even if a tool ends its goroutine.
	if job.Request != nil {
		outcome := rules.Reply{Job: job}
		defer func() { e.report(job, outcome, slot) }()
		ctx, call := e.observer.calling(ctx, job, "semel.attempt")
		defer func() { call.attempted(job.Warrant, outcome.Reply.Verdict) }()
		outcome.Reply, outcome.OwnTrouble = e.send(ctx, job, deadline)
	} else {
		var answer tool.Answer
		defer func() { e.report(job, rules.LookedUp{Job: job, Answer: answer}, slot) }()
		ctx, call := e.observer.calling(ctx, job, "semel.lookup")
		defer func() { call.lookedUp(answer.Finding) }()
		answer = e.lookUp(ctx, job)
	}
}

// report commits a job's outcome, and offers its slot to the call that this may begin.
func (e *Executor) report(job *rules.Job, outcome rules.Command, slot *lease) {
	e.slots.countUnrecorded(1)
	done := func(result ledger.Result) {
		if result.Err == nil {
			e.slots.countUnrecorded(-1)
			return
		}
		go e.retryReport(job, outcome, result.Err)
	}
	next := job.NextTool
	if job.Request != nil && e.slots.backlogOf(next) != schedule.ForNothing { // A plan's next step waits for its turn, as any new intent does.
		next = ""
	}
	if moved := e.slots.move(slot, next); moved {
		e.submit(context.Background(), outcome, slot, done)
		return
	}
	// Release the slot after the outcome is queued, so that its place under the tool's
	// limits is free before the next call asks. That call's commit may then be this one.
	e.submit(context.Background(), outcome, nil, done)
	e.passOn(slot, ledger.Result{})
}

// retryReport keeps trying to commit an outcome that has failed to, since a known outcome must never
// be dropped. It gives up only if the attempt is not on record, or the executor has stopped.
func (e *Executor) retryReport(job *rules.Job, outcome rules.Command, err error) {
	defer e.slots.countUnrecorded(-1)
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(10*time.Second), backoff.WithMaxElapsedTime(0))
	for failures := 1; err != nil; failures++ {
		if _, refused := errors.AsType[*access.Refusal](err); refused || errors.Is(err, ledger.ErrClosed) {
			e.config.Log.Error().Err(err).Str("intent", job.Call.ID).Msg("an outcome could not be recorded")
			return
		}
		e.config.Log.Error().Err(err).Str("intent", job.Call.ID).Msg("an outcome could not be recorded, and will be tried again")
		time.Sleep(pauses.NextBackOff())
		err = (<-e.queue(context.Background(), rules.Simplify(outcome, failures), nil)).Err
	}
}

func (e *Executor) send(ctx context.Context, job *rules.Job, deadline time.Time) (reply tool.Reply, ownTrouble bool) {
	if isTooLate(job, deadline) { // For a Go function this is the last check.
		return tooLate, true
	}
	defer e.recoverToolPanic(job, &reply.Detail)
	reply = job.Request.Send(ctx)
	reply.Outcome = sanitizeResult(reply.Outcome)
	if lackedDescriptors(reply) {
		e.trouble.Warn().Msg("the executor has run out of file descriptors, and calls wait; raise its limit (ulimit -n)")
		return tool.Reply{Verdict: classifier.Transient, NotSent: true, Detail: "not sent: Semel's executor had run out of file descriptors"}, true
	}
	if reply.Verdict != classifier.Succeeded {
		e.config.Log.Debug().Str("intent", job.Call.ID).Int("attempt", job.Call.Attempt).Stringer("verdict", reply.Verdict).Int("status", reply.Status).Msg("an attempt did not succeed")
	}
	return reply, false
}

func (e *Executor) lookUp(ctx context.Context, job *rules.Job) (answer tool.Answer) {
	defer e.recoverToolPanic(job, &answer.Detail)
	answer = job.Tool.Driver.Lookup(ctx, job.Call)
	answer.Outcome = sanitizeResult(answer.Outcome)
	return answer
}

// recoverToolPanic leaves a panicking tool's reply at its zero value, which proves
// nothing. The panic's value may hold a secret, so only its type is kept.
func (e *Executor) recoverToolPanic(job *rules.Job, detail *string) {
	if cause := recover(); cause != nil {
		*detail = fmt.Sprintf("the tool panicked with a %T", cause)
		e.config.Log.Error().Str("tool", job.Tool.Name).Str("intent", job.Call.ID).Bytes("stack", debug.Stack()).Msg(*detail)
	}
}

// sanitizeResult keeps a driver's mistake from failing the write that follows an effect.
func sanitizeResult(o tool.Outcome) tool.Outcome {
	if len(o.Result) == 0 || len(o.Result) <= tool.MaxResult && utf8.Valid(o.Result) && json.Valid(o.Result) {
		return o
	}
	const most = tool.MaxResult/len(`\u0000`) - 1
	o.Truncated = o.Truncated || len(o.Result) > most
	o.Result, _ = json.Marshal(strings.ToValidUTF8(string(o.Result[:min(len(o.Result), most)]), "\ufffd")) // A string always encodes.
	return o
}
