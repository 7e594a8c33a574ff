package classifier

import (
	"fmt"
	"slices"
	"time"
)

const (
	minGap = 50 * time.Millisecond
	maxGap = time.Hour
	// settleMargin is how far past the settle time the deciding lookup is due.
	settleMargin = 5 * time.Millisecond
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

// An Inquiry holds the facts about a lookup or a webhook's event. All but SameRecord and OtherRecord are taken when it begins.
type Inquiry struct {
	// Pushed says that it is a webhook's event. That speaks of one record, at some time in the past, and never of what else there is.
	Pushed bool
	Began  time.Time
	Skew   Skew
	// Attempts is how many had been made.
	Attempts int
	// Terms and Digest are those of the executor that asked.
	Terms  Terms
	Digest Digest
	// SameRecord says that what it saw has the intent's reference, and OtherRecord that it has another. Neither holds if one is unknown.
	SameRecord, OtherRecord bool
}

// Disproves reports whether a finding of Absent, Fenced or FailedForGood shows
// that no attempt took effect. If it does not, the text says why.
func (h *History) Disproves(finding Finding, q Inquiry) (bool, string) {
	inDoubt := h.attemptsInDoubt()
	terms := strictest(q.Terms, inDoubt)
	switch {
	case finding != Absent && finding != Fenced && finding != FailedForGood:
		return false, ""
	case q.Attempts != len(h.Attempts) || h.Running():
		return false, "another attempt has begun since"
	case !h.InDoubt():
		return false, "no attempt was in doubt any more"
	case slices.ContainsFunc(inDoubt, func(a Attempt) bool { return a.Warrant == Imported }):
		return false, "nothing is known of what the older consumer sent"
	case slices.ContainsFunc(inDoubt, Attempt.isUnseen):
		return false, "nothing is known of what was sent in the commits that were lost"
	case q.Pushed && q.OtherRecord:
		return false, "it is about another record than the one that the provider is working on"
	case finding == FailedForGood && h.HasOneRecord(q):
		return true, ""
	case q.Pushed:
		return false, "it may be about another attempt than the one in doubt"
	case h.WasPending:
		return false, "the provider had already taken it"
	case !sameRequest(inDoubt, h.Key, q.Digest):
		return false, "the request or its credentials have changed since the attempt in doubt"
	case finding == Fenced:
		return true, ""
	case terms.SettlesWithin == 0:
		return false, "with no settles_within, the request could still take effect"
	}
	if settled := settleTime(inDoubt, terms.SettlesWithin, q.Skew); !q.Began.After(settled) {
		return false, fmt.Sprintf("the request could take effect until %s", settled.UTC().Format(time.RFC3339))
	}
	return true, ""
}

// HasOneRecord reports whether the record that an inquiry saw is the only one, so that its failure is that of every attempt.
//
// If two requests reached the provider, the record may belong to the first while the
// second is still on its way. That holds even if the first was refused, or its owner said
// that it did not happen. So the record counts only if one attempt alone can have left
// it, or if all that can have left it carried the same live key.
func (h *History) HasOneRecord(q Inquiry) bool {
	candidates := slices.DeleteFunc(slices.Clone(h.Attempts), func(a Attempt) bool {
		// A lookup need not list failed records, so one that found nothing does not rule out an event about one.
		return a.NotSent || a.Cleared == ByLookup && !q.Pushed || a.Cleared == ByFence
	})
	// The provider was seen working on this very record, so a refused attempt did not leave it.
	if h.WasPending && q.SameRecord {
		candidates = slices.DeleteFunc(candidates, func(a Attempt) bool { return a.Verdict.Refusal() })
	}
	if len(candidates) <= 1 {
		return true
	}
	first, retention := candidates[0], strictest(q.Terms, candidates).Retention
	if retention == 0 || !sameRequest(candidates, first.Key, first.Digest) {
		return false
	}
	// Pending work may outlast the key. That is safe if the key was alive for every attempt.
	return q.Began.Before(h.keyExpiry(first.Key, retention, q.Skew)) || h.WasPending && h.allEndedWithinKey(first.Key, retention)
}

// FailedForGood reports whether a lookup has shown that the provider took the
// request and failed. An earlier report that it was pending does not contradict that.
func (h *History) FailedForGood() bool {
	return slices.ContainsFunc(h.Attempts, func(a Attempt) bool { return a.Cleared == ByFailure })
}

// Ask records that a lookup begins now, after at least one attempt. If it has
// not ended by the deadline, another is due.
func (h *History) Ask(now, deadline time.Time, pace Lookup) {
	gap := now.Sub(h.lastEnded())
	if !h.Asked.At.IsZero() {
		gap = pace.Every // This lookup was not scheduled by the pace, so the gaps start again.
	}
	h.Asked = Asked{Began: now, Gap: gap, At: deadline}
}

// Heard records that a lookup has ended, and how long the provider asked the next one to wait.
func (h *History) Heard(now time.Time, retryAfter time.Duration) {
	h.Asked.Ended, h.Asked.At = now, time.Time{}
	h.Asked.RetryAfter = retryAfter
}

// earliestLookup is when the provider allows the next lookup. The Retry-After of an attempt counts only
// if the attempt was accepted, where it says when to ask. Any other is about sending the call again.
func (h *History) earliestLookup() time.Time {
	at := h.Asked.Ended.Add(min(h.Asked.RetryAfter, MaxRetryAfter))
	if last := h.Attempts[len(h.Attempts)-1]; last.Verdict == Pending && last.RetryAfter > 0 {
		at = later(at, last.Ended.Add(min(last.RetryAfter, MaxRetryAfter)))
	}
	return at
}

func (h *History) lastEnded() time.Time {
	return later(h.Asked.Ended, h.Attempts[len(h.Attempts)-1].Ended)
}

// planLookup sets when to ask the provider next, and when to give the doubt to a person.
func (s Situation) planLookup(move *Move, inDoubt []Attempt, terms Terms) {
	h, pace := s.History, s.Contract.Lookup
	var settled time.Time
	for _, a := range inDoubt {
		settled = later(settled, a.Ended)
	}
	settles := terms.SettlesWithin > 0 && sameRequest(inDoubt, h.Key, s.Digest)
	if settles {
		settled = settleTime(inDoubt, terms.SettlesWithin, s.Skew)
	}
	move.EscalateAt = settled.Add(pace.EscalateAfter)
	move.AskFirst = h.Asked.Ended.IsZero()
	if !h.Asked.At.IsZero() {
		move.LookupAt = h.Asked.At
		return
	}

	gap := pace.Every
	if !move.AskFirst {
		gap = min(max(h.Asked.Gap+h.Asked.Gap/2, minGap), max(maxGap, pace.Every))
	}
	if settles {
		gap = h.shortenGap(settled, gap)
	}
	move.LookupAt = h.lastEnded().Add(gap)
	if move.AskFirst && move.Permit != nil && move.Permit.At.Before(move.LookupAt) {
		move.LookupAt = move.Permit.At
	}
	move.LookupAt = later(move.LookupAt, h.earliestLookup())
}

// shortenGap shortens a gap so that a lookup begins just past the settle time. The
// last two gaps share what is left, so that neither is very short.
func (h *History) shortenGap(settled time.Time, gap time.Duration) time.Duration {
	switch left := settled.Add(settleMargin).Sub(h.lastEnded()); {
	case h.Asked.Began.After(settled):
		return gap
	case left <= gap:
		return max(left, 0)
	case left < 2*gap:
		return left / 2
	}
	return gap
}
