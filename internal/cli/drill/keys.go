package drill

import (
	"context"
	"net/http"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// sameKeyTwice goes past Semel, whose lookup might spare it the second request.
func (d *Drill) sameKeyTwice(ctx context.Context) outcome {
	t := d.newTask(keyHonoredTrial, newTrialValue(), noFault)
	o := outcome{Trial: Trial{Value: t.value}}
	reply := d.sendPastSemel(ctx, t, t.call)
	if !accepted(reply) {
		return o.is(NotTested, "the provider did not take the first request: %s", describeReply(reply))
	}
	return d.judgeKey(ctx, o, t, d.sendAgain(ctx, t), "idempotency.header",
		"Check where the provider looks for a key; if it honors none, remove idempotency")
}

// keyExpiry leaves an intent in doubt for the whole life of its key. The drill
// tries the key at the last moment when Semel might, and Semel must not afterwards.
func (d *Drill) keyExpiry(ctx context.Context) outcome {
	if d.keyHonored().Result == Failed {
		return notTested("the provider does not honor the key even at once")
	}
	t, retention := d.newTask(keyExpiryTrial, newTrialValue(), outlastKey), d.contract.Retention
	o := outcome{Trial: Trial{Value: t.value}}
	if _, err := d.agent.SubmitIntent(ctx, d.submission(t.call, "")); err != nil {
		return outcomeOfError(err)
	}
	err := poll(ctx, time.Now().Add(d.restWithin()), func() (bool, error) {
		view, err := d.operator.Intent(ctx, t.call.ID, time.Time{})
		return err == nil && view.AtRest() || !t.seen().faultAt.IsZero(), err
	})
	if err != nil {
		return outcomeOfError(err)
	}
	first, taken := t.seen().firstTaken()
	if !taken {
		return o.is(NotTested, "the provider did not take the first request")
	}
	if err := d.waitUntil(ctx, first.began.Add(retention-retention/10), "to try the key near the end of its retention"); err != nil {
		return outcomeOfError(err)
	}
	o = d.judgeKey(ctx, o, t, d.sendAgain(ctx, t), "idempotency.retention", "Lower it to what the provider promises")
	if o.Result != Passed || d.contract.Effect.Repeatable() { // which needs no key to be sent again
		return o
	}
	sent, err := d.sentAfter(ctx, t, first.ended.Add(retention))
	switch {
	case err != nil:
		return o.unjudged(err)
	case sent:
		return o.is(Failed, "Semel sent a request again after its key had expired")
	}
	return o.is(Passed, "%s; once the key had expired, Semel sent nothing, though asked to recover the intent", o.Why)
}

// sentAfter reports whether Semel can be brought to make another attempt once a key has expired.
func (d *Drill) sentAfter(ctx context.Context, t *task, expiry time.Time) (bool, error) {
	before := len(t.seen().requests)
	if err := d.waitUntil(ctx, expiry, "for the key to expire"); err != nil {
		return false, err
	}
	if _, err := d.operator.Bulk(ctx, intent.Recover, intent.Bulk{Selection: intent.Selection{IDs: []string{t.call.ID}}, Note: "the drill tries an expired key"}); err != nil {
		return false, err
	}
	// A case is open only while no attempt is to come.
	view, err := d.operator.Intent(ctx, t.call.ID, time.Now().Add(d.restWithin()))
	return err == nil && (view.Case == nil || len(t.seen().requests) > before), err
}

func (d *Drill) sendAgain(ctx context.Context, t *task) tool.Reply {
	again := t.call
	again.Attempt++
	return d.sendPastSemel(ctx, t, again)
}

// judgeKey counts after a request has been sent twice under one key.
func (d *Drill) judgeKey(ctx context.Context, o outcome, t *task, second tool.Reply, key, cure string) outcome {
	n, err := d.effects(ctx, t, 1)
	if err != nil {
		return o.unjudged(err)
	}
	log := t.seen()
	first, _ := log.firstTaken()
	apart, retention := log.lastAnswer().Sub(first.began), d.contract.Retention
	o.Effects = &n
	// A 409 is how some providers say that they know the key.
	considered := accepted(second) || second.Verdict == classifier.Semantic || second.Status == http.StatusConflict
	switch {
	case n > 1 && retention > 0 && apart > retention:
		return o.is(NotTested, "the second request was answered only after %s, when the key was no longer promised", formatDuration(apart))
	case n > 1:
		o.duplicates = n - 1
		return d.blame(o, key, "the same request, sent twice under one key within %s, made %d effects. %s", formatDuration(apart), n, cure)
	case n == 0:
		return d.blame(o, "classify", noEffect)
	case !considered:
		return o.is(NotTested, "the provider may not have weighed the second request: %s", describeReply(second))
	}
	return o.is(Passed, "the same key, sent again after %s, left 1 effect; the answer was: %s", formatDuration(apart), describeReply(second))
}
