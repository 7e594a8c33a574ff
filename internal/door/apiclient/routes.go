package apiclient

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
)

// segment escapes an id, which may be "..", for its place in a path.
func segment(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("%2E", len(id))
	}
	return url.PathEscape(id)
}

// await reads a view until it is at rest or the deadline has passed.
func await[T any](ctx context.Context, c *Client, path string, deadline time.Time, atRest func(*T) bool) (*T, error) {
	for {
		view, err := call[T](ctx, c, request{path: path, wait: max(0, min(time.Until(deadline), wire.MaxWait))})
		if err != nil || atRest(view) || !time.Now().Before(deadline) {
			return view, err
		}
		select { // an executor that is stopping answers at once
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// SubmitIntent sends an intent's bytes as they are. Its id makes it safe to send again.
func (c *Client) SubmitIntent(ctx context.Context, raw []byte) (*intent.View, error) {
	return call[intent.View](ctx, c, request{path: "/v1/intents", body: raw})
}

// Intent reads an intent, waiting until the deadline for it to come to rest.
func (c *Client) Intent(ctx context.Context, id string, deadline time.Time) (*intent.View, error) {
	return await(ctx, c, "/v1/intents/"+segment(id), deadline, (*intent.View).AtRest)
}

// Intents lists intents.
func (c *Client) Intents(ctx context.Context, f Filter) (*intent.Page[intent.View], error) {
	return list[intent.View](ctx, c, "/v1/intents", f)
}

// IntentPages is [Client.Intents] for a list that need not fit in memory.
func (c *Client) IntentPages(ctx context.Context, f Filter) Pages[intent.View] {
	return pages[intent.View](ctx, c, "/v1/intents", f)
}

// Explain reads an intent's authorization, attempts and evidence.
func (c *Client) Explain(ctx context.Context, id string) (*intent.Explanation, error) {
	return call[intent.Explanation](ctx, c, request{path: "/v1/intents/" + segment(id) + "/explain"})
}

// Cancel stops an intent's attempts.
func (c *Client) Cancel(ctx context.Context, id, note string) (*intent.View, error) {
	return call[intent.View](ctx, c, request{path: "/v1/intents/" + segment(id) + "/cancel", body: wire.Note{Note: note}})
}

// Undo returns the view of the undo, or the intent's own while there is none.
func (c *Client) Undo(ctx context.Context, id, note string) (*intent.View, error) {
	return call[intent.View](ctx, c, request{path: "/v1/intents/" + segment(id) + "/undo", body: wire.Note{Note: note}})
}

// SubmitPlan is [Client.SubmitIntent] for a plan.
func (c *Client) SubmitPlan(ctx context.Context, raw []byte) (*intent.PlanView, error) {
	return call[intent.PlanView](ctx, c, request{path: "/v1/plans", body: raw})
}

// Plan reads a plan, waiting until the deadline for it to come to rest.
func (c *Client) Plan(ctx context.Context, id string, deadline time.Time) (*intent.PlanView, error) {
	return await(ctx, c, "/v1/plans/"+segment(id), deadline, (*intent.PlanView).AtRest)
}

// ResumePlan replaces a failed step.
func (c *Client) ResumePlan(ctx context.Context, id string, resume intent.Resume) (*intent.PlanView, error) {
	return call[intent.PlanView](ctx, c, request{path: "/v1/plans/" + segment(id) + "/resume", body: resume})
}

// UndoPlan takes back a plan's finished steps.
func (c *Client) UndoPlan(ctx context.Context, id, note string) (*intent.PlanView, error) {
	return call[intent.PlanView](ctx, c, request{path: "/v1/plans/" + segment(id) + "/undo", body: wire.Note{Note: note}})
}

// Cases lists cases.
func (c *Client) Cases(ctx context.Context, f Filter) (*intent.Page[intent.Case], error) {
	return list[intent.Case](ctx, c, "/v1/cases", f)
}

// Case reads a case.
func (c *Client) Case(ctx context.Context, id string) (*intent.Case, error) {
	return call[intent.Case](ctx, c, request{path: "/v1/cases/" + segment(id)})
}

// Decide decides a case, which stays open if more people must approve. The same decision again changes nothing.
func (c *Client) Decide(ctx context.Context, id string, decision intent.Decision) (*intent.Case, error) {
	return call[intent.Case](ctx, c, request{path: "/v1/cases/" + segment(id) + "/decision", body: decision})
}

// DeadLetters lists dead intents and unreadable messages.
func (c *Client) DeadLetters(ctx context.Context, f Filter) (*intent.Page[intent.DeadLetter], error) {
	return list[intent.DeadLetter](ctx, c, "/v1/dead", f)
}

// DeadLetter reads a dead letter, with its body.
func (c *Client) DeadLetter(ctx context.Context, id string) (*intent.DeadLetter, error) {
	return call[intent.DeadLetter](ctx, c, request{path: "/v1/dead/" + segment(id)})
}

// Bulk replays, discards, recovers or cancels. After a lost answer it is not sent again:
// an intent that had died anew meanwhile would get a second budget.
func (c *Client) Bulk(ctx context.Context, action intent.Action, bulk intent.Bulk) (*intent.BulkResult, error) {
	path := "/v1/dead/" + string(action)
	if action == intent.Recover || action == intent.Cancel {
		path = "/v1/" + string(action)
	}
	return call[intent.BulkResult](ctx, c, request{path: path, body: bulk, once: !bulk.DryRun})
}

// Import records another consumer's dead letters. Importing twice changes nothing.
func (c *Client) Import(ctx context.Context, batch wire.Import) (*intent.BulkResult, error) {
	return call[intent.BulkResult](ctx, c, request{path: "/v1/dead/import", body: batch})
}

// Reconcile compares a provider's export with a tool's intents. Applying it twice changes nothing more.
func (c *Client) Reconcile(ctx context.Context, tool string, export wire.Reconcile) (*wire.Reconciliation, error) {
	return call[wire.Reconciliation](ctx, c, request{path: "/v1/tools/" + segment(tool) + "/reconcile", body: export, takes: wire.ReconcileWithin})
}

// Tools lists the tools that the caller may see.
func (c *Client) Tools(ctx context.Context) (*intent.Page[intent.ToolView], error) {
	return call[intent.Page[intent.ToolView]](ctx, c, request{path: "/v1/tools"})
}

// PauseTool stops a tool's attempts in the whole fleet.
func (c *Client) PauseTool(ctx context.Context, tool, note string) (*intent.ToolStatus, error) {
	return call[intent.ToolStatus](ctx, c, request{path: "/v1/tools/" + segment(tool) + "/pause", body: wire.Note{Note: note}})
}

// ResumeTool lifts a pause, and has an open breaker probe at once.
func (c *Client) ResumeTool(ctx context.Context, tool, note string) (*intent.ToolStatus, error) {
	return call[intent.ToolStatus](ctx, c, request{path: "/v1/tools/" + segment(tool) + "/resume", body: wire.Note{Note: note}})
}

// Erase does as much of an erasure as fits in one request.
func (c *Client) Erase(ctx context.Context, erase intent.Erase) (intent.Erasure, error) {
	answer, err := call[intent.Erasure](ctx, c, request{path: "/v1/erase", body: erase})
	if err != nil {
		return intent.Erasure{}, err
	}
	return *answer, nil
}

// Restore says whether calls are stopped because the database may have lost commits.
func (c *Client) Restore(ctx context.Context) (*wire.Restore, error) {
	return call[wire.Restore](ctx, c, request{path: "/v1/restore"})
}

// AcceptRestore goes on without the lost commits.
func (c *Client) AcceptRestore(ctx context.Context, note string) (*wire.Restore, error) {
	return call[wire.Restore](ctx, c, request{path: "/v1/restore/accept", body: wire.Note{Note: note}})
}

// Suggestions reads what a tool's recorded replies teach.
func (c *Client) Suggestions(ctx context.Context, tool string) (*wire.Suggestions, error) {
	return call[wire.Suggestions](ctx, c, request{path: "/v1/tools/" + segment(tool) + "/suggestions"})
}
