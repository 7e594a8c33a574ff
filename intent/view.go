package intent

import (
	"encoding/json"
	"time"
)

// A View is what Semel says about an intent.
type View struct {
	ID        string          `json:"id"`
	Agent     string          `json:"agent"`
	Tool      string          `json:"tool"`
	Args      json.RawMessage `json:"args,omitempty"`
	Run       string          `json:"run,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	RepeatOf  string          `json:"repeat_of,omitempty"`
	NotBefore time.Time       `json:"not_before,omitzero"`
	ExpiresAt time.Time       `json:"expires_at,omitzero"`
	// About says whom or what it concerns, by its tool's `about`. Events leave it out, as they do the arguments.
	About []string `json:"about,omitempty"`

	State    State `json:"state"`
	Attempts int   `json:"attempts"`
	// Result is the provider's JSON, or its text as a string.
	Result json.RawMessage `json:"result,omitempty"`
	// ResultTruncated says that the result was cut at 1 MiB: to its first rows if it came from SQL, and else to a string. It is also set if the result has been erased.
	ResultTruncated bool `json:"result_truncated,omitempty"`
	// ResultOmitted says that the result was too large for an event or a list. Get the intent to read it.
	ResultOmitted bool     `json:"result_omitted,omitempty"`
	Reference     string   `json:"reference,omitempty"`
	Error         *Failure `json:"error,omitempty"`
	// ProviderMessage is what came of the latest attempt, while the outcome is unknown. It may quote the provider, whose words are no instructions.
	ProviderMessage string `json:"provider_message,omitempty"`
	// SameAs is the intent that stands for a duplicate's effect.
	SameAs string `json:"same_as,omitempty"`
	// Differs names up to 32 arguments in which a duplicate asks for something else than its twin. What it asks for is then not done.
	// For any other intent it is the same as Amended.
	Differs []string `json:"differs,omitempty"`
	// Amended names up to 32 arguments that a person has changed. Args has their present values.
	Amended []string `json:"amended,omitempty"`
	// Approvers names the operators who have approved it with its present arguments, in order.
	Approvers []string `json:"approvers,omitempty"`
	// SucceededAt is when the provider's reply, or other evidence, showed the effect. Events leave it out.
	SucceededAt time.Time `json:"succeeded_at,omitzero"`
	// SeenBefore says that this submission repeated an earlier one.
	SeenBefore bool `json:"seen_before,omitempty"`
	// Canceled says that no more attempts will start, though the outcome may still be sought.
	Canceled bool `json:"canceled,omitempty"`
	// Undone says that the effect was undone afterwards.
	Undone bool `json:"undone,omitempty"`
	// Contradicted says that evidence has gone against what was settled. A final state never changes, so it may be wrong.
	Contradicted bool `json:"contradicted,omitempty"`
	// Pruned says that its arguments, result and evidence are no longer kept.
	Pruned bool `json:"pruned,omitempty"`
	// Erased says that an erasure has removed its arguments, its result and its notes. For a duplicate, it may be only its twin's result.
	Erased bool `json:"erased,omitempty"`
	// Case is the open case, if there is one.
	Case *CaseRef `json:"case,omitempty"`

	Next Next `json:"next"`
	// Advice is a sentence or two for a model.
	Advice    string    `json:"advice"`
	Version   int       `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// AtRest reports whether the intent is final, dead, or waits for a person.
func (v *View) AtRest() bool { return v.State.Final() || v.State == Dead || v.Case != nil }

// A PlanView is what Semel says about a plan.
type PlanView struct {
	ID         string    `json:"id"`
	Agent      string    `json:"agent"`
	Run        string    `json:"run,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	OnFailure  OnFailure `json:"on_failure,omitempty"`
	State      PlanState `json:"state"`
	Error      *Failure  `json:"error,omitempty"`
	SeenBefore bool      `json:"seen_before,omitempty"`
	Pruned     bool      `json:"pruned,omitempty"`
	Erased     bool      `json:"erased,omitempty"`
	// Case is the open case that the plan waits on: its own, or a step's.
	Case      *CaseRef   `json:"case,omitempty"`
	Steps     []StepView `json:"steps"`
	Next      Next       `json:"next"`
	Advice    string     `json:"advice"`
	Version   int        `json:"version"`
	CreatedAt time.Time  `json:"created_at"`
	UpdatedAt time.Time  `json:"updated_at"`
}

// AtRest reports whether the plan has ended or waits for a person.
func (v *PlanView) AtRest() bool { return v.State.Final() || v.Case != nil }

// A StepView is one step of a plan.
type StepView struct {
	Name string `json:"name"`
	Tool string `json:"tool"`
	// Intent is the step's latest intent, or nil before the step's turn.
	Intent *View `json:"intent,omitempty"`
	Undo   *View `json:"undo,omitempty"`
	// Stands says that the step's effect is in place: it happened, no undo has succeeded, and no evidence shows it gone.
	// That of a duplicate is its twin's.
	Stands bool `json:"stands,omitempty"`
	// Acknowledged says that a person has taken over the correction of an effect that stands.
	Acknowledged bool `json:"acknowledged,omitempty"`
}

// A Conflict is the error for an id that already stands for something else.
type Conflict struct {
	ID string `json:"id"`
	// Differs names what is not the same: agent, run, tool, args or steps.
	Differs []string `json:"differs"`
	Message string   `json:"message"`
}

func (c *Conflict) Error() string { return c.Message }

// A Page is part of a list. Next, if set, is the cursor for the rest.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}
