package ledger

import (
	"bytes"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// Each step of a plan is judged with the whole family at hand. So that a step of a long plan reads no more than one
// of a short plan, an executor keeps the families that it has read, and next time reads only what the journal says has changed.
//
// It keeps only what it has read, and never what it has written, so a commit that fails leaves nothing behind.

const (
	// maxKeptBytes bounds the families that an executor keeps. A family that is larger is read whole each time.
	maxKeptBytes = 16 << 20
	// recordBytes is about what a record takes in memory, apart from its payload and result.
	recordBytes = 4 << 10

	// planStamp changes with whatever can change a family behind the journal's back: pruning, erasure, a
	// restore, a failover and a repair. It is NULL unless the ledger is open.
	planStamp = `(SELECT concat_ws(' ', plans.xmin, pg_postmaster_start_time(), epoch) FROM {schema}.incarnation WHERE only_row AND state = 'open')`

	// Every transaction that is older than the snapshot's xmin has ended, so the statement after this one sees what it wrote.
	selectPlans = `SELECT i.id, i.agent, i.state, i.version, i.created_at, i.updated_at, i.facts,
			coalesce(i.stamp, ''), pg_snapshot_xmin(pg_current_snapshot())::text,
			CASE WHEN i.stamp = kept.stamp THEN NULL ELSE (SELECT raw FROM {schema}.payloads WHERE id = i.id) END
		FROM unnest($1::text[], $2::text[]) kept (root, stamp),
			LATERAL (SELECT *, ` + planStamp + ` AS stamp FROM {schema}.plans WHERE id = kept.root OFFSET 0) i`

	// What derives from an id begins with it and "~", the last character before DEL.
	selectFamilies = `SELECT ` + IntentColumns + ` FROM unnest($1::text[], $2::text[], $3::text[]) kept (root, stamp, since),
		LATERAL (SELECT kept.stamp <> '' AND coalesce(kept.stamp = (SELECT ` + planStamp + ` FROM {schema}.plans WHERE id = kept.root), false) AS stands OFFSET 0) s,
		LATERAL (
			SELECT * FROM {schema}.intents WHERE NOT s.stands AND id > kept.root || '~' AND id < kept.root || chr(127)
			UNION ALL
			SELECT changed.* FROM (
				SELECT DISTINCT id || '' AS id FROM {schema}.journal
				WHERE s.stands AND strpos(id, '~') > 0 AND split_part(id, '~', 1) = kept.root AND xact >= kept.since::xid8
			) entry, LATERAL (SELECT * FROM {schema}.intents WHERE id = entry.id LIMIT 1) changed
			OFFSET 0) i` + withPayload
)

// A keptFamily is a plan's family as it was read. It never changes once it is kept.
type keptFamily struct {
	stamp string
	// since is the oldest transaction whose writes it may lack.
	since   string
	plan    *record.Plan
	intents []*record.Intent
	bytes   int
}

// keptFamilies has the families by their plans' ids. The zero value is empty.
type keptFamilies struct {
	mu     sync.Mutex
	byPlan map[string]keptFamily
	bytes  int
}

func (k *keptFamilies) get(id string) keptFamily {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.byPlan[id]
}

// replace forgets a plan's family, and keeps the given one if that has a stamp and fits. Others make room for it at random.
func (k *keptFamilies) replace(id string, family keptFamily) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.forget(id)
	if family.stamp == "" || family.bytes > maxKeptBytes {
		return
	}
	for other := range k.byPlan {
		if k.bytes+family.bytes <= maxKeptBytes {
			break
		}
		k.forget(other)
	}
	if k.byPlan == nil {
		k.byPlan = map[string]keptFamily{}
	}
	k.byPlan[id] = family
	k.bytes += family.bytes
}

func (k *keptFamilies) forget(id string) {
	k.bytes -= k.byPlan[id].bytes
	delete(k.byPlan, id)
}

// loadFamilies loads the plans of the family keys, and the intents that derive from their ids.
func (r *reader) loadFamilies() {
	roots := r.named(record.FamilyKey)
	if len(roots) == 0 {
		return
	}
	kept, read := make(map[string]keptFamily, len(roots)), map[string]keptFamily{}
	for _, root := range roots {
		kept[root] = r.families.get(root)
	}
	stamps := column(roots, func(root string) string { return kept[root].stamp })
	since := column(roots, func(root string) *string {
		if family := kept[root]; family.stamp != "" {
			return &family.since
		}
		return nil
	})
	r.batch.Queue(r.sql(selectPlans), roots, stamps).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			family, err := r.scanPlan(rows, kept)
			if err != nil {
				return err
			}
			read[family.plan.ID] = family
		}
		return rows.Err()
	})
	r.batch.Queue(r.sql(selectFamilies), roots, stamps, since).Query(func(rows pgx.Rows) error {
		intents, err := pgx.CollectRows(rows, ScanIntent)
		if err != nil {
			return err
		}
		r.snap.Intents.Put(intents...)
		r.keepFamilies(roots, read)
		return nil
	})
}

// scanPlan puts a plan into the snapshot, and with it the kept intents of its family if those still stand.
func (r *reader) scanPlan(row pgx.CollectableRow, kept map[string]keptFamily) (keptFamily, error) {
	p := &record.Plan{}
	family := keptFamily{plan: p}
	var facts []byte
	if err := row.Scan(&p.ID, &p.Agent, &p.State, &p.Version, &p.Created, &p.Updated, &facts, &family.stamp, &family.since, &p.Raw); err != nil {
		return family, err
	}
	p.Created, p.Updated = p.Created.UTC(), p.Updated.UTC()
	earlier, expected := kept[p.ID], r.expected.Plans.Get(p.ID)
	switch {
	case family.stamp != "" && family.stamp == earlier.stamp:
		p.Raw, p.Spec = earlier.plan.Raw, earlier.plan.Spec
		r.snap.Intents.Put(column(earlier.intents, withOwnArgs)...)
	case expected != nil && bytes.Equal(expected.Raw, p.Raw):
		p.Spec = expected.Spec // This spares parsing it again.
	default:
		if err := p.ParseSpec(); err != nil {
			return family, badRecord(p.ID, err)
		}
	}
	r.snap.Plans.Put(p)
	return family, badRecord(p.ID, p.Unpack(facts))
}

// keepFamilies keeps the families that have just been read.
func (r *reader) keepFamilies(roots []string, read map[string]keptFamily) {
	for _, it := range r.snap.Intents.All() {
		root := intent.Root(it.ID)
		if family, isStep := read[root]; isStep {
			family.intents = append(family.intents, withOwnArgs(it))
			family.bytes += recordBytes + len(it.Raw) + len(it.Args.Raw()) + len(it.Reason) + len(it.Result)
			read[root] = family
		}
	}
	for _, root := range roots {
		family := read[root]
		if family.plan == nil || family.plan.Erased != nil {
			family = keptFamily{}
		} else {
			family.bytes += recordBytes + 2*len(family.plan.Raw)
		}
		r.families.replace(root, family)
	}
}

// withOwnArgs keeps a step from decoding the arguments of a kept intent, which could then take many times their size.
func withOwnArgs(it *record.Intent) *record.Intent {
	const small = 128
	if len(it.Args.Raw()) <= small {
		return it
	}
	copied := *it
	copied.Args = intent.NewArgs(it.Args.Raw())
	return &copied
}
