package drill

import (
	"context"
	"net/http"

	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/tool"
)

const resendCure = "Turn off the provider SDK's own retries, as with max_retries=0 or maxRetries: 0, and let the function raise the error"

// hiddenRetry shows whether one attempt of a worker's function sends its write again.
// It runs alone, so that every request which comes through the proxy is that attempt's.
func (d *Drill) hiddenRetry(ctx context.Context) outcome {
	if d.whyNot(hiddenRetryTrial) != "" {
		return outcome{}
	}
	d.say("Spoiling two of the provider's replies, to see whether the function retries.")
	lost := d.watchAttempt(ctx, true, "a lost reply")
	if lost.Result == Failed {
		return lost
	}
	o := d.watchAttempt(ctx, false, "a 500")
	o.add(lost.tally)
	switch {
	case o.Result != Passed:
		return o
	case lost.Result != Passed:
		lost.tally = o.tally
		return lost
	}
	return o.is(Passed, "%s; %s", lost.Why, o.Why)
}

// watchAttempt makes one attempt, whose first write meets a fault after the provider has taken it.
func (d *Drill) watchAttempt(ctx context.Context, loseReply bool, fault string) outcome {
	t := d.newTask(hiddenRetryTrial, newTrialValue(), noFault)
	o := outcome{Trial: Trial{Value: t.value}}
	request, err := d.tool.Driver.Prepare(t.call)
	if err != nil {
		return outcomeOfError(err)
	}
	var reply tool.Reply
	var timedOut bool
	seen := d.Worker.proxy.during(watch{key: t.call.Key, value: t.value, loseReply: loseReply}, func() {
		bounded, cancel := context.WithTimeout(ctx, d.contract.Timeout)
		defer cancel()
		reply = t.send(bounded, request)
		timedOut = bounded.Err() != nil
	})
	sent := "after " + fault + ", one attempt had sent " + terminal.Count(seen.writes, "write request")
	switch {
	case seen.writes == 0:
		return o.is(NotTested, "no write request came through the drill; have the function take SEMEL_PROVIDER_URL as its provider's base URL")
	case seen.writes > 1 && d.contract.Retention == 0:
		return o.is(Failed, "%s, and the tool has no idempotency key. %s", sent, resendCure)
	case seen.writes > 1 && seen.keyed < seen.writes:
		return o.is(Failed, "%s, not all under its idempotency key. %s", sent, resendCure)
	case seen.status == 0:
		return o.is(NotTested, "the provider did not answer the first write request; check --provider")
	case seen.status >= http.StatusMultipleChoices:
		return o.is(NotTested, "the provider answered the first write request with status %d", seen.status)
	case timedOut:
		return o.is(NotTested, "%s, but it had not ended at its timeout, so it may yet retry", sent)
	}
	if seen.writes > 1 {
		sent += ", all under its idempotency key"
	}
	o = d.countWatched(ctx, o, t, sent)
	// After a second request the function has read the drill's own refusal, so its verdict shows nothing.
	if o.Result == Passed && o.Effects != nil && seen.writes == 1 && reply.Verdict.Refusal() {
		return o.is(Failed, "after %s the function answered %s, which says that nothing happened, yet the provider holds the effect. Let it raise the error unmarked", fault, describeReply(reply))
	}
	return o
}

// countWatched checks that the request which met the fault was the one with the effect, and that no other went round the proxy.
func (d *Drill) countWatched(ctx context.Context, o outcome, t *task, sent string) outcome {
	if d.counter == nil {
		return o.is(Passed, "%s", sent)
	}
	n, err := d.effects(ctx, t, 1)
	if err != nil {
		return o.unjudged(err)
	}
	o.Effects = &n
	switch {
	case n == 0:
		return o.is(NotTested, "the first write request made no effect, so the fault missed the one that does; send only that one through SEMEL_PROVIDER_URL")
	case n > 1:
		o.duplicates = n - 1
		return o.is(Failed, "%s through the drill, yet the provider holds %d effects; find what sends the others", sent, n)
	}
	return o.is(Passed, "%s", sent)
}
