package ledger

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/witness"
)

const (
	// One transaction writes back about this many records, or this many bytes of copies.
	restoreAtOnce = 1000
	restoreBytes  = 4 << 20

	selectAllTools = `SELECT name, offered_at, facts FROM {schema}.tools`
	deleteOrigins  = `WITH claims AS (DELETE FROM {schema}.dedupe WHERE id = ANY($1::text[])) DELETE FROM {schema}.payloads WHERE id = ANY($1::text[])`
	cutJournal     = `DELETE FROM {schema}.journal j USING unnest($1::text[], $2::int[]) cut (id, version) WHERE j.id = ANY(ARRAY[cut.id]) AND j.version >= cut.version`
	fillJournal    = `INSERT INTO {schema}.journal (id, version, at, state, notes, token)
		SELECT * FROM unnest($1::text[], $2::int[], $3::timestamptz[], $4::text[], $5::bytea[], $6::bigint[]) ON CONFLICT DO NOTHING`
)

// A restorer writes back the records of which the witness has a later version than the database.
type restorer struct {
	*repair
	waiting        []epochCopy
	records, bytes int
	// restoredIn has the epoch of the last copy that was taken of each record, and so also counts them.
	restoredIn map[record.Key]witness.Epoch
	// transactional has the tools whose effects the database may have lost too.
	transactional map[string]bool
	// mayReadEarlierEpochs says that the copies may begin before the database's own epoch, so another epoch need not be a later one.
	mayReadEarlierEpochs bool
	// lacksOrigins says that some record could not be written back, since nothing says what was asked for.
	lacksOrigins bool

	// These belong to the transaction under way. snap is the database as writes will leave it.
	now     time.Time
	snap    *record.Snapshot
	writes  record.Commit
	journal []entryCopy
	// cuts has the version from which a record's journal belongs to a history that was given up.
	cuts map[string]int
}

type epochCopy struct {
	*commitCopy
	epoch witness.Epoch
}

func newRestorer(ctx context.Context, r *repair) (*restorer, error) {
	tools, err := queryAll(ctx, r.Ledger, ScanRegistration, selectAllTools)
	if err != nil {
		return nil, databaseError{err}
	}
	cat := r.config.Catalog.Load()
	for _, name := range cat.ToolNames() { // The database may be older than a tool.
		tools = append(tools, new(record.Register(cat.Tool(name), time.Time{})))
	}
	transactional := map[string]bool{}
	for _, t := range tools {
		transactional[t.Name] = isTransactional(t.Contract)
	}
	return &restorer{repair: r, restoredIn: map[record.Key]witness.Epoch{}, transactional: transactional}, nil
}

func (r *restorer) add(ctx context.Context, epoch witness.Epoch, c *commitCopy, size int) error {
	r.waiting = append(r.waiting, epochCopy{c, epoch})
	r.records += len(c.Intents) + len(c.Plans) + len(c.Cases) + len(c.Flows) + len(c.Acts)
	r.bytes += size
	if r.records < restoreAtOnce && r.bytes < restoreBytes {
		return nil
	}
	return r.flush(ctx)
}

// flush writes back the copies that wait, in one transaction. It needs no locks, since nothing else commits.
func (r *restorer) flush(ctx context.Context) error {
	if len(r.waiting) == 0 {
		return nil
	}
	err := r.transact(ctx, func(t *transaction) error {
		reader := r.newReader()
		t.queueBegin(reader.batch, nil)
		r.queueUpdate(reader.batch, renewRepair)
		reader.keys = r.waitingKeys()
		reader.loadAll()
		if err := t.send(reader.batch); err != nil {
			return err
		}
		r.now = t.locked.UTC()
		r.snap, r.writes, r.journal, r.cuts = reader.snap, record.Commit{}, nil, map[string]int{}
		for _, c := range r.waiting {
			if err := r.take(c); err != nil {
				return err
			}
		}
		return r.write(t)
	})
	r.waiting, r.records, r.bytes = nil, 0, 0
	if err != nil {
		return databaseError{err}
	}
	return nil
}

func (r *restorer) waitingKeys() (keys []record.Key) {
	for _, c := range r.waiting {
		keys = append(keys, c.keys()...)
		for _, it := range c.Intents {
			keys = append(keys, record.ClaimKey.Of(it.ID))
		}
	}
	return keys
}

