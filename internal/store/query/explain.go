package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxEntries bounds the journal that one explanation tells. It has room for the most attempts that an intent can make.
const maxEntries = 5000

// Explain says what was authorized, why each attempt was allowed, and what
// shows the outcome. It returns nil if there is no such intent.
func (r *Reader) Explain(ctx context.Context, id string) (*intent.Explanation, error) {
	view, it, err := r.intent(ctx, id)
	if view == nil {
		return nil, err
	}
	e := &intent.Explanation{
		Intent: *view, Attempts: []intent.Attempt{}, Evidence: []intent.Evidence{}, History: []intent.Happening{},
		Authorized: intent.Authorization{Agent: view.Agent, Tool: view.Tool, At: view.CreatedAt, Approvals: []intent.Approval{}},
	}
	if it == nil {
		claim, err := r.Claim(ctx, id)
		if claim != nil {
			e.Authorized.Fingerprint = claim.Fingerprint.String()
		}
		return e, err
	}
	// The journal only grows, so what precedes the record's version agrees with the record.
	entries, err := collect(ctx, r, scanEntry, `SELECT id, version, at, state, notes FROM {schema}.journal
		WHERE id = $1 AND version <= $2 AND (notes IS NOT NULL OR version = 1 OR state NOT IN ('unknown', 'pending'))
		ORDER BY version DESC LIMIT $3`, id, it.Version, maxEntries)
	if err != nil {
		return nil, err
	}
	slices.Reverse(entries)

	e.Authorized.Fingerprint = it.Fingerprint.String()
	e.Authorized.Approvals = append(e.Authorized.Approvals, it.Approvals...)
	for i := range it.Attempts {
		e.Attempts = append(e.Attempts, r.attempt(it, i))
	}
	e.History = append(e.History, intent.Happening{At: it.Created, What: "recorded", By: it.Agent})
	if len(entries) == maxEntries && entries[0].Version > 1 {
		e.History = append(e.History, intent.Happening{At: entries[0].At, What: fmt.Sprintf("only the last %d entries of its journal are told here", maxEntries)})
	}
	tell(e, entries)
	e.Waiting = waiting(it, view)
	return e, nil
}

func scanEntry(row pgx.CollectableRow) (entry rules.Entry, err error) {
	var notes []byte
	if err := row.Scan(&entry.ID, &entry.Version, &entry.At, &entry.State, &notes); err != nil {
		return entry, err
	}
	if entry.At = entry.At.UTC(); notes != nil {
		err = decode(entry.ID, notes, &entry.Notes)
	}
	return entry, err
}

func (r *Reader) attempt(it *rules.Intent, i int) intent.Attempt {
	a := it.Attempts[i]
	told := intent.Attempt{
		N: i + 1, Warrant: string(a.Warrant), Contract: fmt.Sprint(a.Terms), ClearedBy: string(a.Cleared),
		StartedAt: a.Began.UTC(), Deadline: a.Deadline.UTC(), EndedAt: a.Ended.UTC(),
	}
	if a.Warrant == classifier.First {
		told.Because = rules.BecauseFirst
	}
	if a.Warrant != classifier.Imported {
		told.Key, told.Digest = dedupe.Key(r.catalog.Load().Namespace(), it.ID, it.Fingerprint, a.Key), a.Digest.String()
	}
	if !a.Running() {
		told.Verdict = a.Verdict.String()
	}
	if a.Lost && !a.Answered {
		told.Detail = "its executor did not report by the deadline"
	}
	return told
}

// tell sorts the journal's notes into reasons, evidence and history.
func tell(e *intent.Explanation, entries []rules.Entry) {
	var state string
	for _, entry := range entries {
		for _, note := range entry.Notes {
			attempt := new(intent.Attempt)
			if note.Attempt >= 1 && note.Attempt <= len(e.Attempts) {
				attempt = &e.Attempts[note.Attempt-1]
			}
			switch {
			case note.Warrant != "":
				if note.Text != "" {
					attempt.Because = note.Text
				}
			case note.Source != "":
				if note.Source == intent.FromResponse {
					attempt.Status, attempt.Detail = note.Status, note.Text
				}
				e.Evidence = append(e.Evidence, intent.Evidence{Source: note.Source, Finding: note.Finding, At: entry.At,
					Attempt: note.Attempt, Status: note.Status, By: note.By, Detail: note.Text, Late: note.Late})
			default:
				e.History = append(e.History, intent.Happening{At: entry.At, What: note.Text, By: note.By})
			}
		}
		// The attempts already tell of ready and running.
		if entry.State != state && entry.State != string(intent.Ready) && entry.State != string(intent.Running) {
			e.History = append(e.History, intent.Happening{At: entry.At, What: "became " + entry.State})
		}
		state = entry.State
	}
}

// waiting says what comes next, and when.
func waiting(it *rules.Intent, view *intent.View) string {
	var parts []string
	if next := nextWork(it, view); next != "" {
		parts = append(parts, next)
	}
	for _, c := range it.Cases {
		who, due := "the role "+c.Role, "by "+stamp(c.DueAt)
		if c.Overdue {
			if due = "overdue since " + stamp(c.DueAt); c.EscalateTo != "" {
				who += " or " + c.EscalateTo
			}
		}
		parts = append(parts, fmt.Sprintf("%s is to decide %s (%s), %s", who, c.ID, c.Kind, due))
	}
	if !it.ExpiresAt.IsZero() && (it.State == intent.Held || it.State == intent.Ready || it.State == intent.Dead) {
		parts = append(parts, "it expires at "+stamp(it.ExpiresAt))
	}
	return strings.Join(parts, "; ")
}

func nextWork(it *rules.Intent, view *intent.View) string {
	n := len(it.Attempts)
	switch {
	case it.State == intent.Duplicate && view.Next == intent.Wait:
		return fmt.Sprintf("it follows %q, which has not ended", it.SameAs)
	case it.State == intent.Succeeded && !it.CallAt.IsZero():
		return "an executor that has the tool is to begin its undo"
	case it.State.Final():
		return ""
	case it.State == intent.Dead:
		return "an operator is to replay or discard it"
	case it.Running():
		return fmt.Sprintf("attempt %d is under way, and counts as unknown if no reply has come by %s", n, stamp(it.Attempts[n-1].Deadline))
	case it.Behind:
		return "its turn: another intent with its order_by value is before it"
	case it.CallAt.IsZero():
		return ""
	case it.State == intent.Ready:
		due := slices.MaxFunc([]time.Time{it.CallAt, it.NotBefore}, time.Time.Compare)
		return fmt.Sprintf("attempt %d is due from %s, once an executor that has the tool has a free slot, and no pause, breaker or limit holds it back", n+1, stamp(due))
	case it.State == intent.Pending:
		return "the provider is still working, and the next lookup is due at " + stamp(it.CallAt)
	case len(it.Cases) > 0:
		return "the next lookup, or an attempt if one has a warrant by then, is due at " + stamp(it.CallAt)
	}
	return "a lookup, or an attempt that has a warrant, is due at " + stamp(it.CallAt) + "; the owner is asked if neither can settle it"
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
