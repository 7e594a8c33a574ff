package rules

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// maxProviderMessage bounds what is kept of a provider's account of a reply.
const maxProviderMessage = 2000

// Reply records what became of an attempt, however late.
type Reply struct {
	Job   *Job
	Reply tool.Reply
	// alone leaves the intent's plan to a later tick.
	alone bool
}

// Keys implements [Command].
func (r Reply) Keys(cat *catalog.Catalog) []record.Key {
	keys := r.Job.reportKeys(cat, r.Reply.Verdict == classifier.Succeeded)
	if countsTowardBreaker(r.Reply) && r.Job.Tool.Policy.Breaker.After > 0 {
		keys = append(keys, record.FlowLockKey.Of(r.Job.Tool.Name))
	}
	if r.Job.nextStep != nil && !r.alone && r.Reply.Verdict == classifier.Succeeded {
		keys = append(keys, r.Job.nextStep.keys(cat, r.Reply.Result)...)
	}
	return keys
}

// Expected is the intent or the plan that the reply will find, unless something has changed it since its attempt began.
func (r Reply) Expected() (*record.Intent, *record.Plan) {
	if id := r.Job.Call.ID; intent.Root(id) != id { // A step or an undo is read with its family.
		return nil, r.Job.plan
	}
	return r.Job.intent, nil
}

func (r Reply) step(t *tx) error {
	n := r.Job.Call.Attempt
	it := t.intent(r.Job.Call.ID)
	if it == nil || n > len(it.Attempts) || it.Attempts[n-1].Token != r.Job.Token {
		return access.Refuse(access.Stale, "attempt %d of %q is not on record; has it been pruned, or the database restored?", n, r.Job.Call.ID)
	}
	if it.Attempts[n-1].Answered {
		return nil
	}
	t.endJob(r.Job)
	if !it.Attempts[n-1].Lost { // A late reply says nothing of how the provider is now.
		t.updateBreaker(r.Job, r.Reply)
	}
	it = t.edit(it)
	t.recordReply(it, n, r.Reply)
	t.advance(it)
	if r.alone {
		t.leavePlanToTick(it)
	}
	return nil
}

// recordReply adds the reply to attempt n to an intent's facts.
func (t *tx) recordReply(it *record.Intent, n int, reply tool.Reply) {
	a := &it.Attempts[n-1]
	a.Answered = true
	if t.due(a.Deadline) && !it.State.Final() { // A copy that was sent since the deadline may still be queued.
		it.Questioned = true
	}
	a.Verdict, a.RetryAfter = reply.Verdict, reply.RetryAfter
	a.NotSent = reply.NotSent && reply.Verdict.Refusal()
	if a.Cleared == "" {
		a.Ended, a.EndedSkew = t.now, t.skew
	}
	message := view.Clip(reply.Detail, maxProviderMessage)
	t.note(it.ID, record.Note{Attempt: n, Source: intent.FromResponse, Finding: reply.Verdict.String(),
		Status: reply.Status, Code: view.Clip(reply.Code, 100), Rule: reply.Rule, Late: a.Lost, Text: message})

	if reply.Verdict == classifier.Succeeded || reply.Verdict == classifier.Pending {
		t.recordAccepted(it, n, reply)
		return
	}
	if n == len(it.Attempts) || reply.Verdict == classifier.Semantic {
		it.LastProviderMessage = message
	}
	if reply.Conclusive {
		it.Conclude(n - 1)
	}
	allRefused := !slices.ContainsFunc(it.Attempts, func(a classifier.Attempt) bool { return !a.Verdict.Refusal() })
	if it.State == intent.Succeeded && allRefused {
		t.contradict(it, fmt.Sprintf("a late reply to attempt %d shows that every attempt was refused (%s)", n, message))
	}
}

// recordAccepted records that the provider has made or accepted the effect of attempt n.
func (t *tx) recordAccepted(it *record.Intent, n int, reply tool.Reply) {
	a := &it.Attempts[n-1]
	if reply.Verdict == classifier.Pending && (a.Cleared == classifier.ByFailure || a.Cleared == classifier.ByRefusal) {
		return // The provider has since said how that work ended.
	}
	if a.Effect != classifier.Read && (a.Cleared != "" || it.State == intent.Failed) {
		t.contradict(it, fmt.Sprintf("a late reply says %s of attempt %d, which had been taken to have had no effect%s",
			reply.Verdict, n, mentionReference(reply.Reference)))
	}
	if reply.Verdict == classifier.Succeeded {
		t.succeed(it, reply.Outcome)
		return
	}
	a.Cleared = ""
	recordPending(it, reply.Outcome)
}

// recordPending records that the provider is still working on an intent.
func recordPending(it *record.Intent, outcome tool.Outcome) {
	if it.State.Final() {
		return
	}
	it.Pending, it.WasPending = true, true
	it.Granted = false
	it.LastProviderMessage = "the provider has accepted it"
	setReference(it, outcome.Reference)
}

// LookedUp ends a lookup's job, and applies what it saw as a [Finding].
type LookedUp struct {
	Job    *Job
	Answer tool.Answer
	// alone leaves the intent's plan to a later tick.
	alone bool
}

// Keys implements [Command].
func (l LookedUp) Keys(cat *catalog.Catalog) []record.Key { return l.Job.reportKeys(cat, false) }

