package ledger

import (
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/record"
)

const (
	selectStoppedAgents = `SELECT name FROM {schema}.agents WHERE stopped`
	selectAgents        = `SELECT facts FROM {schema}.agents WHERE name = ANY($1::text[])`
	upsertAgents        = `INSERT INTO {schema}.agents (name, stopped, facts) SELECT * FROM unnest($1::text[], $2::boolean[], $3::bytea[])
		ON CONFLICT (name) DO UPDATE SET stopped = excluded.stopped, facts = excluded.facts`
)

func (r *reader) loadStoppedAgents() {
	r.batch.Queue(r.sql(selectStoppedAgents)).Query(func(rows pgx.Rows) (err error) {
		r.snap.StoppedAgents, err = pgx.CollectRows(rows, pgx.RowTo[string])
		r.someAgentIsStopped.Store(len(r.snap.StoppedAgents) > 0)
		return err
	})
}

// addWaitingKeys spares each new intent a second batch while an agent is stopped, since the gate then looks for equal calls that wait.
func (r *reader) addWaitingKeys() {
	if !r.someAgentIsStopped.Load() {
		return
	}
	for _, key := range r.keys {
		if key.Kind == record.OverdueKey {
			r.keys = append(r.keys, record.WaitingKey.Of(key.Name))
		}
	}
}

func (r *reader) loadAgents() {
	load(r, selectAgents, r.named(record.AgentKey), ScanAgent, r.snap.Agents.Put)
}

// ScanAgent reads the column facts of the table agents.
func ScanAgent(row pgx.CollectableRow) (*record.Agent, error) {
	var facts []byte
	if err := row.Scan(&facts); err != nil {
		return nil, err
	}
	a := &record.Agent{}
	return a, badRecord("an agent", json.Unmarshal(facts, a))
}

func (w *writer) writeAgents() {
	type A = *record.Agent
	if rows := w.commit.Agents.All(); len(rows) > 0 {
		w.batch.Queue(w.sql(upsertAgents),
			column(rows, func(a A) string { return a.Name }),
			column(rows, func(a A) bool { return a.Stop != nil }),
			column(rows, func(a A) []byte { return w.encodeJSON(a.Name, a) }))
	}
}
