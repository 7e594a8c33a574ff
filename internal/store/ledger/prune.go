package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/dedupe"
)

// A Source is a way to find what may be old enough to prune.
type Source int

// The sources. A plan is found by its steps, so OldPlans is for those that failed before their first.
const (
	OldIntents Source = iota
	OldCases
	OldPlans
)

// A Candidate may be old enough to prune. Finding one decides nothing.
type Candidate struct {
	At time.Time
	ID string
	// Bytes is about how much loading it would take.
	Bytes int
}

type pruneStatements struct {
	find    map[Source]string
	deletes []string
	cases   string
}

func newPruneStatements(in func(string) string) pruneStatements {
	const cutoff = `now() - make_interval(secs => $1::float8)`
	const size = `SELECT coalesce(sum(octet_length(raw) + octet_length(args)), 0) FROM {schema}.payloads WHERE `
	return pruneStatements{
		find: map[Source]string{
			OldIntents: in(`SELECT created_at, id, coalesce(result, 0) + (` + size + `id = root) + (` + size + `id > root || '~' AND id < root || chr(127))
				FROM (SELECT i.* FROM unnest('{succeeded,failed,duplicate}'::text[]) final, LATERAL (
					SELECT created_at, id, split_part(id, '~', 1) AS root, octet_length(result) AS result FROM {schema}.intents
					WHERE state = final AND created_at >= $2::timestamptz AND created_at < ` + cutoff + `
						AND (created_at > $2 OR id > $3::text) AND updated_at < ` + cutoff + ` AND NOT waits
					ORDER BY created_at FETCH FIRST ($4::bigint) ROWS WITH TIES) i ORDER BY created_at, id LIMIT $4) page ORDER BY created_at, id`),
			// The last loop case of each run stays for good, and would be offered on every round.
			OldCases: in(`SELECT opened_at, id, 0 FROM {schema}.cases c
				WHERE NOT open AND topic <> '' AND opened_at >= $2::timestamptz AND opened_at < ` + cutoff + ` AND (opened_at > $2 OR id > $3::text)
					AND (kind <> 'loop' OR EXISTS (SELECT FROM {schema}.cases WHERE topic = c.topic AND topic <> '' AND opened_at > c.opened_at))
				ORDER BY opened_at, id LIMIT $4::int`),
			OldPlans: in(`SELECT $2::timestamptz, id, (` + size + `id = p.id) FROM {schema}.plans p
				WHERE state = 'failed' AND version = 1 AND updated_at < ` + cutoff + ` AND id > $3::text ORDER BY id LIMIT $4::int`),
		},
		deletes: []string{
			in(`DELETE FROM {schema}.intents WHERE id = ANY($1::text[])`),
			in(`DELETE FROM {schema}.plans WHERE id = ANY($1::text[])`),
			in(`DELETE FROM {schema}.payloads WHERE id = ANY($1::text[])`),
			in(`DELETE FROM {schema}.journal WHERE id = ANY($1::text[])`),
			in(`DELETE FROM {schema}.cases WHERE subject = ANY($1::text[]) AND topic = ''`),
		},
		cases: in(`DELETE FROM {schema}.cases WHERE id = ANY($1::text[])`),
	}
}

// Candidates finds, in order, those past another that have been at rest for this long.
func (l *Ledger) Candidates(ctx context.Context, source Source, age time.Duration, past Candidate, most int) (found []Candidate, err error) {
	reads := pinned()
	reads.Queue(l.sql.prune.find[source], age.Seconds(), past.At, past.ID, most).Query(func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Candidate])
		return err
	})
	err = l.send(ctx, reads)
	return found, err
}

func (w *writes) queuePruned(l *Ledger, b *pgx.Batch) {
	if len(w.pruned) > 0 {
		l.claims.SetFinalStates(b, w.pruned)
		ids := column(w.pruned, func(c dedupe.Claim) string { return c.ID })
		for _, statement := range l.sql.prune.deletes {
			b.Queue(statement, ids)
		}
	}
	if len(w.prunedCases) > 0 {
		b.Queue(l.sql.prune.cases, w.prunedCases)
	}
}
