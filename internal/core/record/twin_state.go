package record

import (
	"time"

	"github.com/semelhq/semel/dedupe"
)

// TwinState is how an intent relates to others that ask for the same effect.
type TwinState struct {
	// Marks let later intents find it as their twin, until it fails or is undone, or until TwinUntil.
	Marks []dedupe.Mark `json:"marks,omitempty"`
	// TwinFor is how long it stays a twin after it succeeds. TwinUntil is set when it does,
	// and also when it is denied, or when a person acknowledges that its failure was contradicted.
	TwinFor   time.Duration `json:"within,omitempty"`
	TwinUntil time.Time     `json:"twin_until,omitzero"`
	// RepeatWithin is set if a door generated its id. ToldToWait is set once that door has told its agent to wait.
	RepeatWithin time.Duration `json:"repeat_within,omitempty"`
	ToldToWait   bool          `json:"waited,omitempty"`
	// GeneratedIDMarks has one mark for each agent whose calls with generated ids it stands for.
	GeneratedIDMarks []TimedMark `json:"mintings,omitempty"`
	// Rank orders it among its twins, if its time of admission would not put it after the one that it repeats.
	Rank time.Time `json:"rank,omitzero"`
	// Questioned says that it has been in doubt, pending, dead or past an attempt's deadline, or was
	// sent again while its tool was stopped. It then stays in question until it ends.
	Questioned bool `json:"questioned,omitempty"`
	// QuestionedUntil is when it succeeded or its contradiction was acknowledged, if it was in question until then.
	QuestionedUntil time.Time `json:"questioned_until,omitzero"`
	// KnownTwins are the twins that never passed the gate, and that a person is asked about or has approved it in spite of.
	KnownTwins []string `json:"known_twins,omitempty"`

	// SameAs is the twin that stands for a duplicate's effect.
	SameAs string `json:"same_as,omitempty"`
	// Differs names the arguments in which a duplicate asks for something else than its twin.
	// Compared says that it has been worked out, which it need not be if their fingerprints are equal.
	Differs  []string `json:"differs,omitempty"`
	Compared bool     `json:"compared,omitempty"`
	// TwinWithdrawn says that a duplicate's twin was already being undone when the duplicate heard of its success.
	TwinWithdrawn bool `json:"twin_withdrawn,omitempty"`
	// TwinOverwritten says that by then a later call may have overwritten what the twin did.
	TwinOverwritten bool `json:"twin_overwritten,omitempty"`
	// OverwroteAt is when it succeeded or last fell into doubt, if its tool's calls overwrite each other. By OverwroteUntil no earlier call is a twin any more.
	OverwroteAt    time.Time `json:"overwrote_at,omitzero"`
	OverwroteUntil time.Time `json:"overwrote_until,omitzero"`

	// A twin tells its duplicates when it ends, dies or is revived. These updates are numbered from 1.
	// NextUpdate is the one that new duplicates wait for, and DeliveredUpdate the last that all have heard.
	NextUpdate      int `json:"round,omitempty"`
	DeliveredUpdate int `json:"told,omitempty"`
	// AwaitedUpdate is the update of its twin that a duplicate waits for, or 0 if it waits for none.
	AwaitedUpdate int `json:"follows,omitempty"`
}

// A TimedMark is held until its intent is final, and for some time after a success.
type TimedMark struct {
	Mark dedupe.Mark   `json:"mark"`
	For  time.Duration `json:"for"`
}