// replaces reports whether a copy's version of a record takes the place of the one at hand, whose version is 0 if there is none.
// Within an epoch the higher version does. The first copy of a later epoch always does, because that epoch went on
// from what the witness had, and not from any commit that only this database has.
func (r *restorer) replaces(key record.Key, epoch witness.Epoch, version, atHand int) bool {
	isLaterEpoch := epoch != r.was.epoch && epoch != r.restoredIn[key] && !r.mayReadEarlierEpochs
	return version > atHand || isLaterEpoch
}

// recordTaken notes the epoch of a copy that replaces a record. The report counts each record once.
func (r *restorer) recordTaken(key record.Key, epoch witness.Epoch) {
	if _, counted := r.restoredIn[key]; !counted {
		r.count(key.Kind)
	}
	r.restoredIn[key] = epoch
}

// cutJournalFor gives up the rows that a copy of an intent or plan overrules. A copy that was
// made by a reader or a sweep may lack the row of its own version, and the one at hand then stays.
func (r *restorer) cutJournalFor(c epochCopy, id string, version, atHand int) {
	if version > atHand {
		return
	}
	from := version + 1
	if slices.ContainsFunc(c.Journal, func(e entryCopy) bool { return e.ID == id && e.Version == version }) {
		from = version
	}
	r.cuts[id] = min(from, cmp.Or(r.cuts[id], from))
	r.journal = slices.DeleteFunc(r.journal, func(e entryCopy) bool { return e.ID == id && e.Version >= from })
}

func (r *restorer) count(kind record.KeyKind) {
	switch kind {
	case record.IntentKey:
		r.report.Intents++
	case record.FamilyKey:
		r.report.Plans++
	case record.CaseKey:
		r.report.Cases++
	case record.AgentKey:
		r.report.Agents++
	default:
		r.report.Tools++
	}
}

func (r *restorer) take(c epochCopy) error {
	for _, cs := range c.Cases {
		if key := record.CaseKey.Of(cs.ID); r.replaces(key, c.epoch, caseVersion(cs), caseVersion(r.snap.Cases.Get(cs.ID))) {
			r.recordTaken(key, c.epoch)
			r.putCase(cs)
		}
	}
	for _, f := range c.Flows {
		atHand := 0
		if old := r.snap.Flows.Get(f.Tool); old != nil {
			atHand = old.Version
		}
		if key := record.FlowKey.Of(f.Tool); r.replaces(key, c.epoch, f.Version, atHand) {
			r.recordTaken(key, c.epoch)
			r.snap.Flows.Put(f)
			r.writes.Flows.Put(f)
		}
	}
	for _, a := range c.Agents {
		if key := record.AgentKey.Of(a.Name); r.replaces(key, c.epoch, a.Version, cmp.Or(r.snap.Agents.Get(a.Name), &record.Agent{}).Version) {
			r.recordTaken(key, c.epoch)
			r.snap.Agents.Put(a)
			r.writes.Agents.Put(a)
		}
	}
	r.writes.EarlyEvents.Put(c.EarlyEvents...)
	r.writes.Acts.Put(c.Acts...)
	for _, copied := range c.Intents {
		if err := r.takeIntent(c, copied); err != nil {
			return err
		}
	}
	for _, copied := range c.Plans {
		if err := r.takePlan(c, copied); err != nil {
			return err
		}
	}
	for _, e := range c.Journal {
		if r.snap.Intents.Get(e.ID) != nil || r.snap.Plans.Get(e.ID) != nil {
			r.journal = append(r.journal, e)
		}
	}
	return nil
}

// caseVersion orders the forms of a case, which stores no version. A case only ever moves on.
func caseVersion(c *record.Case) int {
	switch {
	case c == nil:
		return 0
	case c.Closed != nil:
		return math.MaxInt
	case c.Overdue:
		return 2 + c.Revision
	}
	return 1 + c.Revision
}

func (r *restorer) putCase(c *record.Case) {
	r.snap.Cases.Put(c)
	r.writes.Cases.Put(c)
}

func (r *restorer) isPruned(id string) bool {
	claim := r.snap.Claims.Get(id)
	return claim != nil && claim.FinalState != ""
}

