package metrics

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/semelhq/semel/internal/core/record"
)

var (
	dueIntents     = describe("semel_due_intents", "Intents that are due for a call, of tools that are not stopped.", "tool")
	oldestDue      = describe("semel_oldest_due_seconds", "How long the oldest of those has been due.", "tool")
	stoppedIntents = describe("semel_stopped_intents", "Intents that would be due if their tool were not stopped.", "tool")
	doubtIntents   = describe("semel_unknown_intents", "Intents in doubt: each may or may not have had its effect.", "tool")
	deadIntents    = describe("semel_dead_intents", "Intents that wait to be replayed or discarded.", "tool")
	toolPaused     = describe("semel_tool_paused", "Whether an operator has paused the tool.", "tool")
	breakerOpen    = describe("semel_breaker_open", "Whether the tool's breaker is open.", "tool")
	deadLetters    = describe("semel_dead_letters", "Unreadable messages that wait to be replayed or discarded.")
	openCases      = describe("semel_open_cases", "Cases that wait for a person.", "role", "kind")
	overdueCases   = describe("semel_overdue_cases", "Open cases that are past their deadline.", "role", "kind")
	unwitnessed    = describe("semel_unwitnessed_commits", "Commits that were acted on while the witness was away, and that it still lacks.")
	outboxBacklog  = describe("semel_outbox_backlog", "Messages in the outbox.", "destination")
	outboxLag      = describe("semel_outbox_lag_seconds", "Age of the oldest message in the outbox.", "destination")
)

// Each statement reads only the unfinished part of an index, whatever the statistics say.
const (
	settings = `SELECT set_config('statement_timeout', '3s', true), set_config('jit', 'off', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('max_parallel_workers_per_gather', '0', true)`

	// Names come from tools, where an agent can put none.
	byTool = `SELECT t.name, coalesce(f.stopped, false), coalesce(f.facts, '{}'),
			due.n, coalesce(extract(epoch FROM now() - due.oldest), 0)::float8,
			(SELECT count(*) FROM {schema}.intents WHERE tool = t.name AND state = 'unknown'),
			(SELECT count(*) FROM {schema}.intents WHERE tool = t.name AND state = 'dead')
		FROM {schema}.tools t LEFT JOIN {schema}.flows f ON f.tool = t.name, LATERAL (
			SELECT count(*) AS n, min(call_at) AS oldest FROM {schema}.intents WHERE tool = t.name AND call_at <= now()) due`
	byRole        = `SELECT role, kind, count(*), count(*) FILTER (WHERE overdue) FROM {schema}.cases WHERE open GROUP BY role, kind`
	byDestination = `SELECT destination, n, (SELECT id FROM {schema}.outbox WHERE destination = d.destination ORDER BY id LIMIT 1)
		FROM (SELECT destination, count(*) AS n FROM {schema}.outbox GROUP BY destination) d`
	actedOn    = `SELECT count(*) FROM {schema}.unwitnessed WHERE acted_on`
	unreadable = `SELECT count(*) FROM {schema}.dead_letters WHERE closed_at IS NULL`
)

// A gaugeList is the gauges of one reading of the database.
type gaugeList []prometheus.Metric

func (c *gaugeList) add(desc *prometheus.Desc, value float64, labels ...string) {
	*c = append(*c, gauge(desc, value, labels...))
}

// readDatabase sends one batch, which is one transaction, so its settings hold behind a pooler.
func (s Sources) readDatabase(ctx context.Context) ([]prometheus.Metric, error) {
	in := strings.NewReplacer("{schema}", pgx.Identifier{s.Schema}.Sanitize()).Replace
	var c gaugeList
	var letters, commits float64
	reads := &pgx.Batch{}
	reads.Queue(settings)
	reads.Queue(in(byTool)).Query(c.tools)
	reads.Queue(in(byRole)).Query(c.cases)
	reads.Queue(in(byDestination)).Query(func(rows pgx.Rows) error { return c.outbox(rows, s.Destinations()) })
	reads.Queue(in(unreadable)).QueryRow(func(row pgx.Row) error { return row.Scan(&letters) })
	reads.Queue(in(actedOn)).QueryRow(func(row pgx.Row) error { return row.Scan(&commits) })
	if err := s.Pool.SendBatch(ctx, reads).Close(); err != nil {
		return nil, err
	}
	c.add(deadLetters, letters)
	c.add(unwitnessed, commits)
	return c, nil
}

func (c *gaugeList) tools(rows pgx.Rows) error {
	var (
		tool                  string
		stopped               bool
		facts                 []byte
		due, age, doubt, dead float64
	)
	_, err := pgx.ForEachRow(rows, []any{&tool, &stopped, &facts, &due, &age, &doubt, &dead}, func() error {
		var flow record.Flow
		if err := json.Unmarshal(facts, &flow); err != nil {
			return err
		}
		if !stopped {
			c.add(dueIntents, due, tool)
			c.add(oldestDue, age, tool)
		}
		c.add(stoppedIntents, due*oneIf(stopped), tool)
		c.add(doubtIntents, doubt, tool)
		c.add(deadIntents, dead, tool)
		c.add(toolPaused, oneIf(flow.Pause != nil), tool)
		c.add(breakerOpen, oneIf(flow.Outage != nil), tool)
		return nil
	})
	return err
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (c *gaugeList) cases(rows pgx.Rows) error {
	var role, kind string
	var open, overdue float64
	_, err := pgx.ForEachRow(rows, []any{&role, &kind, &open, &overdue}, func() error {
		c.add(openCases, open, role, kind)
		c.add(overdueCases, overdue, role, kind)
		return nil
	})
	return err
}

// outbox takes a message's age from its id, since its due time moves with each try.
func (c *gaugeList) outbox(rows pgx.Rows, destinations []string) error {
	type backlog struct{ messages, lag float64 }
	backlogs := map[string]backlog{"": {}}
	for _, name := range destinations {
		backlogs[name] = backlog{}
	}
	var name string
	var messages float64
	var oldest uuid.UUID
	_, err := pgx.ForEachRow(rows, []any{&name, &messages, &oldest}, func() error {
		backlogs[name] = backlog{messages, max(time.Since(time.Unix(oldest.Time().UnixTime())).Seconds(), 0)}
		return nil
	})
	for name, b := range backlogs {
		c.add(outboxBacklog, b.messages, cmp.Or(name, "jetstream"))
		c.add(outboxLag, b.lag, cmp.Or(name, "jetstream"))
	}
	return err
}
