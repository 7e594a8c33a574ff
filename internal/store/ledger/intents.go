package ledger

import (
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// IntentColumns is what [ScanIntent] reads, from intents as i and payloads as p.
const IntentColumns = `i.id, i.agent, i.tool, i.run, i.fingerprint, i.request, i.state, i.version, i.created_at, i.updated_at,
	i.call_at, i.ask_at, i.check_at, i.reference, i.result, i.facts, p.raw, p.args, p.reason`

const (
	withPayload = `, LATERAL (SELECT * FROM {schema}.payloads WHERE id = i.id LIMIT 1) p`

	selectIntents  = `SELECT ` + IntentColumns + ` FROM {schema}.intents i` + withPayload + ` WHERE i.id = ANY($1::text[])`
	selectVersions = `SELECT id, version, updated_at FROM {schema}.intents WHERE id = ANY($1::text[])`

	changingColumns = `id, state, code, reference, waits, version, updated_at, call_at, ask_at, check_at, facts, result, request, guarded`
	changingArrays  = `$1::text[], $2::text[], $3::text[], $4::text[], $5::boolean[], $6::int[],
		$7::timestamptz[], $8::timestamptz[], $9::timestamptz[], $10::timestamptz[], $11::bytea[], $12::bytea[], $13::bytea[], $14::boolean[]`
	insertIntents = `INSERT INTO {schema}.intents (` + changingColumns + `, agent, tool, run, fingerprint, created_at, written)
		SELECT *, version FROM unnest(` + changingArrays + `, $15::text[], $16::text[], $17::text[], $18::bytea[], $19::timestamptz[]) n (` + changingColumns + `)`
	// Given a plain equality and a table that was tiny when last analyzed, the planner would walk the whole index.
	// A large result that is taken from the old row stays where it is stored, and is not logged again.
	updateIntents = `UPDATE {schema}.intents i SET state = n.state, code = n.code, reference = n.reference, waits = n.waits,
			version = n.version, updated_at = n.updated_at, call_at = n.call_at, ask_at = n.ask_at, check_at = n.check_at,
			facts = n.facts, result = CASE WHEN i.result = n.result THEN i.result ELSE n.result END,
			request = n.request, guarded = n.guarded, written = n.version
		FROM unnest(` + changingArrays + `) n (` + changingColumns + `) WHERE i.id = ANY(ARRAY[n.id])`

	insertPayloads = `INSERT INTO {schema}.payloads (id, raw, args, reason) SELECT id, raw, coalesce(args, ''), coalesce(reason, '')
		FROM unnest($1::text[], $2::bytea[], $3::bytea[], $4::bytea[]) new (id, raw, args, reason)`
	updatePayloads = `UPDATE {schema}.payloads p SET raw = coalesce(new.raw, ''), args = coalesce(new.args, ''), reason = coalesce(new.reason, '')
		FROM unnest($1::text[], $2::bytea[], $3::bytea[], $4::bytea[]) new (id, raw, args, reason) WHERE p.id = ANY(ARRAY[new.id])`
	insertJournal = `INSERT INTO {schema}.journal (id, version, at, state, notes, token)
		SELECT *, $6::bigint FROM unnest($1::text[], $2::int[], $3::timestamptz[], $4::text[], $5::bytea[])`
	findOwnEntry = `SELECT EXISTS (SELECT FROM {schema}.journal WHERE id = $1 AND version = $2 AND token = $3)`
)

// An equalCalls has the statements by which a kind of key loads equal calls. Migration 6 says why some hide the state.
type equalCalls struct{ byFingerprint, byRequest string }

const (
	isWaiting = `ask_at IS NULL ORDER BY created_at DESC`
	// A running intent's check_at is two seconds past its deadline, and a third second covers the time that a batch takes.
	// coalesce keeps the index of check_at from being used.
	isOverdue = `coalesce(check_at, 'infinity') <= statement_timestamp() + interval '3s' ORDER BY coalesce(check_at, 'infinity')`
)

var (
	waitingCalls = equalCalls{
		selectEqualCalls(`fingerprint = wanted AND state = 'ready' AND ` + isWaiting),
		selectEqualCalls(`request = wanted AND '' || state = 'ready' AND ` + isWaiting),
	}
	overdueCalls = equalCalls{
		selectEqualCalls(`fingerprint = wanted AND state || '' = 'running' AND ` + isOverdue),
		selectEqualCalls(`request = wanted AND '' || state = 'running' AND ` + isOverdue),
	}
)

func selectEqualCalls(condition string) string {
	return `SELECT ` + IntentColumns + ` FROM unnest($1::bytea[]) wanted, LATERAL (
		SELECT * FROM {schema}.intents WHERE ` + condition + ` LIMIT ` + strconv.Itoa(record.MaxWaiting) + `) i` + withPayload
}

// ScanIntent reads a row of [IntentColumns].
func ScanIntent(row pgx.CollectableRow) (*record.Intent, error) {
	it := &record.Intent{}
	var state string
	var callAt, askAt, checkAt pgtype.Timestamptz
	var fingerprint, request, facts pgtype.DriverBytes
	var result, args, reason []byte
	err := row.Scan(&it.ID, &it.Agent, &it.Tool, &it.Run, &fingerprint, &request, &state, &it.Version, &it.Created, &it.Updated,
		&callAt, &askAt, &checkAt, &it.Reference, &result, &facts, &it.Raw, &args, &reason)
	if err != nil {
		return nil, err
	}
	copy(it.Fingerprint[:], fingerprint)
	copy(it.Request[:], request)
	it.State, it.Result, it.Args, it.Reason = intent.State(state), result, intent.NewArgs(args), string(reason)
	it.Created, it.Updated = it.Created.UTC(), it.Updated.UTC()
	it.CallAt, it.AskAt, it.CheckAt = callAt.Time.UTC(), askAt.Time.UTC(), checkAt.Time.UTC()
	return it, badRecord(it.ID, it.Unpack(facts))
}

func (r *reader) loadIntents() {
	load(r, selectIntents, r.named(record.IntentKey, record.FamilyKey), ScanIntent, r.snap.Intents.Put)
}

func (r *reader) loadEqualCalls(kind record.KeyKind, which equalCalls) {
	var fingerprints, requests [][]byte
	for _, call := range r.names[kind] {
		if len(call) == len(dedupe.Fingerprint{}) {
			fingerprints = append(fingerprints, []byte(call))
		} else {
			requests = append(requests, []byte(call))
		}
	}
	load(r, which.byFingerprint, fingerprints, ScanIntent, r.snap.Intents.Put)
	load(r, which.byRequest, requests, ScanIntent, r.snap.Intents.Put)
}

// checkExpectedIntents puts the expected intents into the snapshot, if they have not changed.
// A step that needs one which has changed joins the next batch, which reads it.
func (r *reader) checkExpectedIntents() {
	expected := &r.expected.Intents
	if len(expected.All()) == 0 {
		return
	}
	ids := column(expected.All(), func(it *record.Intent) string { return it.ID })
	r.batch.Queue(r.sql(selectVersions), ids).Query(func(rows pgx.Rows) error {
		var id string
		var version int
		var updated time.Time
		_, err := pgx.ForEachRow(rows, []any{&id, &version, &updated}, func() error {
			// Compare updated_at too, because version numbers are used again after a restore.
			if it := expected.Get(id); it.Version == version && it.Updated.Equal(updated) {
				r.snap.Intents.Put(it)
				r.keys = append(r.keys, record.IntentKey.Of(id))
			}
			return nil
		})
		return err
	})
}

// writeIntents needs no guard on its update, because the journal's key fails the
// transaction if another writer has made the same version.
func (w *writer) writeIntents() {
	type I = *record.Intent
	var created, changed []I
	for _, it := range w.commit.Intents.All() {
		if w.commit.Creates(it.ID) {
			created = append(created, it)
		} else {
			changed = append(changed, it)
		}
	}
	changing := func(rows []I) []any {
		return []any{
			column(rows, func(it I) string { return it.ID }),
			column(rows, func(it I) string { return string(it.State) }),
			column(rows, func(it I) string { return string(it.Code()) }),
			column(rows, func(it I) string { return it.Reference }),
			column(rows, func(it I) bool { return len(it.Cases) > 0 }),
			column(rows, func(it I) int32 { return int32(it.Version) }),
			column(rows, func(it I) time.Time { return it.Updated }),
			column(rows, func(it I) pgtype.Timestamptz { return nullIfZero(it.CallAt) }),
			column(rows, func(it I) pgtype.Timestamptz { return nullIfZero(it.AskAt) }),
			column(rows, func(it I) pgtype.Timestamptz { return nullIfZero(it.CheckAt) }),
			column(rows, func(it I) []byte { return w.encode(it.ID, it.Pack) }),
			column(rows, func(it I) []byte { return it.Result }),
			column(rows, func(it I) []byte {
				if it.Request == (dedupe.Mark{}) {
					return nil
				}
				return it.Request[:]
			}),
			column(rows, I.HasControlFacts),
		}
	}
	if len(changed) > 0 {
		w.batch.Queue(w.sql(updateIntents), changing(changed)...)
	}
	if len(created) > 0 {
		w.batch.Queue(w.sql(insertIntents), append(changing(created),
			column(created, func(it I) string { return it.Agent }),
			column(created, func(it I) string { return it.Tool }),
			column(created, func(it I) string { return it.Run }),
			column(created, func(it I) []byte { return it.Fingerprint[:] }),
			column(created, func(it I) time.Time { return it.Created }))...)
	}
}

func nullIfZero(at time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: at, Valid: !at.IsZero()}
}