func (r *restorer) takeIntent(from epochCopy, c intentCopy) error {
	if r.isPruned(c.ID) {
		return nil
	}
	old := r.snap.Intents.Get(c.ID)
	if old == nil && c.Origin == nil {
		r.lacksOrigins = true
		return nil
	}
	key, atHand := record.IntentKey.Of(c.ID), cmp.Or(old, &record.Intent{})
	if !r.replaces(key, from.epoch, c.Version, atHand.Version) {
		return nil
	}
	r.recordTaken(key, from.epoch)
	r.cutJournalFor(from, c.ID, c.Version, atHand.Version)
	it, err := c.record(old)
	if err != nil {
		return err
	}
	if it.Erased != nil { // Its payload may be the database's.
		it.Payload = record.ErasedPayload()
	}
	if r.transactional[it.Tool] {
		rules.Recheck(it, r.now)
	}
	r.snap.Intents.Put(it)
	r.writes.Intents.Put(it)
	r.writes.Claims.Put(&record.Claim{Claim: it.Claim()})
	if old != nil {
		released, _ := old.HeldMarks()
		for _, h := range released {
			r.writes.Marks = append(r.writes.Marks, record.MarkChange{Holder: h, Released: true})
		}
	}
	held, _ := it.HeldMarks()
	for _, h := range held {
		r.writes.Marks = append(r.writes.Marks, record.MarkChange{Holder: h})
	}
	r.writes.Spends = append(r.writes.Spends, record.SpendChanges(old, it)...)
	r.matchCases(atHand.Cases, it.Cases, it.Updated)
	return nil
}

func (r *restorer) takePlan(from epochCopy, c planCopy) error {
	if r.isPruned(c.ID) {
		return nil
	}
	old := r.snap.Plans.Get(c.ID)
	if old == nil && c.Origin == nil {
		r.lacksOrigins = true
		return nil
	}
	key, atHand := record.FamilyKey.Of(c.ID), cmp.Or(old, &record.Plan{})
	if !r.replaces(key, from.epoch, c.Version, atHand.Version) {
		return nil
	}
	r.recordTaken(key, from.epoch)
	r.cutJournalFor(from, c.ID, c.Version, atHand.Version)
	p, err := c.record(old)
	if err := cmp.Or(err, keepErased(p)); err != nil {
		return err
	}
	if c.Origin != nil {
		r.snap.Claims.Put(&record.Claim{Claim: c.Origin.claim(c.ID)})
	}
	r.snap.Plans.Put(p)
	r.writes.Plans.Put(p)
	r.writes.Claims.Put(r.snap.Claims.Get(c.ID))
	r.matchCases(atHand.Cases, p.Cases, p.Updated)
	return nil
}

// matchCases makes the open cases those that a record says it has. The witness may lack the commit that opened or closed one.
func (r *restorer) matchCases(had, has []record.Case, at time.Time) {
	for _, c := range had {
		stillOpen := slices.ContainsFunc(has, func(other record.Case) bool { return other.ID == c.ID })
		if known := r.snap.Cases.Get(c.ID); !stillOpen && (known == nil || known.Closed == nil) {
			c.Closed = &intent.Closing{At: at, Note: "its subject has moved on"}
			r.writes.Cases.Put(&c)
		}
	}
	for _, c := range has {
		if known := r.writes.Cases.Get(c.ID); known == nil || known.Closed != nil || known.Revision != c.Revision {
			r.writes.Cases.Put(&c)
		}
	}
}

// write deletes the rows of what is written back, and then writes that as if it were new.
func (r *restorer) write(t *transaction) error {
	w := &writer{Ledger: r.Ledger, batch: &pgx.Batch{}, commit: &r.writes, restores: true}
	ids := column(r.writes.Claims.All(), func(c *record.Claim) string { return c.ID })
	for _, statement := range []string{deleteOrigins, deleteIntents, deletePlans} {
		w.batch.Queue(r.sql(statement), ids)
	}
	if err := w.writeAll(); err != nil {
		return err
	}
	cut := slices.Collect(maps.Keys(r.cuts))
	w.batch.Queue(r.sql(cutJournal), cut, column(cut, func(id string) int32 { return int32(r.cuts[id]) }))
	type E = entryCopy
	w.batch.Queue(r.sql(fillJournal),
		column(r.journal, func(e E) string { return e.ID }),
		column(r.journal, func(e E) int32 { return int32(e.Version) }),
		column(r.journal, func(e E) time.Time { return e.At.time() }),
		column(r.journal, func(e E) string { return e.State }),
		column(r.journal, func(e E) []byte { return e.Notes }),
		column(r.journal, func(e E) int64 { return e.Token }))
	return t.commit(w.batch)
}
