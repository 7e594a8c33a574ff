package drill

import (
	"context"
	"sync"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// A fault strikes a task once.
type fault uint8

const (
	noFault fault = iota
	loseReply
	loseRequest
	// holdRequest keeps a request back until a lookup has missed it.
	holdRequest
	// outlastKey loses a reply, and lets Semel learn nothing more while the key is kept.
	outlastKey
	// awaitEvent makes pending work of a success, and lets no lookup finish it.
	awaitEvent
)

// faults stands between the executor and a tool's own driver. It is above the
// socket, so it works under TLS, and what does reach the provider is unchanged.
type faults struct {
	tool.Driver
	contract classifier.Contract
	// over cuts calls short when the drill is interrupted, which an executor would let finish.
	over context.Context
	// tasks has each *task under its intent's id.
	tasks sync.Map
}

type faultyRequest struct {
	tool.Request
	faults *faults
	task   *task
}

func (f *faults) task(call intent.Call) *task {
	t, _ := f.tasks.Load(call.ID)
	return t.(*task) // only the drill can submit to its executor
}

func (f *faults) interruptible(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(f.over, cancel)
	return ctx, func() { stop(); cancel() }
}

func (f *faults) Prepare(call intent.Call) (tool.Request, error) {
	request, err := f.Driver.Prepare(call)
	if err != nil {
		return nil, err
	}
	return faultyRequest{request, f, f.task(call)}, nil
}

func (r faultyRequest) Send(ctx context.Context) tool.Reply {
	ctx, cancel := r.faults.interruptible(ctx)
	defer cancel()
	t, silence := r.task, tool.Reply{Detail: "the drill let no reply come"}
	if t.fault == awaitEvent {
		return t.sendAsPending(ctx, r.Request)
	}
	if t.fault == noFault || !t.seen().faultAt.IsZero() {
		return t.send(ctx, r.Request)
	}
	if t.fault == loseReply || t.fault == outlastKey {
		reply := t.send(ctx, r.Request)
		if reply.Verdict.Refusal() {
			return reply // the fault waits for a request that is taken
		}
	}
	if t.fault == outlastKey {
		silence.RetryAfter = r.faults.contract.Retention
	}
	t.note(func(log *traffic) {
		log.faultAt = time.Now()
		if t.fault == holdRequest {
			t.held = r.Request
		}
	})
	return silence
}

func (f *faults) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	ctx, cancel := f.interruptible(ctx)
	defer cancel()
	t, began := f.task(call), time.Now()
	if t.fault == outlastKey || t.fault == awaitEvent {
		return tool.Answer{Detail: "the drill let no answer come"}
	}
	answer := t.ask(ctx, f.Driver, call)
	var held tool.Request
	t.note(func(log *traffic) {
		log.lookups++
		held, t.held = t.held, nil
	})
	if held != nil && !showsEffect(answer.Finding) {
		sending, cancel := context.WithTimeout(f.over, f.contract.Timeout)
		defer cancel()
		t.send(sending, held)
		close(t.landed)
	}
	if t.fault == holdRequest && answer.Finding == classifier.Absent && f.absentOnlyByDelay(t.seen(), began) {
		return tool.Answer{Detail: "the drill held the request back, so settles_within has not yet run out"}
	}
	return answer
}

// absentOnlyByDelay reports whether Semel would trust an absent that only the drill's delay has made
// untrue. The provider is owed all of settles_within from when it got the request.
func (f *faults) absentOnlyByDelay(log traffic, began time.Time) bool {
	within := f.contract.SettlesWithin
	return within > 0 && began.Sub(log.faultAt) >= within && (len(log.requests) == 0 || began.Sub(log.requests[0].ended) <= within)
}
