package drill

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/terminal"
)

const (
	lostReplyTrial       = "lost_reply"
	lostRequestTrial     = "lost_request"
	lateCommitTrial      = "late_commit"
	restartTrial         = "restart"
	keyHonoredTrial      = "key_honored"
	keyExpiryTrial       = "key_expiry"
	changedArgumentTrial = "changed_argument"
	genuineSecondTrial   = "genuine_second"
	webhookTrial         = "webhook"
	hiddenRetryTrial     = "hidden_retry"
)

// runTrials runs them all at once. Each has its own value, so none sees another's effects.
// Killed and retried come from the two that had to start alone.
func (d *Drill) runTrials(ctx context.Context, killed *killedAttempt, retried outcome) []outcome {
	faulted := func(name string, f fault) func(context.Context) outcome {
		return func(ctx context.Context) outcome { return d.withFault(ctx, d.newTask(name, newTrialValue(), f)) }
	}
	d.keyHonored = sync.OnceValue(func() outcome {
		if why := d.whyNot(keyHonoredTrial); why != "" {
			return notTested("%s", why)
		}
		return d.sameKeyTwice(ctx)
	})
	type namedTrial struct {
		name string
		run  func(context.Context) outcome
	}
	trials := []namedTrial{
		{lostReplyTrial, faulted(lostReplyTrial, loseReply)},
		{lostRequestTrial, faulted(lostRequestTrial, loseRequest)},
		{lateCommitTrial, faulted(lateCommitTrial, holdRequest)},
		{restartTrial, func(ctx context.Context) outcome { return d.judgeRestart(ctx, killed) }},
		{keyHonoredTrial, func(context.Context) outcome { return d.keyHonored() }},
		{keyExpiryTrial, d.keyExpiry},
		{changedArgumentTrial, d.changedArgument},
		{genuineSecondTrial, d.genuineSecond},
	}
	if d.contract.Webhook != nil {
		trials = append(trials, namedTrial{webhookTrial, d.finishByEvent})
	}
	if d.Worker != nil {
		trials = append(trials, namedTrial{hiddenRetryTrial, func(context.Context) outcome { return retried }})
	}
	d.say("Running the trials. An intent has up to %s to come to rest.", formatDuration(d.restWithin()))
	outcomes := make([]outcome, len(trials))
	var running sync.WaitGroup
	for i, trial := range trials {
		running.Go(func() {
			if why := d.whyNot(trial.name); why != "" {
				outcomes[i] = notTested("%s", why)
			} else {
				outcomes[i] = trial.run(ctx)
			}
			outcomes[i].Name = trial.name
			if ctx.Err() == nil {
				d.say("  %s: %s", trial.name, outcomes[i].Result)
			}
		})
	}
	running.Wait()
	return outcomes
}

// whyNot says why a trial cannot be tried, so that it makes no effect in vain. It is empty if it can.
func (d *Drill) whyNot(trial string) string {
	c, receipts := d.contract, d.Config.Receipts(d.Tool) != nil
	ofKeys := trial == keyHonoredTrial || trial == keyExpiryTrial
	switch {
	case c.Effect == classifier.Read:
		return "the tool only reads, so it has no effect to count"
	case trial == webhookTrial && d.Listen == "":
		return "the provider's events cannot reach the drill; give --listen, and have them sent there"
	case trial == hiddenRetryTrial && (d.Worker == nil || d.Worker.proxy == nil):
		return "the drill cannot see the function's requests; give --provider, and have the function take SEMEL_PROVIDER_URL as its provider's base URL"
	case trial == hiddenRetryTrial && c.Effect == classifier.Idempotent:
		return "the tool is declared idempotent, so a second request is to change nothing"
	case trial == changedArgumentTrial, trial == webhookTrial, trial == hiddenRetryTrial:
	case trial == keyExpiryTrial && receipts:
		return "a receipt never expires"
	case ofKeys && c.Retention == 0 && !receipts:
		return "the tool has no idempotency key"
	case trial == lateCommitTrial && c.Lookup == nil:
		return "the tool has no lookup that could miss a request"
	case trial == genuineSecondTrial && c.Effect == classifier.Idempotent:
		return "the tool is declared idempotent, so a second call is to change nothing"
	case d.counter == nil && c.Lookup == nil:
		return "the tool has no lookup, so nothing shows the provider's records; give --count"
	case d.counter == nil && (ofKeys || trial == genuineSecondTrial):
		return "a lookup cannot see a second effect; give --count"
	case trial == keyExpiryTrial && !d.WaitForExpiry:
		return fmt.Sprintf("it takes the key's whole retention, %s; give --wait-for-expiry", formatDuration(c.Retention))
	}
	return ""
}

