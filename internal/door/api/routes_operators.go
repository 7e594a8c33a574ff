package api

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/store/query"
	"github.com/semelhq/semel/tool"
)

const (
	maxDecisionBody = tool.MaxResult + 2*maxNoteBody
	maxBulkBody     = 4 << 20
	maxImportBody   = 16 << 20
)

func (a *api) operatorRoutes() []route {
	caseFilters := append([]param{
		text("kind", "The kind of case.", func(c *call) *string { return &c.filter.kind }),
		text("role", "A role that may decide it now, by escalation too.", func(c *call) *string { return &c.filter.role }),
		toolParam,
		text("subject", "The id of the intent or plan, or else the tool.", func(c *call) *string { return &c.filter.subject }),
		flag("overdue", "Whether it is past its review deadline.", func(c *call) **bool { return &c.filter.overdue }),
		flag("closed", "Lists closed cases in place of open ones.", func(c *call) **bool { return &c.filter.closed }),
	}, pageParams...)
	deadFilters := append([]param{toolParam,
		text("code", "exhausted, fatal or unreadable.", func(c *call) *string { return &c.filter.code }),
		sinceParam, untilParam}, pageParams...)
	return []route{
		get("/v1/cases", route{name: "listCases", summary: "List cases, oldest first", audience: operators, params: caseFilters},
			func(c *call) (intent.Page[*intent.Case], error) {
				f := c.filter
				return a.Service.Cases(c.Context(), c.actor, query.CaseFilter{Kind: intent.CaseKind(f.kind), Role: f.role, Tool: f.tool,
					Subject: f.subject, Overdue: f.overdue, Closed: f.closed != nil && *f.closed, Paging: c.paging})
			}),
		get("/v1/cases/{id}", route{name: "getCase", summary: "Read a case, open or closed", audience: operators},
			func(c *call) (*intent.Case, error) { return a.Service.Case(c.Context(), c.actor, c.id) }),
		post("/v1/cases/{id}/decision", route{name: "decideCase", summary: "Decide a case, once", audience: operators, maxBody: maxDecisionBody},
			strictly[intent.Decision], func(c *call, decision intent.Decision) (*intent.Case, error) {
				return a.Service.Decide(c.Context(), c.actor, c.id, decision)
			}),
		get("/v1/dead", route{name: "listDeadLetters", summary: "List dead intents and unreadable messages, oldest first", audience: operators, params: deadFilters},
			func(c *call) (intent.Page[intent.DeadLetter], error) {
				f := c.filter
				return a.Service.DeadLetters(c.Context(), c.actor, query.DeadFilter{Tool: f.tool, Code: intent.Code(f.code), Since: f.since, Until: f.until}, c.paging)
			}),
		get("/v1/dead/{id}", route{name: "getDeadLetter", summary: "Read a dead letter, with its original bytes", audience: operators},
			func(c *call) (*intent.DeadLetter, error) { return a.Service.DeadLetter(c.Context(), c.actor, c.id) }),
		a.bulkRoute("/v1/dead/replay", intent.Replay, "Give dead letters a fresh budget of attempts"),
		a.bulkRoute("/v1/dead/discard", intent.Discard, "Cancel dead letters"),
		a.bulkRoute("/v1/recover", intent.Recover, "Look up intents in doubt now, and renew their budget"),
		post("/v1/dead/import", route{name: "import", summary: "Record another consumer's dead letters", audience: operators, maxBody: maxImportBody},
			strictly[wire.Import], func(c *call, request wire.Import) (intent.BulkResult, error) {
				return a.Service.Import(c.Context(), c.actor, request)
			}),
		get("/v1/tools", route{name: "listTools", summary: "List the tools that the caller may use, in one page"},
			func(c *call) (intent.Page[intent.ToolView], error) {
				tools, err := a.Service.Tools(c.Context(), c.actor)
				return intent.Page[intent.ToolView]{Items: tools}, err
			}),
		a.pauseRoute("pause", "Stop a tool's attempts in the whole fleet; a note is required"),
		a.pauseRoute("resume", "Lift a pause, and have an open breaker probe at once; a note is required"),
		post("/v1/tools/{name}/reconcile", route{name: "reconcile", summary: "Compare a provider's export with a tool's intents; a dry run unless applied", audience: operators, maxBody: wire.MaxReconcileBytes},
			strictly[wire.Reconcile], func(c *call, request wire.Reconcile) (wire.Reconciliation, error) {
				return a.Service.Reconcile(c.Context(), c.actor, c.id, request)
			}),
		a.auditRoute(),
		post("/v1/erase", route{name: "erase", summary: "Remove the arguments, results and notes of the finished intents about a value", audience: operators, maxBody: maxNoteBody},
			strictly[intent.Erase], func(c *call, request intent.Erase) (intent.Erasure, error) {
				return a.Service.Erase(c.Context(), c.actor, request)
			}),
		get("/v1/restore", route{name: "showRestore", summary: "Whether calls are stopped because the database may have lost commits", audience: operators},
			func(c *call) (wire.Restore, error) { return a.Service.Restore(c.Context(), c.actor) }),
		post("/v1/restore/accept", route{name: "acceptRestore", summary: "Go on without the lost commits, and put all that is unfinished in doubt; a note is required", audience: operators, maxBody: maxNoteBody},
			strictly[wire.Note], func(c *call, body wire.Note) (wire.Restore, error) {
				return a.Service.AcceptLoss(c.Context(), c.actor, body.Note)
			}),
		get("/v1/tools/{name}/suggestions", route{name: "suggestRules", summary: "A tool's recent replies, with what evidence later showed", audience: operators},
			func(c *call) (wire.Suggestions, error) { return a.Service.Suggestions(c.Context(), c.actor, c.id) }),
	}
}

func (a *api) bulkRoute(path string, action intent.Action, summary string) route {
	return post(path, route{name: string(action), summary: summary, audience: operators, maxBody: maxBulkBody},
		strictly[intent.Bulk], func(c *call, request intent.Bulk) (intent.BulkResult, error) {
			return a.Service.Bulk(c.Context(), c.actor, action, request)
		})
}

func (a *api) pauseRoute(verb, summary string) route {
	return post("/v1/tools/{name}/"+verb, route{name: verb + "Tool", summary: summary, audience: operators, maxBody: maxNoteBody},
		strictly[wire.Note], func(c *call, body wire.Note) (*intent.ToolStatus, error) {
			return a.Service.Pause(c.Context(), rules.Pause{Tool: c.id, Resume: verb == "resume", Actor: c.actor, Note: body.Note})
		})
}
