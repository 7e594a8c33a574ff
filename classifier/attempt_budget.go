package classifier

import (
	"slices"
	"time"
)

const (
	// MaxAttempts bounds an intent's record, over all its budgets.
	MaxAttempts = 1000
	// graceFactor is how many times Retry.Max may pass before the attempts that say nothing count against a budget.
	graceFactor = 10
	// maxOvertimeGap is what the gaps between attempts grow to in overtime.
	maxOvertimeGap = time.Hour
	// After an executor's own trouble the gap is firstTroubleGap. It grows by a quarter each time, up to maxTroubleGap.
	firstTroubleGap = 200 * time.Millisecond
	maxTroubleGap   = time.Minute
)

// SaysNothing reports whether the attempt's end says nothing about the call. It never reached
// the provider, or the provider was still busy with an earlier request under its key.
func (a Attempt) SaysNothing() bool { return a.Busy || a.NotSent && a.Verdict == Transient }

// An attemptBudget is what is left of an intent's attempts.
type attemptBudget struct {
	isSpent bool
	// overtime is how many attempts have ended since that grace ran out, if the provider is still busy. Otherwise it is 0.
	overtime int
}

// attemptBudget goes by when the attempts ended, and not by the present time. So an intent that waits on a stopped tool spends nothing.
func (s Situation) attemptBudget() attemptBudget {
	h, retry := s.History, s.Contract.Retry
	used := h.Attempts[h.Spent:]
	if len(used) == 0 || len(used) < retry.Attempts {
		return attemptBudget{}
	}
	used = withoutOwnTrouble(used)
	if len(used) == 0 || len(used) < retry.Attempts {
		return attemptBudget{isSpent: len(h.Attempts) >= MaxAttempts}
	}
	graceUntil := used[0].Began.Add(graceFactor * retry.Max)
	var counted, late int
	var isBusy bool
	for _, a := range used {
		if !a.SaysNothing() {
			counted++
		}
		if !a.Ended.Before(graceUntil) {
			late++
		}
		if !a.NotSent {
			isBusy = a.Busy
		}
	}
	switch {
	case counted >= retry.Attempts || len(h.Attempts) >= MaxAttempts:
		return attemptBudget{isSpent: true}
	case late == 0 || !used[len(used)-1].SaysNothing():
		return attemptBudget{}
	case isBusy && h.InDoubt():
		return attemptBudget{overtime: late}
	}
	return attemptBudget{isSpent: true}
}

// backoff is the wait after the last attempt of a budget that has had one.
func (s Situation) backoff() time.Duration {
	h, retry := s.History, s.Contract.Retry
	if h.Attempts[len(h.Attempts)-1].OwnTrouble {
		return h.troubleGap()
	}
	seed := h.Attempts[len(h.Attempts)-1].Token
	if overtime := s.attemptBudget().overtime; overtime > 0 {
		return Retry{Initial: retry.Max, Max: max(retry.Max, maxOvertimeGap)}.Delay(overtime+1, seed)
	}
	return retry.Delay(len(withoutOwnTrouble(h.Attempts[h.Spent:])), seed)
}

func withoutOwnTrouble(attempts []Attempt) []Attempt {
	return slices.DeleteFunc(slices.Clone(attempts), func(a Attempt) bool { return a.OwnTrouble })
}

// troubleGap does not go by the tool's backoff, which is there to spare the provider.
func (h *History) troubleGap() time.Duration {
	gap := firstTroubleGap
	for i := len(h.Attempts) - 2; i >= 0 && h.Attempts[i].OwnTrouble && gap < maxTroubleGap; i-- {
		gap += gap / 4
	}
	return min(gap, maxTroubleGap)
}

// WasInDoubt reports whether some attempt ended with nothing to show what it did.
func (h *History) WasInDoubt() bool {
	return slices.ContainsFunc(h.Attempts, func(a Attempt) bool { return a.Lost || a.Verdict == Unknown && !a.Running() })
}
