package ledger

import (
	"time"

	"github.com/semelhq/semel/internal/core/record"
)

const (
	upsertPlans = `INSERT INTO {schema}.plans (id, agent, state, version, created_at, updated_at, facts)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::int[], $5::timestamptz[], $6::timestamptz[], $7::bytea[])
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, version = excluded.version, updated_at = excluded.updated_at, facts = excluded.facts`
)

func (w *writer) writePlans() {
	type P = *record.Plan
	if rows := w.commit.Plans.All(); len(rows) > 0 {
		w.batch.Queue(w.sql(upsertPlans),
			column(rows, func(p P) string { return p.ID }),
			column(rows, func(p P) string { return p.Agent }),
			column(rows, func(p P) string { return string(p.State) }),
			column(rows, func(p P) int32 { return int32(p.Version) }),
			column(rows, func(p P) time.Time { return p.Created }),
			column(rows, func(p P) time.Time { return p.Updated }),
			column(rows, func(p P) []byte { return w.encode(p.ID, p.Pack) }))
	}
}
