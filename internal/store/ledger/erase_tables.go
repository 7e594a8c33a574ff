package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// searchAtOnce is how many rows one statement searches.
const searchAtOnce = 500

// A searchable is a table as an erasure searches it. In its SQL the row is x, and the tag and mark of the value are w.tag and w.mark.
type searchable struct {
	table string
	// key orders the rows. keyType is its type, if that is not text, and least comes before every key.
	key, keyType, least string
	// text is all that the row holds, as bytea. It may be NULL for a row that is not to be searched.
	text string
	// also, if set, picks a row whether or not it mentions the value.
	also string
	// confirm, if set, must agree with also, given the row's text.
	confirm func(*Eraser, context.Context, []byte) (bool, error)
}

func asBytes(columns string) string { return `convert_to(concat_ws(E'\n', ` + columns + `), 'UTF8')` }

// ofRows joins some bytes of all the rows of a table that a condition picks.
func ofRows(bytes, from string) string {
	return `coalesce((SELECT string_agg('\x0a'::bytea || ` + bytes + `, '') FROM {schema}.` + from + `), '')`
}

func isErased(id string) string {
	return `(EXISTS (SELECT FROM {schema}.intents WHERE id = ` + id + ` AND position(w.tag IN facts) > 0)
		OR EXISTS (SELECT FROM {schema}.plans WHERE id = ` + id + ` AND position(w.tag IN facts) > 0))`
}

var allIDs = searchable{
	table: "dedupe", key: "x.id",
	text: strings.Join([]string{
		asBytes(`x.id, x.run, x.agent, ''`), `coalesce(x.summary, '')`,
		ofRows(`raw || '\x0a'::bytea || args || '\x0a'::bytea || reason`, `payloads WHERE id = x.id`),
		ofRows(asBytes(`reference, ''`)+` || facts || '\x0a'::bytea || coalesce(result, '')`, `intents WHERE id = x.id`),
		ofRows(`facts`, `plans WHERE id = x.id`),
		ofRows(`notes`, `journal WHERE id = x.id`),
		ofRows(`facts`, `cases WHERE subject = x.id AND topic = ''`),
	}, " || "),
	also: isErased("x.id"),
}

// An erasableTable has rows that belong to no family, or outlive it.
type erasableTable struct {
	searchable
	// statement erases the rows whose keys are $1. If it is empty, rewrite gives the new form of a row's facts.
	statement string
	rewrite   func(facts []byte) ([]byte, error)
	// lock, if set, is the kind of key whose lock guards a row.
	lock record.KeyKind
}

