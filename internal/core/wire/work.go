package wire

import (
	"encoding/json"

	"github.com/semelhq/semel/intent"
)

// MaxJobs is the most jobs that one request asks for, and the most answers that one carries.
const MaxJobs = 256

// A WorkRequest is the body of POST /v1/work.
type WorkRequest struct {
	// Tools has a declaration for each name.
	Tools json.RawMessage `json:"tools"`
	Most  int             `json:"most"`
}

// Work answers a [WorkRequest].
type Work struct {
	Jobs []Job `json:"jobs"`
}

// A Job is an attempt or a lookup that a worker or a guard is to run, at most once.
type Job struct {
	// Kind is "attempt" or "lookup".
	Kind        string          `json:"kind"`
	Receipt     string          `json:"receipt"`
	ID          string          `json:"id"`
	Tool        string          `json:"tool"`
	Agent       string          `json:"agent"`
	Run         string          `json:"run,omitempty"`
	Args        json.RawMessage `json:"args"`
	Key         string          `json:"key"`
	Attempt     int             `json:"attempt"`
	Reference   string          `json:"reference,omitempty"`
	Traceparent string          `json:"traceparent,omitempty"`
	// DeadlineMS counts from when the request arrived.
	DeadlineMS int `json:"deadline_ms"`
}

// JobAnswers is the body of POST /v1/work/answers.
type JobAnswers struct {
	Answers []JobAnswer `json:"answers"`
}

// A JobAnswer is what became of a [Job]. It has a Verdict for an attempt, and a Finding for a lookup.
type JobAnswer struct {
	Receipt         string          `json:"receipt"`
	Verdict         string          `json:"verdict,omitempty"`
	Finding         string          `json:"finding,omitempty"`
	Result          json.RawMessage `json:"result,omitempty"`
	ResultTruncated bool            `json:"result_truncated,omitempty"`
	Reference       string          `json:"reference,omitempty"`
	Detail          string          `json:"detail,omitempty"`
	NotSent         bool            `json:"not_sent,omitempty"`
	RetryAfterMS    int             `json:"retry_after_ms,omitempty"`
	Count           int             `json:"count,omitempty"`
}

// TakenAnswers has an item for each of some [JobAnswers], in order.
type TakenAnswers struct {
	Items []TakenAnswer `json:"items"`
}

// A TakenAnswer is on record, unless Refused says why it never will be.
type TakenAnswer struct {
	ID      string `json:"id"`
	Refused string `json:"refused,omitempty"`
}

// A GuardRequest is the body of POST /v1/guard.
type GuardRequest struct {
	Tools  json.RawMessage `json:"tools"`
	Intent json.RawMessage `json:"intent"`
}

// Guarded answers a [GuardRequest].
type Guarded struct {
	View *intent.View `json:"view"`
	Job  *Job         `json:"job,omitempty"`
	// Resting says that it has no job, and is settled or waits for a person.
	Resting bool `json:"-"`
}

// AtRest chooses the answer's status.
func (g Guarded) AtRest() bool { return g.Resting }
