package view

import (
	"cmp"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

const (
	erasedAdvice = " Its arguments and any result have been erased."
	cannotTell   = "its arguments have been erased, so nobody can tell whether it is what was asked for"
)

// cannotBeCompared reports whether a list of differing arguments says only that the twin's have been erased.
func cannotBeCompared(differs []string) bool {
	return slices.Equal(differs, []string{record.ErasedText})
}

// noteErasure says that a view lacks something. shown is the intent whose result it gives.
func noteErasure(v *intent.View, it, shown *record.Intent) {
	switch {
	case it.Erased != nil:
		v.Advice += erasedAdvice
	case shown.Erased != nil:
		v.Advice += " The result of that one has been erased."
	default:
		return
	}
	v.Erased, v.Result = true, nil
	// A client that knows nothing of erasures must not take the missing result for an empty one.
	v.ResultTruncated = shown.State == intent.Succeeded
}

// EraseNote leaves of a note only what Semel itself has chosen: kinds, numbers, findings, ids and names.
func EraseNote(n record.Note) record.Note {
	hadText := n.Text != ""
	n.Text, n.Code = "", ""
	if n.Remark != "" {
		n.Remark = record.ErasedText
	}
	if hadText && n.Warrant == "" { // A warrant has words of its own.
		n.Text = cmp.Or(NoteText(n), record.ErasedText)
	}
	return n
}
