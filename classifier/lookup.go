package classifier

import (
	"fmt"
	"slices"
	"time"
)

const (
	minGap = 50 * time.Millisecond
	maxGap = time.Hour
	// justPast is how far past the settle time the deciding lookup is due.
	justPast = 5 * time.Millisecond
)

// A Finding is what a lookup saw. The zero value proves nothing.
type Finding uint8

// The findings.
const (
	Inconclusive  Finding = iota
	Found                 // the provider has the effect
	Absent                // the provider has no trace of it
	StillPending          // the provider has it, and is still working
	FailedForGood         // the provider has it, and says that it failed
	// Fenced is an Absent that also made every attempt so far unable to commit.
	Fenced
)

var findingNames = []string{"inconclusive", "found", "absent", "pending", "failed", "fenced"}

func (f Finding) String() string {
	if int(f) >= len(findingNames) {
		f = Inconclusive
	}
	return findingNames[f]
}

// An Inquiry is the facts about a lookup. All but SameRecord are of the moment when it began.
type Inquiry struct {
	Began time.Time
	// Attempts is how many had been made.
	Attempts int
	// Terms and Digest are those of the executor that asked.
	Terms  Terms
	Digest Digest
	// SameRecord says that what it saw has the reference which the provider gave to the pending work.
	SameRecord bool
}

// Disproves reports whether a finding of Absent, Fenced or FailedForGood shows
// that no attempt took effect. If it does not, the text says why.
func (h *History) Disproves(finding Finding, q Inquiry) (bool, string) {
	open := h.open()
	terms := strictest(q.Terms, open)
	switch {
	case finding != Absent && finding != Fenced && finding != FailedForGood:
		return false, ""
	case q.Attempts != len(h.Attempts) || h.Running():
		return false, "another attempt has begun since"
	case !h.InDoubt():
		return false, "no attempt was in doubt any more"
	case slices.ContainsFunc(open, func(a Attempt) bool { return a.Warrant == Imported }):
		return false, "nothing is known of what the older consumer sent"
	case finding == FailedForGood && h.oneRecord(q):
		return true, ""
	case h.WasPending:
		return false, "the provider had already taken it"
	case !sameRequest(open, h.Key, q.Digest):
		return false, "the request or its credentials have changed since the attempt in doubt"
	case finding == Fenced:
		return true, ""
	case terms.SettlesWithin == 0:
		return false, "with no settles_within, the request could still take effect"
	}
	if settled := settleTime(open, terms.SettlesWithin); !q.Began.After(settled) {
		return false, fmt.Sprintf("the request could take effect until %s", settled.UTC().Format(time.RFC3339))
	}
	return true, ""
}

// oneRecord reports whether a failed record speaks for all the attempts. Any that
// reached the provider may have left the very record that a lookup sees, even if it was
// refused or written off, unless a lookup or a fence has shown that it left nothing.
func (h *History) oneRecord(q Inquiry) bool {
	suspects := slices.DeleteFunc(slices.Clone(h.Attempts), func(a Attempt) bool {
		return a.NotSent || a.Cleared == ByLookup || a.Cleared == ByFence
	})
	if h.WasPending && q.SameRecord { // no refusal left it, since it was seen at work
		suspects = slices.DeleteFunc(suspects, func(a Attempt) bool { return a.Verdict.Refusal() })
	}
	if len(suspects) <= 1 {
		return true
	}
	first, retention := suspects[0], strictest(q.Terms, suspects).Retention
	if retention == 0 || !sameRequest(suspects, first.Key, first.Digest) {
		return false
	}
	// Work that the provider has taken may outlast the key, which need only have lived for the attempts.
	return q.Began.Before(h.keyExpiry(first.Key, retention)) || h.WasPending && h.withinKey(first.Key, retention)
}

// FailedForGood reports whether a lookup has shown that the provider took the
// request and failed. Older word that it was still working agrees with that.
func (h *History) FailedForGood() bool {
	return slices.ContainsFunc(h.Attempts, func(a Attempt) bool { return a.Cleared == ByFailure })
}

// Ask records that a lookup begins now, after at least one attempt. If it has
// not ended by the deadline, another is due.
func (h *History) Ask(now, deadline time.Time, pace Lookup) {
	gap := now.Sub(h.lastHeard())
	if !h.Asked.At.IsZero() {
		gap = pace.Every // this lookup is out of turn, so the pace starts again
	}
	h.Asked = Asked{Began: now, Gap: gap, At: deadline}
}

// Heard records that a lookup has ended.
func (h *History) Heard(now time.Time) { h.Asked.Ended, h.Asked.At = now, time.Time{} }

func (h *History) lastHeard() time.Time {
	return later(h.Asked.Ended, h.Attempts[len(h.Attempts)-1].Ended)
}

func (s Situation) planLookup(move *Move, open []Attempt, terms Terms) {
	h, pace := s.History, s.Contract.Lookup
	var settled time.Time
	for _, a := range open {
		settled = later(settled, a.Ended)
	}
	bounded := terms.SettlesWithin > 0 && sameRequest(open, h.Key, s.Digest)
	if bounded {
		settled = settleTime(open, terms.SettlesWithin)
	}
	move.EscalateAt = settled.Add(pace.EscalateAfter)
	move.AskFirst = h.Asked.Ended.IsZero()
	if move.LookupAt = h.Asked.At; !move.LookupAt.IsZero() {
		return
	}

	gap := pace.Every
	if !move.AskFirst {
		gap = min(max(h.Asked.Gap+h.Asked.Gap/2, minGap), max(maxGap, pace.Every))
	}
	if bounded {
		gap = h.aimAt(settled, gap)
	}
	move.LookupAt = h.lastHeard().Add(gap)
	if move.AskFirst && move.Permit != nil && move.Permit.At.Before(move.LookupAt) {
		move.LookupAt = move.Permit.At
	}
}

// aimAt shortens a gap so that a lookup begins just past the settle time. The
// last two gaps share what is left, so that neither is a sliver.
func (h *History) aimAt(settled time.Time, gap time.Duration) time.Duration {
	switch left := settled.Add(justPast).Sub(h.lastHeard()); {
	case h.Asked.Began.After(settled):
		return gap
	case left <= gap:
		return max(left, 0)
	case left < 2*gap:
		return left / 2
	}
	return gap
}
