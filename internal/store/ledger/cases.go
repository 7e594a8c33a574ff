package ledger

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/record"
)

const (
	selectCases  = `SELECT id, facts FROM {schema}.cases WHERE id = ANY($1::text[])`
	selectTopics = `SELECT c.id, c.facts FROM unnest($1::text[]) wanted, LATERAL (
		SELECT * FROM {schema}.cases WHERE topic = wanted AND topic <> '' ORDER BY open DESC, opened_at DESC LIMIT 1) c`
	upsertCases = `INSERT INTO {schema}.cases (id, kind, role, escalate_to, tool, subject, topic, opened_at, due_at, overdue, open, facts, closed_at)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
			$8::timestamptz[], $9::timestamptz[], $10::boolean[], $11::boolean[], $12::bytea[], $13::timestamptz[])
		ON CONFLICT (id) DO UPDATE SET overdue = excluded.overdue, open = excluded.open, facts = excluded.facts, closed_at = excluded.closed_at`
)

func (r *reader) loadCases() {
	load(r, selectCases, r.named(record.CaseKey), scanCase, r.snap.Cases.Put)
	load(r, selectTopics, r.named(record.TopicKey), scanCase, r.snap.Cases.Put)
}

func scanCase(row pgx.CollectableRow) (*record.Case, error) {
	c := &record.Case{}
	var facts []byte
	if err := row.Scan(&c.ID, &facts); err != nil {
		return nil, err
	}
	return c, badRecord(c.ID, c.UnmarshalJSON(facts))
}

func (w *writer) writeCases() {
	type C = *record.Case
	if rows := w.commit.Cases.All(); len(rows) > 0 {
		w.batch.Queue(w.sql(upsertCases),
			column(rows, func(c C) string { return c.ID }),
			column(rows, func(c C) string { return string(c.Kind) }),
			column(rows, func(c C) string { return c.Role }),
			column(rows, func(c C) string { return c.EscalateTo }),
			column(rows, func(c C) string { return c.Tool }),
			column(rows, func(c C) string { return c.Subject }),
			column(rows, func(c C) string { return c.Topic }),
			column(rows, func(c C) time.Time { return c.OpenedAt }),
			column(rows, func(c C) time.Time { return c.DueAt }),
			column(rows, func(c C) bool { return c.Overdue }),
			column(rows, func(c C) bool { return c.Closed == nil }),
			column(rows, func(c C) []byte { return w.encode(c.ID, c.MarshalJSON) }),
			column(rows, closedAt))
	}
}

func closedAt(c *record.Case) *time.Time {
	if c.Closed == nil {
		return nil
	}
	return &c.Closed.At
}
