package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// MaxEntries bounds the journal that one explanation tells. It has room for the most attempts that an intent can make.
const MaxEntries = 5000

// ExplainPruned is what is left to explain of an intent after pruning.
func ExplainPruned(c *record.Claim) *intent.Explanation {
	v := PrunedIntent(c)
	e := newExplanation(v, c.Fingerprint)
	e.Authorized.Approvals = append(e.Authorized.Approvals, c.ReadSummary().Approvals...)
	e.History = append(e.History, happening(record.Note{Kind: record.NotePruned}, v.UpdatedAt))
	return e
}

func newExplanation(v *intent.View, fingerprint dedupe.Fingerprint) *intent.Explanation {
	return &intent.Explanation{
		Intent: *v, Attempts: []intent.Attempt{}, Evidence: []intent.Evidence{}, History: []intent.Happening{},
		Authorized: intent.Authorization{Agent: v.Agent, Tool: v.Tool, Fingerprint: fingerprint.String(), At: v.CreatedAt, Approvals: []intent.Approval{}},
	}
}

// Explain says what was authorized, why each attempt was allowed, and what shows
// the outcome. entries are the latest of the intent's journal, oldest first.
func Explain(namespace string, it *record.Intent, v *intent.View, entries []record.Entry) *intent.Explanation {
	e := newExplanation(v, it.CallFingerprint())
	e.Authorized.Approvals = append(e.Authorized.Approvals, it.Approvals...)
	e.Waiting = waiting(it, v)
	for i := range it.Attempts {
		e.Attempts = append(e.Attempts, attempt(namespace, it, i))
	}
	e.History = append(e.History, happening(record.Note{Kind: record.NoteRecorded, By: it.Agent}, it.Created))
	if len(entries) == MaxEntries && entries[0].Version > 1 {
		e.History = append(e.History, happening(record.Note{Kind: record.NoteJournalCut}, entries[0].At))
	}
	var state string
	for _, entry := range entries {
		for _, note := range entry.Notes {
			addNote(e, note, entry.At)
		}
		// The attempts already tell of ready and running.
		if entry.State != state && entry.State != string(intent.Ready) && entry.State != string(intent.Running) {
			e.History = append(e.History, happening(record.Note{Kind: record.NoteBecame, Finding: entry.State}, entry.At))
		}
		state = entry.State
	}
	return e
}

func attempt(namespace string, it *record.Intent, i int) intent.Attempt {
	a := it.Attempts[i]
	told := intent.Attempt{
		N: i + 1, Warrant: string(a.Warrant), Contract: fmt.Sprint(a.Terms), ClearedBy: string(a.Cleared),
		StartedAt: a.Began.UTC(), Deadline: a.Deadline.UTC(), EndedAt: a.Ended.UTC(),
	}
	if a.Warrant == classifier.First { // The journal leaves this reason out, since it is always the same.
		told.Because = "there was no earlier attempt"
	}
	if a.Warrant != classifier.Imported && a.Warrant != classifier.Forgotten {
		told.Key = dedupe.Key(namespace, it.ID, it.Fingerprint, a.Key)
		told.Digest = a.Digest.String()
	}
	if !a.Running() {
		told.Verdict = a.Verdict.String()
	}
	if a.Lost && !a.Answered {
		told.Detail = "its executor did not report by the deadline"
	}
	return told
}

// addNote files a note under its attempt's reason, the evidence or the history.
func addNote(e *intent.Explanation, note record.Note, at time.Time) {
	attempt := new(intent.Attempt)
	if note.Attempt >= 1 && note.Attempt <= len(e.Attempts) {
		attempt = &e.Attempts[note.Attempt-1]
	}
	switch {
	case note.Warrant != "":
		attempt.Because = cmp.Or(note.Text, attempt.Because)
	case note.Source != "":
		if note.Source == intent.FromResponse {
			attempt.Status, attempt.Detail = note.Status, note.Text
		}
		e.Evidence = append(e.Evidence, intent.Evidence{Source: note.Source, Finding: note.Finding, At: at,
			Attempt: note.Attempt, Status: note.Status, By: note.By, Detail: note.Text, Late: note.Late})
	default:
		e.History = append(e.History, happening(note, at))
	}
}

// waiting says what comes next, and when.
func waiting(it *record.Intent, view *intent.View) string {
	var parts []string
	if next := nextWork(it, view); next != "" {
		parts = append(parts, next)
	}
	for _, c := range it.Cases {
		who, due := "the role "+c.Role, "by "+Stamp(c.DueAt)
		if c.Overdue {
			due = "overdue since " + Stamp(c.DueAt)
			if c.EscalateTo != "" {
				who += " or " + c.EscalateTo
			}
		}
		parts = append(parts, fmt.Sprintf("%s is to decide %s (%s), %s", who, c.ID, c.Kind, due))
	}
	if !it.ExpiresAt.IsZero() && (it.State == intent.Held || it.State == intent.Ready || it.State == intent.Dead) {
		parts = append(parts, "it expires at "+Stamp(it.ExpiresAt))
	}
	return strings.Join(parts, "; ")
}

func nextWork(it *record.Intent, view *intent.View) string {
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
		return fmt.Sprintf("attempt %d is under way, and counts as unknown if no reply has come by %s", n, Stamp(it.Attempts[n-1].Deadline))
	case it.State == intent.Ready && it.Unvetted && it.AskAt.After(it.Updated):
		return "its twin is being undone, and it is judged again at " + Stamp(it.AskAt)
	case it.Behind:
		return "its turn: another intent with its order_by value is before it"
	case it.CallAt.IsZero():
		return ""
	case it.State == intent.Ready:
		due := record.Latest(it.CallAt, it.NotBefore)
		return fmt.Sprintf("attempt %d is due from %s, once an executor that has the tool has a free slot, and no pause, breaker, limit or stop of its agent holds it back", n+1, Stamp(due))
	case it.State == intent.Pending:
		return "the provider is still working, and the next lookup is due at " + Stamp(it.CallAt)
	case len(it.Cases) > 0:
		return "the next lookup, or an attempt if one has a warrant by then, is due at " + Stamp(it.CallAt)
	}
	return "a lookup, or an attempt that has a warrant, is due at " + Stamp(it.CallAt) + "; the owner is asked if neither can settle it"
}
