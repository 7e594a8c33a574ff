package dedupe

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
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
type MarkTable struct{ loadNewest, loadOldest, add, hold, release, moveLapsed, releaseLapsed string }

const (
	// crowdedFrom is how many lapsed holds a search must pass over, for their mark to count as crowded.
	crowdedFrom = 8
	// movedAtOnce bounds the lapsed holds that one statement moves.
	movedAtOnce = 4096
)

// NewMarkTable returns the marks in a schema, whose name it quotes.
func NewMarkTable(schema string) MarkTable {
	in := strings.NewReplacer("{schema}", pgx.Identifier{schema}.Sanitize(),
		"{crowded}", strconv.Itoa(crowdedFrom), "{moved}", strconv.Itoa(movedAtOnce)).Replace
	return MarkTable{
		// Of the lapsed holds that it passes over, it gives the one that makes the mark crowded, with no intent.
		// It is one statement, so it sees a hold that is being moved in one table or in the other.
		loadNewest: in(`WITH wanted AS (
				SELECT mark, least(as_of, statement_timestamp()) AS as_of FROM unnest($1::uuid[], $3::timestamptz[]) w (mark, as_of)
			)
			SELECT wanted.mark, CASE WHEN h.lapsed THEN '' ELSE h.intent END, h.since, h.until FROM wanted, LATERAL (
				SELECT * FROM (
					SELECT intent, since, until, until <= wanted.as_of AS lapsed,
					       count(*) FILTER (WHERE until <= wanted.as_of) OVER (ORDER BY since DESC, intent DESC ROWS UNBOUNDED PRECEDING) AS passed
					FROM {schema}.marks WHERE mark = wanted.mark) held
				WHERE lapsed IS NOT TRUE OR passed = {crowded} ORDER BY since DESC, intent DESC LIMIT $2::integer + 1) h
			UNION ALL
			SELECT h.mark, h.intent, h.since, h.until FROM wanted, LATERAL (
				SELECT * FROM {schema}.lapsed_marks WHERE mark = wanted.mark AND until > wanted.as_of ORDER BY since DESC, intent DESC LIMIT $2::integer) h
			WHERE EXISTS (SELECT FROM {schema}.lapsed_marks)`),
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
		// The caller need not hold the locks of these rows' intents, so it passes over a row that is being changed.
		moveLapsed: in(`WITH moved AS (
				DELETE FROM {schema}.marks WHERE ctid = ANY (ARRAY(
					SELECT h.ctid FROM unnest($1::uuid[]) crowded (mark), LATERAL (
						SELECT ctid FROM {schema}.marks WHERE mark = crowded.mark AND until <= statement_timestamp() FOR UPDATE SKIP LOCKED) h
					LIMIT {moved}))
				RETURNING mark, since, until, intent
			) INSERT INTO {schema}.lapsed_marks (mark, since, until, intent) SELECT * FROM moved ON CONFLICT DO NOTHING`),
		releaseLapsed: in(`DELETE FROM {schema}.lapsed_marks m USING unnest($1::uuid[], $2::text[], $3::timestamptz[]) gone (mark, intent, until)
			WHERE m.mark = ANY(ARRAY[gone.mark]) AND m.until = ANY(ARRAY[gone.until]) AND m.intent = ANY(ARRAY[gone.intent])`),
	}
}

// LoadNewest calls found with up to most holders of each mark, newest first. It leaves out holds that have
// lapsed, unless asOf has a time for their mark at which they had not.
//
// It calls crowded for each mark under which it had to pass over many lapsed holds. Give those to [MarkTable.MoveLapsed].
func (t MarkTable) LoadNewest(b *pgx.Batch, marks []Mark, asOf []time.Time, most int, found func(Holder), crowded func(Mark)) {
	times := make([]pgtype.Timestamptz, len(asOf))
	for i, at := range asOf {
		times[i] = pgtype.Timestamptz{Time: at, Valid: !at.IsZero()}
	}
	loadHolders(b, t.loadNewest, marks, func(holders []Holder) {
		byMark := map[Mark][]Holder{}
		for _, h := range holders {
			if h.Intent == "" {
				crowded(h.Mark)
			} else {
				byMark[h.Mark] = append(byMark[h.Mark], h)
			}
		}
		for _, mark := range marks {
			fromBothTables := byMark[mark]
			slices.SortFunc(fromBothTables, func(a, b Holder) int { return cmp.Or(b.Since.Compare(a.Since), strings.Compare(b.Intent, a.Intent)) })
			for _, h := range fromBothTables[:min(len(fromBothTables), most)] {
				found(h)
			}
		}
	}, most, times)
}

// LoadOldest is [MarkTable.LoadNewest] from the other end, for a mark that stands for a queue.
func (t MarkTable) LoadOldest(b *pgx.Batch, marks []Mark, most int, found func(Holder)) {
	loadHolders(b, t.loadOldest, marks, func(holders []Holder) {
		for _, h := range holders {
			found(h)
		}
	}, most)
}

func loadHolders(b *pgx.Batch, sql string, marks []Mark, found func([]Holder), more ...any) {
	if len(marks) == 0 {
		return
	}
	b.Queue(sql, append([]any{asUUIDs(marks)}, more...)...).Query(func(rows pgx.Rows) error {
		var holders []Holder
		var h Holder
		var mark pgtype.UUID
		var until pgtype.Timestamptz
		_, err := pgx.ForEachRow(rows, []any{&mark, &h.Intent, &h.Since, &until}, func() error {
			h.Mark, h.Since, h.Until = mark.Bytes, h.Since.UTC(), until.Time.UTC()
			holders = append(holders, h)
			return nil
		})
		found(holders)
		return err
	})
}

func asUUIDs(marks []Mark) []pgtype.UUID {
	ids := make([]pgtype.UUID, len(marks))
	for i, mark := range marks {
		ids[i] = pgtype.UUID{Bytes: mark, Valid: true}
	}
	return ids
}

// MoveLapsed takes the lapsed holds of some marks out of the way of later searches. It changes no search's answer.
// Queue it last, so that the transaction waits for nothing while it holds those rows.
func (t MarkTable) MoveLapsed(b *pgx.Batch, marks []Mark) {
	if len(marks) > 0 {
		b.Queue(t.moveLapsed, asUUIDs(marks))
	}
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

// Release removes holders. One that was moved goes only if it is given with its Until.
func (t MarkTable) Release(b *pgx.Batch, holders []Holder) {
	if len(holders) == 0 {
		return
	}
	marks, intents, since, until := columns(holders)
	b.Queue(t.release, marks, intents, since)
	if slices.ContainsFunc(holders, func(h Holder) bool { return !h.Until.IsZero() }) {
		b.Queue(t.releaseLapsed, marks, intents, until)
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
