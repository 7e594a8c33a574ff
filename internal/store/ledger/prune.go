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

const (
	pruneCutoff   = `now() - make_interval(secs => $1::float8)`
	payloadSize   = `SELECT coalesce(sum(octet_length(raw) + octet_length(args)), 0) FROM {schema}.payloads WHERE `
	deleteIntents = `DELETE FROM {schema}.intents WHERE id = ANY($1::text[])`
	deletePlans   = `DELETE FROM {schema}.plans WHERE id = ANY($1::text[])`
	deleteCases   = `DELETE FROM {schema}.cases WHERE id = ANY($1::text[])`
)

var selectCandidates = map[Source]string{
	OldIntents: `SELECT created_at, id, coalesce(result, 0) + (` + payloadSize + `id = root) + (` + payloadSize + `id > root || '~' AND id < root || chr(127))
		FROM (SELECT i.* FROM unnest('{succeeded,failed,duplicate}'::text[]) final, LATERAL (
			SELECT created_at, id, split_part(id, '~', 1) AS root, octet_length(result) AS result FROM {schema}.intents
			WHERE state = final AND created_at >= $2::timestamptz AND created_at < ` + pruneCutoff + `
				AND (created_at > $2 OR id > $3::text) AND updated_at < ` + pruneCutoff + ` AND NOT waits
			ORDER BY created_at FETCH FIRST ($4::bigint) ROWS WITH TIES) i ORDER BY created_at, id LIMIT $4) page ORDER BY created_at, id`,
	// The last loop case of each run stays for good, and would be offered on every round.
	OldCases: `SELECT opened_at, id, 0 FROM {schema}.cases c
		WHERE NOT open AND topic <> '' AND opened_at >= $2::timestamptz AND opened_at < ` + pruneCutoff + ` AND (opened_at > $2 OR id > $3::text)
			AND (kind <> 'loop' OR EXISTS (SELECT FROM {schema}.cases WHERE topic = c.topic AND topic <> '' AND opened_at > c.opened_at))
		ORDER BY opened_at, id LIMIT $4::int`,
	OldPlans: `SELECT $2::timestamptz, id, (` + payloadSize + `id = p.id) FROM {schema}.plans p
		WHERE state = 'failed' AND version = 1 AND updated_at < ` + pruneCutoff + ` AND id > $3::text ORDER BY id LIMIT $4::int`,
}

// deleteByID removes all that belongs to some intents and plans, but for their claims.
var deleteByID = []string{
	deleteIntents,
	deletePlans,
	`DELETE FROM {schema}.payloads WHERE id = ANY($1::text[])`,
	`DELETE FROM {schema}.journal WHERE id = ANY($1::text[])`,
	`DELETE FROM {schema}.cases WHERE subject = ANY($1::text[]) AND topic = ''`,
}

// Candidates finds, in order, those past another that have been at rest for this long.
func (l *Ledger) Candidates(ctx context.Context, source Source, age time.Duration, past Candidate, most int) (found []Candidate, err error) {
	reads := newPinnedBatch()
	reads.Queue(l.sql(selectCandidates[source]), age.Seconds(), past.At, past.ID, most).Query(collectInto(&found, pgx.RowToStructByPos[Candidate]))
	err = l.send(ctx, reads)
	return found, err
}

func (w *writer) deletePruned() {
	if pruned := w.commit.Pruned; len(pruned) > 0 {
		w.claims.SetFinalStates(w.batch, pruned)
		ids := column(pruned, func(c dedupe.Claim) string { return c.ID })
		for _, statement := range deleteByID {
			w.batch.Queue(w.sql(statement), ids)
		}
	}
	if cases := w.commit.PrunedCases; len(cases) > 0 {
		w.batch.Queue(w.sql(deleteCases), cases)
	}
}
