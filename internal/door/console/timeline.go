package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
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
	// Attempt is set for the start of one.
	Attempt *intent.Attempt
	// rank orders what one commit recorded: evidence, then what came of it, then the attempt that it allowed.
	rank int
}

// Timeline merges attempts, evidence and all else, oldest first.
func (s *story) Timeline() (moments []moment) {
	for _, e := range s.Evidence {
		moments = append(moments, moment{At: e.At, Kind: "evidence", Title: evidenceTitle(e), Tag: e.Finding, Detail: e.Detail, rank: 1})
	}
	for i, h := range s.History {
		m := moment{At: h.At, Kind: "history", Title: strings.TrimSuffix(sentence(h.What), "."), rank: min(i, 1) * 2}
		if state, isState := strings.CutPrefix(h.What, "became "); isState && slices.Contains(intent.States(), intent.State(state)) {
			m.Title, m.Tag = "Became", state
		} else if i == 0 {
			m.Title = "Recorded"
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

func evidenceTitle(e intent.Evidence) string {
	switch {
	case e.Source == intent.FromLookup:
		return "A lookup says"
	case e.Source == intent.FromOperator:
		return e.By + " states"
	case e.Late:
		return fmt.Sprintf("A late reply to attempt %d says", e.Attempt)
	}
	return fmt.Sprintf("Attempt %d ended as", e.Attempt)
}
