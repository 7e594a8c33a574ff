package ledger

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/rules"
)

// A recaller is a command that has records which it will most likely find,
// as the report of a job has those that began it. Either may be nil.
type recaller interface {
	Recall() (*rules.Intent, *rules.Plan)
}

// recalled are intents that need not be read again, and plans that need not be parsed again, unless they have changed.
type recalled struct {
	intents map[string]*rules.Intent
	plans   map[string]*rules.Plan
}

// add takes a command's record, the first time that it joins a batch.
func (r recalled) add(request *request) {
	if command, ok := request.command.(recaller); ok && request.rejoined == 0 {
		it, plan := command.Recall()
		if it != nil {
			r.intents[it.ID] = it
		}
		if plan != nil {
			r.plans[plan.ID] = plan
		}
	}
}

func (r recalled) has(key rules.Key) bool {
	return key.Kind == rules.IntentKey && r.intents[key.Name] != nil
}

// confirm queues a look at the records' versions, and puts those that stand in
// the snapshot. A step that needs another rejoins the next batch, which reads it.
// The time tells a version from its namesake in a database that was restored.
func (r recalled) confirm(l *Ledger, b *pgx.Batch, snap *rules.Snapshot, confirmed func(rules.Key)) {
	if len(r.intents) == 0 {
		return
	}
	ids := make([]string, 0, len(r.intents))
	for id := range r.intents {
		ids = append(ids, id)
	}
	b.Queue(l.sql.loadVersions, ids).Query(func(rows pgx.Rows) error {
		var id string
		var version int
		var updated time.Time
		_, err := pgx.ForEachRow(rows, []any{&id, &version, &updated}, func() error {
			if it := r.intents[id]; it.Version == version && it.Updated.Equal(updated) {
				snap.Intents[id] = it
				confirmed(rules.Key{Kind: rules.IntentKey, Name: id})
			}
			return nil
		})
		return err
	})
}
