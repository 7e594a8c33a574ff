package drill

import (
	"context"
	"net/url"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/tool"
)

// sendAsPending tells Semel only that the provider has accepted a request, so that it never sends it again.
func (t *task) sendAsPending(ctx context.Context, request tool.Request) tool.Reply {
	reply := t.send(ctx, request)
	if !accepted(reply) {
		return reply
	}
	pending := tool.Reply{Verdict: classifier.Pending, Status: reply.Status, Detail: "the drill left the outcome to the webhook"}
	if !t.hidesReference {
		pending.Reference = reply.Reference
	}
	return pending
}

// finishByEvent leaves an intent that nothing but the provider's own event can finish.
func (d *Drill) finishByEvent(ctx context.Context) outcome {
	t := d.newTask(webhookTrial, newTrialValue(), awaitEvent)
	t.hidesReference = d.Config.Webhooks[d.Tool].Reader.Key != nil
	namedBy := "reference"
	if t.hidesReference {
		namedBy = "key"
	}
	within, route := d.contract.Webhook.EscalateAfter, d.Listen+"/v1/hooks/"+url.PathEscape(d.Tool)
	d.say("Waiting up to %s for an event at %s.", formatDuration(within), route)
	explanation, err := d.awaitEnd(ctx, t, d.contract.Timeout+within)
	if err != nil {
		return outcomeOfError(err)
	}
	o, state := outcome{Trial: Trial{Value: t.value}, tally: tallyOf(t, explanation)}, explanation.Intent.State
	if _, taken := t.seen().firstTaken(); !taken {
		return o.is(NotTested, "the provider took no request: %s", describeEnd(explanation))
	}
	if !state.Final() {
		return d.blame(o, "webhook", "no event finished the intent within escalate_after, which is %s. Check that events are sent to %s, and check verify, %s and found",
			formatDuration(within), route, namedBy)
	}
	want := 0
	if state == intent.Succeeded {
		want = 1
	}
	n := want
	if d.counter != nil {
		n, err = d.effects(ctx, t, want)
		if err != nil {
			return o.unjudged(err)
		}
		o.Effects = &n
	}
	o.count(n, state)
	switch {
	case n > 1:
		return d.blameRepeat(o, explanation, "the provider holds "+terminal.Count(n, "effect"))
	case n < want:
		return d.blame(o, "webhook.found", "it held for an event, and the provider holds no effect")
	case n > want:
		return d.blame(o, "webhook.failed", "it held for an event, and the provider holds the effect")
	}
	return o.is(Passed, "a signed event found the intent by its %s; %s", namedBy, describeEnd(explanation))
}

// awaitEnd submits a task, and waits until it has ended or died, whether or not a case opens first.
func (d *Drill) awaitEnd(ctx context.Context, t *task, within time.Duration) (*intent.Explanation, error) {
	if _, err := d.agent.SubmitIntent(ctx, d.submission(t.call, "")); err != nil {
		return nil, err
	}
	err := poll(ctx, time.Now().Add(within), func() (bool, error) {
		view, err := d.operator.Intent(ctx, t.call.ID, time.Time{})
		return err == nil && (view.State.Final() || view.State == intent.Dead), err
	})
	if err != nil {
		return nil, err
	}
	return d.operator.Explain(ctx, t.call.ID)
}