// writePayloads stores what agents wrote for the intents and plans that are new, and those payloads that have changed.
func (w *writer) writePayloads() {
	w.queuePayloads(insertPayloads, column(w.commit.Claims.All(), func(c *record.Claim) string { return c.ID }))
	w.queuePayloads(updatePayloads, w.commit.Rewritten)
}

func (w *writer) queuePayloads(statement string, ids []string) {
	if len(ids) == 0 {
		return
	}
	raws, args, reasons := make([][]byte, len(ids)), make([][]byte, len(ids)), make([][]byte, len(ids))
	for i, id := range ids {
		if it := w.commit.Intents.Get(id); it != nil {
			raws[i], args[i], reasons[i] = it.Raw, it.Args.Raw(), []byte(it.Reason)
		} else {
			raws[i] = w.commit.Plans.Get(id).Raw
		}
	}
	w.batch.Queue(w.sql(statement), ids, raws, args, reasons)
}

func (w *writer) writeJournal() {
	type E = record.Entry
	if rows := w.commit.Journal; len(rows) > 0 {
		w.batch.Queue(w.sql(insertJournal),
			column(rows, func(e E) string { return e.ID }),
			column(rows, func(e E) int32 { return int32(e.Version) }),
			column(rows, func(e E) time.Time { return e.At }),
			column(rows, func(e E) string { return e.State }),
			column(rows, func(e E) []byte {
				if len(e.Notes) == 0 {
					return nil
				}
				return w.encodeJSON(e.ID, e.Notes)
			}),
			w.token)
	}
}
