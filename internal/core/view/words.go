package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// undoAskedText is the wording of [record.NoteUndoAsked].
const undoAskedText = "asked to be undone"

// NoteText words a note of history.
func NoteText(n record.Note) string {
	var text string
	switch n.Kind {
	case record.NoteRecorded, record.NoteImported, record.NoteCanceled:
		text = string(n.Kind)
	case record.NoteBecame:
		text = "became " + n.Finding
	case record.NoteJournalCut:
		text = fmt.Sprintf("only the last %d entries of its journal are told here", MaxEntries)
	case record.NoteDuplicate:
		text = fmt.Sprintf("it asks for the same effect as %q", n.About)
	case record.NotePruned:
		text = "its arguments, attempts and evidence have since been pruned"
	case record.NoteAwaitsUndo:
		text = fmt.Sprintf("it waits, because %q had the same effect and is being undone", n.About)
	case record.NoteToldToWait:
		text = "its agent was told to wait"
	case record.NoteQueued:
		text = fmt.Sprintf("it waits its turn; %q is first in its line", n.About)
	case record.NoteProbe:
		text = fmt.Sprintf("attempt %d tests whether the provider works again", n.Attempt)
	case record.NoteAttemptLost:
		text = fmt.Sprintf("attempt %d passed its deadline with no word from its executor", n.Attempt)
	case record.NoteRenewed:
		text = fmt.Sprintf("given a fresh budget of attempts (%s)", n.Finding)
	case record.NoteCaseOpened:
		text = fmt.Sprintf("%s (%s) opened for the role %s", n.About, n.CaseKind, n.Role)
	case record.NoteCaseDecided:
		text = fmt.Sprintf("%s decided as %s", n.About, n.Finding)
	case record.NoteUndoAsked:
		text = undoAskedText
	case record.NoteUndone:
		text = fmt.Sprintf("undone by %q", n.About)
	case record.NoteCorrectionTaken:
		text = "its correction was taken over"
	case record.NoteApprovedInPart:
		text = n.About + " approved, and it waits for more people"
	case record.NoteAmended:
		text = "its arguments were changed"
	case record.NoteAgentStopped:
		text = "it waits, because its agent is stopped"
	case record.NoteErased:
		text = "its arguments, result and notes were erased"
	case record.NoteResumed:
		text = "resumed at " + n.About
	default: // Another version wrote it, with no kind or one that is new.
		return n.Text
	}
	return WithRemark(text, n.Remark)
}

// WithRemark adds what a person wrote, if anything, to what they did.
func WithRemark(text, remark string) string {
	if remark == "" {
		return text
	}
	return text + ": " + remark
}

// happening is a note of history as doors show it.
func happening(n record.Note, at time.Time) intent.Happening {
	// The first release stored notes with no kind. Of those, only a request for an undo is ever looked for.
	if remark, asked := strings.CutPrefix(n.Text, undoAskedText); asked && n.Kind == "" {
		n.Kind = record.NoteUndoAsked
		n.Remark = strings.TrimPrefix(remark, ": ")
	}
	h := intent.Happening{At: at, Kind: string(n.Kind), What: NoteText(n), By: n.By, Note: n.Remark}
	if n.Kind == record.NoteBecame {
		h.State = intent.State(n.Finding)
	}
	return h
}

// EvidenceLead is the words that come before the finding of a piece of evidence.
func EvidenceLead(e intent.Evidence) string {
	switch {
	case e.Source == intent.FromLookup:
		return "A lookup says"
	case e.Source == intent.FromWebhook:
		return "A webhook says"
	case e.Source == intent.FromOperator:
		return e.By + " states"
	case e.Late:
		return fmt.Sprintf("A late reply to attempt %d says", e.Attempt)
	}
	return fmt.Sprintf("Attempt %d ended as", e.Attempt)
}

// Meaning tells a person what an intent's state means for its effect.
func Meaning(v *intent.View) string {
	switch {
	case v.Contradicted:
		return fmt.Sprintf("It stands as %s, but evidence has gone against what had been settled. Count its effects at the provider.", v.State)
	case v.Undone && v.State == intent.Succeeded:
		return "It took effect, and was undone afterwards."
	case len(v.Differs) > 0 && v.SameAs == "":
		return fmt.Sprintf("%s A person changed %s, so it is not what its agent asked for.", meanings[v.State], strings.Join(v.Differs, ", "))
	case len(v.Differs) > 0:
		return fmt.Sprintf("It was not run, because %q stands for the same effect, but %s.", v.SameAs, WhyNotServed(v.Differs))
	case v.Pruned:
		return fmt.Sprintf("It ended as %s, and its evidence is no longer kept.", v.State)
	}
	return meanings[v.State]
}

var meanings = map[intent.State]string{
	intent.Held:      "It has not taken effect. It waits for approval.",
	intent.Ready:     "It has not taken effect. It waits for its turn.",
	intent.Running:   "An attempt is under way.",
	intent.Pending:   "The provider has accepted it, and was still working when last asked. Semel will not send it again by itself.",
	intent.Unknown:   "It may or may not have taken effect.",
	intent.Dead:      "It has not taken effect. It waits for an operator to replay or discard it.",
	intent.Duplicate: "It was not run, because another intent stands for the same effect.",
	intent.Succeeded: "It took effect.",
	intent.Failed:    "It had no effect, and will have none.",
}
