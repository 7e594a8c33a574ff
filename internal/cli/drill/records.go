package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/tool"
)

const (
	// usualShow is how long an effect has to show in the provider's records, beyond settles_within.
	usualShow = 20 * time.Second
	// leastQuiet is the shortest time between a trial's last request and its count.
	leastQuiet = 500 * time.Millisecond
	countTries = 3
)

func (d *Drill) showWithin() time.Duration { return d.contract.SettlesWithin + usualShow }

// checkCounter tries the command on a value that the provider has never seen.
func (d *Drill) checkCounter(ctx context.Context) error {
	if d.counter == nil {
		return nil
	}
	d.say("Trying --count, which has %s to answer.", formatDuration(d.counter.within))
	n, err := d.counter.count(ctx, newTrialValue())
	if err == nil && n != 0 {
		return fmt.Errorf("--count printed %d for a value that was never sent; have it count only the effects for $SEMEL_TRIAL, and put it in single quotes so that your shell leaves that name alone", n)
	}
	return err
}

// awaitCount counts until the provider shows at least want effects, or has had time to. Lag is how long that took.
func (d *Drill) awaitCount(ctx context.Context, value string, want int) (n int, lag time.Duration, err error) {
	start, failures, told := time.Now(), 0, false
	err = poll(ctx, start.Add(d.showWithin()), func() (bool, error) {
		lag = time.Since(start)
		for {
			n, err = d.counter.count(ctx, value)
			if err == nil {
				break
			}
			failures++
			if failures >= countTries || pause(ctx, leastQuiet) != nil {
				return false, err
			}
		}
		if n < want && lag > time.Second && !told {
			d.say("Waiting up to %s for --count to show %s for %s.", formatDuration(d.showWithin()), terminal.Count(want, "effect"), value)
			told = true
		}
		return n >= want, nil
	})
	return n, lag, err
}

// effects is how many the provider holds for a task that is at rest, and whose answers promised want.
func (d *Drill) effects(ctx context.Context, t *task, want int) (int, error) {
	if d.counter == nil {
		return d.effectsByLookup(ctx, t, want)
	}
	// A second effect may be as slow to show as the ordinary call's was.
	if err := d.waitUntil(ctx, t.seen().lastAnswer().Add(leastQuiet+2*d.countLag), "for the provider's records to catch up"); err != nil {
		return 0, err
	}
	n, _, err := d.awaitCount(ctx, t.value, want)
	return n, err
}

// effectsByLookup is never more than 1.
func (d *Drill) effectsByLookup(ctx context.Context, t *task, want int) (int, error) {
	var answer tool.Answer
	err := poll(ctx, time.Now().Add(d.showWithin()), func() (bool, error) {
		answer = d.lookPastSemel(ctx, t)
		return showsEffect(answer.Finding) || want == 0 || t.seen().missedAfter(d.contract.SettlesWithin) > 0, nil
	})
	switch {
	case err != nil:
		return 0, err
	case showsEffect(answer.Finding):
		return 1, nil
	case want == 0:
		return 0, nil
	}
	return 0, fmt.Errorf("the provider took the call, but the lookup does not show it (%s %s); check lookup.found, or give --count",
		answer.Finding, terminal.Cut(answer.Detail, maxQuote))
}

// watchSettling asks for a task's effect until it shows, and last just past the settle time.
// Semel's own lookups may never ask then, as when a key settles the doubt first.
func (d *Drill) watchSettling(ctx context.Context, t *task) {
	if taken, ok := t.seen().firstTaken(); ok && d.contract.SettlesWithin > 0 {
		// Only the end of ctx is an error, and the trial meets that too.
		_ = poll(ctx, taken.ended.Add(d.contract.SettlesWithin), func() (bool, error) { return showsEffect(d.lookPastSemel(ctx, t).Finding), nil })
	}
}

func (d *Drill) lookPastSemel(ctx context.Context, t *task) tool.Answer {
	ctx, cancel := context.WithTimeout(ctx, d.contract.Timeout)
	defer cancel()
	call := t.call
	if taken, ok := t.seen().firstTaken(); ok {
		call.Reference = taken.Reference
	}
	return t.ask(ctx, d.tool.Driver, call)
}

func showsEffect(finding classifier.Finding) bool {
	return finding == classifier.Found || finding == classifier.StillPending
}
