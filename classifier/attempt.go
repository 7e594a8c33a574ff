package classifier

import (
	"encoding/hex"
	"fmt"
	"time"
)

// A Warrant is the reason why an attempt cannot repeat an effect.
type Warrant string

// The warrants.
const (
	First       Warrant = "first"        // there was no earlier attempt
	NotExecuted Warrant = "not_executed" // every earlier attempt is proven not to have happened
	SameKey     Warrant = "same_key"     // the provider still honors the key that the attempts in doubt carried
	Repeatable  Warrant = "repeatable"   // the tool is safe to call twice
	Operator    Warrant = "operator"     // the owner stated that it did not happen, and granted this attempt
	// Imported stands for what an older consumer may have done. Semel starts no attempt under it.
	Imported Warrant = "imported"
	// Forgotten stands for what Semel may have done in commits that its database has lost. It starts no attempt under this either.
	Forgotten Warrant = "forgotten"
)

// isUnseen reports whether an attempt only stands for calls of which nothing is known.
func (a Attempt) isUnseen() bool { return a.Warrant == Imported || a.Warrant == Forgotten }

// A Digest identifies a request: where it goes, what it says, and as whom.
type Digest [16]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText writes the digest in hexadecimal.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return fmt.Errorf("a digest has %d hexadecimal digits, not %d", hex.EncodedLen(len(d)), len(text))
	}
	_, err := hex.Decode(d[:], text)
	return err
}

// Proof is the evidence that an attempt in doubt had no effect.
type Proof string

// The proofs.
const (
	ByLookup   Proof = "lookup"   // a lookup past the settle time
	ByFence    Proof = "fence"    // a lookup that made the attempt unable to commit
	ByOperator Proof = "operator" // the owner's statement
	ByRefusal  Proof = "refusal"  // the provider's stored answer for the key
	ByFailure  Proof = "failure"  // the provider's record that it took the request, and failed for good
)

// An Attempt holds the facts about one request.
type Attempt struct {
	Warrant Warrant `json:"warrant"`
	// OnLookup says that the warrant relied on a lookup that found nothing.
	OnLookup bool `json:"on_lookup,omitempty"`
	// Token is random, and known only to the executor that began the attempt.
	Token uint64 `json:"token"`
	// Key is which of the intent's keys it carried, from 0.
	Key    int    `json:"key,omitempty"`
	Digest Digest `json:"digest,omitzero"`
	Terms

	Began    time.Time `json:"began"`
	Deadline time.Time `json:"deadline"`
	// Ended is zero while the attempt is under way.
	Ended time.Time `json:"ended,omitzero"`
	// BeganSkew is the skew under which Began and Deadline were set, and EndedSkew that of Ended.
	BeganSkew Skew `json:"began_skew,omitempty"`
	EndedSkew Skew `json:"ended_skew,omitempty"`
	// Lost says that the deadline passed before its executor reported.
	Lost bool `json:"lost,omitempty"`
	// Answered says that its executor has reported, in time or late.
	Answered bool `json:"answered,omitempty"`

	Verdict Verdict `json:"verdict,omitempty"`
	// NotSent says that it certainly never reached the provider.
	NotSent bool `json:"not_sent,omitempty"`
	// OwnTrouble says that it was not sent because of its executor, which was too late or lacked the means. It counts against no budget.
	OwnTrouble bool `json:"own_trouble,omitempty"`
	// Busy says that it got a 409 under its key, by which a provider says that an earlier request is in progress.
	Busy       bool          `json:"busy,omitempty"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	Cleared    Proof         `json:"cleared,omitempty"`
}

// Running reports whether the attempt is under way.
func (a Attempt) Running() bool { return a.Ended.IsZero() }

// DeadlineByBothClocks is when, under the present skew, both clocks have reached the attempt's deadline.
func (a Attempt) DeadlineByBothClocks(skew Skew) time.Time {
	return skew.whenBothReach(a.Deadline, a.BeganSkew)
}

// inDoubt reports whether the attempt may have had, or may yet have, an effect that nothing has shown.
func (a Attempt) inDoubt() bool {
	return a.Cleared == "" && (a.Verdict == Unknown || a.Verdict == Pending)
}
