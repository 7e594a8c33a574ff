package record

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

// An Entry is one row of the journal: a version of an intent or plan, and what led to it.
type Entry struct {
	ID      string
	Version int
	At      time.Time
	State   string
	Notes   []Note
}

// A Note is one thing that happened. With a Warrant it is the start of an
// attempt, and with a Source it is evidence. Any other is history, and has a Kind.
type Note struct {
	Kind    NoteKind           `json:"kind,omitempty"`
	Attempt int                `json:"n,omitempty"`
	Warrant classifier.Warrant `json:"warrant,omitempty"`
	Source  intent.Source      `json:"source,omitempty"`
	// Finding is a verdict, a lookup's finding, or what an operator chose.
	Finding string `json:"finding,omitempty"`
	Status  int    `json:"status,omitempty"`
	// Code is the provider's error code, and Rule is the number of the rule that gave the verdict.
	Code string `json:"code,omitempty"`
	Rule int    `json:"rule,omitempty"`
	Late bool   `json:"late,omitempty"`
	// By is who acted, and Remark is what they wrote.
	By     string `json:"by,omitempty"`
	Remark string `json:"remark,omitempty"`
	// About is the id of another intent, or of a case. CaseKind and Role are that case's.
	About    string          `json:"about,omitempty"`
	CaseKind intent.CaseKind `json:"case_kind,omitempty"`
	Role     string          `json:"role,omitempty"`
	// Text says it in words. History is stored with its words too, so that any
	// version can show a note whose kind it does not know.
	Text string `json:"text,omitempty"`
}

// NoteKind is what a note of history tells.
type NoteKind string

// The kinds of history. The first four are worked out when an intent is explained, and are never stored.
const (
	NoteRecorded        NoteKind = "recorded"
	NoteBecame          NoteKind = "became"
	NoteJournalCut      NoteKind = "journal_cut"
	NotePruned          NoteKind = "pruned"
	NoteImported        NoteKind = "imported"
	NoteDuplicate       NoteKind = "duplicate"
	NoteToldToWait      NoteKind = "told_to_wait"
	NoteAwaitsUndo      NoteKind = "awaits_undo"
	NoteQueued          NoteKind = "queued"
	NoteProbe           NoteKind = "probe"
	NoteAttemptLost     NoteKind = "attempt_lost"
	NoteCanceled        NoteKind = "canceled"
	NoteRenewed         NoteKind = "renewed"
	NoteCaseOpened      NoteKind = "case_opened"
	NoteCaseDecided     NoteKind = "case_decided"
	NoteUndoAsked       NoteKind = "undo_asked"
	NoteUndone          NoteKind = "undone"
	NoteCorrectionTaken NoteKind = "correction_taken"
	NoteApprovedInPart  NoteKind = "approved_in_part"
	NoteAmended         NoteKind = "amended"
	NoteAgentStopped    NoteKind = "agent_stopped"
	NoteErased          NoteKind = "erased"
	NoteResumed         NoteKind = "resumed"
)
