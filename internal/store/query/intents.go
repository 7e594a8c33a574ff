package query

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/store/ledger"
)

// maxListedResult is the largest result that a list shows.
const maxListedResult = 4 << 10

// An IntentFilter selects intents. All that is set must hold.
type IntentFilter struct {
	// States are alternatives.
	States                      []intent.State
	Tool, Agent, Run, Reference string
	// About is a value that the intents are about, in any spelling.
	About string
	// Since is the earliest time of recording, and Until the first that is too late.
	Since, Until time.Time
	// Within are the only tools that may be listed. Nil is all of them.
	Within []string
	Paging

	// text and partsSince are set by [Reader.Search].
	text       string
	partsSince time.Time
}

// check refuses a filter that nothing could match, and gives the states that it takes.
func (f IntentFilter) check() ([]intent.State, error) {
	if err := checkNames("tool", f.Tool, "agent", f.Agent, "run", f.Run, "reference", f.Reference); err != nil {
		return nil, err
	}
	for _, state := range f.States {
		if err := oneOf("state", state, intent.States()...); err != nil {
			return nil, err
		}
	}
	if len(f.States) == 0 {
		return intent.States(), nil
	}
	return slices.Compact(slices.Sorted(slices.Values(f.States))), nil
}

type listed struct {
	Position
	Size int
}

// Intents lists intents, newest first.
func (r *Reader) Intents(ctx context.Context, f IntentFilter) (page intent.Page[*intent.View], err error) {
	rows, next, err := r.findIntents(ctx, f)
	if err != nil {
		return page, err
	}
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	records := map[string]*record.Intent{}
	if err := r.loadListed(ctx, ids, records); err != nil {
		return page, err
	}
	var twins []string
	for _, it := range records {
		if it.SameAs != "" && records[it.SameAs] == nil {
			twins = append(twins, it.SameAs)
		}
	}
	if err := r.loadListed(ctx, twins, records); err != nil {
		return page, err
	}
	page.Items, page.Next = make([]*intent.View, 0, len(ids)), next
	for _, id := range ids {
		it := records[id]
		if it == nil || len(f.States) > 0 && !slices.Contains(f.States, it.State) {
			continue // it has moved on since it was found
		}
		v := view.Intent(it, records[it.SameAs])
		if len(v.Result) > maxListedResult {
			v.Result, v.ResultOmitted = nil, true
		}
		page.Items = append(page.Items, v)
	}
	return page, nil
}

// findIntents settles what a page holds before any payload is read.
func (r *Reader) findIntents(ctx context.Context, f IntentFilter) (rows []listed, next string, err error) {
	limit, after, err := f.parse()
	if err != nil {
		return nil, "", err
	}
	states, err := f.check()
	if err != nil {
		return nil, "", err
	}

	var p params
	where := p.equal("tool", f.Tool) + p.equal("agent", f.Agent) + p.equal("run", f.Run) + p.equal("reference", f.Reference) +
		p.between("created_at", f.Since, f.Until) + p.past("created_at", "<", after)
	newest := " ORDER BY created_at DESC, id DESC LIMIT " + p.add(limit+1)
	size := `octet_length(facts) + least(coalesce(octet_length(result), 0), ` + p.add(maxListedResult) + `) AS size`
	var found string
	switch {
	case f.text != "":
		found = f.selectByText(&p, states, size, where, newest)
	case f.About != "":
		found = f.selectByAbout(&p, states, size, where)
	default:
		found = f.selectByState(&p, states, size, where, newest)
	}
	sql := `SELECT created_at, id, size + (SELECT octet_length(args) + octet_length(reason) FROM {schema}.payloads WHERE id = page.id)
		FROM (` + found + newest + `) page
		ORDER BY created_at DESC, id DESC`
	if rows, err = collect(ctx, r, pgx.RowToStructByPos[listed], sql, p...); err != nil {
		return nil, "", err
	}
	rows, next = cut(rows, limit, func(row listed) (Position, int) { return row.Position, row.Size })
	return rows, next, nil
}

// selectByState merges the newest of each state, because the indexes lead with the state.
func (f IntentFilter) selectByState(p *params, states []intent.State, size, where, newest string) string {
	wanted, allowed := f.wantedStates(p, states)
	where += allowed
	sized := `SELECT created_at, id, ` + size + ` FROM {schema}.intents WHERE state = wanted.state` + where
	inState := sized + newest
	if others := notRunning(f.Tool + f.Agent + f.Run + strings.Join(f.Within, "")); others != "" {
		inState = "(" + sized + others + newest + ") UNION ALL (" + sized + " AND wanted.state || '' = 'running'" + newest + ")"
	}
	return `SELECT i.* FROM ` + wanted + `, LATERAL (` + inState + `) i`
}

