package rules

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// A Job is an attempt or a lookup. It may start only after its commit is
// confirmed, and must send nothing after its deadline.
type Job struct {
	Tool     *tool.Tool
	Call     intent.Call
	Deadline time.Time
	// Request, Warrant and Token are an attempt's. A job with no Request is a lookup, and has an Inquiry.
	Request tool.Request
	Warrant classifier.Warrant
	Token   uint64
	Inquiry classifier.Inquiry
	// Trace is the intent's, if it has one.
	Trace string
	// NextTool is the tool for which the job's report could use a slot, if any.
	NextTool string

	// intent and plan are the records as the step that began the job left them. plan is nil if there is none.
	intent *record.Intent
	plan   *record.Plan
	// nextStep is set if the job's success would start another step of its plan.
	nextStep *nextStepHint
	// nextInLine is the intent that the job's success would probably wake. To name it saves the reply a second batch.
	nextInLine string
}

// beginAttempt is the only place where an attempt begins. The attempt and its
// warrant are in this step's commit, and the call follows that commit.
func (t *tx) beginAttempt(it *record.Intent, s spec, permit *classifier.Permit, leave ruling) error {
	if !leave.mayBegin {
		panic("an attempt did not pass the gate")
	}
	request, err := t.prepare(it, s.localTool)
	if err != nil {
		return err
	}
	attempt := classifier.Attempt{
		Warrant: permit.Warrant, OnLookup: permit.OnLookup, Token: t.random.Uint64(),
		Key: it.Key, Digest: request.Digest(), Terms: s.Contract.Terms,
		Began: t.now, BeganSkew: t.skew, Deadline: t.now.Add(s.Contract.Timeout + t.commitAllowance(it, permit)),
	}
	startSpending(it, leave.spends)
	it.Begin(attempt)
	it.LastLookupSummary = ""
	it.ReadingUntil = time.Time{}
	t.setState(it, intent.Running)
	t.addKeyMark(it, s)
	if !permit.Overtime {
		t.closeCasesOfKind(it, intent.CaseUnknownOutcome, "another attempt has begun")
	}
	note := record.Note{Attempt: len(it.Attempts), Warrant: permit.Warrant}
	if permit.Warrant != classifier.First { // Every first attempt has the same reason.
		note.Text = permit.Because
	}
	t.note(it.ID, note)

	job := &Job{Tool: s.localTool, Deadline: attempt.Deadline, Request: request, Warrant: permit.Warrant, Token: attempt.Token}
	job.nextInLine = t.nextInLine(it)
	t.prefetchNextStep(it, job)
	t.recordProbe(it, job.Deadline)
	t.startJob(it, job)
	return nil
}

// maxCommitAllowance bounds how much longer than its timeout an attempt may last.
const maxCommitAllowance = time.Minute

// commitAllowance is the time that an attempt gets for its commit, beyond its timeout. Only one that follows an executor's own
// trouble gets any. Otherwise an intent would never be sent while commits stay slow. Its deadline is still one that its permit covers.
func (t *tx) commitAllowance(it *record.Intent, permit *classifier.Permit) time.Duration {
	n := len(it.Attempts)
	if n == 0 || !it.Attempts[n-1].OwnTrouble {
		return 0
	}
	last := it.Attempts[n-1]
	allowance := min(2*last.Ended.Sub(last.Began), maxCommitAllowance)
	if !permit.Until.IsZero() {
		allowance = min(allowance, permit.Until.Sub(t.now))
	}
	return max(allowance, 0).Truncate(time.Microsecond)
}

// beginLookup looks up an intent that is in doubt.
func (t *tx) beginLookup(it *record.Intent, s spec) {
	it.Ask(t.now, t.now.Add(s.Contract.Timeout+record.ReportWithin), *s.Contract.Lookup)
	t.startLookup(it, s)
}

