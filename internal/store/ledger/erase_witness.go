package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/witness"
)

const (
	selectPrunedFamily = `SELECT id, final_state, summary, statement_timestamp() FROM {schema}.dedupe
		WHERE (id = $1 OR id > $1 || '~' AND id < $1 || chr(127)) AND final_state IS NOT NULL`
	selectErasedActs       = `SELECT id FROM {schema}.audit WHERE id = ANY($1::text[]) AND note = '` + record.ErasedText + `'`
	selectErasedReferences = `SELECT tool || E'\n' || reference FROM {schema}.intents WHERE reference = ANY($1::text[]) AND reference <> '' AND ` + hasAnyTag
)

// EraseWitness rewrites the copies from a place on, until about a time. It returns the place to go on from, or 0 at the end.
func (e *Eraser) EraseWitness(ctx context.Context, from uint64, until time.Time) (next uint64, err error) {
	rewrite := &witness.Rewrite{From: from, Until: until, DryRun: e.Report.DryRun,
		Change: func(bodies [][]byte) ([][]byte, error) { return e.eraseCopies(ctx, bodies) }}
	err = e.ledger.config.Witness.Run(ctx, rewrite)
	e.Report.Copies += rewrite.Changed
	if rewrite.Unfinished > 0 {
		e.Leave("the witness", "it has the first parts of a large copy, which cannot be searched yet; erase again in a minute")
	}
	return rewrite.From, err
}

// A copyEraser has what the database says of the records in one page of copies.
type copyEraser struct {
	*Eraser
	fates map[string]fate
	// acts have had their notes erased, and references are the names of the [record.ReferenceKey]s of erased intents.
	acts, references []string
}

func (e *Eraser) eraseCopies(ctx context.Context, bodies [][]byte) (changed [][]byte, err error) {
	copies := make([]*commitCopy, len(bodies))
	for i, body := range bodies {
		// A field that this version does not know would be lost in the rewriting, and may hold the value.
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&copies[i]); err != nil {
			return nil, fmt.Errorf("a copy is unreadable, or a newer executor wrote it: %w", err)
		}
	}
	page := &copyEraser{Eraser: e}
	if err := page.load(ctx, copies); err != nil {
		return nil, err
	}
	changed = make([][]byte, len(bodies))
	for i, c := range copies {
		before := page.encode(c)
		if err := page.erase(c); err != nil {
			return nil, err
		}
		if after := page.encode(c); !bytes.Equal(before, after) {
			changed[i] = after
		}
	}
	return changed, nil
}

func (*copyEraser) encode(value any) []byte {
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return encoded
}

func (e *copyEraser) load(ctx context.Context, copies []*commitCopy) (err error) {
	var ids, mentioning, acts, references []string
	for _, c := range copies {
		c.eachOwner(func(id string, texts ...[]byte) {
			ids = append(ids, id)
			if e.mentions(texts...) {
				mentioning = append(mentioning, id)
			}
		})
		ids = append(ids, column(c.Cases, func(cs *record.Case) string { return record.QuotedID(&cs.Case) })...)
		acts = append(acts, column(c.Acts, func(a *record.Act) string { return a.ID })...)
		references = append(references, column(c.EarlyEvents, func(early *record.EarlyEvent) string { return early.Reference })...)
	}
	l, reads := e.ledger, newPinnedBatch()
	reads.Queue(l.sql(selectErasedActs), acts).Query(collectInto(&e.acts, pgx.RowTo[string]))
	reads.Queue(l.sql(selectErasedReferences), references).Query(collectInto(&e.references, pgx.RowTo[string]))
	if err := l.send(ctx, reads); err != nil {
		return err
	}
	if e.fates, err = l.readFates(ctx, ids); err != nil {
		return err
	}
	for _, id := range mentioning {
		switch f := e.fates[id]; {
		case !f.isTaken:
			e.Leave(id, "the database has lost it, and the witness keeps it until its copies expire")
		case f.isPruned && f.Erased == nil:
			err = cmp.Or(err, e.tagPruned(ctx, intent.Root(id)))
		}
	}
	return err
}

// eachOwner visits the parts of a copy that belong to an intent or plan, with their texts.
func (c *commitCopy) eachOwner(visit func(id string, texts ...[]byte)) {
	for _, it := range c.Intents {
		origin := cmp.Or(it.Origin, &originCopy{})
		visit(it.ID, origin.Raw, origin.Args, origin.Reason, it.Result, it.Facts)
	}
	for _, p := range c.Plans {
		visit(p.ID, cmp.Or(p.Origin, &originCopy{}).Raw, p.Facts)
	}
	for _, entry := range c.Journal {
		visit(entry.ID, entry.Notes)
	}
	for _, cs := range c.Cases {
		if cs.Topic == "" {
			visit(cs.Subject, []byte(cs.Summary), []byte(cmp.Or(cs.Closed, &intent.Closing{}).Note))
		}
	}
}

