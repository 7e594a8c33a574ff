package tool

import (
	"encoding/json"
	"time"

	"github.com/semelhq/semel/intent"
)

// Policy is what a tool's owner decides. Its functions run concurrently, and some while rows
// are locked, so they must be quick, do no I/O, and give the same answer each time.
type Policy struct {
	// Validate says what is wrong with the arguments. Nil accepts any.
	Validate func(*intent.Args) error
	Owner    Owner
	// Approval is nil if no intent needs one.
	Approval *Approval
	Twins    Twins
	// Undo is nil if the effect cannot be taken back.
	Undo *Undo
	// About, if set, says whom or what a call concerns, such as a customer's id or address. Lists, the
	// audit trail and erasure find intents by these values. It is also given arguments that Validate refuses.
	About func(intent.Call) []string

	Limits  Limits
	Breaker Breaker
	// OrderBy, if set, runs the calls for which it gives equal JSON values one at
	// a time, in order of publishing. A call with an empty value waits for no other.
	OrderBy func(intent.Call) (json.RawMessage, error)
}

// Limits hold for a tool's attempts and lookups together, across all executors. Zero means none.
type Limits struct {
	// Concurrency is how many may be under way at once, up to 10,000.
	Concurrency int         `json:"concurrency,omitempty"`
	Rate        intent.Rate `json:"rate,omitempty"`
	// Group has the tools that name it share one count. They must have the same Concurrency and Rate.
	Group string `json:"group,omitempty"`
}

// A Breaker stops a tool's attempts, in the whole fleet, while its provider is failing.
type Breaker struct {
	// After is how many different intents must fail in a row, up to 1,000. With 0 there is no breaker.
	After int `json:"after,omitempty"`
	// Probe is the first gap between the attempts that test the provider. Gaps double, up to 5 minutes.
	Probe time.Duration `json:"probe,omitempty"`
}

// Owner is who answers for a tool.
type Owner struct {
	// Role settles the tool's doubts.
	Role string `json:"role"`
	// ReviewWithin is how long a case may stay open before it is overdue.
	ReviewWithin time.Duration `json:"review_within"`
	// EscalateTo is the role that may also decide an overdue case.
	EscalateTo string `json:"escalate_to,omitempty"`
	// Operate is the role that may replay, discard and recover, as Role may.
	Operate string `json:"operate,omitempty"`
}

// Approval holds intents for a person.
type Approval struct {
	// When says whether a call needs approval. Nil means always, and so does an error.
	When func(intent.Call) (bool, error)
	// Role is the owner's, if empty.
	Role string
	// ValidFor is how long an approval covers attempts. An executor takes 0 for 24 hours.
	ValidFor time.Duration
	// Approvers is how many different people must approve a call, from 1 to [MaxApprovers]. Nil means 1.
	// An error fails the intent as invalid_args, since any guess could be too few.
	Approvers func(intent.Call) (int, error)
	// Amend names the arguments that an approver may change, and that the owner may correct in a replay.
	Amend []string
}

// MaxApprovers is the most people that one intent can need.
const MaxApprovers = 10

// Twins says when a new intent asks for the same effect as an earlier one.
type Twins struct {
	// Off makes every id its own effect.
	Off bool
	// Key, if set, makes twins of calls for which it gives equal JSON values,
	// whatever their other arguments. An empty key makes none.
	Key func(intent.Call) (json.RawMessage, error)
	// Ignore names the arguments in which a duplicate may differ from its twin, and still count as done.
	Ignore []string
	// Group lets tools share keys. It is the tool's name, if empty.
	Group string
	// PerRun confines keys to one run.
	PerRun bool
	// Within is how long an intent stays a twin after it has succeeded.
	Within time.Duration
	// RepeatNeedsApproval holds every meant repeat for the owner.
	RepeatNeedsApproval bool
}

// Undo says how an effect is taken back. Its functions get the original call and its result.
type Undo struct {
	// Tool names the tool that does it. Declaring it here is the permission to use it.
	Tool string
	// Args builds the undo's arguments, a JSON object.
	Args func(call intent.Call, result json.RawMessage) (json.RawMessage, error)
	// Automatic says whether the undo may run with no approval. Nil means never, and so does an error.
	Automatic func(call intent.Call, result json.RawMessage) (bool, error)
	// Role approves the others. It is the owner's, if empty.
	Role string
}
