package rules

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

// maxWords bounds what is kept of a provider's account of a reply.
const maxWords = 2000

// Reply records what became of an attempt, however late.
type Reply struct {
	Job   *Job
	Reply tool.Reply
	// Slot is the tool for which the executor has reserved a slot, if any.
	Slot string
}

// Keys implements [Command].
func (r Reply) Keys(cfg *catalog.Catalog) []Key {
	keys := r.Job.reportKeys(cfg, r.Slot)
	if troubled(r.Reply.Verdict) && r.Job.Tool.Policy.Breaker.After > 0 {
		keys = append(keys, Key{FlowLockKey, r.Job.Tool.Name})
	}
	if r.Job.sequel != nil && r.Reply.Verdict == classifier.Succeeded {
		keys = append(keys, r.Job.sequel.keys(cfg, r.Reply.Result)...)
	}
	return keys
}

// Recall is what the reply will find, unless something has changed it since its attempt began.
func (r Reply) Recall() (*Intent, *Plan) {
	if intentKey(r.Job.Call.ID).Kind != IntentKey {
		return nil, r.Job.plan // a step or an undo is read with its family
	}
	return r.Job.record, nil
}

func (r Reply) step(t *tx) (any, error) {
	t.slot = r.Slot
	n, reply := r.Job.Call.Attempt, r.Reply
	it := t.intent(r.Job.Call.ID)
	if it == nil || n > len(it.Attempts) || it.Attempts[n-1].Token != r.Job.Token {
		return nil, access.Refuse(access.Stale, "attempt %d of %q is not on record; has it been pruned, or the database restored?", n, r.Job.Call.ID)
	}
	if it.Attempts[n-1].Answered {
		return nil, nil
	}
	it = t.edit(it)
	a := &it.Attempts[n-1]
	if t.discharge(r.Job); !a.Lost {
		t.weigh(r.Job, reply.Verdict)
	}
	a.Answered, a.Verdict, a.RetryAfter = true, reply.Verdict, reply.RetryAfter
	a.NotSent = reply.NotSent && reply.Verdict.Refusal()
	if a.Cleared == "" {
		a.Ended = t.now
	}
	words := clip(reply.Detail, maxWords)
	t.note(it.ID, Note{Attempt: n, Source: intent.FromResponse, Finding: reply.Verdict.String(),
		Status: reply.Status, Code: clip(reply.Code, 100), Rule: reply.Rule, Late: a.Lost, Text: words})

	switch reply.Verdict {
	case classifier.Succeeded, classifier.Pending:
		t.tookIt(it, n, reply)
	default:
		if n == len(it.Attempts) || reply.Verdict == classifier.Semantic {
			it.Words = words
		}
		if reply.Conclusive {
			it.Conclude(n - 1)
		}
		if it.State == intent.Succeeded && !slices.ContainsFunc(it.Attempts, func(a classifier.Attempt) bool { return !a.Verdict.Refusal() }) {
			t.contradict(it, fmt.Sprintf("a late reply to attempt %d shows that every attempt was refused (%s)", n, words))
		}
	}
	t.advance(it)
	return nil, nil
}

// tookIt records that the provider has made or accepted the effect of attempt n.
func (t *tx) tookIt(it *Intent, n int, reply tool.Reply) {
	a := &it.Attempts[n-1]
	if reply.Verdict == classifier.Pending && (a.Cleared == classifier.ByFailure || a.Cleared == classifier.ByRefusal) {
		return // the provider has since said how that work ended
	}
	if a.Effect != classifier.Read && (a.Cleared != "" || it.State == intent.Failed) {
		t.contradict(it, fmt.Sprintf("a late reply says %s of attempt %d, which had been taken to have had no effect%s",
			reply.Verdict, n, referenceWords(reply.Reference)))
	}
	if reply.Verdict == classifier.Succeeded {
		t.succeed(it, reply.Outcome)
		return
	}
	a.Cleared = ""
	t.pend(it, reply.Outcome)
}

func referenceWords(reference string) string {
	if reference == "" {
		return ""
	}
	return fmt.Sprintf(" (reference %q)", clip(reference, intent.MaxName))
}

// succeed ends an intent on evidence of its effect. A final state stays as it is.
func (t *tx) succeed(it *Intent, outcome tool.Outcome) {
	if it.State.Final() {
		return
	}
	t.end(it, intent.Succeeded)
	it.Result, it.Truncated, it.Scrubbed = outcome.Result, outcome.Truncated, outcome.Scrubbed
	it.Pending, it.Words = false, ""
	it.refer(outcome.Reference)
	if len(it.Marks)+len(it.Mintings) > 0 {
		it.TwinUntil = t.now.Add(it.Within)
	}
}

func (t *tx) pend(it *Intent, outcome tool.Outcome) {
	if !it.State.Final() {
		it.Pending, it.WasPending, it.Granted, it.Words = true, true, false, "the provider has accepted it"
		it.refer(outcome.Reference)
	}
}

// refer keeps a reference that can be stored and searched for. Any other must not fail the write that follows an effect.
func (it *Intent) refer(reference string) {
	if intent.CheckID(reference) == nil {
		it.Reference = reference
	}
}

// contradict tells the owner that evidence has gone against what Semel had accepted.
func (t *tx) contradict(it *Intent, what string) {
	it.Contradicted = true
	if it.openCase(intent.CaseContradiction) != nil {
		return
	}
	c := t.newCase(intent.CaseContradiction, it.ID, it.Agent, t.spec(it.Tool), intent.Acknowledge)
	c.Summary = fmt.Sprintf("%q was %s, but %s. Count its effects at the provider and correct them. The contract of %s, or an operator's statement, was wrong.",
		it.ID, it.State, what, it.Tool)
	t.openOn(it, c)
}
