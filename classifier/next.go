package classifier

import (
	"fmt"
	"slices"
	"time"
)

// A Situation is everything that the next move depends on. No attempt may be running.
type Situation struct {
	Now  time.Time
	Skew Skew
	// History must not be nil. Next does not change it.
	History  *History
	Contract Contract
	// Digest is that of the request as it would be sent now. It matters only where there is doubt.
	Digest Digest
	// NotBefore is the earliest time for an attempt.
	NotBefore time.Time
}

// A Move is what may happen next. With no doubt, it has either a Permit or an End.
type Move struct {
	// Doubt says that some attempt may have taken effect.
	Doubt bool
	// Permit is the next attempt, if one has a warrant.
	Permit *Permit
	// End is why there is none: Semantic or Fatal after such a refusal,
	// Transient when the attempts have run out, and Unknown for lack of a warrant.
	End Verdict
	// Why says that in words.
	Why string
	// LookupAt is when to ask the provider, or zero for never.
	LookupAt time.Time
	// AskFirst says that the permit waits for that lookup.
	AskFirst bool
	// EscalateAt is when a person is needed, if there is doubt and no attempt will come.
	EscalateAt time.Time
}

// A Permit allows one attempt.
type Permit struct {
	Warrant Warrant
	// Because says in words why the warrant holds.
	Because string
	// OnLookup says that it relies on a lookup that found nothing. Copy it to the [Attempt].
	OnLookup bool
	// Overtime says that the provider has been busy with the key for so long that a person should know, though attempts go on.
	Overtime bool
	// The attempt may start from At, and, if Until is set, no later than that.
	At, Until time.Time
}

// Next works out the move.
func Next(s Situation) Move {
	inDoubt := s.History.attemptsInDoubt()
	terms := strictest(s.Contract.Terms, inDoubt)
	move := Move{Doubt: s.History.Pending || len(inDoubt) > 0 && terms.Effect != Read}
	move.End, move.Why = s.whyStopped()
	if move.Why == "" {
		move.Permit, move.End, move.Why = s.permit(inDoubt, terms)
	}
	if !move.Doubt {
		return move
	}
	move.EscalateAt = s.Now
	if s.Contract.Lookup != nil {
		s.planLookup(&move, inDoubt, terms)
	}
	if hook, attempts := s.Contract.Webhook, s.History.Attempts; hook != nil {
		awaited := attempts[len(attempts)-1].Ended.Add(hook.EscalateAfter)
		move.EscalateAt = later(move.EscalateAt, awaited)
	}
	return move
}

// whyStopped says why no attempt may follow, whatever its warrant. The text is empty if one may.
func (s Situation) whyStopped() (Verdict, string) {
	h := s.History
	if h.Pending {
		return Unknown, "the provider has taken it and is still working"
	}
	if h.Granted {
		return Unknown, ""
	}
	fatal := 0
	for i, a := range slices.Backward(h.Attempts) {
		switch {
		case a.Verdict == Semantic: // This wins over a fatal refusal, because a replay would be refused too.
			return Semantic, fmt.Sprintf("attempt %d was refused, and the same call always will be", i+1)
		case a.Verdict == Fatal && i >= h.Spent:
			fatal = max(fatal, i+1)
		}
		if a.Warrant == Operator {
			break // The owner granted this attempt knowing of the earlier refusals.
		}
	}
	used := h.Attempts[h.Spent:]
	switch {
	case fatal > 0:
		return Fatal, fmt.Sprintf("attempt %d was refused because the set-up is wrong", fatal)
	case s.attemptBudget().isSpent:
		return Transient, fmt.Sprintf("it is out of attempts (%d)", len(used))
	case len(used) > 0 && used[len(used)-1].RetryAfter > MaxRetryAfter:
		return Transient, "the provider asked for a wait of more than 30 days"
	}
	return Unknown, ""
}

func (s Situation) permit(inDoubt []Attempt, terms Terms) (*Permit, Verdict, string) {
	h := s.History
	permit := &Permit{At: s.earliest()}
	switch {
	case len(h.Attempts) == 0:
		permit.Warrant, permit.Because = First, "there was no earlier attempt"
	case len(inDoubt) == 0 && h.Granted:
		permit.Warrant, permit.Because = Operator, "the owner stated that it had not happened and no longer could, and granted one more attempt"
	case len(inDoubt) == 0:
		permit.Warrant, permit.Because = NotExecuted, h.whyNotExecuted()
		permit.OnLookup = h.reliesOnLookup()
		if permit.OnLookup && !s.mayTrustLookup() {
			return s.permitWithoutLookup(permit)
		}
	default:
		why := s.permitInDoubt(permit, inDoubt, terms)
		if why != "" {
			return nil, Unknown, why
		}
		permit.Overtime = s.attemptBudget().overtime > 0
	}
	return permit, Unknown, ""
}

