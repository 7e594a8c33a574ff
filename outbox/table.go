// Package outbox sends a message if and only if the transaction that wrote it
// commits. A [Table] stores messages, and a [Relay] delivers them at least once.
//
// Order is kept while nothing fails, and is not promised: a message that is
// tried again may be overtaken.
//
// It owns the outbox table, which the package migrations creates. It keeps no
// session state, so it works behind a pooler in transaction mode.
package outbox

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/klauspost/compress/s2"
)

// toJetStream is the destination that needs no name.
const toJetStream = ""

// writerLease is how long sweeps leave a queued row to its writer's relay, and
// so how late the row goes if that writer dies after its commit.
const writerLease = 3 * time.Second

// A Message is one row of the outbox.
type Message struct {
	// ID is the same at every delivery. A zero ID gets a UUIDv7 when written.
	// Writing an ID that still waits for the same destination adds nothing.
	ID uuid.UUID
	// Destination says which relays deliver it. The empty one is JetStream.
	Destination string
	Subject     string
	Header      map[string]string
	Body        []byte
}

func (m *Message) size() int {
	size := len(m.Subject) + len(m.Body)
	for name, value := range m.Header {
		size += len(name) + len(value)
	}
	return size
}

// A Table is the outbox of one schema. Make one with [New].
type Table struct {
	insert, peek, claimForJetStream, claimForOthers, postpone, remove, adopt, waiting, discard string
}

// Queue adds to b one statement that writes all the messages, or none if there
// are no messages, and fills in their zero IDs in place.
//
// The caller should pass them to [Relay.Committed] right after its commit,
// because sweeps leave those for JetStream alone for 3 s.
func (t Table) Queue(b *pgx.Batch, msgs []Message) {
	n := len(msgs)
	if n == 0 {
		return
	}
	ids := make([]pgtype.UUID, n)
	destinations, subjects := make([]string, n), make([]string, n)
	headers, bodies, packed := make([][]byte, n), make([][]byte, n), make([]bool, n)
	for i := range msgs {
		m := &msgs[i]
		if m.ID == uuid.Nil {
			m.ID = uuid.Must(uuid.NewV7()) // crypto/rand never returns an error
		}
		ids[i], destinations[i], subjects[i] = key(m.ID), m.Destination, m.Subject
		bodies[i], packed[i] = pack(m.Body)
		if len(m.Header) > 0 {
			headers[i], _ = json.Marshal(m.Header) // a map of strings always encodes
		}
	}
	b.Queue(t.insert, ids, destinations, subjects, headers, bodies, packed, writerLease.Seconds())
}

// key is an id in the form that pgx can send in every query mode.
func key(id uuid.UUID) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: true} }

// queryTimeout frees a relay from a connection that has gone silent.
const queryTimeout = 10 * time.Second

// relaySettings begins each of a relay's transactions. The table is usually empty, so the plans that PostgreSQL
// would cache read all of it, which is ruinous once an outage has filled it. Only an index is left to choose.
const relaySettings = `
	SELECT set_config('jit', 'off', true), set_config('enable_seqscan', 'off', true),
	       set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true),
	       set_config('synchronous_commit', CASE WHEN $1 THEN coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on') ELSE 'off' END, true)`

// A durability says whether a relay's commit waits for the disk, and for a synchronous standby.
type durability bool

const (
	// lazily is for a commit whose loss only sends a message again.
	lazily durability = false
	// durably is for a claim. A row can be seen before the standby has it, and the claim's own wait makes up for that.
	durably durability = true
)