// startLookup is the only place where a lookup begins.
func (t *tx) startLookup(it *record.Intent, s spec) {
	deadline := t.now.Add(s.Contract.Timeout)
	inquiry := classifier.Inquiry{Began: t.now, Skew: t.skew, Attempts: len(it.Attempts), Terms: s.Contract.Terms, Digest: t.digest(it, s.localTool)}
	t.startJob(it, &Job{Tool: s.localTool, Deadline: deadline, NextTool: it.Tool, Inquiry: inquiry})
}

// startJob gives the step's slot to a job, and counts it against its tool's limits.
func (t *tx) startJob(it *record.Intent, job *Job) {
	job.Call = callOf(t.catalog, it)
	if it.Erased != nil {
		job.Call.Key = it.Erased.ReceiptKey
	}
	job.Trace = it.Trace
	job.intent = it
	if limits := job.Tool.Policy.Limits; limits != (tool.Limits{}) {
		t.editFlow(record.LimitsFlow(it.Tool, limits)).BeginCall(limits, job.Deadline, t.now)
	}
	t.countReplayedCall(it, job)
	t.out.Job = job
	t.slot = ""
}

// endJob frees a job's place under its tool's limits.
func (t *tx) endJob(job *Job) {
	if limits := job.Tool.Policy.Limits; limits.Concurrency > 0 {
		t.editFlow(record.LimitsFlow(job.Tool.Name, limits)).EndCall(job.Deadline)
	}
}

// reportKeys is what the report of a job reads. Unless that is a plain success, the
// intent may come into question, or be attempted again, or count toward a loop.
func (j *Job) reportKeys(plainSuccess bool) []record.Key {
	keys := append(flowKeys(j.Tool, j.Tool.Policy.Limits.Concurrency > 0), intentKey(j.Call.ID))
	if !plainSuccess {
		keys = append(keys, inQuestionKeys(j.intent)...)
	}
	if !plainSuccess && j.intent.Run != "" {
		keys = append(keys, markKeys(j.intent.RefusalMarks(), time.Time{})...)
	}
	for _, spend := range j.intent.Spends {
		keys = append(keys, spend.Key())
	}
	if j.intent.HasLine() {
		keys = append(keys, lineKey(j.intent.Line))
	}
	if plainSuccess && j.nextInLine != "" {
		keys = append(keys, intentKey(j.nextInLine))
	}
	return keys
}

// inQuestionKeys is what the gate reads before each later attempt, and what an intent locks when it comes into question.
func inQuestionKeys(it *record.Intent) []record.Key {
	return markKeys(it.InQuestionMarks(), it.JudgedAsOf())
}

// A nextStepHint lets a job's reply name what the next step of its plan will read,
// which saves a second batch. That step is still worked out afresh, under the lock.
type nextStepHint struct {
	plan *record.Plan
	// results are those of the steps before the job's own.
	results []json.RawMessage
}

// prefetchNextStep tells a step's job of its plan, and of the step that follows if one does.
func (t *tx) prefetchNextStep(it *record.Intent, job *Job) {
	job.plan = t.planOf(it.ID)
	if job.plan == nil || it.IsUndo() {
		return
	}
	t.needTwinsOfSteps(job.plan)
	progress := record.ReadProgress(job.plan, t.intent)
	if i := slices.Index(progress.Latest, it); i >= 0 && i+1 < len(progress.Latest) {
		results, _ := progress.ResultsBefore(i)
		job.NextTool = job.plan.Spec.Steps[i+1].Tool
		job.nextStep = &nextStepHint{job.plan, results}
	}
}

// keys is what the next step will read, if the job has this result.
func (h *nextStepHint) keys(cat *catalog.Catalog, result json.RawMessage) []record.Key {
	spec := h.plan.Spec
	step := spec.Steps[len(h.results)+1]
	args, err := compensate.Args(spec, step, append(slices.Clip(h.results), result))
	if err != nil {
		return nil
	}
	next := &intent.Intent{ID: intent.StepID(spec.ID, step.Name, 1), Tool: step.Tool, Args: args, Run: spec.Run}
	return newVetting(cat, newDraft(h.plan.Agent, next, nil)).keys
}
