package consumer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/outbox"
)

var errNoDeadLetter = errors.New("no dead letter has this id; `semel dead list` shows the open ones")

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
// published to [Streams.DeadSubject], with its id in the header Semel-Id.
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

// Get returns a dead letter, open or closed, or else an error that says there is none.
func (d DeadLetters) Get(ctx context.Context, id string) (DeadLetter, error) {
	var l DeadLetter
	err := d.pool.QueryRow(ctx, `SELECT id, agent, subject, reason, received_at, body FROM `+d.table+` WHERE id = $1`,
		toValidText(id)).Scan(&l.ID, &l.Agent, &l.Subject, &l.Reason, &l.ReceivedAt, &l.Body)
	if errors.Is(err, pgx.ErrNoRows) {
		return l, errNoDeadLetter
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
		WHERE id = $1 AND closed_at IS NULL`, toValidText(id), string(as), toValidText(by), toValidText(note))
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
		l.Subject, l.Reason = toValidText(l.Subject), toValidText(l.Reason)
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

// toValidText replaces what a column of text would refuse.
func toValidText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}

const (
	// These headers of the dead stream give the id of the dead intent or letter, its code, and the reason in words.
	headerID     = "Semel-Id"
	headerCode   = "Semel-Code"
	headerReason = "Semel-Reason"
	// longestReason keeps a provider's words far from JetStream's 64 KiB for all headers.
	longestReason = 2 << 10
	// storeWithin frees the window from a connection that has gone silent.
	storeWithin = 10 * time.Second
)

// DeadMessage returns the outbox message that puts the original bytes of a dead
// intent, or of an unreadable message, in the dead stream.
func (s Streams) DeadMessage(agent, id string, code intent.Code, reason string, body []byte) outbox.Message {
	if len(reason) > longestReason {
		reason = strings.ToValidUTF8(reason[:longestReason], "")
	}
	return outbox.Message{
		Subject: s.DeadSubject(agent),
		Header:  map[string]string{headerID: id, headerCode: string(code), headerReason: reason},
		Body:    body,
	}
}

// A letter is an unreadable message on its way to the table.
type letter struct {
	DeadLetter
	message Message
	done    func(error)
}

// newDeadLetter gives every delivery of one message the same id. The id includes the
// time, because sequence numbers are used again after a stream is wiped.
// A sender who waits for a receipt sends again, so those copies share an id too.
func newDeadLetter(msg *nats.Msg, m Message, cause error) (DeadLetter, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return DeadLetter{}, fmt.Errorf("reading the ack subject %q: %w", msg.Reply, err)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano()))
	if m.Receipt != "" {
		sum = sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", msg.Subject, m.Receipt, msg.Data))
	}
	return DeadLetter{
		ID:    fmt.Sprintf("%s~%x", intent.CodeUnreadable, sum[:16]),
		Agent: m.Agent, Subject: msg.Subject, Reason: cause.Error(),
		ReceivedAt: meta.Timestamp, Body: msg.Data,
	}, nil
}

// keepStoringDeadLetters records unreadable messages, as many to a commit as are waiting,
// while readable ones go on to admission.
func (c *Consumer) keepStoringDeadLetters(ctx context.Context, letters <-chan letter) {
	store := NewDeadLetters(c.config.Pool, c.config.Streams.Namespace)
	for {
		var batch []letter
		select {
		case first := <-letters:
			batch = append(batch, first)
		case <-ctx.Done():
			return
		}
		for range len(letters) {
			batch = append(batch, <-letters)
		}
		err := c.storeDeadLetters(ctx, store, batch)
		for _, l := range batch {
			if err == nil && c.config.Unreadable != nil {
				c.config.Unreadable(l.message, l.Reason)
			}
			l.done(err)
		}
	}
}

func (c *Consumer) storeDeadLetters(ctx context.Context, store DeadLetters, batch []letter) error {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	letters := make([]DeadLetter, len(batch))
	for i, l := range batch {
		letters[i] = l.DeadLetter
	}
	msgs, err := store.Add(ctx, letters)
	if len(msgs) == 0 {
		return err
	}
	// The reason may quote the message, so it stays out of the log.
	c.unreadableLog.Warn().Int("messages", len(msgs)).Str("first_id", msgs[0].Header[headerID]).
		Msg("unreadable messages became dead letters; `semel dead list` says why")
	if c.config.Committed != nil {
		c.config.Committed(msgs)
	}
	return nil
}
