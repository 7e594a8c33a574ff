package executor

import (
	"context"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/memory"
)

// argumentCopies counts a call's message, its arguments and its request.
const argumentCopies = 3

// Memory is the executor's budget, which its doors share.
func (e *Executor) Memory() *memory.Budget { return e.memory }

// openAccount counts a call's arguments. It cannot wait, since the attempt has begun, but it may keep the tool from beginning more.
func (e *Executor) openAccount(job *rules.Job, deadline time.Time) *memory.Account {
	account := e.memory.Open(context.Background(), job.Tool.Name)
	account.Set(memory.Calls, argumentCopies*len(job.Call.Args.Raw()))
	if job.Request != nil { // A lookup that is taken for lost is only made again.
		account.OnWait = func(closed <-chan struct{}) { e.keepAttempt(job, deadline, closed) }
	}
	return account
}

// keepAttempt keeps an attempt that has waited for memory from counting as lost, for as long as its reply is being read.
func (e *Executor) keepAttempt(job *rules.Job, deadline time.Time, closed <-chan struct{}) {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-closed:
			return
		}
		<-e.queue(context.Background(), rules.Reading{Job: job}, nil) // If this fails, the attempt is in doubt until its reply is recorded.
		timer.Reset(rules.ReadingFor / 3)
	}
}

// countResult counts a large result in the same way, until its commit. It gives nil for any other command.
func (e *Executor) countResult(command rules.Command) *memory.Account {
	var job *rules.Job
	var result []byte
	switch outcome := command.(type) {
	case rules.Reply:
		job, result = outcome.Job, outcome.Reply.Result
	case rules.LookedUp:
		job, result = outcome.Job, outcome.Answer.Result
	}
	if len(result) <= memory.Small {
		return nil
	}
	account := e.memory.Open(context.Background(), job.Tool.Name)
	account.Set(memory.Calls, len(result))
	return account
}
