// Package classifier decides what a reply means and what may follow it. It
// turns a reply into a verdict, and the facts about an intent's attempts into
// the next move, with its warrant and its delay.
//
// It is pure: no clock, no randomness, no I/O.
package classifier

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/semelhq/semel/intent"
)

// A Verdict describes one attempt. The zero value is the safe one.
type Verdict uint8

// The verdicts.
const (
	Unknown   Verdict = iota // it may have happened
	Succeeded                // it happened
	Pending                  // it was accepted, and is not finished
	Transient                // it did not happen, and may work later
	Semantic                 // it did not happen, and the same call never will
	Fatal                    // it did not happen, and the set-up is wrong
)

var verdictNames = []string{"unknown", "succeeded", "pending", "transient", "semantic", "fatal"}

func (v Verdict) String() string {
	if int(v) >= len(verdictNames) {
		v = Unknown
	}
	return verdictNames[v]
}

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(verdictNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a verdict; use succeeded, pending, transient, semantic, fatal or unknown", text)
	}
	*v = Verdict(i)
	return nil
}

// Refusal reports whether the verdict says that its own attempt had no effect.
func (v Verdict) Refusal() bool { return v == Transient || v == Semantic || v == Fatal }

// refusingStatuses are those by which a server says that it did not act on a request.
// The other 4xx prove nothing. A 406 or 416 is about the answer, which may be made after
// the work. A 408 or 424 can come midway. One that is not registered, such as the 499 of
// a proxy whose caller left, means whatever its sender likes.
var refusingStatuses = []int{
	http.StatusBadRequest, http.StatusPaymentRequired, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusConflict, http.StatusGone, http.StatusLengthRequired, http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge,
	http.StatusRequestURITooLong, http.StatusUnsupportedMediaType, http.StatusExpectationFailed, http.StatusMisdirectedRequest,
	http.StatusUnprocessableEntity, http.StatusLocked, http.StatusTooEarly, http.StatusUpgradeRequired, http.StatusPreconditionRequired,
	http.StatusRequestHeaderFieldsTooLarge, http.StatusUnavailableForLegalReasons,
}

// ByStatus is the verdict on an HTTP status that no rule has matched. Keyed
// says that the request carried an idempotency key, so that a 409 may mean
// "still working on your earlier request".
func ByStatus(status int, keyed bool) Verdict {
	switch {
	case status >= 200 && status < 300:
		return Succeeded
	case status == http.StatusTooManyRequests:
		return Transient
	case status == http.StatusUnauthorized, status == http.StatusProxyAuthRequired:
		return Fatal
	case status == http.StatusConflict && keyed:
		return Unknown
	case slices.Contains(refusingStatuses, status):
		return Semantic
	}
	return Unknown
}

// ByResponse is [ByStatus], except that a 403 which says when to come back is a rate limit.
func ByResponse(response *Response, keyed bool) Verdict {
	if response.RateLimited() {
		return Transient
	}
	return ByStatus(response.Status, keyed)
}

// ErrMissingField is what a [Condition] wraps when the field that it reads is not there.
var ErrMissingField = errors.New("missing field")

// ErrCannotJudge is what a [Condition] wraps when its answer may be in the response, but
// cannot be had: the body is garbled or cut short, or a value is of another type.
var ErrCannotJudge = errors.New("cannot be judged")

// A Condition is a question about a response.
type Condition func(intent.Call, *Response) (bool, error)

// A Rule gives its verdict to the responses that it matches.
type Rule struct {
	When    Condition
	Verdict Verdict
	// Conclusive says that this refusal is the provider's stored answer for
	// the key, and so speaks for the earlier attempts that carried it.
	Conclusive bool
}

// A Judgement is a verdict and how it was reached.
type Judgement struct {
	Verdict    Verdict
	Conclusive bool
	// Rule is the number of the rule that matched, from 1, or 0 for the default.
	Rule int
	// Unreadable is the failure of a rule that turned the default into Unknown.
	Unreadable error
}

// Classify gives the verdict of the first rule that matches, or else the
// default. A rule that meets a missing field does not match. A rule that fails
// in another way might have overruled the default, so a default that would end
// the intent, or its attempts, becomes Unknown. And a later rule cannot make a refusal of a success
// once a rule that is no refusal has met [ErrCannotJudge], since it means "and
// none of those before".
func Classify(call intent.Call, response *Response, rules []Rule, byDefault Verdict) Judgement {
	var unreadable error
	mayHaveHappened := false
	isAccepted := byDefault == Succeeded || byDefault == Pending
	for i, rule := range rules {
		switch matched, err := rule.When(call, response); {
		case err == nil && matched && rule.Verdict.Refusal() && mayHaveHappened:
			return Judgement{Verdict: Unknown, Unreadable: unreadable}
		case err == nil && matched:
			return Judgement{Verdict: rule.Verdict, Conclusive: rule.Conclusive && rule.Verdict.Refusal(), Rule: i + 1}
		case err != nil && !errors.Is(err, ErrMissingField):
			unreadable = cmp.Or(unreadable, fmt.Errorf("rule %d: %w", i+1, err))
			if isAccepted && !rule.Verdict.Refusal() && errors.Is(err, ErrCannotJudge) {
				mayHaveHappened = true
			}
		}
	}
	if unreadable != nil && (isAccepted || byDefault == Semantic) {
		return Judgement{Verdict: Unknown, Unreadable: unreadable}
	}
	return Judgement{Verdict: byDefault}
}
