package ledger

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/record"
)

// A reader queues the statements that fill a snapshot.
type reader struct {
	*Ledger
	batch *pgx.Batch
	snap  *record.Snapshot
	// keys are those that the snapshot will cover, and names has their names by kind.
	keys  []record.Key
	names map[record.KeyKind][]string
	// expected has the records that the batch's commands say they will find.
	expected record.Records

	incarnation incarnation
	unwitnessed unwitnessedCommits
}

func (l *Ledger) newReader() *reader {
	return &reader{Ledger: l, batch: &pgx.Batch{}, snap: &record.Snapshot{}, names: map[record.KeyKind][]string{}}
}

// loadStanding reads the incarnation, and the commits that the witness may lack.
func (r *reader) loadStanding() {
	r.queueIncarnation(r.batch, &r.incarnation)
	r.queueUnwitnessed(r.batch, &r.unwitnessed)
}

// An expecter is a command that knows records which it will most likely find,
// as the report of a job knows those that began it. Either may be nil.
type expecter interface {
	Expected() (*record.Intent, *record.Plan)
}

// loadFor loads what some requests name, each key once. An intent that is expected is only checked, which costs less.
func (r *reader) loadFor(requests []*request) {
	named := 0
	for _, request := range requests {
		named += len(request.keys)
		if command, ok := request.input.Command.(expecter); ok && request.rejoined == 0 {
			r.expect(command.Expected())
		}
	}
	seen := make(map[record.Key]bool, named)
	for _, it := range r.expected.Intents.All() {
		seen[record.IntentKey.Of(it.ID)] = true
	}
	r.keys = make([]record.Key, 0, named)
	for _, request := range requests {
		for _, key := range request.keys {
			if !seen[key] {
				seen[key] = true
				r.keys = append(r.keys, key)
			}
		}
	}
	r.addWaitingKeys()
	r.loadAll()
	r.loadStoppedAgents()
	r.checkExpectedIntents()
}

func (r *reader) expect(it *record.Intent, p *record.Plan) {
	if it != nil {
		r.expected.Intents.Put(it)
	}
	if p != nil {
		r.expected.Plans.Put(p)
	}
}

// loadAll queues one statement for each table that the keys touch.
func (r *reader) loadAll() {
	for _, key := range r.keys {
		r.names[key.Kind] = append(r.names[key.Kind], key.Name)
	}
	r.claims.Load(r.batch, r.named(record.ClaimKey, record.FamilyKey), func(c dedupe.Claim) { r.snap.Claims.Put(&record.Claim{Claim: c}) })
	// These come before the marks. An intent that moves on between the two has taken the mark of being in question by then.
	r.loadEqualCalls(record.WaitingKey, waitingCalls)
	r.loadEqualCalls(record.OverdueKey, overdueCalls)
	r.loadReferences()
	r.loadMarks()
	r.loadIntents()
	r.loadFamilies()
	r.loadFlows()
	r.loadAgents()
	r.loadAccounts()
	r.loadCases()
	r.loadTools()
	r.loadActs()
}

// named lists the names of the keys of these kinds.
func (r *reader) named(kinds ...record.KeyKind) (names []string) {
	for _, kind := range kinds {
		names = append(names, r.names[kind]...)
	}
	return names
}

func (r *reader) loadMarks() {
	toMark := func(name string) dedupe.Mark { return record.MarkKey.Of(name).Mark() }
	earliest := record.EarliestAsOf(r.keys)
	names := slices.Compact(slices.Sorted(slices.Values(r.named(record.MarkKey, record.ImportsKey)))) // Keys that differ only in AsOf name one mark.
	asOf := column(names, func(name string) (at time.Time) {
		if micros, has := earliest[name]; has {
			return time.UnixMicro(micros)
		}
		return at
	})
	r.marks.LoadNewest(r.batch, column(names, toMark), asOf, record.MaxHolders, r.snap.AddHolder, r.snap.AddCrowded)
	r.marks.LoadOldest(r.batch, column(r.names[record.LineKey], toMark), record.MaxLineHolders, r.snap.AddHolder)
}

// load queues a statement that takes a list of names, unless the list is empty.
func load[Name, Record any](r *reader, statement string, names []Name, scan pgx.RowToFunc[Record], put func(...Record)) {
	if len(names) == 0 {
		return
	}
	r.batch.Queue(r.sql(statement), names).Query(func(rows pgx.Rows) error {
		records, err := pgx.CollectRows(rows, scan)
		put(records...)
		return err
	})
}

// A writer queues the statements that write a commit.
type writer struct {
	*Ledger
	batch  *pgx.Batch
	commit *record.Commit
	token  int64
	// restores says that the commit's records were there before, and may have left marks.
	restores bool
	// err is about the first record that could not be encoded.
	err error
}

// writeAll queues one statement for each table that has changed.
func (w *writer) writeAll() error {
	w.claims.Take(w.batch, column(w.commit.Claims.All(), func(c *record.Claim) dedupe.Claim { return c.Claim }))
	w.writeJournal()
	w.writePayloads()
	w.writeIntents()
	w.writePlans()
	w.writeCases()
	w.writeTools()
	w.writeFlows()
	w.writeAgents()
	w.writeSpends()
	w.writeEarlyEvents()
	w.writeActs()
	w.deletePruned()
	w.writeMarks()
	w.outbox.Queue(w.batch, w.commit.Messages)
	return w.err
}

// encode calls one record's encoder, and keeps the error if it is the first.
func (w *writer) encode(id string, encoder func() ([]byte, error)) []byte {
	encoded, err := encoder()
	w.err = cmp.Or(w.err, badRecord(id, err))
	return encoded
}

func (w *writer) encodeJSON(id string, value any) []byte {
	return w.encode(id, func() ([]byte, error) { return json.Marshal(value) })
}

// column is one field of every record, as an array for unnest.
func column[T, C any](records []T, field func(T) C) []C {
	values := make([]C, len(records))
	for i, record := range records {
		values[i] = field(record)
	}
	return values
}

func (w *writer) writeMarks() {
	type hold struct {
		mark   dedupe.Mark
		since  int64
		intent string
	}
	seen := make(map[hold]bool, len(w.commit.Marks))
	var added, held, released []dedupe.Holder
	for _, change := range slices.Backward(w.commit.Marks) {
		this := hold{change.Mark, change.Since.UnixMicro(), change.Intent}
		switch {
		case seen[this]: // A later change to the same hold stands.
		case change.Released:
			released = append(released, change.Holder)
		case w.commit.Creates(change.Intent) && !w.restores:
			added = append(added, change.Holder)
		default:
			held = append(held, change.Holder)
		}
		seen[this] = true
	}
	w.marks.Release(w.batch, released)
	w.marks.Add(w.batch, added)
	w.marks.Hold(w.batch, held)
}
