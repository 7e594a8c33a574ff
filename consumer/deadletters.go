package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/outbox"
)

const (
	defaultLimit = 100
	mostLimit    = 1000
)

var (
	// ErrNoDeadLetter is the error for an id that no dead letter has.
	ErrNoDeadLetter = errors.New("no dead letter has this id; `semel dead list` shows the open ones")
	// ErrCursor is the error for a cursor that no page gave.
	ErrCursor = errors.New("the cursor is not one that this list gave; pass a page's `next` as it is, or none")
)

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

// A DeadLetterFilter selects open dead letters. All that is set must hold.
type DeadLetterFilter struct {
	IDs []string
	// Since is the earliest ReceivedAt, and Until the first that is too late.
	Since, Until time.Time
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is the size of a page: 100 by default, and 1,000 at most.
	Limit int
}

// DeadLetters is the table of one schema's unreadable messages.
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

// List returns open dead letters, oldest first, without their bodies.
func (d DeadLetters) List(ctx context.Context, filter DeadLetterFilter) (page intent.Page[DeadLetter], err error) {
	limit := min(filter.Limit, mostLimit)
	if limit <= 0 {
		limit = defaultLimit
	}
	from, afterID := filter.Since, ""
	if filter.Cursor != "" {
		at, id, err := parseCursor(filter.Cursor)
		if err != nil {
			return page, err
		}
		if !at.Before(from) {
			from, afterID = at, id
		}
	}
	until := pgtype.Timestamptz{Time: filter.Until, Valid: true}
	if filter.Until.IsZero() {
		until.InfinityModifier = pgtype.Infinity
	}
	where, args := "", []any{from, afterID, until, limit + 1}
	if len(filter.IDs) > 0 {
		ids := make([]string, len(filter.IDs))
		for i, id := range filter.IDs {
			ids[i] = storable(id)
		}
		where, args = "AND id = ANY ($5::text[])", append(args, ids)
	}
	rows, _ := d.pool.Query(ctx, `
		SELECT id, agent, subject, reason, received_at, NULL::bytea FROM `+d.table+`
		WHERE closed_at IS NULL AND (received_at, id) > ($1, $2) AND received_at < $3 `+where+`
		ORDER BY received_at, id LIMIT $4`, args...) // the rows carry the error
	if page.Items, err = pgx.CollectRows(rows, scanDeadLetter); err != nil {
		return page, fmt.Errorf("listing dead letters: %w", err)
	}
	if len(page.Items) > limit {
		last := page.Items[limit-1]
		page.Items, page.Next = page.Items[:limit], fmt.Sprintf("%d.%s", last.ReceivedAt.UnixMicro(), last.ID)
	}
	return page, nil
}

func parseCursor(cursor string) (time.Time, string, error) {
	digits, id, _ := strings.Cut(cursor, ".")
	micros, err := strconv.ParseInt(digits, 10, 64)
	at := time.UnixMicro(micros)
	if err != nil || micros < 0 || at.Year() > 9999 || intent.CheckID(id) != nil {
		return time.Time{}, "", ErrCursor
	}
	return at, id, nil
}

// Get returns a dead letter, open or closed, with its body, or else [ErrNoDeadLetter].
func (d DeadLetters) Get(ctx context.Context, id string) (DeadLetter, error) {
	rows, _ := d.pool.Query(ctx, `
		SELECT id, agent, subject, reason, received_at, body FROM `+d.table+` WHERE id = $1`, storable(id)) // the rows carry the error
	found, err := pgx.CollectOneRow(rows, scanDeadLetter)
	if errors.Is(err, pgx.ErrNoRows) {
		return found, ErrNoDeadLetter
	}
	if err != nil {
		return found, fmt.Errorf("reading a dead letter: %w", err)
	}
	return found, nil
}

func scanDeadLetter(row pgx.CollectableRow) (l DeadLetter, err error) {
	err = row.Scan(&l.ID, &l.Agent, &l.Subject, &l.Reason, &l.ReceivedAt, &l.Body)
	l.ReceivedAt = l.ReceivedAt.UTC()
	return l, err
}

// Close takes a dead letter off the list as "replay" or "discard", records who
// did so and why, and reports whether it was open. Of several callers at once,
// only one is told that it was.
func (d DeadLetters) Close(ctx context.Context, id, as, by, note string) (bool, error) {
	if as != "replay" && as != "discard" {
		return false, fmt.Errorf(`a dead letter cannot be closed as %.80q; use "replay" or "discard"`, as)
	}
	tag, err := d.pool.Exec(ctx, `
		UPDATE `+d.table+` SET closed_at = statement_timestamp(), closed_as = $2, closed_by = $3, note = $4
		WHERE id = $1 AND closed_at IS NULL`, storable(id), as, storable(by), storable(note))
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
				msgs = append(msgs, d.streams.DeadMessage(l.Agent, l.ID, CodeUnreadable, l.Reason, l.Body))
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
