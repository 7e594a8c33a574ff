package outbox

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Waiting lists up to most of the messages that have not been delivered, in order of destination and ID.
// It begins after the Destination and ID of past, and stops early once it has about 4 MiB.
func (t Table) Waiting(ctx context.Context, pool *pgxpool.Pool, past Message, most int) (waiting []Message, err error) {
	const mostBytes = 4 << 20
	err = run(ctx, pool, lazily, func(rows pgx.Rows) error {
		var m Message
		var header []byte
		var packed bool
		if err := rows.Scan(&m.Destination, &m.ID, &m.Subject, &header, &m.Body, &packed); err != nil {
			return err
		}
		_ = json.Unmarshal(header, &m.Header) // Most messages have none.
		if packed {
			m.Body, _ = unpack(m.Body) // One that is damaged is listed with no body.
		}
		waiting = append(waiting, m)
		return nil
	}, t.waiting, past.Destination, key(past.ID), most, mostBytes)
	return waiting, err
}

// Discard deletes a message, so that no sweep delivers it. A relay that has it in hand may still send it.
func (t Table) Discard(ctx context.Context, pool *pgxpool.Pool, m Message) error {
	return run(ctx, pool, durably, nil, t.discard, m.Destination, key(m.ID))
}
