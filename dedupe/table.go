package dedupe

import (
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Tables queues statements on the dedupe and marks tables, so that they share a
// round trip with the rest of a transaction. The caller holds a lock on each
// id that it claims. With nothing to do, a method queues nothing.
type Tables struct {
	loadClaims, claim, end, loadHolders, loadFirstHolders, add, hold, release string
}

// NewTables returns the tables of a schema.
func NewTables(schema string) *Tables {
	in := strings.NewReplacer("{schema}", pgx.Identifier{schema}.Sanitize()).Replace
	return &Tables{
		loadClaims: in(`SELECT id, agent, run, tool, fingerprint, coalesce(final_state, '')
			FROM {schema}.dedupe WHERE id = ANY($1::text[])`),
		claim: in(`INSERT INTO {schema}.dedupe (id, agent, run, tool, fingerprint)
			SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bytea[])`),
		end: in(`UPDATE {schema}.dedupe d SET final_state = ended.state
			FROM unnest($1::text[], $2::text[]) ended (id, state) WHERE d.id = ANY(ARRAY[ended.id])`),
		loadHolders: in(`SELECT h.mark, h.intent, h.since, h.until FROM unnest($1::uuid[]) wanted (mark), LATERAL (
				SELECT * FROM {schema}.marks WHERE mark = wanted.mark AND (until IS NULL OR until > statement_timestamp())
				ORDER BY since DESC, intent DESC LIMIT $2) h`),
		loadFirstHolders: in(`SELECT h.mark, h.intent, h.since, h.until FROM unnest($1::uuid[]) wanted (mark), LATERAL (
				SELECT * FROM {schema}.marks WHERE mark = wanted.mark AND (until IS NULL OR until > statement_timestamp())
				ORDER BY since, intent LIMIT $2) h`),
		add: in(`INSERT INTO {schema}.marks (mark, intent, since, until)
			SELECT * FROM unnest($1::uuid[], $2::text[], $3::timestamptz[], $4::timestamptz[])`),
		// ON CONFLICT would lock and log each row once more.
		// Given plain equalities and a table that was tiny when last analyzed, the planner walks the whole index.
		hold: in(`WITH given AS (
				SELECT * FROM unnest($1::uuid[], $2::text[], $3::timestamptz[], $4::timestamptz[]) WITH ORDINALITY g (mark, intent, since, until, n)
			), changed AS (
				UPDATE {schema}.marks m SET until = g.until FROM given g
				WHERE m.mark = ANY(ARRAY[g.mark]) AND m.since = ANY(ARRAY[g.since]) AND m.intent = ANY(ARRAY[g.intent]) RETURNING g.n
			) INSERT INTO {schema}.marks (mark, intent, since, until)
			SELECT mark, intent, since, until FROM given WHERE n NOT IN (SELECT n FROM changed)`),
		release: in(`DELETE FROM {schema}.marks m USING unnest($1::uuid[], $2::text[], $3::timestamptz[]) gone (mark, intent, since)
			WHERE m.mark = ANY(ARRAY[gone.mark]) AND m.since = ANY(ARRAY[gone.since]) AND m.intent = ANY(ARRAY[gone.intent])`),
	}
}

// LoadClaims calls found with the claim on each of these ids that has one.
func (t *Tables) LoadClaims(b *pgx.Batch, ids []string, found func(Claim)) {
	if len(ids) == 0 {
		return
	}
	b.Queue(t.loadClaims, ids).Query(func(rows pgx.Rows) error {
		var c Claim
		var fingerprint []byte
		_, err := pgx.ForEachRow(rows, []any{&c.ID, &c.Agent, &c.Run, &c.Tool, &fingerprint, &c.FinalState}, func() error {
			copy(c.Fingerprint[:], fingerprint)
			found(c)
			return nil
		})
		return err
	})
}

// Claim takes ids for good. One that is already taken fails the transaction.
func (t *Tables) Claim(b *pgx.Batch, claims []Claim) {
	n := len(claims)
	if n == 0 {
		return
	}
	ids, agents, runs, tools, fingerprints := make([]string, n), make([]string, n), make([]string, n), make([]string, n), make([][]byte, n)
	for i := range claims {
		c := &claims[i]
		ids[i], agents[i], runs[i], tools[i], fingerprints[i] = c.ID, c.Agent, c.Run, c.Tool, c.Fingerprint[:]
	}
	b.Queue(t.claim, ids, agents, runs, tools, fingerprints)
}

// End stores the FinalState of each of these claims, as the rest of its record is pruned.
func (t *Tables) End(b *pgx.Batch, claims []Claim) {
	if len(claims) == 0 {
		return
	}
	ids, states := make([]string, len(claims)), make([]string, len(claims))
	for i, c := range claims {
		ids[i], states[i] = c.ID, c.FinalState
	}
	b.Queue(t.end, ids, states)
}

// LoadHolders calls found with up to [MaxHolders] present holders of each mark.
func (t *Tables) LoadHolders(b *pgx.Batch, marks []Mark, found func(Holder)) {
	loadHolders(b, t.loadHolders, MaxHolders, marks, found)
}

// LoadFirstHolders calls found with the [MaxFirstHolders] oldest present holders of each mark.
func (t *Tables) LoadFirstHolders(b *pgx.Batch, marks []Mark, found func(Holder)) {
	loadHolders(b, t.loadFirstHolders, MaxFirstHolders, marks, found)
}

func loadHolders(b *pgx.Batch, sql string, most int, marks []Mark, found func(Holder)) {
	if len(marks) == 0 {
		return
	}
	wanted := make([]pgtype.UUID, len(marks))
	for i, mark := range marks {
		wanted[i] = pgtype.UUID{Bytes: mark, Valid: true}
	}
	b.Queue(sql, wanted, most).Query(func(rows pgx.Rows) error {
		var h Holder
		var mark pgtype.UUID
		var until pgtype.Timestamptz
		_, err := pgx.ForEachRow(rows, []any{&mark, &h.Intent, &h.Since, &until}, func() error {
			h.Mark, h.Since, h.Until = mark.Bytes, h.Since.UTC(), until.Time.UTC()
			found(h)
			return nil
		})
		return err
	})
}

// Add is [Tables.Hold] for holders that are surely new, and costs less.
func (t *Tables) Add(b *pgx.Batch, holders []Holder) {
	if len(holders) > 0 {
		marks, intents, since, until := columns(holders)
		b.Queue(t.add, marks, intents, since, until)
	}
}

// Hold adds holders, or changes when their holds lapse. None may be given twice,
// and the caller holds the lock of each one's intent.
func (t *Tables) Hold(b *pgx.Batch, holders []Holder) {
	if len(holders) > 0 {
		marks, intents, since, until := columns(holders)
		b.Queue(t.hold, marks, intents, since, until)
	}
}

// Release removes holders.
func (t *Tables) Release(b *pgx.Batch, holders []Holder) {
	if len(holders) > 0 {
		marks, intents, since, _ := columns(holders)
		b.Queue(t.release, marks, intents, since)
	}
}

func columns(holders []Holder) (marks []pgtype.UUID, intents []string, since []time.Time, until []pgtype.Timestamptz) {
	n := len(holders)
	marks, intents, since, until = make([]pgtype.UUID, n), make([]string, n), make([]time.Time, n), make([]pgtype.Timestamptz, n)
	for i, h := range holders {
		marks[i], intents[i], since[i] = pgtype.UUID{Bytes: h.Mark, Valid: true}, h.Intent, h.Since
		until[i] = pgtype.Timestamptz{Time: h.Until, Valid: !h.Until.IsZero()}
	}
	return marks, intents, since, until
}
