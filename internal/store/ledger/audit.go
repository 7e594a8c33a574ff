package ledger

import (
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/record"
)

const actColumns = `id, at, operator, action, subject, agent, tool, note, detail, about`

const (
	selectActs = `SELECT ` + actColumns + ` FROM {schema}.audit WHERE id = ANY($1::text[])`
	// insertActs takes JSON, because unnest cannot give each row an array of its own. A repair may write an entry that is there already.
	insertActs = `WITH added AS (
			INSERT INTO {schema}.audit (` + actColumns + `)
			SELECT id, at, operator, action, coalesce(subject, ''), coalesce(agent, ''), coalesce(tool, ''), coalesce(note, ''), coalesce(detail, ''), coalesce(about, '{}')
			FROM json_populate_recordset(NULL::{schema}.audit, $1::text::json) ON CONFLICT DO NOTHING RETURNING id, at, about
		) INSERT INTO {schema}.audit_about (mark, at, id) SELECT unnest(about), at, id FROM added ON CONFLICT DO NOTHING`
)

// ScanAct reads a row of the table audit, with the columns of actColumns.
func ScanAct(row pgx.CollectableRow) (*record.Act, error) {
	a := &record.Act{}
	var about [][16]byte
	err := row.Scan(&a.ID, &a.At, &a.Operator, &a.Action, &a.Subject, &a.Agent, &a.Tool, &a.Note, &a.Detail, &about)
	a.At = a.At.UTC()
	for _, mark := range about {
		a.About = append(a.About, mark)
	}
	return a, err
}

func (r *reader) loadActs() { load(r, selectActs, r.named(record.ActKey), ScanAct, r.snap.Acts.Put) }

func (w *writer) writeActs() {
	if acts := w.commit.Acts.All(); len(acts) > 0 {
		w.batch.Queue(w.sql(insertActs), string(w.encodeJSON(acts[0].ID, acts)))
	}
}
