package access

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxNote is the most characters in an operator's note.
const maxNote = 2000

// A Refusal is the error for a request that was understood and changed nothing.
type Refusal struct {
	Kind    RefusalKind
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// RefusalKind says why a request was refused. Each door turns it into its own status.
type RefusalKind string

// The kinds of refusal.
const (
	Invalid   RefusalKind = "invalid"
	Forbidden RefusalKind = "forbidden"
	NotFound  RefusalKind = "not_found"
	Stale     RefusalKind = "conflict"
)

// Refuse builds a [*Refusal].
func Refuse(kind RefusalKind, format string, args ...any) error {
	return &Refusal{kind, fmt.Sprintf(format, args...)}
}

// CheckNote refuses a note that is missing, too long, or not text.
func CheckNote(note string) error {
	if strings.TrimSpace(note) == "" {
		return Refuse(Invalid, "a note is required; say how you know, or why")
	}
	return CheckOptionalNote(note)
}

// CheckOptionalNote refuses a note that is too long, or not text.
func CheckOptionalNote(note string) error {
	switch {
	case !utf8.ValidString(note) || strings.ContainsRune(note, 0):
		return Refuse(Invalid, "the note has a NUL, or bytes that are not UTF-8; remove them")
	case utf8.RuneCountInString(note) > maxNote:
		return Refuse(Invalid, "a note has at most %d characters; shorten it", maxNote)
	}
	return nil
}
