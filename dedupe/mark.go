package dedupe

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// A Mark is a property by which intents find each other, such as "these
// arguments, in this run". An intent holds a mark while the property is true of it.
type Mark [16]byte

// NewMark derives a mark from its kind and its parts, each a string or a decoded JSON value.
func NewMark(kind string, parts ...any) Mark {
	sum := sha256.Sum256(appendValue(appendText(make([]byte, 0, 128), 'M', kind), parts))
	return Mark(sum[:len(Mark{})])
}

// MarshalText writes the mark in hexadecimal.
func (m Mark) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, m[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (m *Mark) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(m)) {
		return fmt.Errorf("a mark has %d hexadecimal digits, not %d", hex.EncodedLen(len(m)), len(text))
	}
	_, err := hex.Decode(m[:], text)
	return err
}

// A Holder is an intent that holds a mark.
type Holder struct {
	Mark   Mark
	Intent string
	// Since orders a mark's holders. Until, if set, is when the hold lapses.
	Since, Until time.Time
}

// A MarkTable is the marks table of one schema. Its methods queue statements,
// as those of a [ClaimTable] do.
type MarkTable struct{ loadNewest, loadOldest, add, hold, release string }

// NewMarkTable returns the marks in a schema, whose name it quotes.
func NewMarkTable(schema string) MarkTable {
	in := strings.NewReplacer("{schema}", pgx.Identifier{schema}.Sanitize()).Replace
	return MarkTable{
		loadNewest: in(`SELECT h.mark, h.intent, h.since, h.until FROM unnest($1::uuid[], $3::timestamptz[]) wanted (mark, as_of), LATERAL (
			SELECT * FROM {schema}.marks WHERE mark = wanted.mark AND (until IS NULL OR until > least(wanted.as_of, statement_timestamp()))
			ORDER BY since DESC, intent DESC LIMIT $2) h`),
		loadOldest: in(`SELECT h.mark, h.intent, h.since, h.until FROM unnest($1::uuid[]) wanted (mark), LATERAL (
			SELECT * FROM {schema}.marks WHERE mark = wanted.mark AND (until IS NULL OR until > statement_timestamp())
			ORDER BY since, intent LIMIT $2) h`),
		add: in(`INSERT INTO {schema}.marks (mark, intent, since, until)
			SELECT * FROM unnest($1::uuid[], $2::text[], $3::timestamptz[], $4::timestamptz[])`),
		// This avoids ON CONFLICT, which would lock and log each row once more. It compares with ANY because,
		// given plain equalities and a table that was tiny when last analyzed, the planner reads the whole index.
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

// LoadNewest calls found with up to most holders of each mark, newest first. It leaves out holds that have
// lapsed, unless asOf has a time for their mark at which they had not.
func (t MarkTable) LoadNewest(b *pgx.Batch, marks []Mark, asOf []time.Time, most int, found func(Holder)) {
	times := make([]pgtype.Timestamptz, len(asOf))
	for i, at := range asOf {
		times[i] = pgtype.Timestamptz{Time: at, Valid: !at.IsZero()}
	}
	loadHolders(b, t.loadNewest, marks, found, most, times)
}

// LoadOldest is [MarkTable.LoadNewest] from the other end, for a mark that stands for a queue.
func (t MarkTable) LoadOldest(b *pgx.Batch, marks []Mark, most int, found func(Holder)) {
	loadHolders(b, t.loadOldest, marks, found, most)
}

func loadHolders(b *pgx.Batch, sql string, marks []Mark, found func(Holder), more ...any) {
	if len(marks) == 0 {
		return
	}
	wanted := make([]pgtype.UUID, len(marks))
	for i, mark := range marks {
		wanted[i] = pgtype.UUID{Bytes: mark, Valid: true}
	}
	b.Queue(sql, append([]any{wanted}, more...)...).Query(func(rows pgx.Rows) error {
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

// Add is [MarkTable.Hold] for holders that are surely new, and costs less. One
// that is not fails the transaction.
func (t MarkTable) Add(b *pgx.Batch, holders []Holder) {
	if len(holders) > 0 {
		marks, intents, since, until := columns(holders)
		b.Queue(t.add, marks, intents, since, until)
	}
}

// Hold adds holders, or changes when their holds lapse. None may be given twice,
// and the caller holds the lock of each one's intent.
func (t MarkTable) Hold(b *pgx.Batch, holders []Holder) {
	if len(holders) > 0 {
		marks, intents, since, until := columns(holders)
		b.Queue(t.hold, marks, intents, since, until)
	}
}

// Release removes holders.
func (t MarkTable) Release(b *pgx.Batch, holders []Holder) {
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
