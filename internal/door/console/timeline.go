package console

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// maxMoments bounds a timeline. Past it, the middle is left to `semel intent explain`.
const maxMoments = 400

// A moment is one line of a timeline.
type moment struct {
	At time.Time
	// Kind is attempt, evidence, history or gap.
	Kind string
	// Tag is a warrant or a finding.
	Title, Tag, Detail string
	// Quote is what a person or a provider wrote.
	Quote string
	// Attempt is set for the start of one.
	Attempt *intent.Attempt
	// rank orders what one commit recorded: evidence, then what came of it, then the attempt that it allowed.
	rank int
}

// Timeline merges attempts, evidence and all else, oldest first.
func (s *story) Timeline() (moments []moment) {
	for _, e := range s.Evidence {
		moments = append(moments, moment{At: e.At, Kind: "evidence", Title: view.EvidenceLead(e), Tag: e.Finding, Quote: e.Detail, rank: 1})
	}
	for _, h := range s.History {
		m := moment{At: h.At, Kind: "history", Title: happened(h), Quote: h.Note, rank: 2}
		switch record.NoteKind(h.Kind) {
		case record.NoteRecorded:
			m.rank = 0
		case record.NoteBecame:
			m.Title, m.Tag = "Became", string(h.State)
		default:
		}
		if h.By != "" {
			m.Detail = "By " + h.By
		}
		moments = append(moments, m)
	}
	for i, a := range s.Attempts {
		title := fmt.Sprintf("Attempt %d began, with the warrant", a.N)
		if imported(a) {
			title = "Whatever an older consumer did before now counts as attempt 1:"
		}
		if forgotten(a) {
			title = fmt.Sprintf("Any call that the database lost in a restore counts as attempt %d:", a.N)
		}
		moments = append(moments, moment{At: a.StartedAt, Kind: "attempt", Title: title,
			Tag: a.Warrant, Detail: sentence(a.Because), Attempt: &s.Attempts[i], rank: 3})
	}
	slices.SortStableFunc(moments, func(a, b moment) int {
		if order := a.At.Compare(b.At); order != 0 {
			return order
		}
		return a.rank - b.rank
	})
	if extra := len(moments) - maxMoments; extra > 0 {
		gap := moment{At: moments[maxMoments/2].At, Kind: "gap", Title: number(extra) + " more are left out here", Detail: "The command semel intent explain tells them."}
		moments = slices.Replace(moments, maxMoments/2, maxMoments/2+extra, gap)
	}
	return moments
}

// happened says what happened, and leaves out the note, which is quoted apart from Semel's own words.
func happened(h intent.Happening) string {
	what := strings.TrimSuffix(h.What, ": "+h.Note)
	if what == "" || strings.HasPrefix(what, "case-") {
		return what
	}
	first, size := utf8.DecodeRuneInString(what)
	return string(unicode.ToUpper(first)) + what[size:]
}
