package ledger

import (
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/record"
)

const (
	selectTools = `SELECT name, offered_at, facts FROM {schema}.tools WHERE name = ANY($1::text[])`
	upsertTools = `INSERT INTO {schema}.tools (name, offered_at, controlled, facts)
		SELECT * FROM unnest($1::text[], $2::timestamptz[], $3::boolean[], $4::bytea[]) ORDER BY 1
		ON CONFLICT (name) DO UPDATE SET offered_at = excluded.offered_at, controlled = excluded.controlled, facts = excluded.facts`
	selectFlows = `SELECT tool, facts FROM {schema}.flows WHERE tool = ANY($1::text[])`
	upsertFlows = `INSERT INTO {schema}.flows (tool, stopped, facts) SELECT * FROM unnest($1::text[], $2::boolean[], $3::bytea[])
		ON CONFLICT (tool) DO UPDATE SET stopped = excluded.stopped, facts = excluded.facts`
)

func (r *reader) loadTools() {
	load(r, selectTools, r.named(record.ToolKey), ScanRegistration, r.snap.Tools.Put)
}

// ScanRegistration reads the columns name, offered_at and facts of the table tools.
func ScanRegistration(row pgx.CollectableRow) (*record.Registration, error) {
	r := &record.Registration{}
	var facts []byte
	if err := row.Scan(&r.Name, &r.OfferedAt, &facts); err != nil {
		return nil, err
	}
	return r, badRecord(r.Name, json.Unmarshal(facts, r))
}

// isTransactional reports whether a tool's effect commits in a database, together with a receipt.
func isTransactional(c classifier.Contract) bool { return c.Lookup != nil && c.Lookup.Transactional }

func (w *writer) writeTools() {
	type R = *record.Registration
	if rows := w.commit.Tools.All(); len(rows) > 0 {
		w.batch.Queue(w.sql(upsertTools),
			column(rows, func(r R) string { return r.Name }),
			column(rows, func(r R) time.Time { return r.OfferedAt }),
			column(rows, func(r R) bool { return r.Controlled }),
			column(rows, func(r R) []byte {
				facts := *r
				facts.OfferedAt = time.Time{} // It has its own column.
				return w.encodeJSON(r.Name, &facts)
			}))
	}
}

func (r *reader) loadFlows() {
	load(r, selectFlows, r.named(record.FlowKey, record.FlowLockKey), ScanFlow, r.snap.Flows.Put)
}

// ScanFlow reads the columns tool and facts of the table flows.
func ScanFlow(row pgx.CollectableRow) (*record.Flow, error) {
	f := &record.Flow{}
	var facts []byte
	if err := row.Scan(&f.Tool, &facts); err != nil {
		return nil, err
	}
	return f, badRecord(f.Tool, f.UnmarshalJSON(facts))
}

func (w *writer) writeFlows() {
	type F = *record.Flow
	if rows := w.commit.Flows.All(); len(rows) > 0 {
		w.batch.Queue(w.sql(upsertFlows),
			column(rows, func(f F) string { return f.Tool }),
			column(rows, F.Stopped),
			column(rows, func(f F) []byte { return w.encode(f.Tool, f.MarshalJSON) }))
	}
}