func (d *Drill) withFault(ctx context.Context, t *task) outcome {
	var watching sync.WaitGroup
	rested := make(chan struct{})
	watching.Go(func() {
		select {
		case <-t.landed:
		case <-rested:
		}
		if t.fault == holdRequest {
			d.watchSettling(ctx, t)
		}
	})
	explanation, err := d.carryOut(ctx, t, "")
	at := time.Now()
	close(rested)
	watching.Wait()
	if err != nil {
		return outcomeOfError(err)
	}
	return d.judge(ctx, t, explanation, at)
}

func (d *Drill) judgeRestart(ctx context.Context, killed *killedAttempt) outcome {
	if killed.err != nil {
		return outcomeOfError(killed.err)
	}
	explanation, err := d.follow(ctx, killed.task)
	if err != nil {
		return outcomeOfError(err)
	}
	return d.judge(ctx, killed.task, explanation, time.Now())
}

// runWithoutFault carries out a task with no fault. Unless it has succeeded, the outcome is the trial's.
func (d *Drill) runWithoutFault(ctx context.Context, t *task, repeatOf string) (o outcome, succeeded bool) {
	explanation, err := d.carryOut(ctx, t, repeatOf)
	if err != nil {
		return outcomeOfError(err), false
	}
	o = notTested("a call with no fault did not succeed: %s", describeEnd(explanation))
	o.Value, o.tally = t.value, tallyOf(t, explanation)
	return o, explanation.Intent.State == intent.Succeeded
}

// changedArgument changes the trial's value and nothing else, since any other argument may name somebody's money or address.
func (d *Drill) changedArgument(ctx context.Context) outcome {
	t := d.newTask(changedArgumentTrial, newTrialValue(), noFault)
	o, succeeded := d.runWithoutFault(ctx, t, "")
	if !succeeded {
		return o
	}
	other := d.newTask("changed", newTrialValue(), noFault)
	changed, before := t.call, len(t.seen().requests)
	changed.Args = other.call.Args
	_, err := d.agent.SubmitIntent(ctx, d.submission(changed, ""))
	switch {
	case err == nil, len(t.seen().requests) > before:
		return o.is(Failed, "Semel took other arguments under an id that it had used")
	case apiclient.Status(err) != http.StatusConflict:
		return o.unjudged(err)
	}
	o.completed++
	const refused = "Semel refused other arguments under the same id"
	if d.contract.Retention == 0 {
		return o.is(Passed, refused+"; the tool has no key under which to show them to the provider")
	}
	did := "when they were sent under the same key, the provider answered: " + describeReply(d.sendPastSemel(ctx, other, changed))
	if d.counter != nil {
		if n, err := d.effects(ctx, other, 0); err == nil {
			did += "; it made " + terminal.Count(n, "effect") + " for them"
		}
	}
	return o.is(Passed, "%s; %s", refused, did)
}

func (d *Drill) genuineSecond(ctx context.Context) outcome {
	first := d.newTask(genuineSecondTrial, newTrialValue(), noFault)
	second := d.newTask(genuineSecondTrial+"-2", first.value, noFault)
	earlier, succeeded := d.runWithoutFault(ctx, first, "")
	if !succeeded {
		return earlier
	}
	o, succeeded := d.runWithoutFault(ctx, second, first.call.ID)
	o.add(earlier.tally)
	if !succeeded {
		o.completed++
		return o.is(NotTested, "the second call was not taken, so choose arguments that can take effect twice; %s", o.Why)
	}
	n, err := d.effects(ctx, second, 2)
	if err != nil {
		return o.unjudged(err)
	}
	o.Effects, o.completed, o.missed, o.duplicates = &n, min(n, 2), max(2-n, 0), max(n-2, 0)
	switch {
	case n < 2:
		return d.blame(o, "effect", "two requests that were both meant, under different keys, were answered as successes, and the provider holds %s. "+
			"If it merges equal requests, declare effect: idempotent, or send {{ key }} with each", terminal.Count(n, "effect"))
	case n > 2:
		return o.is(Failed, "two intents made %d effects; find what sends requests again on their way", n)
	}
	return o.is(Passed, "a second intent that named the first in repeat_of made a second effect")
}
