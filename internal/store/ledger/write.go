package ledger

import (
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/outbox"
)

// writes is the sum of a batch's changes.
type writes struct {
	claims   []dedupe.Claim
	payloads []payload
	intents  latest[string, *rules.Intent]
	plans    latest[string, *rules.Plan]
	cases    latest[string, *rules.Case]
	tools    latest[string, *rules.Registration]
	flows    latest[string, *rules.Flow]
	holds    latest[holdKey, hold]
	journal  []rules.Entry
	messages []outbox.Message
	// pruned are the ends of the intents and plans that go.
	pruned      []dedupe.Claim
	prunedCases []string
	// created are the intents that the batch inserts.
	created map[string]bool
	// bytes is about how much the payloads, results and messages come to.
	bytes int
	// err is the first record that could not be encoded.
	err error
}

type payload struct {
	id                string
	raw, args, reason []byte
}

type holdKey struct {
	mark   dedupe.Mark
	since  int64
	intent string
}

type hold struct {
	dedupe.Holder
	released bool
}

// latest keeps the last value under each key, in the order of the first.
type latest[K comparable, V any] struct {
	list []V
	at   map[K]int
}

func (l *latest[K, V]) put(key K, value V) {
	if i, known := l.at[key]; known {
		l.list[i] = value
		return
	}
	if l.at == nil {
		l.at = map[K]int{}
	}
	l.at[key], l.list = len(l.list), append(l.list, value)
}

func (w *writes) add(c *rules.Changes, messages []outbox.Message) {
	w.claims = append(w.claims, c.Claims...)
	w.pruned, w.prunedCases = append(w.pruned, c.Pruned...), append(w.prunedCases, c.PrunedCases...)
	w.journal = append(w.journal, c.Journal...)
	w.messages = append(w.messages, messages...)
	for _, m := range messages {
		w.bytes += len(m.Body)
	}
	for _, it := range c.Intents {
		w.bytes += len(it.Result)
		if w.intents.put(it.ID, it); it.Version == 1 {
			if w.created == nil {
				w.created = map[string]bool{}
			}
			w.created[it.ID] = true
			w.bytes += len(it.Raw) + len(it.Args.Raw()) + len(it.Reason)
			w.payloads = append(w.payloads, payload{it.ID, it.Raw, it.Args.Raw(), []byte(it.Reason)})
		}
	}
	for _, p := range c.Plans {
		if w.plans.put(p.ID, p); p.Version == 1 {
			w.bytes += len(p.Raw)
			w.payloads = append(w.payloads, payload{id: p.ID, raw: p.Raw})
		}
	}
	for _, cs := range c.Cases {
		w.cases.put(cs.ID, cs)
	}
	for _, r := range c.Tools {
		w.tools.put(r.Name, r)
	}
	for _, f := range c.Flows {
		w.flows.put(f.Tool, f)
	}
	for _, h := range c.Release {
		w.holds.put(holdKey{h.Mark, h.Since.UnixMicro(), h.Intent}, hold{h, true})
	}
	for _, h := range c.Hold {
		w.holds.put(holdKey{h.Mark, h.Since.UnixMicro(), h.Intent}, hold{h, false})
	}
}

// queue adds one statement for each table that has changed.
func (w *writes) queue(l *Ledger, b *pgx.Batch, token int64) error {
	l.claims.Take(b, w.claims)
	w.queueJournal(l, b, token)
	w.queuePayloads(l, b)
	w.queueIntents(l, b)
	w.queuePlans(l, b)
	w.queueCases(l, b)
	w.queueTools(l, b)
	w.queueFlows(l, b)
	w.queuePruned(l, b)
	w.queueHolds(l, b)
	l.outbox.Queue(b, w.messages)
	return w.err
}

func (w *writes) encode(id string, facts any) []byte {
	encoded, err := json.Marshal(facts)
	w.check(id, err)
	return encoded
}

func (w *writes) pack(it *rules.Intent) []byte {
	packed, err := it.Pack()
	w.check(it.ID, err)
	return packed
}

func (w *writes) check(id string, err error) {
	if err != nil && w.err == nil {
		w.err = badRecord(id, err)
	}
}

// column is one field of every record, as an array for unnest.
func column[T, C any](records []T, field func(T) C) []C {
	values := make([]C, len(records))
	for i, record := range records {
		values[i] = field(record)
	}
	return values
}

func timer(at time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: at, Valid: !at.IsZero()} }