// New returns the outbox in a schema, whose name it quotes.
func New(schema string) Table {
	table := pgx.Identifier{schema, "outbox"}.Sanitize()
	// Given "id = ANY", a planner that expects no rows walks the whole
	// destination. This looks each id up. A row that another relay changes at
	// that moment may be missed, and is then that relay's to settle.
	listed := `ctid = ANY (ARRAY(
		SELECT (SELECT ctid FROM ` + table + ` WHERE destination = $1 AND id = wanted) FROM unnest($2::uuid[]) wanted))`

	// byDueTime finds a destination's due rows that have been tried, or those that have not. Its words are those of the index.
	byDueTime := func(destination string) string {
		return table + ` WHERE destination || '' = ` + destination + ` AND destination || '' <> ''
			AND (tries > 0) = retried AND due_at <= statement_timestamp() ORDER BY due_at, id`
	}
	const size = `octet_length(body) + coalesce(octet_length(header), 0) AS size`
	// claim leases the rows that a query finds, as far as their sizes allow. The first is taken whatever its size.
	claim := func(due string) string {
		return `
			WITH due AS MATERIALIZED (` + due + `
			), summed AS (
				SELECT ctid, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before FROM due
			)
			UPDATE ` + table + ` SET due_at = statement_timestamp() + make_interval(secs => $5::float8)
			WHERE ctid = ANY (ARRAY(SELECT ctid FROM summed WHERE before < $4))
			RETURNING id, subject, header, body, packed, tries, due_at`
	}

	return Table{
		insert: `
			INSERT INTO ` + table + ` (id, destination, subject, header, body, packed, due_at)
			SELECT id, destination, subject, header, coalesce(body, ''), packed,
			       statement_timestamp() + make_interval(secs => CASE destination WHEN '' THEN $7::float8 ELSE 0 END)
			FROM unnest($1::uuid[], $2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::boolean[]) m (id, destination, subject, header, body, packed)
			ON CONFLICT DO NOTHING`,

		peek: `
			SELECT wanted FROM unnest($1::text[]) wanted WHERE CASE wanted
				WHEN '' THEN (SELECT true FROM ` + table + ` WHERE destination = '' AND due_at <= statement_timestamp() ORDER BY id LIMIT 1)
				ELSE (SELECT true FROM unnest('{f,t}'::boolean[]) retried, LATERAL (SELECT FROM ` + byDueTime("wanted") + ` LIMIT 1) due LIMIT 1) END`,

		// No row for JetStream waits more than a few seconds, so few are passed over.
		// Ids commit out of order, so every claim starts from the first row.
		claimForJetStream: claim(`
			SELECT ctid, ` + size + ` FROM ` + table + `
			WHERE destination = $1 AND due_at <= statement_timestamp() AND (tries = 0 OR NOT $2::boolean)
			ORDER BY id LIMIT $3 FOR UPDATE SKIP LOCKED`),

		// Any number of other rows may wait for minutes, so those are found by their due time.
		claimForOthers: claim(`
			SELECT first.ctid, first.size FROM unnest(ARRAY[false, nullif(NOT $2::boolean, false)]) retried, LATERAL (
				SELECT ctid, id, ` + size + ` FROM ` + byDueTime("$1") + ` LIMIT $3 FOR UPDATE SKIP LOCKED) first
			ORDER BY first.id LIMIT $3`),

		// The end of the lease tells this claim from a later one by another
		// relay. Subscripts leave the planner no join to get wrong.
		postpone: `
			UPDATE ` + table + `
			SET tries = ($4::integer[])[array_position($2::uuid[], id)],
			    due_at = statement_timestamp() + make_interval(secs => ($5::float8[])[array_position($2::uuid[], id)])
			WHERE due_at = $3 AND ` + listed,

		remove: `DELETE FROM ` + table + ` WHERE ` + listed,

		waiting: `
			SELECT destination, id, subject, header, body, packed FROM (
				SELECT *, sum(octet_length(body)) OVER (ORDER BY destination, id) - octet_length(body) AS before FROM (
					SELECT * FROM ` + table + ` WHERE (destination, id) > ($1::text, $2::uuid) ORDER BY destination, id LIMIT $3) page
			) summed WHERE before < $4 ORDER BY destination, id`,

		discard: `DELETE FROM ` + table + ` WHERE destination = $1 AND id = $2`,

		// A row keeps its tries and its due time. The relay may have that id already, if it was written for both destinations.
		// It skips from one destination to the next, and reads no row that has a relay.
		adopt: `
			WITH RECURSIVE present (name) AS (
				SELECT '' COLLATE "C"
				UNION ALL
				SELECT (SELECT destination FROM ` + table + ` WHERE destination > name ORDER BY destination LIMIT 1) FROM present WHERE name IS NOT NULL
			), stray AS (
				DELETE FROM ` + table + ` WHERE ctid = ANY (ARRAY(
					SELECT found.ctid FROM present, LATERAL (
						SELECT ctid FROM ` + table + ` WHERE destination = name AND subject = ANY ($2::text[]) FOR UPDATE SKIP LOCKED) found
					WHERE name > '' AND name <> ALL ($1::text[]) LIMIT $4))
				RETURNING *
			), adopted AS (
				INSERT INTO ` + table + ` (id, destination, subject, header, body, packed, due_at, tries)
				SELECT id, ($3::text[])[array_position($2::text[], subject)], subject, header, body, packed, due_at, tries FROM stray
				ON CONFLICT DO NOTHING
			)
			SELECT count(*) FROM stray`,
	}
}

// run makes one statement a transaction of one round trip, under the relay's
// settings. It calls scan, if given, for each row.
func run(ctx context.Context, pool *pgxpool.Pool, commit durability, scan func(pgx.Rows) error, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var b pgx.Batch
	b.Queue(relaySettings, bool(commit))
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

// A row lives for a moment, yet all of it is logged, and most of a small
// CloudEvent is the same each time. So one is stored compressed against these
// words. They are part of the stored form, and never change.
const commonWords = `{"specversion":"1.0","id":"","source":"/semel/semel","type":"semel.intent.succeeded","subject":"",` +
	`"time":"","datacontenttype":"application/json","traceparent":"00-","data":{"id":"","agent":"","tool":"","run":"","reason":"",` +
	`"state":"succeeded","attempts":1,"result":{"id":"","status":""},"reference":"","next":"use_result",` +
	`"advice":"This is done; use the result. Do not send it again, unless a second effect is meant: then name this id in repeat_of.",` +
	`"version":2,"created_at":"","updated_at":""}}`

// mostPacked is about the size from which PostgreSQL compresses a row by itself.
const mostPacked = 2000

var dictionary = sync.OnceValue(func() *s2.Dict { return s2.MakeDictManual([]byte(commonWords), 0) })

// pack gives the stored form of a body, and says whether that is compressed.
func pack(body []byte) (stored []byte, packed bool) {
	if len(body) > mostPacked || !bytes.HasPrefix(body, []byte(`{"specversion"`)) {
		return body, false
	}
	return dictionary().Encode(nil, body), true
}

func unpack(stored []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(stored); err != nil || size > mostPacked {
		return nil, s2.ErrCorrupt
	}
	return dictionary().Decode(nil, stored)
}
