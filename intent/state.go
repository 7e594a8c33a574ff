package intent

// State is where an intent stands.
type State string

// The states of an intent. Failed and Dead mean that there certainly was no effect.
const (
	Held      State = "held"      // waits for a person's approval
	Ready     State = "ready"     // waits for a slot or its time
	Running   State = "running"   // an attempt is under way
	Pending   State = "pending"   // the provider took it and is still working
	Unknown   State = "unknown"   // some attempt may have taken effect
	Dead      State = "dead"      // waits for an operator to replay or cancel it
	Succeeded State = "succeeded" // it took effect, once
	Failed    State = "failed"    // it had no effect, and will have none
	Duplicate State = "duplicate" // another intent stands for this effect
)

// States lists every state.
func States() []State {
	return []State{Held, Ready, Running, Pending, Unknown, Dead, Succeeded, Failed, Duplicate}
}

// Final reports whether the state can never change.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Duplicate }

// PlanState is where a plan stands.
type PlanState string

// The states of a plan.
const (
	PlanRunning   PlanState = "running"
	PlanStalled   PlanState = "stalled"
	PlanUndoing   PlanState = "undoing"
	PlanSucceeded PlanState = "succeeded"
	PlanUndone    PlanState = "undone"
	PlanFailed    PlanState = "failed"
)

// Final reports whether the plan has ended. Only a request to undo it moves it again.
func (s PlanState) Final() bool { return s == PlanSucceeded || s == PlanUndone || s == PlanFailed }

// Next tells an agent what to do about an intent.
type Next string

// What an agent should do next.
const (
	UseResult Next = "use_result"
	Wait      Next = "wait" // and do not send it again under any id
	Replan    Next = "replan"
	Stop      Next = "stop"
)

// Code says why an intent is failed or dead.
type Code string

// The codes of a failed intent, then those of a dead one.
const (
	CodeUnknownTool  Code = "unknown_tool"
	CodeInvalidArgs  Code = "invalid_args"
	CodeNotPermitted Code = "not_permitted"
	CodeSemantic     Code = "semantic"
	CodeLoop         Code = "loop"
	CodeDenied       Code = "denied"
	CodeCanceled     Code = "canceled"
	CodeExpired      Code = "expired"
	CodeNotHappened  Code = "not_happened"
	CodeOverBudget   Code = "over_budget"
	// CodeBorrowed is that of a plan which has undone its own steps, while an effect that it borrowed from a twin remains.
	CodeBorrowed Code = "borrowed"

	CodeExhausted Code = "exhausted"
	CodeFatal     Code = "fatal"
)

// A Failure is why an intent is failed or dead, and what to change.
type Failure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}
