package ledger

import (
	"bytes"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/record"
)

const (
	selectPlans = `SELECT i.id, i.agent, i.state, i.version, i.created_at, i.updated_at, i.facts, p.raw
		FROM {schema}.plans i` + withPayload + ` WHERE i.id = ANY($1::text[])`
	upsertPlans = `INSERT INTO {schema}.plans (id, agent, state, version, created_at, updated_at, facts)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::int[], $5::timestamptz[], $6::timestamptz[], $7::bytea[])
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, version = excluded.version, updated_at = excluded.updated_at, facts = excluded.facts`
)

func (r *reader) loadPlans() {
	load(r, selectPlans, r.named(record.FamilyKey), r.scanPlan, r.snap.Plans.Put)
}

func (r *reader) scanPlan(row pgx.CollectableRow) (*record.Plan, error) {
	p := &record.Plan{}
	var facts []byte
	if err := row.Scan(&p.ID, &p.Agent, &p.State, &p.Version, &p.Created, &p.Updated, &facts, &p.Raw); err != nil {
		return nil, err
	}
	p.Created, p.Updated = p.Created.UTC(), p.Updated.UTC()
	if expected := r.expected.Plans.Get(p.ID); expected != nil && bytes.Equal(expected.Raw, p.Raw) {
		p.Spec = expected.Spec // This spares parsing it again.
	} else if err := p.ParseSpec(); err != nil {
		return nil, badRecord(p.ID, err)
	}
	return p, badRecord(p.ID, p.Unpack(facts))
}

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
