package classifier

import (
	"slices"
	"time"
)

// A History holds the facts about all of an intent's attempts and lookups. The
// zero value has none. When an attempt ends, set its Ended, EndedSkew and Verdict in place.
type History struct {
	Attempts []Attempt `json:"attempts,omitempty"`
	// Key is which of the intent's keys the next attempt will carry.
	Key int `json:"key,omitempty"`
	// Spent is how many attempts belong to earlier budgets.
	Spent int `json:"spent,omitempty"`
	// Granted says that the owner has granted the next attempt.
	Granted bool `json:"granted,omitempty"`
	// Pending says that the provider is still working. WasPending stays set once it has been.
	Pending    bool `json:"pending,omitempty"`
	WasPending bool `json:"was_pending,omitempty"`
	// Asked describes the lookups since the last attempt began.
	Asked Asked `json:"asked,omitzero"`
}

// Asked holds the times from which the next lookup is scheduled.
type Asked struct {
	// Began and Ended are the latest lookup's, and Gap is the wait that came before it.
	Began time.Time     `json:"began,omitzero"`
	Ended time.Time     `json:"ended,omitzero"`
	Gap   time.Duration `json:"gap,omitempty"`
	// RetryAfter is how long after Ended the provider asked not to be asked again.
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	// At, if set, is when the next lookup is due whatever the pace.
	At time.Time `json:"at,omitzero"`
}

// Running reports whether an attempt is under way.
func (h *History) Running() bool { return slices.ContainsFunc(h.Attempts, Attempt.Running) }

// InDoubt reports whether some attempt may have had, or may yet have, an effect that nothing has shown.
func (h *History) InDoubt() bool {
	return h.Pending || slices.ContainsFunc(h.Attempts, Attempt.inDoubt)
}

func (h *History) attemptsInDoubt() []Attempt {
	var found []Attempt
	for _, a := range h.Attempts {
		if a.inDoubt() {
			found = append(found, a)
		}
	}
	return found
}

// Begin records the start of an attempt.
func (h *History) Begin(a Attempt) {
	h.Attempts = append(h.Attempts, a)
	h.Granted, h.Asked = false, Asked{}
}

// Clear records that no attempt so far had an effect, or still can.
func (h *History) Clear(proof Proof) {
	for i, a := range h.Attempts {
		if a.inDoubt() {
			h.Attempts[i].Cleared = proof
		}
	}
	h.Pending = false
}

// Conclude records that attempt i's refusal is the provider's stored answer for
// its key. That clears the earlier attempts only if i was sent under their key.
func (h *History) Conclude(i int) {
	refused := h.Attempts[i]
	if refused.Warrant != SameKey || !refused.Verdict.Refusal() || refused.NotSent {
		return
	}
	for j, a := range h.Attempts[:i] {
		if a.inDoubt() && a.Key == refused.Key && a.Digest == refused.Digest {
			h.Attempts[j].Cleared = ByRefusal
		}
	}
	h.Pending = h.Pending && len(h.attemptsInDoubt()) > 0
}

// Renew gives the intent a fresh budget of attempts. The next attempt still needs a warrant.
func (h *History) Renew() { h.Spent = len(h.Attempts) }

// CanStillLand reports whether, for an intent that succeeded, some other
// attempt might take effect after now, and so outlive an undo.
func (h *History) CanStillLand(now time.Time, skew Skew) bool {
	inDoubt := h.attemptsInDoubt()
	succeeded := slices.IndexFunc(h.Attempts, func(a Attempt) bool { return a.Verdict == Succeeded })
	switch {
	case len(inDoubt) == 0:
		return false
	case succeeded < 0 && len(inDoubt) == 1 && !inDoubt[0].Running():
		// Only one attempt can have made the effect that was found, so no other is left to land.
		return false
	}
	effective := inDoubt[0]
	if succeeded >= 0 {
		effective = h.Attempts[succeeded]
	}
	terms := strictest(effective.Terms, inDoubt)
	if terms.Effect == Read || terms.Retention > 0 && sameRequest(inDoubt, effective.Key, effective.Digest) && h.allEndedWithinKey(effective.Key, terms.Retention) {
		// A late request changes nothing: it only reads, or it gets the answer stored under its key.
		return false
	}
	return h.Running() || terms.SettlesWithin == 0 || !now.After(settleTime(inDoubt, terms.SettlesWithin, skew))
}

// allEndedWithinKey reports whether every attempt's deadline came before the key could expire.
// An attempt under the warrant Repeatable is not held to that, so it has to be checked.
func (h *History) allEndedWithinKey(key int, retention time.Duration) bool {
	return !slices.ContainsFunc(h.Attempts, func(a Attempt) bool { return a.Deadline.After(h.keyExpiry(key, retention, a.BeganSkew)) })
}

func strictest(terms Terms, attempts []Attempt) Terms {
	for _, a := range attempts {
		terms = terms.stricter(a.Terms)
	}
	return terms
}

func sameRequest(attempts []Attempt, key int, digest Digest) bool {
	return digest != Digest{} && !slices.ContainsFunc(attempts, func(a Attempt) bool { return a.Key != key || a.Digest != digest })
}

// settleTime is when a lookup is sure to show what these attempts did, by both clocks. An executor
// that never reported may have frozen just before sending, so its attempt gets twice as long.
func settleTime(attempts []Attempt, within time.Duration, skew Skew) time.Time {
	var latest time.Time
	for _, a := range attempts {
		at := skew.whenBothReach(a.Ended, a.EndedSkew).Add(within)
		if a.Lost {
			at = later(at, a.DeadlineByBothClocks(skew).Add(within).Add(within))
		}
		latest = later(latest, at)
	}
	return latest
}

// keyExpiry is the last moment at which the provider is sure to honor this key, by either clock. It counts
// from the first attempt that may have arrived, and keeps a tenth of the retention as a margin.
func (h *History) keyExpiry(key int, retention time.Duration, skew Skew) time.Time {
	for _, a := range h.Attempts {
		if a.Key == key && !a.NotSent && !a.isUnseen() {
			return skew.whenEitherReaches(a.Began, a.BeganSkew).Add(retention - retention/10)
		}
	}
	return time.Time{}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
