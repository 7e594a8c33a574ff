package query

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

const (
	// recentPerState is how many of a tool's newest intents are read in each
	// state, so that a flood of successes cannot hide the doubts.
	recentPerState = 5000
	// maxStory is the most journal entries of an intent that is read. Half a story could mislead.
	maxStory = 200
)

// A ReplyKind is what some replies have in common. Rule is the number of the rule that gave the verdict, or 0.
type ReplyKind struct {
	Status, Rule  int
	Code, Verdict string
}

// A ReplyGroup counts the replies of one kind, and those of them on which evidence later spoke.
type ReplyGroup struct {
	ReplyKind
	Count, Happened, NotHappened int
}

// Replies groups a tool's recent replies, in no order.
func (r *Reader) Replies(ctx context.Context, tool string) ([]*ReplyGroup, error) {
	groups, b := replyGroups{}, &pgx.Batch{}
	b.Queue(settings)
	b.Queue(r.qualify(`SELECT i.id, i.facts, story FROM unnest($2::text[]) wanted (state),
		LATERAL (SELECT id, facts FROM {schema}.intents WHERE tool = $1 AND state = wanted.state AND state <> 'running' ORDER BY created_at DESC LIMIT $3) i,
		LATERAL (SELECT ARRAY(SELECT notes FROM {schema}.journal WHERE id = i.id AND notes IS NOT NULL ORDER BY version LIMIT $4::int + 1) AS story OFFSET 0) j
		WHERE cardinality(story) BETWEEN 1 AND $4`), tool, intent.States(), recentPerState, maxStory,
	).Query(func(rows pgx.Rows) error {
		var id string
		var facts []byte
		var story [][]byte
		_, err := pgx.ForEachRow(rows, []any{&id, &facts, &story}, func() error { return groups.read(id, facts, story) })
		return err
	})
	if err := r.send(ctx, scanWithin, b); err != nil {
		return nil, err
	}
	return slices.Collect(maps.Values(groups)), nil
}

type replyGroups map[ReplyKind]*ReplyGroup

func (groups replyGroups) read(id string, facts []byte, story [][]byte) error {
	history, err := unpack(id, facts)
	if err != nil {
		return err
	}
	var notes []record.Note
	for _, entry := range story {
		var more []record.Note
		if err := decode(id, entry, &more); err != nil {
			return err
		}
		notes = append(notes, more...)
	}
	groups.add(history.Attempts, notes)
	return nil
}

// add counts one intent's replies.
func (groups replyGroups) add(attempts []classifier.Attempt, notes []record.Note) {
	replies := make([]record.Note, len(attempts))
	var seenAfter int // how many attempts had been made when the effect was first seen
	for _, note := range notes {
		switch {
		case note.Source == "" || note.Attempt < 1 || note.Attempt > len(attempts):
		case note.Source == intent.FromResponse:
			replies[note.Attempt-1] = note
		case seenAfter == 0 && (note.Finding == classifier.Found.String() || note.Finding == string(intent.Happened)):
			seenAfter = note.Attempt
		}
	}
	author := authorOf(attempts[:seenAfter], replies)
	for i, reply := range replies {
		if reply.Status == 0 {
			continue // there was no reply for a rule to read
		}
		kind := ReplyKind{reply.Status, reply.Rule, reply.Code, reply.Finding}
		g := groups[kind]
		if g == nil {
			g = &ReplyGroup{ReplyKind: kind}
			groups[kind] = g
		}
		g.Count++
		switch a := attempts[i]; {
		case i == author:
			g.Happened++
		case a.Cleared == "" || a.Verdict == classifier.Succeeded:
		case seenAfter == 0 || slices.ContainsFunc(attempts[:seenAfter], unaccounted):
			// Had the effect been seen with every attempt accounted for, one of those accounts would be wrong.
			g.NotHappened++
		}
	}
}

// unaccounted reports whether nothing says that an attempt had no effect.
func unaccounted(a classifier.Attempt) bool { return a.Cleared == "" && !a.Verdict.Refusal() }

// authorOf returns the one attempt that can have made an effect which was seen,
// or -1. A refusal by a rule does not rule its attempt out, since rules are on trial here.
func authorOf(attempts []classifier.Attempt, replies []record.Note) int {
	var sent, suspects []int
	for i, a := range attempts {
		if a.NotSent {
			continue
		}
		if sent = append(sent, i); unaccounted(a) || a.Verdict.Refusal() && replies[i].Rule > 0 {
			suspects = append(suspects, i)
		}
	}
	switch {
	case len(sent) == 1:
		return sent[0]
	case len(suspects) == 1 && unaccounted(attempts[suspects[0]]):
		return suspects[0]
	}
	return -1
}