// tagPruned records the erasure of a pruned family that mentions the value, so that its other copies go too.
// No tool is asked whether it is about the value, since its data was due to go anyway.
func (e *copyEraser) tagPruned(ctx context.Context, root string) error {
	l := e.ledger
	var claim record.Claim
	var now time.Time
	var tagged []dedupe.Claim
	rows, _ := l.config.Pool.Query(ctx, l.sql(selectPrunedFamily), root) // The rows carry the error.
	_, err := pgx.ForEachRow(rows, []any{&claim.ID, &claim.FinalState, &claim.Summary, &now}, func() error {
		summary := claim.ReadSummary()
		summary.Erased = &record.Erased{At: now.UTC(), Tag: e.tag}
		e.fates[claim.ID] = fate{isTaken: true, isPruned: true, state: claim.FinalState, Summary: summary}
		tagged = append(tagged, record.PrunedClaim(claim.ID, claim.FinalState, summary))
		return nil
	})
	if err != nil || e.Report.DryRun {
		return err
	}
	if err := e.sendNotice(ctx, erasureNotice{Families: []string{root}}); err != nil {
		return err
	}
	writes := &pgx.Batch{}
	l.claims.SetFinalStates(writes, tagged)
	return l.send(ctx, writes)
}

// erase changes only what is erased. So the copy still stands for its commit, and for all its other records.
func (e *copyEraser) erase(c *commitCopy) error {
	for i := range c.Intents {
		if err := c.Intents[i].erase(e.fates[c.Intents[i].ID]); err != nil {
			return err
		}
	}
	for i := range c.Plans {
		if err := c.Plans[i].erase(e.fates[c.Plans[i].ID]); err != nil {
			return err
		}
	}
	for i, entry := range c.Journal {
		if len(entry.Notes) > 0 && e.fates[entry.ID].Erased.Covers(entry.At.time()) {
			c.Journal[i].Notes = eraseNotes(entry.Notes)
		}
	}
	eraseWhere(e, c.Cases, (*record.Case).Erase, func(cs *record.Case, mentions bool) bool {
		return cs.Topic != "" && mentions || e.fates[record.QuotedID(&cs.Case)].Erased.Covers(cs.OpenedAt)
	})
	eraseWhere(e, c.Flows, eraseFlow, func(_ *record.Flow, mentions bool) bool { return mentions })
	eraseWhere(e, c.Agents, eraseAgent, func(_ *record.Agent, mentions bool) bool { return mentions })
	eraseWhere(e, c.EarlyEvents, (*record.EarlyEvent).Erase, func(early *record.EarlyEvent, mentions bool) bool {
		return mentions || e.mentions(early.Result) || slices.Contains(e.references, early.Key().Name)
	})
	eraseWhere(e, c.Acts, func(a *record.Act) { a.Note = record.ErasedText }, func(a *record.Act, _ bool) bool {
		return e.mentions([]byte(a.Note)) || slices.Contains(e.acts, a.ID)
	})
	return nil
}

func eraseWhere[Record any](e *copyEraser, records []*Record, erase func(*Record), picks func(r *Record, mentions bool) bool) {
	for _, r := range records {
		if picks(r, e.mentions(e.encode(r))) {
			erase(r)
		}
	}
}

// erase also gives an unfinished version the state in which the intent ended. A later copy
// takes its place in a repair. If the witness lacks that one, an intent with no arguments must still never run.
func (c *intentCopy) erase(f fate) error {
	if !f.Erased.Covers(c.Updated.time()) {
		return nil
	}
	it, err := c.record(&record.Intent{})
	if err != nil || it.Erased.Covers(f.Erased.At) {
		return err
	}
	if !it.State.Final() {
		it.State, it.SameAs, it.Error = intent.State(f.state), f.SameAs, nil
		if it.State == intent.Failed {
			it.Error = &intent.Failure{Code: cmp.Or(f.Code, intent.CodeNotHappened)}
		}
	}
	it.ClearTimers()
	it.Cases, it.Watch = nil, record.Watch{}
	it.Erase(*f.Erased)
	var erased commitCopy
	err = erased.addIntent(it, c.Origin != nil)
	*c = erased.Intents[0]
	return err
}

func (c *planCopy) erase(f fate) error {
	if !f.Erased.Covers(c.Updated.time()) {
		return nil
	}
	p, err := c.record(&record.Plan{})
	if err != nil || p.Erased.Covers(f.Erased.At) {
		return err
	}
	if c.Origin != nil {
		if err := p.ParseSpec(); err != nil {
			return badRecord(c.ID, err)
		}
	}
	if !p.State.Final() {
		c.State = intent.PlanState(f.state)
	}
	p.Cases = nil
	p.Erase(*f.Erased)
	if c.Origin != nil {
		c.Origin.Raw = p.Raw
	}
	c.Facts, err = p.Pack()
	return badRecord(c.ID, err)
}

// keepErased empties a payload that was taken from the database, if the plan's copy is erased.
func keepErased(p *record.Plan) error {
	if p.Erased == nil {
		return nil
	}
	err := p.ParseSpec()
	p.Erase(*p.Erased)
	return badRecord(p.ID, err)
}
