package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/schedule"
)

// selectDue is one statement, since an idle executor runs it every second. An agent's asks come before its calls, so that no backlog holds them up.
//
// busy leaps through the index from one wanted tool to the next that has any timer, so idle tools cost nothing.
var selectDue = `WITH RECURSIVE busy (name) AS (
		SELECT '' COLLATE "C"
		UNION ALL SELECT (SELECT tool FROM {schema}.intents WHERE call_at IS NOT NULL
			AND tool >= ($1::text[])[width_bucket(busy.name, $1) + 1] AND tool <= $1[cardinality($1)] ORDER BY tool LIMIT 1)
		FROM busy WHERE busy.name < $1[cardinality($1)]
	), wanted AS MATERIALIZED (
		SELECT name, ($2::int[])[n] AS most, ($6::text[])[n] COLLATE "C" AS after, ($7::boolean[])[n] AS in_order, ($8::text[])[n] AS counted,
			coalesce((SELECT stopped FROM {schema}.flows WHERE tool = name), false) AS stopped
		FROM busy, array_position($1, name) n WHERE n IS NOT NULL
	) SELECT kind, share, id, tool, agent, at, facts, state, fingerprint, request, created_at, statement_timestamp() FROM (
		SELECT 'call' AS kind, i.* FROM (SELECT name, after, false AS in_order, CASE WHEN stopped THEN 1 ELSE most END AS most FROM wanted) t,
			LATERAL (` + selectInTurn("call_at", agentMayGo) + `) i
		UNION ALL SELECT 'ask', i.* FROM wanted t, LATERAL (` + selectInTurn("ask_at", "true") + ` ORDER BY 2 LIMIT CASE WHEN t.in_order THEN t.most END) i
		UNION ALL (SELECT 'check', 0, check_at, ` + timerColumns + ` FROM {schema}.intents
			WHERE check_at <= ` + horizon + ` AND id <> ALL($5::text[]) ORDER BY check_at LIMIT $4)
		UNION ALL (SELECT 'case', 0, due_at, id, tool, '', NULL, '', NULL, NULL, opened_at FROM {schema}.cases
			WHERE open AND NOT overdue AND due_at <= ` + horizon + ` AND id <> ALL($5::text[]) ORDER BY due_at LIMIT $4)
		UNION ALL SELECT 'flow', 0, now(), '', tool, '', facts, '', NULL, NULL, now() FROM (
			SELECT tool, facts FROM {schema}.flows WHERE tool = ANY(ARRAY(SELECT unnest(ARRAY[name, counted]) FROM wanted))
			UNION ALL SELECT tool, facts FROM {schema}.flows WHERE stopped AND $9::boolean) f
		) due ORDER BY kind <> 'ask', at`

// selectInTurn finds one kind of timer for the tool t. It walks from agent to agent, beginning after t.after and going round once,
// until it has t.most agents with a timer that is due. Those share t.most timers. It reads one entry of the index for any other agent.
func selectInTurn(timer, mayGo string) string {
	return strings.NewReplacer("{timer}", timer, "{mayGo}", mayGo).Replace(`WITH RECURSIVE walk (agent, at, wrapped, found) AS (
			SELECT t.after, NULL::timestamptz, false, 0
			UNION ALL SELECT coalesce(next.agent, ''), next.at, walk.wrapped OR next.agent IS NULL, walk.found + (next.at <= statement_timestamp() IS TRUE)::int
			FROM walk LEFT JOIN LATERAL (
				SELECT agent, CASE WHEN {mayGo} THEN {timer} END AS at FROM {schema}.intents
				WHERE tool = t.name AND agent > walk.agent AND {timer} IS NOT NULL AND id <> ALL($5::text[]) ORDER BY agent, {timer} LIMIT 1) next ON true
			WHERE (t.in_order OR walk.found < t.most) AND NOT (walk.wrapped AND (walk.agent >= t.after OR coalesce(next.agent > t.after, true)))
		) SELECT a.share, i.* FROM (
			SELECT agent, CASE WHEN t.in_order THEN t.most WHEN at > statement_timestamp() THEN 1 ELSE 1 + (t.most - 1) / max(found) OVER () END AS share
			FROM walk WHERE at <= ` + horizon + `) a, LATERAL (
			SELECT {timer} AS at, ` + timerColumns + ` FROM {schema}.intents
			WHERE tool = t.name AND agent = a.agent AND {timer} <= ` + horizon + ` AND id <> ALL($5::text[]) ORDER BY {timer} LIMIT a.share) i`)
}

const (
	horizon      = `statement_timestamp() + make_interval(secs => $3)`
	agentMayGo   = `agent <> ALL(ARRAY(` + selectStoppedAgents + `))`
	timerColumns = `id, tool, agent, facts, state, fingerprint, request, created_at`
	selectProbe  = `WITH RECURSIVE waiting (agent) AS (
			SELECT '' COLLATE "C"
			UNION ALL SELECT (SELECT agent FROM {schema}.intents WHERE tool = $1 AND agent > waiting.agent AND call_at IS NOT NULL ORDER BY agent LIMIT 1)
			FROM waiting WHERE agent IS NOT NULL
		) SELECT id FROM (SELECT agent, agent <= $2 AS later FROM waiting WHERE ` + agentMayGo + ` ORDER BY later, agent) a, LATERAL (
			SELECT id FROM (SELECT id, version, created_at FROM {schema}.intents WHERE tool = $1 AND agent = a.agent
				AND call_at <= now() AND (ask_at IS NULL OR ask_at > call_at) AND id <> ALL($4::text[]) ORDER BY call_at LIMIT 100000) due
			ORDER BY version, CASE WHEN $3 THEN created_at END DESC, created_at LIMIT 1) i
		ORDER BY later, agent LIMIT 1`
	selectAbandoned = `SELECT i.id FROM {schema}.tools t, LATERAL (
			SELECT id FROM {schema}.intents WHERE tool = t.name AND call_at <= now() AND NOT waits ORDER BY agent, call_at LIMIT $2) i
		WHERE t.offered_at < now() - make_interval(secs => $1) LIMIT $2`
)