func (l LookedUp) step(t *tx) error {
	t.endJob(l.Job)
	err := Finding{ID: l.Job.Call.ID, Answer: l.Answer, Inquiry: l.Job.Inquiry}.step(t)
	if it := t.out.Intents.Get(l.Job.Call.ID); it != nil && l.alone {
		t.leavePlanToTick(it)
	}
	return err
}

// Simplify gives the form in which to try a [Reply] or a [LookedUp] again, once it has failed to commit so many
// times. After the second failure it goes without its plan's next move, which may be what fails. After the
// third it also goes without what the provider wrote, which leaves the bare verdict.
func Simplify(outcome Command, failures int) Command {
	alone, bare := failures >= 2, failures >= 3
	switch o := outcome.(type) {
	case Reply:
		o.alone = alone
		if bare {
			o.Reply.Code, o.Reply.Detail, o.Reply.Outcome = "", lostDetail, tool.Outcome{Truncated: len(o.Reply.Result) > 0}
		}
		return o
	case LookedUp:
		o.alone = alone
		if bare {
			o.Answer.Detail, o.Answer.Outcome = lostDetail, tool.Outcome{Truncated: len(o.Answer.Result) > 0}
		}
		return o
	}
	return outcome
}

const lostDetail = "what the provider wrote could not be stored"

func (t *tx) leavePlanToTick(it *record.Intent) {
	t.skipPlans = true
	it.CheckAt = t.now
}

// Finding applies what the provider's records show about an intent. It needs no job, so any source of evidence can use it.
type Finding struct {
	ID     string
	Answer tool.Answer
	// Inquiry says when and how the records were read. With the zero value, a finding can show an effect, but never that there was none.
	Inquiry classifier.Inquiry
}

// Keys implements [Command].
func (f Finding) Keys(*catalog.Catalog) []record.Key { return []record.Key{intentKey(f.ID)} }

func (f Finding) step(t *tx) error {
	answer, inquiry := f.Answer, f.Inquiry
	it := t.intent(f.ID)
	if it == nil {
		return nil
	}
	showsWork := answer.Finding == classifier.Found || answer.Finding == classifier.StillPending && !it.FailedForGood()
	if it.State == intent.Succeeded || it.State.Final() && !showsWork {
		return nil // It agrees with how the intent ended.
	}
	it = t.edit(it)
	if !inquiry.Began.IsZero() && it.Asked.Began.Equal(inquiry.Began) {
		it.Heard(t.now, answer.RetryAfter)
	}
	inquiry.SameRecord = it.Reference != "" && answer.Reference == it.Reference
	disproves, whyNot := it.Disproves(answer.Finding, inquiry)
	t.noteFinding(it, answer, disproves, whyNot)

	if showsWork && !it.InDoubt() && inquiry.Terms.Effect != classifier.Read {
		t.contradict(it, fmt.Sprintf("a lookup says %s%s", answer.Finding, mentionReference(answer.Reference)))
	}
	switch {
	case answer.Finding == classifier.Found:
		t.succeed(it, answer.Outcome)
	case showsWork:
		recordPending(it, answer.Outcome)
	case disproves:
		t.recordNoEffect(it, answer)
	}
	t.advance(it)
	return nil
}

// recordNoEffect records a finding which shows that no attempt took effect.
func (t *tx) recordNoEffect(it *record.Intent, answer tool.Answer) {
	switch answer.Finding {
	case classifier.Fenced:
		it.Clear(classifier.ByFence)
	case classifier.Absent:
		it.Clear(classifier.ByLookup)
	default:
		it.Clear(classifier.ByFailure)
		setReference(it, answer.Reference)
		t.fail(it, failure(intent.CodeSemantic, "the provider says that it failed for good: %s", view.Clip(answer.Detail, maxProviderMessage)))
	}
}

// noteFinding journals a finding, unless it only repeats the last one.
func (t *tx) noteFinding(it *record.Intent, answer tool.Answer, disproves bool, whyNot string) {
	summary := fmt.Sprint(answer.Finding, answer.Status, disproves)
	if summary == it.LastLookupSummary {
		return
	}
	it.LastLookupSummary = summary
	text := view.Clip(answer.Detail, maxProviderMessage)
	switch {
	case disproves:
		text = "this shows that no attempt took effect"
	case whyNot != "":
		text = "this proves nothing: " + whyNot
	}
	t.note(it.ID, record.Note{Attempt: len(it.Attempts), Source: intent.FromLookup, Finding: answer.Finding.String(), Status: answer.Status, Text: text})
}

// contradict tells the owner that evidence has gone against what Semel had accepted.
func (t *tx) contradict(it *record.Intent, what string) {
	it.Contradicted = true
	if it.HasOpenCase(intent.CaseContradiction) {
		return
	}
	c := t.newCase(intent.CaseContradiction, it.ID, it.Agent, t.spec(it.Tool), intent.Acknowledge)
	c.Summary = fmt.Sprintf("%q was %s, but %s. Count its effects at the provider and correct them. The contract of %s, or an operator's statement, was wrong.",
		it.ID, it.State, what, it.Tool)
	t.openCaseOn(it, c)
}

func mentionReference(reference string) string {
	if reference == "" {
		return ""
	}
	return fmt.Sprintf(" (reference %q)", view.Clip(reference, intent.MaxName))
}
