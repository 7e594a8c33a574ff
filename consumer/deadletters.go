package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/outbox"
)

// ErrNoDeadLetter is the error for an id that no dead letter has.
var ErrNoDeadLetter = errors.New("no dead letter has this id; `semel dead list` shows the open ones")

// A DeadLetter is a message that could not be read as an intent or a plan.
type DeadLetter struct {
	// ID is "unreadable~" and 32 hexadecimal digits.
	ID string
	// Agent is [intent.NoAgent] if the subject names none.
	Agent   string
	Subject string
	Reason  string
	// ReceivedAt is when JetStream, or the application's outbox, stored the message.
	ReceivedAt time.Time
	Body       []byte
}

// DeadLetters is the table of one schema's unreadable messages. Each is also
// published to [Streams.DeadSubject], with its id in [HeaderID].
type DeadLetters struct {
	pool    *pgxpool.Pool
	table   string
	outbox  outbox.Table
	streams Streams
}

// NewDeadLetters returns the dead letters in a schema, whose name it quotes.
func NewDeadLetters(pool *pgxpool.Pool, schema string) DeadLetters {
	return DeadLetters{
		pool: pool, table: pgx.Identifier{schema, "dead_letters"}.Sanitize(),
		outbox: outbox.New(schema), streams: Streams{Namespace: schema},
	}
}

// Get returns a dead letter, open or closed, or else [ErrNoDeadLetter].
func (d DeadLetters) Get(ctx context.Context, id string) (DeadLetter, error) {
	var l DeadLetter
	err := d.pool.QueryRow(ctx, `SELECT id, agent, subject, reason, received_at, body FROM `+d.table+` WHERE id = $1`,
		storable(id)).Scan(&l.ID, &l.Agent, &l.Subject, &l.Reason, &l.ReceivedAt, &l.Body)
	if errors.Is(err, pgx.ErrNoRows) {
		return l, ErrNoDeadLetter
	}
	if err != nil {
		return l, fmt.Errorf("reading a dead letter: %w", err)
	}
	l.ReceivedAt = l.ReceivedAt.UTC()
	return l, nil
}

// Close records that a dead letter was dealt with by [intent.Replay] or
// [intent.Discard], who did so and why, and reports whether it was open. Of
// several callers at once, only one is told that it was.
func (d DeadLetters) Close(ctx context.Context, id string, as intent.Action, by, note string) (bool, error) {
	if as != intent.Replay && as != intent.Discard {
		return false, fmt.Errorf(`a dead letter cannot be closed as %.80q; use "replay" or "discard"`, as)
	}
	tag, err := d.pool.Exec(ctx, `
		UPDATE `+d.table+` SET closed_at = statement_timestamp(), closed_as = $2, closed_by = $3, note = $4
		WHERE id = $1 AND closed_at IS NULL`, storable(id), string(as), storable(by), storable(note))
	if err != nil {
		return false, fmt.Errorf("closing a dead letter: %w", err)
	}
	return tag.RowsAffected() == 1, nil
}

// Prune deletes dead letters that were closed more than age ago, up to most of them, and says how many.
func (d DeadLetters) Prune(ctx context.Context, age time.Duration, most int) (int, error) {
	tag, err := d.pool.Exec(ctx, `
		DELETE FROM `+d.table+` WHERE id = ANY (ARRAY(
			SELECT id FROM `+d.table+` WHERE closed_at < now() - make_interval(secs => $1) LIMIT $2 FOR UPDATE SKIP LOCKED))`, age.Seconds(), most)
	if err != nil {
		return 0, fmt.Errorf("pruning dead letters: %w", err)
	}
	return int(tag.RowsAffected()), nil
}

// Add commits the letters whose ids are new, each with its copy for the dead
// stream. It returns those copies, which are meant for [outbox.Relay.Committed].
func (d DeadLetters) Add(ctx context.Context, batch []DeadLetter) ([]outbox.Message, error) {
	letters := make(map[string]DeadLetter, len(batch))
	for _, l := range batch {
		l.Subject, l.Reason = storable(l.Subject), storable(l.Reason)
		letters[l.ID] = l
	}
	var (
		ids                       = slices.Sorted(maps.Keys(letters)) // so that two executors cannot deadlock
		agents, subjects, reasons []string
		times                     []time.Time
		bodies                    [][]byte
		msgs                      []outbox.Message
	)
	for _, id := range ids {
		l := letters[id]
		agents, subjects, reasons = append(agents, l.Agent), append(subjects, l.Subject), append(reasons, l.Reason)
		times, bodies = append(times, l.ReceivedAt), append(bodies, l.Body)
	}
	err := pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		var insert, queue pgx.Batch
		// An executor that freezes here must not keep these ids from the others.
		insert.Queue(`SELECT set_config('idle_in_transaction_session_timeout', '5s', true)`)
		insert.Queue(`
			WITH added AS (
				INSERT INTO `+d.table+` (id, agent, subject, reason, received_at, body)
				SELECT id, agent, subject, reason, received_at, coalesce(body, '')
				FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::timestamptz[], $6::bytea[])
					l (id, agent, subject, reason, received_at, body)
				ON CONFLICT DO NOTHING RETURNING id, received_at
			) SELECT id FROM added ORDER BY received_at`, ids, agents, subjects, reasons, times, bodies,
		).Query(func(rows pgx.Rows) error {
			var id string
			_, err := pgx.ForEachRow(rows, []any{&id}, func() error {
				l := letters[id]
				msgs = append(msgs, d.streams.DeadMessage(l.Agent, l.ID, intent.CodeUnreadable, l.Reason, l.Body))
				return nil
			})
			return err
		})
		if err := tx.SendBatch(ctx, &insert).Close(); err != nil || len(msgs) == 0 {
			return err
		}
		d.outbox.Queue(&queue, msgs)
		return tx.SendBatch(ctx, &queue).Close()
	})
	if err != nil {
		return nil, fmt.Errorf("recording dead letters: %w", err)
	}
	return msgs, nil
}

// storable replaces what a column of text would refuse.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}