// mayTrustLookup reports whether another attempt may rely on a lookup that found nothing.
// The first attempt of a renewed budget always may, or a dead intent could never be replayed.
func (s Situation) mayTrustLookup() bool {
	h := s.History
	return h.attemptsOnLookup() < s.Contract.Retry.AfterLookup || h.Spent == len(h.Attempts)
}

// permitWithoutLookup finds a warrant that would hold even if the lookups were wrong.
func (s Situation) permitWithoutLookup(permit *Permit) (*Permit, Verdict, string) {
	doubted := slices.DeleteFunc(slices.Clone(s.History.Attempts), func(a Attempt) bool { return a.Cleared != ByLookup })
	permit.OnLookup = false
	why := s.permitInDoubt(permit, doubted, strictest(s.Contract.Terms, doubted))
	if why != "" {
		return nil, Transient, fmt.Sprintf("a lookup shows that it did not happen, but only %d attempts may follow on a lookup's word", s.Contract.Retry.AfterLookup)
	}
	return permit, Unknown, ""
}

// permitInDoubt fills in a permit that holds though these attempts are in doubt, or says why there is none.
func (s Situation) permitInDoubt(permit *Permit, inDoubt []Attempt, terms Terms) string {
	switch {
	case terms.Effect.Repeatable():
		permit.Warrant, permit.Because = Repeatable, fmt.Sprintf("the tool is declared %s, and was when the attempts in doubt were made", terms.Effect)
		return ""
	case s.Contract.Retention == 0:
		return "the tool has no idempotency key, so another request could repeat the effect"
	case terms.Retention == 0:
		return "the attempt in doubt carried no idempotency key"
	case !sameRequest(inDoubt, s.History.Key, s.Digest):
		return "the request or its credentials have changed since the attempt in doubt, so its key may not be honored"
	}
	// The attempt must end, not only begin, while the provider still honors the key.
	expiry := s.History.keyExpiry(s.History.Key, terms.Retention, s.Skew)
	permit.Warrant, permit.Until = SameKey, expiry.Add(-s.Contract.Timeout)
	if later(s.Now, permit.At).After(permit.Until) {
		return fmt.Sprintf("the provider keeps a key for %s, and may have forgotten this one before another attempt ended", terms.Retention)
	}
	permit.Because = fmt.Sprintf("every attempt in doubt carried the same key in the same request, and the provider honors that key until %s at least",
		expiry.UTC().Format(time.RFC3339))
	return ""
}

// earliest is when the backoff, the provider and the agent all allow an attempt.
func (s Situation) earliest() time.Time {
	h := s.History
	if len(h.Attempts) == 0 {
		return s.NotBefore
	}
	last := h.Attempts[len(h.Attempts)-1]
	var wait time.Duration
	if len(h.Attempts) > h.Spent && (!h.Granted || last.OwnTrouble) {
		wait = s.backoff()
	}
	if last.RetryAfter <= MaxRetryAfter {
		wait = max(wait, last.RetryAfter)
	}
	return later(last.Ended.Add(wait), s.NotBefore)
}

// reliesOnLookup reports whether a lookup has cleared an attempt since the last
// one that relied on a lookup.
func (h *History) reliesOnLookup() bool {
	for _, a := range slices.Backward(h.Attempts) {
		if a.Cleared == ByLookup && !a.Verdict.Refusal() {
			return true
		}
		if a.OnLookup || a.Warrant == Operator {
			break
		}
	}
	return false
}

func (h *History) attemptsOnLookup() (n int) {
	for _, a := range h.Attempts[h.Spent:] {
		if a.OnLookup {
			n++
		}
	}
	return n
}

var proofText = map[Proof]string{
	ByLookup:   "was not found by a lookup that began after the settle time",
	ByFence:    "was fenced off before it could commit",
	ByOperator: "did not happen, as the owner stated",
	ByRefusal:  "has a refusal stored under its key",
}

func (h *History) whyNotExecuted() string {
	n := len(h.Attempts)
	last, how := h.Attempts[n-1], "was refused"
	switch {
	case last.NotSent:
		how = "was never sent"
	case !last.Verdict.Refusal():
		how = proofText[last.Cleared]
	}
	return fmt.Sprintf("no earlier attempt took effect, or still can: attempt %d %s", n, how)
}
