package rules

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
)

// BecauseFirst is the reason for every first attempt, which the journal therefore leaves out.
const BecauseFirst = "there was no earlier attempt"

func (t *tx) hasSlot(s spec) bool { return s.here != nil && t.slot == s.Name }

// beginAttempt is the only place where an attempt starts. Its warrant is in
// the same commit, and the call follows that commit.
func (t *tx) beginAttempt(it *Intent, s spec, permit *classifier.Permit) error {
	request, err := t.prepare(it, s.here)
	if err != nil {
		return err
	}
	attempt := classifier.Attempt{
		Warrant: permit.Warrant, OnLookup: permit.OnLookup, Token: t.random.Uint64(),
		Key: it.Key, Digest: request.Digest(), Terms: s.Contract.Terms,
		Began: t.now, Deadline: t.now.Add(s.Contract.Timeout),
	}
	it.Begin(attempt)
	it.Sighting = ""
	t.setState(it, intent.Running)
	t.closeCases(it, "another attempt has begun", intent.CaseUnknownOutcome)
	note := Note{Attempt: len(it.Attempts), Warrant: permit.Warrant}
	if permit.Warrant != classifier.First {
		note.Text = permit.Because
	}
	t.note(it.ID, note)
	job := &Job{Tool: s.here, Deadline: attempt.Deadline, Request: request, Warrant: permit.Warrant, Token: attempt.Token}
	t.foresee(it, job)
	t.markProbe(it, job)
	t.start(it, job)
	return nil
}

// beginLookup returns the time at which the lookup counts as lost.
func (t *tx) beginLookup(it *Intent, s spec) time.Time {
	deadline := t.now.Add(s.Contract.Timeout)
	it.Ask(t.now, deadline.Add(lapseAfter), *s.Contract.Lookup)
	t.start(it, &Job{Tool: s.here, Deadline: deadline, NextTool: it.Tool, Inquiry: classifier.Inquiry{
		Began: t.now, Attempts: len(it.Attempts), Terms: s.Contract.Terms, Digest: t.digest(it, s),
	}})
	return it.Asked.At
}

func (t *tx) start(it *Intent, job *Job) {
	job.Call, job.Trace = toCall(t.cfg, it), it.Trace
	t.charge(job)
	job.record = it
	t.out.Job, t.slot = job, ""
}

// reportKeys is what the report of a job reads.
func (j *Job) reportKeys(cfg *catalog.Catalog, slot string) []Key {
	keys := append(slotKeys(cfg, j.Tool.Name), intentKey(j.Call.ID))
	if slot != j.Tool.Name {
		keys = append(keys, slotKeys(cfg, slot)...)
	}
	if j.record.lined() {
		keys = append(keys, lineKey(j.record.Line))
	}
	return keys
}
