package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/outbox"
)

// selectFates reads the facts only of what is erased.
const selectFates = `SELECT d.id, d.tool = '', d.final_state IS NOT NULL, coalesce(d.final_state, i.state, p.state, ''), coalesce(d.summary, i.facts, p.facts)
	FROM {schema}.dedupe d
	LEFT JOIN LATERAL (SELECT * FROM {schema}.intents WHERE id = d.id AND ` + hasAnyTag + ` OFFSET 0) i ON true
	LEFT JOIN LATERAL (SELECT * FROM {schema}.plans WHERE id = d.id AND ` + hasAnyTag + ` OFFSET 0) p ON true
	WHERE d.id = ANY($1::text[])`

// A fate is what has become of an id, as far as its copies are concerned. The zero value says that the id is free.
type fate struct {
	isTaken, isPruned bool
	// These are set if it is pruned or erased.
	state string
	record.Summary
}

// isOver reports whether the database has given up what the id's copies hold.
func (f fate) isOver() bool { return f.isPruned || f.Erased != nil }

func (l *Ledger) readFates(ctx context.Context, ids []string) (map[string]fate, error) {
	fates := map[string]fate{}
	reads := newPinnedBatch()
	reads.Queue(l.sql(selectFates), ids).Query(func(rows pgx.Rows) error {
		var id, state string
		var isPlan, isPruned bool
		var stored []byte
		_, err := pgx.ForEachRow(rows, []any{&id, &isPlan, &isPruned, &state, &stored}, func() (err error) {
			f := fate{isTaken: true, isPruned: isPruned, state: state}
			switch {
			case stored == nil:
			case isPruned:
				err = json.Unmarshal(stored, &f.Summary)
			case isPlan:
				var facts record.PlanFacts
				err = facts.Unpack(stored)
				f.Erased = facts.Erased
			default:
				var it record.Intent
				err = it.Unpack(stored)
				f.Summary = record.Summary{Erased: it.Erased, Code: it.Code(), SameAs: it.SameAs}
			}
			fates[id] = f
			return badRecord(id, err)
		})
		return err
	})
	return fates, l.send(ctx, reads)
}

// A Message is one that a stream or a table holds, as an erasure judges it.
type Message struct {
	// ID is that of the intent or plan that it is about, or else any name.
	ID string
	// At is when an event happened. It is zero for any other message.
	At    time.Time
	Texts [][]byte
	// Waits names a message that has yet to be admitted. Such a one stays, unless it only repeats an id that is over.
	Waits string
}

// SentMessage reads an event, or a message of the dead stream.
func SentMessage(header func(name string) string, body []byte) Message {
	m := Message{ID: header("Semel-Id"), Texts: [][]byte{body, []byte(header("Semel-Reason"))}}
	if m.ID == "" {
		var event struct {
			Subject string      `json:"subject"`
			Time    time.Time   `json:"time"`
			Data    intent.Case `json:"data"`
		}
		_ = json.Unmarshal(body, &event) // What is no event is judged by its text alone.
		m.ID, m.At = event.Subject, event.Time
		if event.Data.Kind == intent.CaseDeadLetters {
			m.ID, m.At = record.QuotedID(&event.Data), event.Data.OpenedAt
		}
	}
	return m
}

// WaitingMessage reads what an agent has sent. where names the message for an operator.
func WaitingMessage(where string, body []byte) Message {
	m := Message{Texts: [][]byte{body}, Waits: where}
	if submission, err := intent.Parse(body); err == nil {
		m.ID = submission.ID()
	}
	return m
}

// Sift calls remove with the index of each message that must go. In a dry run it only counts those.
func (e *Eraser) Sift(ctx context.Context, messages []Message, remove func(i int) error) error {
	fates, err := e.ledger.readFates(ctx, column(messages, func(m Message) string { return strings.ReplaceAll(m.ID, "\x00", "") }))
	if err != nil {
		return err
	}
	for i, m := range messages {
		if !e.mustGo(m, fates[m.ID]) {
			continue
		}
		if !e.Report.DryRun {
			if err := remove(i); err != nil {
				return err
			}
		}
		e.Report.Copies++
	}
	return nil
}

// mustGo leaves the messages of an intent that keeps its data. The search of the database has named that intent.
func (e *Eraser) mustGo(m Message, f fate) bool {
	switch {
	case m.Waits == "" && f.Erased.Covers(m.At):
		return true
	case !e.mentions(m.Texts...):
		return false
	case m.Waits != "" && !f.isOver():
		e.Leave(m.Waits, "it has not been admitted yet; erase again once it has ended")
		return false
	}
	return f.isOver() || !f.isTaken || e.visited[intent.Root(m.ID)]
}

var intakeRows = searchable{table: "intake", key: "x.id", keyType: "uuid", least: uuid.Nil.String(), text: "x.body"}

func (e *Eraser) eraseIntake(ctx context.Context, after string) (next string, err error) {
	keys, next, err := e.search(ctx, intakeRows, after)
	if err != nil {
		return "", err
	}
	for _, key := range keys {
		body, err := e.textOf(ctx, intakeRows, key)
		if err != nil {
			return "", err
		}
		err = e.Sift(ctx, []Message{WaitingMessage("intake: "+key, body)}, func(int) error {
			_, err := e.ledger.config.Pool.Exec(ctx, e.ledger.sql(`DELETE FROM {schema}.intake WHERE id = $1::text::uuid`), key)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return next, nil
}

func (e *Eraser) eraseOutbox(ctx context.Context, after string) (next string, err error) {
	id, destination, _ := strings.Cut(cmp.Or(after, uuid.Nil.String()), " ")
	past := outbox.Message{Destination: destination}
	if past.ID, err = uuid.Parse(id); err != nil {
		return "", err
	}
	table, pool := e.ledger.outbox, e.ledger.config.Pool
	page, err := table.Waiting(ctx, pool, past, searchAtOnce)
	if err != nil || len(page) == 0 {
		return "", err
	}
	messages := column(page, func(m outbox.Message) Message {
		return SentMessage(func(name string) string { return m.Header[name] }, m.Body)
	})
	last := page[len(page)-1]
	return last.ID.String() + " " + last.Destination, e.Sift(ctx, messages, func(i int) error { return table.Discard(ctx, pool, page[i]) })
}
