package classifier

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Effect is what calling a tool does to the world.
type Effect string

// The effects. Anything but Read and Idempotent is treated as Write.
const (
	Write      Effect = "write"      // a second call would be a second effect
	Idempotent Effect = "idempotent" // a second call changes nothing more
	Read       Effect = "read"       // no effect
)

// Repeatable reports whether calling twice is as good as calling once.
func (e Effect) Repeatable() bool { return e == Read || e == Idempotent }

// Terms are the promises of a provider on which warrants rest. Each attempt
// records those that held when it was sent.
type Terms struct {
	Effect Effect `json:"effect,omitempty"`
	// Retention is how long the provider honors a key. With 0 it honors none.
	Retention time.Duration `json:"retention,omitempty"`
	// SettlesWithin is how long after a request has ended a lookup is sure to
	// show its effect. With 0 there is no such promise.
	SettlesWithin time.Duration `json:"settles_within,omitempty"`
}

// stricter keeps only what both promise.
func (t Terms) stricter(other Terms) Terms {
	if t.Effect == Read || !other.Effect.Repeatable() {
		t.Effect = other.Effect
	}
	t.Retention = min(t.Retention, other.Retention)
	if t.SettlesWithin > 0 && (other.SettlesWithin == 0 || other.SettlesWithin > t.SettlesWithin) {
		t.SettlesWithin = other.SettlesWithin
	}
	return t
}

func (t Terms) String() string {
	parts := []string{string(Write)}
	if t.Effect.Repeatable() {
		parts[0] = string(t.Effect)
	}
	if t.Retention > 0 {
		parts = append(parts, fmt.Sprintf("key kept for %s", t.Retention))
	}
	if t.SettlesWithin > 0 {
		parts = append(parts, fmt.Sprintf("settles within %s", t.SettlesWithin))
	}
	return strings.Join(parts, ", ")
}

// A Contract is a provider's terms, and how Semel paces its calls under them.
type Contract struct {
	Terms
	// Timeout bounds each attempt and each lookup.
	Timeout time.Duration `json:"timeout"`
	Retry   Retry         `json:"retry"`
	// Lookup is nil if the provider cannot be asked what it has done.
	Lookup *Lookup `json:"lookup,omitempty"`
	// Webhook is nil if the provider sends no word of what it has done.
	Webhook *Webhook `json:"webhook,omitempty"`
}

// Retry bounds the attempts of one budget.
type Retry struct {
	// Attempts counts the first too. For ten times Max it leaves out those of which [Attempt.SaysNothing] holds.
	Attempts int `json:"attempts"`
	// Initial is the first delay, and Max the longest. See [Retry.Delay].
	Initial time.Duration `json:"initial"`
	Max     time.Duration `json:"max"`
	// AfterLookup is how many attempts may rely on a lookup that found nothing.
	AfterLookup int `json:"after_lookup"`
}

// Lookup paces the questions put to a provider.
type Lookup struct {
	// Every is the first gap. Later ones grow.
	Every time.Duration `json:"every"`
	// EscalateAfter is how long past the settle time a person is asked.
	EscalateAfter time.Duration `json:"escalate_after"`
	// Watch is how long lookups go on after an intent that was in doubt has ended.
	Watch time.Duration `json:"watch,omitempty"`
	// Transactional says that the lookup reads a receipt, which commits with the effect.
	Transactional bool `json:"transactional,omitempty"`
}

// Webhook says how long a provider's events are awaited.
type Webhook struct {
	// EscalateAfter is how long after the last attempt a person is asked.
	EscalateAfter time.Duration `json:"escalate_after"`
}

// HasEvidence reports whether a lookup or a webhook can tell how work ends that the provider has only accepted.
func (c Contract) HasEvidence() bool { return c.Lookup != nil || c.Webhook != nil }

// Delay is the wait after the nth attempt of a budget: doubling up to Max, less
// up to half for jitter. It comes from the stored count and a seed, so every
// executor works out the same one.
func (r Retry) Delay(n int, seed uint64) time.Duration {
	curve := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(r.Initial, r.Max)),
		backoff.WithMaxInterval(r.Max),
		backoff.WithMultiplier(2),
		backoff.WithMaxElapsedTime(0),      // The budget of attempts bounds the retries, not the time.
		backoff.WithRandomizationFactor(0), // The library's jitter can exceed Max, and cannot be seeded.
	)
	var delay time.Duration
	for range n {
		delay = curve.NextBackOff()
	}
	return delay - time.Duration(rand.New(rand.NewPCG(seed, uint64(n))).Int64N(int64(delay/2)+1))
}