var erasableTables = []erasableTable{
	{
		searchable: searchable{table: "cases", key: "x.id", text: `CASE WHEN x.topic <> '' THEN x.facts END`, also: `x.kind = 'dead_letters'`, confirm: (*Eraser).quotesErased},
		rewrite:    rewriting((*record.Case).Erase),
	},
	{searchable: searchable{table: "flows", key: "x.tool", text: "x.facts"}, rewrite: rewriting(eraseFlow), lock: record.FlowLockKey},
	{searchable: searchable{table: "agents", key: "x.name", text: "x.facts"}, rewrite: rewriting(eraseAgent), lock: record.AgentKey},
	{
		searchable: searchable{
			table: "early_events", key: `concat_ws(' ', x.tool, x.finding, x.reference)`,
			text: `x.facts || decode(coalesce(substring(encode(x.facts, 'escape') FROM '"result":"([^"]*)"'), ''), 'base64')`,
			also: `encode(x.facts, 'escape') ~ '"(result|detail)":' AND EXISTS (SELECT FROM {schema}.intents
				WHERE reference = x.reference AND reference <> '' AND tool || '' = x.tool AND position(w.tag IN facts) > 0)`,
		},
		rewrite: rewriting((*record.EarlyEvent).Erase),
	},
	{
		searchable: searchable{table: "dead_letters", key: "x.id", text: asBytes(`x.reason, x.note, ''`) + ` || x.body`},
		statement: `UPDATE {schema}.dead_letters SET body = '', reason = '` + record.ErasedText + `', note = '` + record.ErasedText + `',
			closed_at = coalesce(closed_at, now()), closed_as = coalesce(closed_as, 'discard'), closed_by = coalesce(closed_by, '') WHERE id = ANY($1::text[])`,
	},
	{
		// These are the receipts of pruned intents, and any that only mention the value. One that an intent in doubt may still read must stay.
		searchable: searchable{table: "receipts", key: "x.key", keyType: "uuid", least: uuid.Nil.String(), text: "x.result"},
		statement: eraseReceipts + ` AND NOT EXISTS (SELECT FROM {schema}.intents i WHERE state IN ('running', 'unknown') AND created_at <= at
			AND (SELECT position('"transactional":true' IN lower(encode(facts, 'escape'))) > 0 FROM {schema}.tools WHERE name = i.tool))`,
	},
	{
		searchable: searchable{table: "accounts", key: "x.id", keyType: "uuid", least: uuid.Nil.String(), text: asBytes("x.per")},
		statement:  `UPDATE {schema}.accounts SET per = '` + record.ErasedText + `' WHERE id = ANY($1::text[]::uuid[])`,
	},
	{
		searchable: searchable{
			table: "audit", key: "x.id", text: asBytes("x.note, x.detail"),
			also: `x.note NOT IN ('', '` + record.ErasedText + `') AND (` + isErased("x.subject") + `
				OR w.mark = ANY(x.about) AND EXISTS (SELECT FROM {schema}.dedupe WHERE id = x.subject AND final_state IS NOT NULL))`,
		},
		statement: `UPDATE {schema}.audit SET note = '` + record.ErasedText + `' WHERE id = ANY($1::text[])`,
	},
}

func (e *Eraser) quotesErased(ctx context.Context, facts []byte) (bool, error) {
	var c intent.Case
	_ = json.Unmarshal(facts, &c) // A case that has gone quotes nothing.
	id := record.QuotedID(&c)
	fates, err := e.ledger.readFates(ctx, []string{id})
	return fates[id].Erased != nil, err
}

func eraseFlow(f *record.Flow)   { f.Pause.Erase() }
func eraseAgent(a *record.Agent) { a.Stop.Erase() }

func rewriting[Record any](erase func(*Record)) func([]byte) ([]byte, error) {
	return func(facts []byte) ([]byte, error) {
		r := new(Record)
		if err := json.Unmarshal(facts, r); err != nil {
			return nil, err
		}
		erase(r)
		return json.Marshal(r)
	}
}

func (s searchable) keyParameter() string { return "$1::text::" + cmp.Or(s.keyType, "text") }

// search gives the keys of those rows of one page that mention the value, or that also picks. SQL only rules rows out, since it does not know the value's spellings.
func (e *Eraser) search(ctx context.Context, s searchable, after string) (found []string, next string, err error) {
	type row struct {
		Key                  string
		IsPicked, MayMention bool
	}
	var page []row
	reads := newPinnedBatch()
	reads.Queue(e.ledger.sql(fmt.Sprintf(`SELECT (%[1]s)::text, %[2]s,
			coalesce(t.text <> '' AND NOT EXISTS (SELECT FROM unnest(w.runs) run WHERE position(run IN t.text) = 0), false)
		FROM (SELECT * FROM {schema}.%[3]s x WHERE %[1]s > %[4]s ORDER BY %[1]s LIMIT %[5]d) x,
			(SELECT $2::bytea AS tag, $3::uuid AS mark, $4::text[] AS runs) w,
			LATERAL (SELECT lower(encode(%[6]s, 'escape') COLLATE "C") AS text OFFSET 0) t ORDER BY %[1]s`,
		s.key, cmp.Or(s.also, "false"), s.table, s.keyParameter(), searchAtOnce, s.text)),
		cmp.Or(after, s.least), []byte(e.tag), [16]byte(e.about), e.finder.Runs()).Query(collectInto(&page, pgx.RowToStructByPos[row]))
	if err := e.ledger.send(ctx, reads); err != nil {
		return nil, "", fmt.Errorf("searching the table %s: %w", s.table, err)
	}
	for _, r := range page {
		if r.MayMention && !r.IsPicked || r.IsPicked && s.confirm != nil {
			text, err := e.textOf(ctx, s, r.Key)
			if err == nil && r.IsPicked {
				r.IsPicked, err = s.confirm(e, ctx, text)
			}
			if err != nil {
				return nil, "", err
			}
			r.IsPicked = r.IsPicked || e.mentions(text)
		}
		if r.IsPicked {
			found = append(found, r.Key)
		}
	}
	if len(page) == searchAtOnce {
		next = page[len(page)-1].Key
	}
	return found, next, nil
}

