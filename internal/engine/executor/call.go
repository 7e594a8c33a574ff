package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/driver/transit"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

// perform makes a job's call, in the slot that was reserved for it, and records
// what came of it. Neither is tied to the executor's context: a call that is cut
// short is a doubt, and an outcome that is not written is one too.
func (e *Executor) perform(job *rules.Job, deadline time.Time) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	// The report is deferred, so that even a tool that ends its goroutine gives its slot back.
	if job.Request != nil {
		var reply tool.Reply
		defer func() {
			done := reply.Verdict == classifier.Succeeded && job.Last()
			e.report(job, done, func(offer string) rules.Command { return rules.Reply{Job: job, Reply: reply, Slot: offer} })
		}()
		ctx, call := e.observer.calling(ctx, job, "semel.attempt")
		defer func() { call.attempted(job.Warrant, reply.Verdict) }()
		reply = e.send(ctx, job, deadline)
	} else {
		var answer tool.Answer
		defer e.report(job, false, func(offer string) rules.Command { return rules.LookedUp{Job: job, Answer: answer, Slot: offer} })
		ctx, call := e.observer.calling(ctx, job, "semel.lookup")
		defer func() { call.lookedUp(answer.Finding) }()
		answer = e.lookUp(ctx, job)
	}
}

// report commits a job's outcome, and offers its slot to whatever that begins.
// If nothing can follow, the slot is free at once, and the next call's commit may be this one.
func (e *Executor) report(job *rules.Job, done bool, command func(offer string) rules.Command) {
	held, offer := job.Tool.Name, ""
	e.slots.owe(1)
	switch {
	case done:
		defer e.slots.release(held) // behind its reply, which a tool's limits wait for
		held = ""
	case e.slots.swap(held, job.NextTool):
		held, offer = job.NextTool, job.NextTool
	}
	e.submit(context.Background(), command(offer), held, func(result ledger.Result) {
		defer e.slots.owe(-1)
		if result.Err != nil {
			e.config.Log.Error().Err(result.Err).Str("intent", job.Call.ID).Msg("an outcome could not be recorded")
		}
	})
}

func (e *Executor) send(ctx context.Context, job *rules.Job, deadline time.Time) (reply tool.Reply) {
	if transit.Passed(deadline) { // for a Go function this is the last check
		return tool.Reply{Verdict: classifier.Transient, NotSent: true, Detail: "the attempt's deadline passed before it could be sent"}
	}
	defer e.survive(job, &reply.Detail)
	reply = job.Request.Send(ctx)
	reply.Outcome = storable(reply.Outcome)
	if reply.Verdict != classifier.Succeeded {
		e.config.Log.Debug().Str("intent", job.Call.ID).Int("attempt", job.Call.Attempt).Stringer("verdict", reply.Verdict).Int("status", reply.Status).Msg("an attempt did not succeed")
	}
	return reply
}

func (e *Executor) lookUp(ctx context.Context, job *rules.Job) (answer tool.Answer) {
	defer e.survive(job, &answer.Detail)
	answer = job.Tool.Driver.Lookup(ctx, job.Call)
	answer.Outcome = storable(answer.Outcome)
	return answer
}

// survive leaves a panicking tool's reply at its zero value, which proves
// nothing. The panic's value may hold a secret, so only its type is kept.
func (e *Executor) survive(job *rules.Job, detail *string) {
	if cause := recover(); cause != nil {
		*detail = fmt.Sprintf("the tool panicked with a %T", cause)
		e.config.Log.Error().Str("tool", job.Tool.Name).Str("intent", job.Call.ID).Bytes("stack", debug.Stack()).Msg(*detail)
	}
}

// storable keeps a driver's mistake from failing the write that follows an effect.
func storable(o tool.Outcome) tool.Outcome {
	if len(o.Result) == 0 || len(o.Result) <= tool.MaxResult && utf8.Valid(o.Result) && json.Valid(o.Result) {
		return o
	}
	const most = tool.MaxResult/len(`\u0000`) - 1
	o.Truncated = o.Truncated || len(o.Result) > most
	o.Result, _ = json.Marshal(strings.ToValidUTF8(string(o.Result[:min(len(o.Result), most)]), "\ufffd")) // a string always encodes
	return o
}
