package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

const (
	selectNotes = `SELECT id, version, at, notes FROM {schema}.journal WHERE id = ANY($1::text[]) AND notes IS NOT NULL`
	// replaceNotes deletes a row and writes it again, because the journal refuses any update.
	replaceNotes = `WITH old AS (DELETE FROM {schema}.journal WHERE id = $1 AND version = $2 RETURNING *)
		INSERT INTO {schema}.journal (id, version, at, state, token, notes) SELECT id, version, at, state, token, $3::bytea FROM old`
	selectOwnedCases = `SELECT id, facts FROM {schema}.cases WHERE subject = ANY($1::text[]) AND topic = '' AND NOT open`
	// A receipt keeps a result that is not NULL, which is what tells it from a fence.
	eraseReceipts = `UPDATE {schema}.receipts SET result = '{"truncated":true}' WHERE key = ANY($1::text[]::uuid[]) AND result IS NOT NULL`
)

// eraseHistory erases what belongs to a family that a step has erased, and that no step loads.
func (e *Eraser) eraseHistory(ctx context.Context, root string, ids []string) error {
	if e.Report.DryRun {
		return nil
	}
	l := e.ledger
	err := l.transact(ctx, func(t *transaction) error {
		r := l.newReader()
		r.keys = []record.Key{record.FamilyKey.Of(root)}
		t.queueBegin(r.batch, l.appendLocks(nil, r.keys))
		r.loadAll()
		w := &writer{Ledger: l, batch: &pgx.Batch{}, commit: &record.Commit{}}
		r.eraseNotesInto(w, ids)
		load(r, selectOwnedCases, ids, scanCase, r.snap.Cases.Put)
		if err := t.send(r.batch); err != nil {
			return err
		}
		for _, c := range r.snap.Cases.All() {
			if erasedIn(r.snap, c.Subject).Covers(c.OpenedAt) {
				c.Erase()
				w.commit.Cases.Put(c)
			}
		}
		w.writeCases()
		e.eraseReceiptsInto(w, r.snap.Intents.All())
		if w.err != nil {
			return w.err
		}
		return t.commit(w.batch)
	})
	if err != nil {
		return err
	}
	return e.sendNotice(ctx, erasureNotice{Families: []string{root}})
}

func erasedIn(snap *record.Snapshot, id string) *record.Erased {
	if it := snap.Intents.Get(id); it != nil {
		return it.Erased
	}
	if p := snap.Plans.Get(id); p != nil {
		return p.Erased
	}
	return nil
}

// eraseNotesInto reads the journal of some ids, after their records, and queues the rows that must change.
func (r *reader) eraseNotesInto(w *writer, ids []string) {
	r.batch.Queue(r.sql(selectNotes), ids).Query(func(rows pgx.Rows) error {
		var id string
		var version int
		var at time.Time
		var notes []byte
		_, err := pgx.ForEachRow(rows, []any{&id, &version, &at, &notes}, func() error {
			if erased := eraseNotes(notes); erasedIn(r.snap, id).Covers(at) && string(erased) != string(notes) {
				w.batch.Queue(r.sql(replaceNotes), id, version, erased)
			}
			return nil
		})
		return err
	})
}

// eraseNotes takes and gives the stored form. Notes that cannot be read go altogether.
func eraseNotes(stored []byte) []byte {
	var notes []record.Note
	if json.Unmarshal(stored, &notes) != nil {
		return nil
	}
	for i, note := range notes {
		notes[i] = view.EraseNote(note)
	}
	erased, _ := json.Marshal(notes) // They hold only strings and numbers.
	return erased
}

// eraseReceiptsInto names the receipts that it cannot find, since those are in the tool's own database.
func (e *Eraser) eraseReceiptsInto(w *writer, family []*record.Intent) {
	for _, it := range family {
		if it.Erased == nil || it.Erased.ReceiptKey == "" || it.OnlyRead() {
			continue
		}
		w.batch.Queue(w.sql(eraseReceipts), []string{it.Erased.ReceiptKey})
		if !leftReceipt(e.ledger.config.Catalog.Load().Tool(it.Tool), it) {
			continue
		}
		w.batch.Queue(w.sql(`SELECT EXISTS (SELECT FROM {schema}.receipts WHERE key = $1::text::uuid)`), it.Erased.ReceiptKey).QueryRow(func(row pgx.Row) error {
			var isHere bool
			err := row.Scan(&isHere)
			if !isHere {
				e.Leave(it.ID, fmt.Sprintf("its receipt has its result, in the database of %s; run there: %s", it.Tool, w.sql(
					strings.Replace(eraseReceipts, "ANY($1::text[]::uuid[])", "'"+it.Erased.ReceiptKey+"'", 1))))
			}
			return err
		})
	}
}

func leftReceipt(local *tool.Tool, it *record.Intent) bool {
	return it.State == intent.Succeeded && local != nil && isTransactional(local.Contract)
}
