package ledger

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/record"
)

// forgetAtOnce bounds one deletion of early events.
const forgetAtOnce = 1000

const (
	// wantedReferences splits the names of ReferenceKeys.
	wantedReferences = `(SELECT split_part(name, E'\n', 1) AS tool, split_part(name, E'\n', 2) AS reference FROM unnest($1::text[]) name) wanted`

	selectEarlyEvents = `SELECT e.facts FROM ` + wantedReferences + `, LATERAL (
		SELECT * FROM {schema}.early_events WHERE tool = wanted.tool AND reference = wanted.reference OFFSET 0) e`
	insertEarlyEvents = `INSERT INTO {schema}.early_events (tool, reference, finding, at, facts)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::bytea[]) ON CONFLICT DO NOTHING`
	deleteEarlyEvents = `DELETE FROM {schema}.early_events WHERE ctid = ANY(ARRAY(
		SELECT ctid FROM {schema}.early_events WHERE at < now() - make_interval(secs => $1) LIMIT $2 FOR UPDATE SKIP LOCKED))`
)

// selectByReference hides the tool in an expression, or the planner could walk the whole of that tool's index.
var selectByReference = `SELECT ` + IntentColumns + ` FROM ` + wantedReferences + `, LATERAL (
	SELECT * FROM {schema}.intents WHERE reference = wanted.reference AND reference <> '' AND tool || '' = wanted.tool
	LIMIT ` + strconv.Itoa(record.MaxWaiting) + `) i` + withPayload

func (r *reader) loadReferences() {
	load(r, selectByReference, r.named(record.ReferenceKey), ScanIntent, r.snap.Intents.Put)
	load(r, selectEarlyEvents, r.named(record.ReferenceKey), scanEarlyEvent, r.snap.EarlyEvents.Put)
}

func scanEarlyEvent(row pgx.CollectableRow) (*record.EarlyEvent, error) {
	var facts []byte
	if err := row.Scan(&facts); err != nil {
		return nil, err
	}
	e := &record.EarlyEvent{}
	return e, badRecord("an early event", json.Unmarshal(facts, e))
}

func (w *writer) writeEarlyEvents() {
	type E = *record.EarlyEvent
	if rows := w.commit.EarlyEvents.All(); len(rows) > 0 {
		w.batch.Queue(w.sql(insertEarlyEvents),
			column(rows, func(e E) string { return e.Tool }),
			column(rows, func(e E) string { return e.Reference }),
			column(rows, func(e E) string { return e.Finding.String() }),
			column(rows, func(e E) time.Time { return e.At }),
			column(rows, func(e E) []byte { return w.encodeJSON(e.Reference, e) }))
	}
}

// ForgetEarlyEvents deletes those that have waited for [record.EarlyEventsFor].
func (l *Ledger) ForgetEarlyEvents(ctx context.Context) error {
	for {
		deleted, err := l.config.Pool.Exec(ctx, l.sql(deleteEarlyEvents), record.EarlyEventsFor.Seconds(), forgetAtOnce)
		if err != nil || deleted.RowsAffected() < forgetAtOnce {
			return err
		}
	}
}
