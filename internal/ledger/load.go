package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/rules"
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

// ScanIntent reads a row of [IntentColumns].
func ScanIntent(row pgx.CollectableRow) (*rules.Intent, error) {
	it := &rules.Intent{}
	var state string
	var callAt, askAt, checkAt pgtype.Timestamptz
	var fingerprint, facts pgtype.DriverBytes
	var result, args, reason []byte
	err := row.Scan(&it.ID, &it.Agent, &it.Tool, &it.Run, &fingerprint, &state, &it.Version, &it.Created, &it.Updated,
		&callAt, &askAt, &checkAt, &it.Reference, &result, &facts, &it.Raw, &args, &reason)
	if err != nil {
		return nil, err
	}
	copy(it.Fingerprint[:], fingerprint)
	it.State, it.Result, it.Args, it.Reason = intent.State(state), result, intent.NewArgs(args), string(reason)
	it.Created, it.Updated = it.Created.UTC(), it.Updated.UTC()
	it.CallAt, it.AskAt, it.CheckAt = callAt.Time.UTC(), askAt.Time.UTC(), checkAt.Time.UTC()
	if err := it.Unpack(facts); err != nil {
		return nil, badRecord(it.ID, err)
	}
	return it, nil
}

func (r recalled) scanPlan(row pgx.CollectableRow) (*rules.Plan, error) {
	p := &rules.Plan{}
	var facts []byte
	if err := row.Scan(&p.ID, &p.Agent, &p.State, &p.Version, &p.Created, &p.Updated, &facts, &p.Raw); err != nil {
		return nil, err
	}
	if known := r.plans[p.ID]; known != nil && bytes.Equal(known.Raw, p.Raw) {
		p.Spec = known.Spec
	} else if submission, err := intent.Parse(p.Raw); submission.Plan != nil {
		p.Spec = submission.Plan
	} else {
		return nil, badRecord(p.ID, errors.Join(errors.New("its payload is not a plan"), err))
	}
	p.Created, p.Updated = p.Created.UTC(), p.Updated.UTC()
	return p, decode(p.ID, facts, &p.PlanFacts)
}

func scanCase(row pgx.CollectableRow) (*rules.Case, error) {
	c := &rules.Case{}
	var facts []byte
	if err := row.Scan(&c.ID, &facts); err != nil {
		return nil, err
	}
	return c, decode(c.ID, facts, c)
}

// ScanRegistration reads the columns name, offered_at and facts of the table tools.
func ScanRegistration(row pgx.CollectableRow) (*rules.Registration, error) {
	r := &rules.Registration{}
	var facts []byte
	if err := row.Scan(&r.Name, &r.OfferedAt, &facts); err != nil {
		return nil, err
	}
	return r, decode(r.Name, facts, r)
}

// ScanFlow reads the columns tool and facts of the table flows.
func ScanFlow(row pgx.CollectableRow) (*rules.Flow, error) {
	f := &rules.Flow{}
	var facts []byte
	if err := row.Scan(&f.Tool, &facts); err != nil {
		return nil, err
	}
	return f, decode(f.Tool, facts, f)
}

func decode(id string, facts []byte, into any) error {
	if err := json.Unmarshal(facts, into); err != nil {
		return badRecord(id, err)
	}
	return nil
}
