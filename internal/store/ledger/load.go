package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/rules"
)

// Read loads what some keys name, as of one moment, and locks nothing.
func (l *Ledger) Read(ctx context.Context, keys ...rules.Key) (*rules.Snapshot, error) {
	snap, reads := rules.NewSnapshot(), &pgx.Batch{}
	reads.Queue("begin isolation level repeatable read, read only")
	reads.Queue("SELECT " + pinPlans)
	l.load(reads, keys, snap, recalled{})
	reads.Queue("commit")
	return snap, l.send(ctx, reads)
}

// pinned begins a batch of reads. It is one implicit transaction, which the settings last for.
func pinned() *pgx.Batch {
	b := &pgx.Batch{}
	b.Queue("SELECT " + pinPlans)
	return b
}

// load queues one statement for each table that the keys touch.
func (l *Ledger) load(b *pgx.Batch, keys []rules.Key, snap *rules.Snapshot, known recalled) {
	names := map[rules.KeyKind][]string{}
	marks := map[rules.KeyKind][]dedupe.Mark{}
	var calls [][]byte
	for _, key := range keys {
		switch key.Kind {
		case rules.MarkKey, rules.LineKey:
			marks[key.Kind] = append(marks[key.Kind], key.Mark())
		case rules.WaitingKey:
			calls = append(calls, []byte(key.Name))
		default:
			names[key.Kind] = append(names[key.Kind], key.Name)
		}
	}
	families := names[rules.FamilyKey]
	l.claims.Load(b, append(names[rules.ClaimKey], families...), func(c dedupe.Claim) { snap.Claims[c.ID] = c })
	intentID := func(it *rules.Intent) string { return it.ID }
	// Before the marks: one that stops waiting between the two has taken the mark of a question by then.
	loadInto(b, l.sql.loadWaiting, calls, snap.Intents, ScanIntent, intentID)
	held := func(h dedupe.Holder) { snap.Holders[h.Mark] = append(snap.Holders[h.Mark], h) }
	l.marks.LoadNewest(b, marks[rules.MarkKey], rules.MaxHolders, held)
	l.marks.LoadOldest(b, marks[rules.LineKey], rules.MaxLineHolders, held)

	caseID := func(c *rules.Case) string { return c.ID }
	loadInto(b, l.sql.loadIntents, append(names[rules.IntentKey], families...), snap.Intents, ScanIntent, intentID)
	loadInto(b, l.sql.loadFamilies, families, snap.Intents, ScanIntent, intentID)
	loadInto(b, l.sql.loadFlows, append(names[rules.FlowKey], names[rules.FlowLockKey]...), snap.Flows, ScanFlow, func(f *rules.Flow) string { return f.Tool })
	loadInto(b, l.sql.loadPlans, families, snap.Plans, known.scanPlan, func(p *rules.Plan) string { return p.ID })
	loadInto(b, l.sql.loadCases, names[rules.CaseKey], snap.Cases, scanCase, caseID)
	loadInto(b, l.sql.loadTopics, names[rules.TopicKey], snap.Cases, scanCase, caseID)
	loadInto(b, l.sql.loadTools, names[rules.ToolKey], snap.Tools, ScanRegistration, func(r *rules.Registration) string { return r.Name })
}

func loadInto[N, T any](b *pgx.Batch, sql string, names []N, into map[string]T, scan pgx.RowToFunc[T], name func(T) string) {
	if len(names) == 0 {
		return
	}
	b.Queue(sql, names).Query(func(rows pgx.Rows) error {
		records, err := pgx.CollectRows(rows, scan)
		for _, record := range records {
			into[name(record)] = record
		}
		return err
	})
}
