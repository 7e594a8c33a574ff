// Package outbox sends a message if and only if the transaction that wrote it
// commits. A [Table] stores messages, and a [Relay] delivers them at least once.
//
// Order is kept while nothing fails, and is not promised: a message that is
// tried again may be overtaken.
//
// It owns the outbox table, which the package migrations creates, and imports
// nothing of Semel. It keeps no session state, so it works behind a pooler in
// transaction mode.
package outbox

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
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
	insert, peek, claim, postpone, remove string
}

// New returns the outbox in a schema, whose name it quotes.
func New(schema string) Table { return statements(pgx.Identifier{schema, "outbox"}.Sanitize()) }

// Write adds messages in the caller's transaction. They are due as soon as it
// commits, and go with some relay's next sweep, within about a second. It
// refuses a subject or a header's name that JetStream could never take.
func (t Table) Write(ctx context.Context, tx pgx.Tx, msgs ...Message) error {
	if len(msgs) == 0 {
		return nil
	}
	for i := range msgs {
		if msgs[i].Destination != toJetStream {
			continue
		}
		if err := checkPublishable(&msgs[i]); err != nil {
			return fmt.Errorf("writing to the outbox: %w", err)
		}
	}
	// The copy keeps a slice that is written twice from repeating its ids.
	if _, err := tx.Exec(ctx, t.insert, columns(slices.Clone(msgs), 0)...); err != nil {
		return fmt.Errorf("writing to the outbox: %w", err)
	}
	return nil
}

// Queue adds to b one statement that writes all the messages, or none if there
// are no messages, and fills in their zero IDs in place.
//
// The caller should pass them to [Relay.Committed] right after its commit,
// because sweeps leave those for JetStream alone for 3 s.
func (t Table) Queue(b *pgx.Batch, msgs []Message) {
	if len(msgs) > 0 {
		b.Queue(t.insert, columns(msgs, writerLease)...)
	}
}

// columns fills in zero IDs and returns the arguments of the insert.
func columns(msgs []Message, lease time.Duration) []any {
	n := len(msgs)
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
	return []any{ids, destinations, subjects, headers, bodies, packed, lease.Seconds()}
}

// key is an id in the form that pgx can send in every query mode.
func key(id uuid.UUID) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: true} }
