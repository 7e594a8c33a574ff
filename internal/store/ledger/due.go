package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/schedule"
)

const (
	// This is one statement, since an idle executor runs it every second. Asks come first, so that no backlog holds them up.
	selectDue = `SELECT kind, id, tool, at, facts, state, fingerprint, request, created_at, statement_timestamp() FROM (
		SELECT 'call' AS kind, i.* FROM unnest($1::text[], $2::int[]) wanted (tool, most), LATERAL (
			SELECT call_at AS at, ` + timerColumns + ` FROM {schema}.intents
			WHERE tool = wanted.tool AND call_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) AND ` + agentMayGo + ` ORDER BY call_at LIMIT wanted.most) i
		UNION ALL SELECT 'ask', i.* FROM unnest($1::text[], $2::int[]) wanted (tool, most), LATERAL (
			SELECT ask_at, ` + timerColumns + ` FROM {schema}.intents
			WHERE tool = wanted.tool AND ask_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) ORDER BY ask_at LIMIT wanted.most) i
		UNION ALL (SELECT 'check', check_at, ` + timerColumns + ` FROM {schema}.intents
			WHERE check_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) ORDER BY check_at LIMIT $4)
		UNION ALL (SELECT 'case', due_at, id, tool, NULL, '', NULL, NULL, opened_at FROM {schema}.cases
			WHERE open AND NOT overdue AND due_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) ORDER BY due_at LIMIT $4)
		UNION ALL SELECT 'flow', now(), '', tool, facts, '', NULL, NULL, now() FROM {schema}.flows WHERE tool > '' AND (stopped OR tool = ANY($1::text[]))
		) due ORDER BY kind <> 'ask', at`
	agentMayGo   = `agent <> ALL(ARRAY(` + selectStoppedAgents + `))`
	timerColumns = `id, tool, facts, state, fingerprint, request, created_at`
	selectProbe  = `SELECT id FROM (SELECT id, agent, version, created_at FROM {schema}.intents
			WHERE tool = $1 AND call_at <= now() AND (ask_at IS NULL OR ask_at > call_at) AND id <> ALL($4::text[]) AND ` + agentMayGo + ` ORDER BY call_at LIMIT 100000) due
		ORDER BY agent <= $2, agent, version, CASE WHEN $3 THEN created_at END DESC, created_at LIMIT 1`
	selectAbandoned = `SELECT i.id FROM {schema}.tools t, LATERAL (
			SELECT id FROM {schema}.intents WHERE tool = t.name AND call_at <= now() AND NOT waits ORDER BY call_at LIMIT $2) i
		WHERE t.offered_at < now() - make_interval(secs => $1) LIMIT $2`
)

// A DueQuery bounds a search for timers.
type DueQuery struct {
	// Calls is how many call timers, and how many ask timers, to find for each tool. Others is how many of each other kind.
	Calls  map[string]int
	Others int
	// Within takes in those that are nearly due.
	Within time.Duration
	// Except lists ids to pass over.
	Except []string
}

// Due finds the earliest timers, with the flows of the tools that are named or stopped. Its Now is zero if it finds nothing.
func (l *Ledger) Due(ctx context.Context, q DueQuery) (*schedule.Due, error) {
	tools := slices.Collect(maps.Keys(q.Calls))
	most := column(tools, func(name string) int { return q.Calls[name] })
	due, reads := &schedule.Due{}, newPinnedBatch()
	reads.Queue(l.sql(selectDue), tools, most, q.Within.Seconds(), q.Others, append([]string{}, q.Except...)).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := scanDue(rows, due); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return due, l.send(ctx, reads)
}

// scanDue adds a row of selectDue, which is a timer or a flow.
func scanDue(row pgx.Rows, due *schedule.Due) error {
	var timer schedule.Timer
	var facts, fingerprint, request pgtype.DriverBytes
	it := &record.Intent{}
	if err := row.Scan(&timer.Kind, &timer.ID, &timer.Tool, &timer.At, &facts, &it.State, &fingerprint, &request, &it.Created, &due.Now); err != nil {
		return err
	}
	if timer.Kind == "flow" {
		flow := &record.Flow{Tool: timer.Tool}
		due.Flows.Put(flow)
		return badRecord(flow.Tool, flow.UnmarshalJSON(facts))
	}
	copy(it.Fingerprint[:], fingerprint)
	copy(it.Request[:], request)
	if it.Unpack(facts) == nil { // Facts that cannot be read must fail only their own tick.
		timer.Intent = it
	}
	due.Timers = append(due.Timers, timer)
	return nil
}

// Probe finds a due attempt with which to test a provider, or gives "". It takes
// the agents in turn, and of an agent's least tried intents the oldest and the
// newest by turns, so that a run of intents that always fail cannot hide the rest.
// It chooses among the 100,000 that have been due longest.
func (l *Ledger) Probe(ctx context.Context, flow *record.Flow, except []string) (id string, err error) {
	reads := newPinnedBatch()
	reads.Queue(l.sql(selectProbe), flow.Tool, flow.Outage.Agent, flow.Outage.Probes%2 == 1, append([]string{}, except...)).Query(func(rows pgx.Rows) error {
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
	rows, _ := l.config.Pool.Query(ctx, l.sql(selectAbandoned), record.AbandonedAfter.Seconds(), most) // CollectRows reports the error.
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
