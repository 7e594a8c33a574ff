package rules

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// Changes is what to write in one commit, and what to do once it has committed.
// A record of version 1 is new.
type Changes struct {
	Claims        []dedupe.Claim
	Intents       []*Intent
	Plans         []*Plan
	Cases         []*Case
	Tools         []*Registration
	Flows         []*Flow
	Journal       []Entry
	Hold, Release []dedupe.Holder
	Events        []Event
	// Pruned has the id and final state of each intent and plan that goes, with its payload, journal and cases.
	Pruned []dedupe.Claim
	// PrunedCases are the cases on topics that go.
	PrunedCases []string
	// Died are the intents that go to the dead stream.
	Died []*Intent
	// Job is the call that the step has begun, in the slot that its command offered.
	Job *Job
}

// An Event is news for the outbox.
type Event struct {
	Type, Subject string
	// Agent is whose news it is, if anyone's.
	Agent string
	At    time.Time
	Data  any
	// Trace is that of the intent or plan concerned, if it has one.
	Trace string
}

// A Job is an attempt or a lookup. It may start only after its commit, and
// must send nothing after its deadline.
type Job struct {
	Tool     *tool.Tool
	Call     intent.Call
	Deadline time.Time
	// Request, Warrant and Token are an attempt's. With no Request, the job is a lookup.
	Request tool.Request
	Warrant classifier.Warrant
	Token   uint64
	Inquiry classifier.Inquiry
	// Trace is the intent's, if it has one.
	Trace string
	// NextTool is the tool for which the job's report could use a slot.
	NextTool string
	// sequel is set if the job's success would start another step.
	sequel *sequel
	// record is the intent, as the step that began the job left it, and plan is its plan, if it has one.
	record *Intent
	plan   *Plan
}
