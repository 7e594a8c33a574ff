package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// queryTimeout frees a relay from a connection that has gone silent.
const queryTimeout = 10 * time.Second

// relaySettings begins each of a relay's transactions.
//
// Losing one of their commits only sends a message again, so none waits for
// the disk. And the table is usually empty, so the plans that PostgreSQL would
// cache read all of it, which is ruinous once an outage has filled it. Only
// the primary key is left to choose.
const relaySettings = `
	SELECT set_config('synchronous_commit', 'off', true), set_config('jit', 'off', true),
	       set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	       set_config('enable_sort', 'off', true)`

func statements(table string) Table {
	// Given "id = ANY", a planner that expects no rows walks the whole
	// destination. This looks each id up. A row that another relay changes at
	// that moment may be missed, and is then that relay's to settle.
	listed := `ctid = ANY (ARRAY(
		SELECT (SELECT ctid FROM ` + table + ` WHERE destination = $1 AND id = wanted) FROM unnest($2::uuid[]) wanted))`

	return Table{
		insert: `
			INSERT INTO ` + table + ` (id, destination, subject, header, body, packed, due_at)
			SELECT id, destination, subject, header, coalesce(body, ''), packed,
			       statement_timestamp() + make_interval(secs => CASE destination WHEN '' THEN $7::float8 ELSE 0 END)
			FROM unnest($1::uuid[], $2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::boolean[]) m (id, destination, subject, header, body, packed)
			ON CONFLICT DO NOTHING`,

		peek: `
			SELECT wanted FROM unnest($1::text[]) wanted, LATERAL (
				SELECT FROM ` + table + ` WHERE destination = wanted AND due_at <= statement_timestamp() ORDER BY id LIMIT 1) due`,

		// Ids commit out of order, so every claim starts from the first row.
		// That row is taken whatever its size.
		claim: `
			WITH due AS MATERIALIZED (
				SELECT ctid, octet_length(body) + coalesce(octet_length(header), 0) AS size
				FROM ` + table + `
				WHERE destination = $1 AND due_at <= statement_timestamp() AND (tries = 0 OR NOT $2::boolean)
				ORDER BY id LIMIT $3 FOR UPDATE SKIP LOCKED
			), summed AS (
				SELECT ctid, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before FROM due
			)
			UPDATE ` + table + ` SET due_at = statement_timestamp() + make_interval(secs => $5::float8)
			WHERE ctid = ANY (ARRAY(SELECT ctid FROM summed WHERE before < $4))
			RETURNING id, subject, header, body, packed, tries, due_at`,

		// The end of the lease tells this claim from a later one by another
		// relay. Subscripts leave the planner no join to get wrong.
		postpone: `
			UPDATE ` + table + `
			SET tries = ($4::integer[])[array_position($2::uuid[], id)],
			    due_at = statement_timestamp() + make_interval(secs => ($5::float8[])[array_position($2::uuid[], id)])
			WHERE due_at = $3 AND ` + listed,

		remove: `DELETE FROM ` + table + ` WHERE ` + listed,
	}
}

// run makes one statement a transaction of one round trip, under the relay's
// settings. It calls scan, if given, for each row.
func run(ctx context.Context, pool *pgxpool.Pool, scan func(pgx.Rows) error, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var b pgx.Batch
	b.Queue(relaySettings)
	statement := b.Queue(sql, args...)
	if scan != nil {
		statement.Query(func(rows pgx.Rows) error {
			for rows.Next() {
				if err := scan(rows); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	}
	return pool.SendBatch(ctx, &b).Close()
}