// wantedStates gives a row for each state, to be joined with the intents on wanted.state and a further condition.
func (f IntentFilter) wantedStates(p *params, states []intent.State) (from, where string) {
	from = `unnest(` + p.add(states) + `::text[]) wanted (state)`
	if f.Within == nil {
		return from, ""
	}
	// Each tool gives its newest too, so that a rare one is not looked for among all the others.
	return from + `, (SELECT DISTINCT unnest(` + p.add(f.Within) + `::text[])) allowed (name)`, " AND tool = allowed.name"
}

// selectByAbout goes through the holders of the value's mark, which are in order of recording.
func (f IntentFilter) selectByAbout(p *params, states []intent.State, size, where string) string {
	if f.Within != nil {
		where += " AND tool = ANY(" + p.add(f.Within) + "::text[])"
	}
	return `SELECT created_at, id, size FROM (SELECT since AS created_at, intent AS id FROM {schema}.marks WHERE mark = ` + p.aboutMark(f.About) + `) holder,
		LATERAL (SELECT state, tool, agent, run, reference, ` + size + ` FROM {schema}.intents WHERE id = holder.id LIMIT 1) i
		WHERE state = ANY(` + p.add(states) + `::text[])` + where
}

// loadListed reads only as much of a result as shows that it is too large.
func (r *Reader) loadListed(ctx context.Context, ids []string, into map[string]*record.Intent) error {
	if len(ids) == 0 {
		return nil
	}
	records, err := collect(ctx, r, ledger.ScanIntent, `SELECT `+ledger.IntentColumns+` FROM (
			SELECT id, agent, tool, run, fingerprint, request, state, version, created_at, updated_at, call_at, ask_at, check_at, reference, facts,
				substring(result FOR $2::int) AS result
			FROM {schema}.intents WHERE id = ANY($1::text[])) i
		LEFT JOIN LATERAL (SELECT NULL::bytea AS raw, args, reason FROM {schema}.payloads WHERE id = i.id LIMIT 1) p ON true`,
		ids, maxListedResult+1)
	for _, it := range records {
		into[it.ID] = it
	}
	return err
}

// notRunning lets a search by tool, agent or run use its index, which leaves the running intents out.
func notRunning(filter string) string {
	if filter == "" {
		return ""
	}
	return " AND state <> 'running'"
}

// Explain says what was authorized, why each attempt was allowed, and what
// shows the outcome. It returns nil if there is no such intent.
func (r *Reader) Explain(ctx context.Context, id string) (*intent.Explanation, error) {
	v, it, err := r.intent(ctx, id)
	if v == nil {
		return nil, err
	}
	if it == nil {
		claim, err := r.Claim(ctx, id)
		if claim == nil {
			return nil, err
		}
		return view.ExplainPruned(claim), nil
	}
	// The journal only grows, so what precedes the record's version agrees with the record.
	entries, err := collect(ctx, r, scanEntry, `SELECT id, version, at, state, notes FROM {schema}.journal
		WHERE id = $1 AND version <= $2 AND (notes IS NOT NULL OR version = 1 OR state NOT IN ('unknown', 'pending'))
		ORDER BY version DESC LIMIT $3`, id, it.Version, view.MaxEntries)
	if err != nil {
		return nil, err
	}
	slices.Reverse(entries)
	return view.Explain(r.catalog.Load().Namespace(), it, v, entries), nil
}

// PlanHistory says what happened to a plan itself, up to the version of this view. Its steps have their own explanations.
func (r *Reader) PlanHistory(ctx context.Context, plan *intent.PlanView) ([]intent.Happening, error) {
	entries, err := collect(ctx, r, scanEntry, `SELECT id, version, at, state, notes FROM {schema}.journal
		WHERE id = $1 AND version <= $2 ORDER BY version DESC LIMIT $3`, plan.ID, plan.Version, view.MaxEntries)
	slices.Reverse(entries)
	return view.PlanHistory(plan, entries), err
}

func scanEntry(row pgx.CollectableRow) (entry record.Entry, err error) {
	var notes []byte
	if err := row.Scan(&entry.ID, &entry.Version, &entry.At, &entry.State, &notes); err != nil {
		return entry, err
	}
	entry.At = entry.At.UTC()
	if notes != nil {
		err = decode(entry.ID, notes, &entry.Notes)
	}
	return entry, err
}
