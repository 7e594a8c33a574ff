package query

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

// Tools describes, in order of name, this executor's tools and those that others have registered.
// It leaves out what [Reader.Count] and [Reader.Stopped] tell.
func (r *Reader) Tools(ctx context.Context) ([]intent.ToolView, error) {
	known, err := r.Registrations(ctx)
	views := make([]intent.ToolView, len(known))
	for i, t := range known {
		views[i] = toolView(t)
	}
	return views, err
}

// Registrations gives the same tools as [Reader.Tools], as they were declared.
func (r *Reader) Registrations(ctx context.Context) ([]record.Registration, error) {
	registered, err := collect(ctx, r, ledger.ScanRegistration,
		`SELECT name, offered_at, facts FROM {schema}.tools WHERE offered_at > now() - make_interval(secs => $1)`, record.ForgottenAfter.Seconds())
	if err != nil {
		return nil, err
	}
	known := map[string]record.Registration{}
	for _, t := range registered {
		known[t.Name] = *t
	}
	local := r.catalog.Load()
	for _, name := range local.ToolNames() {
		known[name] = record.Register(local.Tool(name), known[name].OfferedAt)
	}
	return slices.SortedFunc(maps.Values(known), func(a, b record.Registration) int { return strings.Compare(a.Name, b.Name) }), nil
}

func toolView(t record.Registration) intent.ToolView {
	c, effect := t.Contract, classifier.Write
	if c.Effect.Repeatable() {
		effect = c.Effect
	}
	told := intent.ToolView{
		Name: t.Name, Description: t.Description, Input: t.Input, Effect: string(effect),
		Owner: t.Owner.Role, Operate: t.Owner.Operate, OfferedAt: t.OfferedAt.UTC(),
		Contract: &intent.ContractView{Timeout: view.Duration(c.Timeout), Attempts: c.Retry.Attempts,
			Retention: view.Duration(c.Retention), Lookup: c.Lookup != nil, SettlesWithin: view.Duration(c.SettlesWithin)},
	}
	if t.Limits != (tool.Limits{}) {
		told.Limits = &intent.LimitsView{Concurrency: t.Limits.Concurrency, Rate: t.Limits.Rate, Group: t.Limits.Group}
	}
	if t.Breaker.After > 0 {
		told.Breaker = &intent.BreakerView{After: t.Breaker.After, Probe: view.Duration(t.Breaker.Probe)}
	}
	return told
}

// Stopped says, by name, why each tool that is stopped is so.
func (r *Reader) Stopped(ctx context.Context) (map[string]*intent.ToolStatus, error) {
	flows, err := collect(ctx, r, ledger.ScanFlow, `SELECT tool, facts FROM {schema}.flows WHERE stopped`)
	stopped := make(map[string]*intent.ToolStatus, len(flows))
	for _, f := range flows {
		stopped[f.Tool] = view.ToolStatus(f)
	}
	return stopped, err
}

// Count fills in how many intents of each tool are in each state that is not final.
func (r *Reader) Count(ctx context.Context, tools []intent.ToolView) error {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	type tally struct {
		Place, N int
		State    intent.State
	}
	tallies, err := collect(ctx, r, pgx.RowToStructByPos[tally], `
		SELECT t.place, CASE wanted.state
			WHEN 'running' THEN (SELECT count(*) FROM {schema}.intents WHERE tool = t.name AND state = 'running')
			ELSE (SELECT count(*) FROM {schema}.intents WHERE tool = t.name AND state = wanted.state AND state <> 'running') END, wanted.state
		FROM unnest($1::text[]) WITH ORDINALITY t (name, place), unnest($2::text[]) wanted (state)`,
		names, slices.DeleteFunc(intent.States(), intent.State.Final))
	for _, count := range tallies {
		if t := &tools[count.Place-1]; count.N > 0 {
			if t.Counts == nil {
				t.Counts = map[intent.State]int{}
			}
			t.Counts[count.State] = count.N
		}
	}
	return err
}

// HasWebhook reports whether the fleet's registration of a tool has a webhook.
func (r *Reader) HasWebhook(ctx context.Context, name string) (bool, error) {
	registered, err := collect(ctx, r, ledger.ScanRegistration,
		`SELECT name, offered_at, facts FROM {schema}.tools WHERE name = $1 AND offered_at > now() - make_interval(secs => $2)`, name, record.ForgottenAfter.Seconds())
	return len(registered) > 0 && registered[0].Contract.Webhook != nil, err
}
