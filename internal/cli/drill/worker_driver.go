package drill

import (
	"context"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/tool"
)

// A workerDriver makes a worker's tool look like one that Semel calls itself, so that the same faults can strike it.
// It keeps no result, since no trial reads one.
type workerDriver struct {
	tool.Driver
	jobServer *jobServer
}

type workerRequest struct {
	tool.Request
	jobServer *jobServer
	call      intent.Call
}

// findings leaves any other word inconclusive.
var findings = map[string]classifier.Finding{
	"found": classifier.Found, "pending": classifier.StillPending, "failed": classifier.FailedForGood, "absent": classifier.Absent,
}

func (w workerDriver) Prepare(call intent.Call) (tool.Request, error) {
	request, err := w.Driver.Prepare(call)
	return workerRequest{request, w.jobServer, call}, err
}

func (r workerRequest) Send(ctx context.Context) tool.Reply {
	answer := r.jobServer.run(ctx, "attempt", r.call)
	var verdict classifier.Verdict
	if verdict.UnmarshalText([]byte(answer.Verdict)) != nil {
		return tool.Reply{Detail: answer.Detail}
	}
	return tool.Reply{
		Verdict: verdict, NotSent: answer.NotSent && verdict.Refusal(), Detail: answer.Detail,
		RetryAfter: retryAfter(answer), Outcome: tool.Outcome{Reference: answer.Reference},
	}
}

func (w workerDriver) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	answer := w.jobServer.run(ctx, "lookup", call)
	return tool.Answer{
		Finding: findings[answer.Finding], Count: answer.Count, Detail: answer.Detail,
		RetryAfter: retryAfter(answer), Outcome: tool.Outcome{Reference: answer.Reference},
	}
}

func retryAfter(answer wire.JobAnswer) time.Duration {
	return time.Duration(min(max(int64(answer.RetryAfterMS), 0), classifier.MaxRetryAfter.Milliseconds())) * time.Millisecond
}
