package reply

import (
	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/tool"
)

// An EventReader reads what a tool's provider sends to its webhook.
type EventReader struct {
	// Key is nil if events name their intent only by its reference.
	Key *expr.Expr
	// Meaning has no Absent and no Count, since an event speaks of one record.
	Meaning Lookup
	Secrets *secret.Set
}

// An Event is a finding, with the key of the intent that it is about. The key and the reference are empty if it lacks them.
type Event struct {
	Key string
	tool.Answer
	// Fault says which expression could not be evaluated, if one could not. It holds no secret.
	Fault string
}

// Read takes an event as a response that has no status.
func (e *EventReader) Read(event *classifier.Response) Event {
	r := &Reader{Lookup: &e.Meaning, Secrets: e.Secrets}
	vars := &expr.Vars{Response: event}
	answer, err := r.readRecords("webhook", vars)
	read := Event{Key: r.reference(e.Key, vars), Answer: answer}
	read.Reference = r.foundReference(vars) // An event that settles nothing still names its intent.
	if err != nil {
		read.Fault = r.line(err.Error(), maxNote)
	}
	return read
}