// A DueQuery bounds a search for timers.
type DueQuery struct {
	// Tools are those whose calls and asks are wanted, in order of name.
	Tools []DueTool
	// Others is how many timers of each other kind to find. StoppedFlows adds the flow of every tool that is stopped.
	Others       int
	StoppedFlows bool
	// Within takes in those that are nearly due.
	Within time.Duration
	// Except lists ids to pass over.
	Except []string
}

// A DueTool is one tool's part of a [DueQuery].
type DueTool struct {
	Name string
	// Most is about how many due calls to find, and how many due asks. The agents that come after LastAgent share them.
	Most      int
	LastAgent string
	// AsksInOrder finds the oldest asks instead.
	AsksInOrder bool
	// LimitsFlow names the flow that counts its calls.
	LimitsFlow string
}

// Due finds the earliest timers, with the flows of the tools that have calls or asks. Its Now is zero if it finds nothing.
func (l *Ledger) Due(ctx context.Context, q DueQuery) (*schedule.Due, error) {
	found, reads := &dueRows{tools: q.Tools, counts: map[dueShare]int{}}, newPinnedBatch()
	reads.Queue(l.sql(selectDue),
		column(q.Tools, func(t DueTool) string { return t.Name }),
		column(q.Tools, func(t DueTool) int { return t.Most }),
		q.Within.Seconds(), q.Others, l.queue.skippedTimers(q.Except),
		column(q.Tools, func(t DueTool) string { return t.LastAgent }),
		column(q.Tools, func(t DueTool) bool { return t.AsksInOrder }),
		column(q.Tools, func(t DueTool) string { return t.LimitsFlow }),
		q.StoppedFlows,
	).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := found.scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return &found.due, l.send(ctx, reads)
}

// dueRows collects the rows of selectDue.
type dueRows struct {
	tools  []DueTool
	due    schedule.Due
	counts map[dueShare]int
}

// A dueShare names the timers that one limit of the search applies to.
type dueShare struct {
	kind        schedule.TimerKind
	tool, agent string
}

// scan adds a row, which is a timer or a flow.
func (r *dueRows) scan(row pgx.Rows) error {
	var timer schedule.Timer
	var share int
	var facts, fingerprint, request pgtype.DriverBytes
	it := &record.Intent{}
	err := row.Scan(&timer.Kind, &share, &timer.ID, &timer.Tool, &timer.Agent, &timer.At, &facts, &it.State, &fingerprint, &request, &it.Created, &r.due.Now)
	if err != nil {
		return err
	}
	if timer.Kind == "flow" {
		flow := &record.Flow{Tool: timer.Tool}
		r.due.Flows.Put(flow)
		return badRecord(flow.Tool, flow.UnmarshalJSON(facts))
	}
	it.ID, it.Tool, it.Agent = timer.ID, timer.Tool, timer.Agent
	copy(it.Fingerprint[:], fingerprint)
	copy(it.Request[:], request)
	if it.Unpack(facts) == nil { // Facts that cannot be read must fail only their own tick.
		timer.Intent = it
	}
	key := r.shareOf(timer)
	r.counts[key]++
	timer.CutShort = r.counts[key] == share
	r.due.Timers = append(r.due.Timers, timer)
	return nil
}

func (r *dueRows) shareOf(timer schedule.Timer) dueShare {
	if timer.Kind == schedule.AskTimer {
		i, _ := slices.BinarySearchFunc(r.tools, timer.Tool, func(t DueTool, name string) int { return strings.Compare(t.Name, name) })
		if r.tools[i].AsksInOrder {
			return dueShare{kind: timer.Kind, tool: timer.Tool}
		}
	}
	return dueShare{timer.Kind, timer.Tool, timer.Agent}
}

// Probe finds a due attempt with which to test a provider, or gives "". It takes
// the agents in turn, and of an agent's least tried intents the oldest and the
// newest by turns, so that a run of intents that always fail cannot hide the rest.
// It chooses among the agent's 100,000 that have been due longest.
func (l *Ledger) Probe(ctx context.Context, flow *record.Flow, except []string) (id string, err error) {
	reads := newPinnedBatch()
	reads.Queue(l.sql(selectProbe), flow.Tool, flow.Outage.Agent, flow.Outage.Probes%2 == 1, l.queue.skippedTimers(except)).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&id}, func() error { return nil })
		return err
	})
	err = l.send(ctx, reads)
	return id, err
}

// Abandoned finds intents that are due for a tool which no executor offers any more.
func (l *Ledger) Abandoned(ctx context.Context, most int) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, transactionWithin)
	defer cancel()
	ids, err := queryAll(ctx, l, pgx.RowTo[string], selectAbandoned, record.AbandonedAfter.Seconds(), most)
	skipped := l.queue.skippedTimers(nil)
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(skipped, id) }), err
}
