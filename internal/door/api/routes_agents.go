package api

import (
	"errors"
	"reflect"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/store/query"
)

// maxNoteBody fits the longest note with every character escaped.
const maxNoteBody = 32 << 10

func (a *api) intentRoutes() []route {
	filters := append([]param{stateParam, toolParam, agentParam,
		text("run", "The run.", func(c *call) *string { return &c.filter.run }),
		text("reference", "The provider's name for the effect.", func(c *call) *string { return &c.filter.reference }),
		aboutParam, sinceParam, untilParam}, pageParams...)
	return []route{
		post("/v1/intents", route{name: "submitIntent", summary: "Record an intent, or get the answer that its id already has",
			audience: agents, params: waitParams, accepts: true, maxBody: intent.MaxSize, body: reflect.TypeFor[intent.Intent]()},
			parseIntent, func(c *call, submission intent.Submission) (*intent.View, error) {
				view, err := a.Service.SubmitIntent(c.Context(), c.actor, submission, c.wait)
				return rested(c, view, err)
			}),
		get("/v1/intents", route{name: "listIntents", summary: "List intents, newest first", params: filters},
			func(c *call) (intent.Page[*intent.View], error) {
				f := c.filter
				return a.Service.Intents(c.Context(), c.actor, query.IntentFilter{States: f.states, Tool: f.tool, Agent: f.agent,
					Run: f.run, Reference: f.reference, About: f.about, Since: f.since, Until: f.until, Paging: c.paging})
			}),
		get("/v1/intents/{id}", route{name: "getIntent", summary: "Read an intent", params: waitParams},
			func(c *call) (*intent.View, error) { return a.Service.Intent(c.Context(), c.actor, c.id, c.wait) }),
		get("/v1/intents/{id}/explain", route{name: "explainIntent", summary: "What was authorized, why each attempt was allowed, and the evidence"},
			func(c *call) (*intent.Explanation, error) { return a.Service.Explain(c.Context(), c.actor, c.id) }),
		post("/v1/intents/{id}/cancel", noted("cancelIntent", "Stop an intent's attempts"),
			strictly[wire.Note], func(c *call, body wire.Note) (*intent.View, error) {
				view, err := a.Service.Cancel(c.Context(), c.actor, c.id, body.Note, c.wait)
				return rested(c, view, err)
			}),
		post("/v1/intents/{id}/undo", noted("undoIntent", "Take back a succeeded intent's effect"),
			strictly[wire.Note], func(c *call, body wire.Note) (*intent.View, error) {
				undoing, err := a.Service.UndoIntent(c.Context(), c.actor, c.id, body.Note, c.wait)
				undoing, err = rested(c, undoing, err)
				return undoing.View, err
			}),
	}
}

func (a *api) planRoutes() []route {
	return []route{
		post("/v1/plans", route{name: "submitPlan", summary: "Record a plan, or get the answer that its id already has",
			audience: agents, params: waitParams, accepts: true, maxBody: intent.MaxSize, body: reflect.TypeFor[intent.Plan]()},
			parsePlan, func(c *call, submission intent.Submission) (*intent.PlanView, error) {
				view, err := a.Service.SubmitPlan(c.Context(), c.actor, submission, c.wait)
				return rested(c, view, err)
			}),
		get("/v1/plans/{id}", route{name: "getPlan", summary: "Read a plan", params: waitParams},
			func(c *call) (*intent.PlanView, error) { return a.Service.Plan(c.Context(), c.actor, c.id, c.wait) }),
		post("/v1/plans/{id}/resume", route{name: "resumePlan", summary: "Replace a stalled plan's failed step",
			params: waitParams, accepts: true, maxBody: intent.MaxSize},
			intent.ParseResume, func(c *call, resume intent.Resume) (*intent.PlanView, error) {
				view, err := a.Service.Resume(c.Context(), c.actor, c.id, resume, c.wait)
				return rested(c, view, err)
			}),
		post("/v1/plans/{id}/undo", noted("undoPlan", "Stop a plan and take back its finished steps, last first"),
			strictly[wire.Note], func(c *call, body wire.Note) (*intent.PlanView, error) {
				view, err := a.Service.UndoPlan(c.Context(), c.actor, c.id, body.Note, c.wait)
				return rested(c, view, err)
			}),
	}
}

// noted is a command that takes at most a note, and may be waited for.
func noted(name, summary string) route {
	return route{name: name, summary: summary, params: waitParams, accepts: true, maxBody: maxNoteBody, bodyOptional: true}
}

func parseIntent(data []byte) (intent.Submission, error) {
	submission, err := intent.Parse(data)
	if submission.Plan != nil {
		err = errors.New(`this has "steps", so it is a plan; send it to POST /v1/plans`)
	}
	return submission, err
}

func parsePlan(data []byte) (intent.Submission, error) {
	submission, err := intent.Parse(data)
	if submission.Intent != nil {
		err = errors.New(`this has no "steps", so it is an intent; send it to POST /v1/intents`)
	}
	return submission, err
}
