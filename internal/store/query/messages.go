package query

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
)

// A Message is one that could not be read. Once it is closed, it is kept until it is pruned.
type Message struct {
	intent.DeadLetter
	// Closed is nil while it is open.
	Closed *MessageClosing
}

// A MessageClosing says who replayed or discarded a message, and why. One that an erasure closed has no name.
type MessageClosing struct {
	At       time.Time
	As       intent.Action
	By, Note string
}

const messageColumns = `id, agent, reason, received_at, closed_at, coalesce(closed_as, ''), coalesce(closed_by, ''), coalesce(note, '')`

func scanMessage(row pgx.CollectableRow) (m Message, err error) {
	var closedAt *time.Time
	var closing MessageClosing
	err = row.Scan(&m.ID, &m.Agent, &m.Reason, &m.At, &closedAt, &closing.As, &closing.By, &closing.Note, &m.Body)
	m.Code, m.At = intent.CodeUnreadable, m.At.UTC()
	if closedAt != nil {
		closing.At = closedAt.UTC()
		m.Closed = &closing
	}
	return m, err
}

// Message returns an unreadable message with its bytes, open or closed, or nil.
func (r *Reader) Message(ctx context.Context, id string) (*Message, error) {
	if !possible(id) {
		return nil, nil
	}
	found, err := collect(ctx, r, scanMessage, `SELECT `+messageColumns+`, body FROM {schema}.dead_letters WHERE id = $1`, id)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// ClosedMessages lists them without their bytes, the last to be closed first.
func (r *Reader) ClosedMessages(ctx context.Context, paging Paging) (page intent.Page[Message], err error) {
	limit, after, err := paging.parse()
	if err != nil {
		return page, err
	}
	var p params
	found, err := collect(ctx, r, scanMessage, `SELECT `+messageColumns+`, NULL::bytea FROM {schema}.dead_letters WHERE closed_at IS NOT NULL`+
		p.past("closed_at", "<", after)+` ORDER BY closed_at DESC, id DESC LIMIT `+p.add(limit+1), p...)
	page.Items, page.Next = cut(found, limit, func(m Message) (Position, int) {
		return Position{m.Closed.At, m.ID}, len(m.Reason) + len(m.Closed.Note)
	})
	return page, err
}
