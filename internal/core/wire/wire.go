// Package wire holds the bodies of HTTP requests and answers that package intent
// lacks, so that the API and its clients agree on them.
package wire

import "time"

// MaxWait is the longest that one request may ask to wait.
const MaxWait = 5 * time.Minute

// MaxImport is the most messages in one [Import].
const MaxImport = 500

// An Import is the body of POST /v1/dead/import. The answer is an
// intent.BulkResult with one item for each message, in order.
type Import struct {
	Messages []ImportMessage `json:"messages"`
	// NotExecuted is the owner's statement that none of them had an effect. It needs a Note.
	NotExecuted bool   `json:"not_executed,omitempty"`
	Note        string `json:"note,omitempty"`
	DryRun      bool   `json:"dry_run,omitempty"`
}

// An ImportMessage is one dead letter of another consumer, mapped to an intent.
type ImportMessage struct {
	Agent string `json:"agent"`
	// Intent is the intent's JSON, as text, so that it reaches the strict parser unchanged.
	Intent string `json:"intent"`
}

// A Note is the body of a request that needs nothing else, such as a cancel or an undo.
type Note struct {
	Note string `json:"note,omitempty"`
}

// Suggestions answers GET /v1/tools/{name}/suggestions.
type Suggestions struct {
	Tool string `json:"tool"`
	// Replies is how many recorded replies were read.
	Replies int          `json:"replies"`
	Groups  []ReplyGroup `json:"groups"`
}

// A ReplyGroup is the replies with one status, code and verdict, and what evidence later showed of them.
type ReplyGroup struct {
	Status  int    `json:"status"`
	Code    string `json:"code,omitempty"`
	Verdict string `json:"verdict"`
	// Rule is the number of the rule that gave the verdict, or 0 for the default.
	Rule  int `json:"rule,omitempty"`
	Count int `json:"count"`
	// Happened and NotHappened count those of them on which evidence later spoke.
	Happened    int `json:"happened"`
	NotHappened int `json:"not_happened"`
	// When and Suggested are a rule for `classify`, if the evidence supports one.
	When      string `json:"when,omitempty"`
	Suggested string `json:"suggested,omitempty"`
	// Contradicted says how evidence has gone against the verdict, if it has.
	Contradicted string `json:"contradicted,omitempty"`
}

// A Problem is an error, as application/problem+json.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Differs goes with a conflict on an id.
	Differs []string `json:"differs,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }
