package ledger

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/rules"
)

// A recaller is a command that has the record which it will most likely find,
// as the report of a job has the one that began it.
type recaller interface{ Recall() *rules.Intent }

// recalled are records that need not be read again, unless they have changed.
type recalled map[string]*rules.Intent

// add takes a command's record, the first time that it joins a batch.
func (r recalled) add(request *request) {
	if command, ok := request.command.(recaller); ok && request.rejoined == 0 {
		if it := command.Recall(); it != nil {
			r[it.ID] = it
		}
	}
}

func (r recalled) has(key rules.Key) bool { return key.Kind == rules.IntentKey && r[key.Name] != nil }

// confirm queues a look at the records' versions, and puts those that stand in
// the snapshot. A step that needs another rejoins the next batch, which reads it.
// The time tells a version from its namesake in a database that was restored.
func (r recalled) confirm(l *Ledger, b *pgx.Batch, snap *rules.Snapshot, confirmed func(rules.Key)) {
	if len(r) == 0 {
		return
	}
	ids := make([]string, 0, len(r))
	for id := range r {
		ids = append(ids, id)
	}
	b.Queue(l.sql.loadVersions, ids).Query(func(rows pgx.Rows) error {
		var id string
		var version int
		var updated time.Time
		_, err := pgx.ForEachRow(rows, []any{&id, &version, &updated}, func() error {
			if it := r[id]; it.Version == version && it.Updated.Equal(updated) {
				snap.Intents[id] = it
				confirmed(rules.Key{Kind: rules.IntentKey, Name: id})
			}
			return nil
		})
		return err
	})
}
