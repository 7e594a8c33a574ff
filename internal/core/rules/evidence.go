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

// These HTTP statuses say more than their verdicts do.
const (
	statusAccepted = 202
	statusConflict = 409
)

// Reply records what became of an attempt, however late.
type Reply struct {
	Job   *Job
	Reply tool.Reply
	// OwnTrouble goes with a reply that was not sent. It says that the executor is to blame, and neither the intent nor the provider.
	OwnTrouble bool
	// alone leaves the intent's plan to a later tick.
	alone bool
}

// Keys implements [Command].
func (r Reply) Keys(cat *catalog.Catalog) []record.Key {
	keys := r.Job.reportKeys(r.Reply.Verdict == classifier.Succeeded)
	if countsTowardBreaker(r.Reply) && !r.OwnTrouble && r.Job.Tool.Policy.Breaker.After > 0 {
		keys = append(keys, record.FlowLockKey.Of(r.Job.Tool.Name))
	}
	if r.Job.Tool.Contract.Webhook != nil && intent.CheckID(r.Reply.Reference) == nil {
		keys = append(keys, record.KeyOfReference(r.Job.Tool.Name, r.Reply.Reference))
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
	if !it.Attempts[n-1].Lost && !r.OwnTrouble { // A late reply says nothing of how the provider is now.
		t.updateBreaker(r.Job, r.Reply)
	}
	if r.OwnTrouble {
		t.forgetProbe(r.Job)
	}
	it = t.edit(it)
	t.recordReply(it, n, r.Reply)
	if r.OwnTrouble {
		recordOwnTrouble(it, n)
	}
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
	a.Busy = reply.Verdict == classifier.Unknown && reply.Status == statusConflict && a.Retention > 0
	if !a.Lost && !a.SaysNothing() {
		t.closeOvertimeCase(it)
	}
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

// recordOwnTrouble gives back what attempt n took from its intent, if that was never sent.
func recordOwnTrouble(it *record.Intent, n int) {
	a := &it.Attempts[n-1]
	a.OwnTrouble = a.NotSent
	if a.OwnTrouble && a.Warrant == classifier.Operator && !a.Lost && !it.State.Final() && !it.InDoubt() {
		it.Granted = true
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
	if objection := objectionToReply(it, reply); objection != nil {
		t.object(it, objection)
	}
	if it.State == intent.Succeeded && it.Reference == "" { // A webhook came first, and named only the key.
		setReference(it, reply.Reference)
	}
	if reply.Verdict == classifier.Succeeded {
		if !it.State.Final() {
			it.OnlyAccepted = reply.Status == statusAccepted && reply.Rule == 0
		}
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

// LookedUp ends a lookup's job, and applies what it saw.
type LookedUp struct {
	Job    *Job
	Answer tool.Answer
	// alone leaves the intent's plan to a later tick.
	alone bool
}

// Keys implements [Command].
func (l LookedUp) Keys(*catalog.Catalog) []record.Key { return l.Job.reportKeys(false) }

func (l LookedUp) step(t *tx) error {
	t.endJob(l.Job)
	it := t.intent(l.Job.Call.ID)
	if it == nil {
		return nil
	}
	if !it.State.Final() && it.Asked.Began.Equal(l.Job.Inquiry.Began) {
		t.edit(it).Heard(t.now, l.Answer.RetryAfter)
	}
	t.paceWatch(it, l.Answer, l.Job.Tool.Contract.Lookup)
	t.applyFinding(it, finding{l.Answer, l.Job.Inquiry})
	if it = t.out.Intents.Get(it.ID); it == nil {
		return nil // It agrees with how the intent ended.
	}
	t.advance(it)
	if l.alone {
		t.leavePlanToTick(it)
	}
	return nil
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
