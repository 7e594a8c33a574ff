package ledger

import (
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/rules"
)

func (w *writes) queueJournal(l *Ledger, b *pgx.Batch, token int64) {
	type E = rules.Entry
	if rows := w.journal; len(rows) > 0 {
		b.Queue(l.sql.appendJournal,
			column(rows, func(e E) string { return e.ID }),
			column(rows, func(e E) int32 { return int32(e.Version) }),
			column(rows, func(e E) time.Time { return e.At }),
			column(rows, func(e E) string { return e.State }),
			column(rows, func(e E) []byte {
				if len(e.Notes) == 0 {
					return nil
				}
				return w.encode(e.ID, e.Notes)
			}),
			token)
	}
}

func (w *writes) queuePayloads(l *Ledger, b *pgx.Batch) {
	if rows := w.payloads; len(rows) > 0 {
		b.Queue(l.sql.insertPayloads,
			column(rows, func(p payload) string { return p.id }),
			column(rows, func(p payload) []byte { return p.raw }),
			column(rows, func(p payload) []byte { return p.args }),
			column(rows, func(p payload) []byte { return p.reason }))
	}
}

// queueIntents needs no guard on its update: the journal's key fails the
// transaction if another writer has made the same version.
func (w *writes) queueIntents(l *Ledger, b *pgx.Batch) {
	type I = *rules.Intent
	var created, changed []I
	for _, it := range w.intents.list {
		if w.created[it.ID] {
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
			column(rows, func(it I) pgtype.Timestamptz { return timer(it.CallAt) }),
			column(rows, func(it I) pgtype.Timestamptz { return timer(it.AskAt) }),
			column(rows, func(it I) pgtype.Timestamptz { return timer(it.CheckAt) }),
			column(rows, w.pack),
			column(rows, func(it I) []byte { return it.Result }),
		}
	}
	if len(changed) > 0 {
		b.Queue(l.sql.updateIntents, changing(changed)...)
	}
	if len(created) > 0 {
		b.Queue(l.sql.insertIntents, append(changing(created),
			column(created, func(it I) string { return it.Agent }),
			column(created, func(it I) string { return it.Tool }),
			column(created, func(it I) string { return it.Run }),
			column(created, func(it I) []byte { return it.Fingerprint[:] }),
			column(created, func(it I) time.Time { return it.Created }))...)
	}
}

func (w *writes) queuePlans(l *Ledger, b *pgx.Batch) {
	type P = *rules.Plan
	if rows := w.plans.list; len(rows) > 0 {
		b.Queue(l.sql.writePlans,
			column(rows, func(p P) string { return p.ID }),
			column(rows, func(p P) string { return p.Agent }),
			column(rows, func(p P) string { return string(p.State) }),
			column(rows, func(p P) int32 { return int32(p.Version) }),
			column(rows, func(p P) time.Time { return p.Created }),
			column(rows, func(p P) time.Time { return p.Updated }),
			column(rows, func(p P) []byte { return w.encode(p.ID, &p.PlanFacts) }))
	}
}

func (w *writes) queueCases(l *Ledger, b *pgx.Batch) {
	type C = *rules.Case
	if rows := w.cases.list; len(rows) > 0 {
		b.Queue(l.sql.writeCases,
			column(rows, func(c C) string { return c.ID }),
			column(rows, func(c C) string { return string(c.Kind) }),
			column(rows, func(c C) string { return c.Role }),
			column(rows, func(c C) string { return c.EscalateTo }),
			column(rows, func(c C) string { return c.Tool }),
			column(rows, func(c C) string { return c.Subject }),
			column(rows, func(c C) string { return c.Topic }),
			column(rows, func(c C) time.Time { return c.OpenedAt }),
			column(rows, func(c C) time.Time { return c.DueAt }),
			column(rows, func(c C) bool { return c.Overdue }),
			column(rows, func(c C) bool { return c.Closed == nil }),
			column(rows, func(c C) []byte { return w.encode(c.ID, c) }))
	}
}

func (w *writes) queueTools(l *Ledger, b *pgx.Batch) {
	type R = *rules.Registration
	if rows := w.tools.list; len(rows) > 0 {
		b.Queue(l.sql.writeTools,
			column(rows, func(r R) string { return r.Name }),
			column(rows, func(r R) time.Time { return r.OfferedAt }),
			column(rows, func(r R) []byte { return w.encode(r.Name, r) }))
	}
}

func (w *writes) queueFlows(l *Ledger, b *pgx.Batch) {
	type F = *rules.Flow
	if rows := w.flows.list; len(rows) > 0 {
		b.Queue(l.sql.writeFlows,
			column(rows, func(f F) string { return f.Tool }),
			column(rows, F.Stopped),
			column(rows, func(f F) []byte { return w.encode(f.Tool, f) }))
	}
}

func (w *writes) queueHolds(l *Ledger, b *pgx.Batch) {
	var added, held, released []dedupe.Holder
	for _, h := range w.holds.list {
		switch {
		case h.released:
			released = append(released, h.Holder)
		case w.created[h.Intent]:
			added = append(added, h.Holder)
		default:
			held = append(held, h.Holder)
		}
	}
	l.marks.Release(b, released)
	l.marks.Add(b, added)
	l.marks.Hold(b, held)
}