// textOf is nil if the row has gone.
func (e *Eraser) textOf(ctx context.Context, s searchable, key string) (text []byte, err error) {
	statement := fmt.Sprintf(`SELECT %s FROM {schema}.%s x WHERE %s = %s`, s.text, s.table, s.key, s.keyParameter())
	err = e.ledger.config.Pool.QueryRow(ctx, e.ledger.sql(statement), key).Scan(&text)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return text, err
}

func (e *Eraser) eraseTable(ctx context.Context, t erasableTable, after string) (next string, err error) {
	keys, next, err := e.search(ctx, t.searchable, after)
	if err != nil || len(keys) == 0 {
		return next, err
	}
	e.Report.Copies += len(keys)
	if e.Report.DryRun {
		return next, nil
	}
	// The first notice is for an erasure that is cut short, since nothing finds these rows once they are erased. The second is for a backup that is taken in between.
	notice := erasureNotice{Rows: map[string][]string{t.table: keys}}
	if err := e.sendNotice(ctx, notice); err != nil {
		return "", err
	}
	if err := e.ledger.eraseRows(ctx, t, keys); err != nil {
		return "", err
	}
	for _, key := range keys {
		text, err := e.textOf(ctx, t.searchable, key)
		if err != nil {
			return "", err
		}
		if e.mentions(text) {
			e.Report.Copies--
			e.Leave(t.table+": "+key, "this row has the value in an id or a name, or an intent in doubt may still need it")
		}
	}
	return next, e.sendNotice(ctx, notice)
}

func (l *Ledger) eraseRows(ctx context.Context, t erasableTable, keys []string) error {
	return l.transact(ctx, func(tx *transaction) error {
		var locks []int64
		if t.lock != 0 {
			locks = l.appendLocks(nil, column(keys, t.lock.Of))
		}
		reads, writes := &pgx.Batch{}, &pgx.Batch{}
		tx.queueBegin(reads, slices.Sorted(slices.Values(locks)))
		if t.rewrite == nil {
			writes.Queue(l.sql(t.statement), keys)
		} else {
			l.rewriteFactsInto(reads, writes, t, keys)
		}
		if err := tx.send(reads); err != nil {
			return err
		}
		return tx.commit(writes)
	})
}

func (l *Ledger) rewriteFactsInto(reads, writes *pgx.Batch, t erasableTable, keys []string) {
	selectFacts := fmt.Sprintf(`SELECT %[1]s, x.facts FROM {schema}.%[2]s x WHERE %[1]s = ANY($1::text[]) FOR UPDATE`, t.key, t.table)
	updateFacts := fmt.Sprintf(`UPDATE {schema}.%s x SET facts = $2 WHERE %s = $1`, t.table, t.key)
	reads.Queue(l.sql(selectFacts), keys).Query(func(rows pgx.Rows) error {
		var key string
		var facts []byte
		_, err := pgx.ForEachRow(rows, []any{&key, &facts}, func() error {
			erased, err := t.rewrite(facts)
			writes.Queue(l.sql(updateFacts), key, erased)
			return badRecord(key, err)
		})
		return err
	})
}
