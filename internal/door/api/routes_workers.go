package api

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
)

const (
	maxDeclarationsBody = 1 << 20
	maxAnswersBody      = 16 << 20
)

func (a *api) workerRoutes() []route {
	wait := waitParams[:1]
	return []route{
		post("/v1/work", route{name: "pullWork", summary: "Declare a worker's tools, and take the jobs that are due for them",
			audience: workers, params: wait, maxBody: maxDeclarationsBody},
			strictly[wire.WorkRequest], func(c *call, request wire.WorkRequest) (wire.Work, error) {
				return a.Service.Work(c.Context(), c.actor, request, c.wait)
			}),
		post("/v1/work/answers", route{name: "answerWork", summary: "Say what became of some jobs", audience: workers, maxBody: maxAnswersBody},
			strictly[wire.JobAnswers], func(c *call, request wire.JobAnswers) (wire.TakenAnswers, error) {
				return a.Service.Answers(c.Context(), c.actor, request)
			}),
		post("/v1/guard", route{name: "guardIntent", summary: "Record an intent whose agent runs its tool, and take the job that it has due",
			audience: agents, params: wait, accepts: true, maxBody: maxDeclarationsBody + intent.MaxSize},
			strictly[wire.GuardRequest], func(c *call, request wire.GuardRequest) (wire.Guarded, error) {
				submission, err := parseIntent(request.Intent)
				if err != nil {
					return wire.Guarded{}, unreadable(`"intent": %v`, err)
				}
				guarded, err := a.Service.Guard(c.Context(), c.actor, request.Tools, submission, c.wait)
				return rested(c, guarded, err)
			}),
	}
}
