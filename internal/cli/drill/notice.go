package drill

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/tool"
)

// longWait is the shortest wait that is announced.
const longWait = 10 * time.Second

// Notice is what to tell a person before they agree: the effects, the long waits, and what is left out.
func (d *Drill) Notice() []string {
	c, p := d.contract, d.tool.Policy
	if c.Effect == classifier.Read {
		return []string{fmt.Sprintf("The tool %s only reads, so the drill has no real effects to make.", d.Tool)}
	}
	lines := []string{fmt.Sprintf("This drill makes real effects through the tool %s, about a dozen, and undoes none. Use the provider's sandbox.", d.Tool)}
	if p.Approval != nil || p.Twins.RepeatNeedsApproval {
		lines = append(lines, "Nobody is asked for approval: agreeing to the drill approves its calls.")
	}
	if p.Limits != (tool.Limits{}) || p.OrderBy != nil {
		lines = append(lines, "The tool's limits and order_by do not hold in the drill, whose trials run at once.")
	}
	if d.counter == nil {
		lines = append(lines, "With no --count a second effect cannot be seen, so some trials will be not_tested.")
	}
	if d.whyNot(restartTrial) == "" && c.Timeout >= longWait {
		lines = append(lines, fmt.Sprintf("restart takes over %s, since a killed attempt is given up only after the tool's timeout.", formatDuration(c.Timeout)))
	}
	if 2*c.SettlesWithin >= longWait {
		lines = append(lines, fmt.Sprintf("Trials may wait out settles_within, which is %s, and restart twice that.", formatDuration(c.SettlesWithin)))
	}
	if d.whyNot(keyExpiryTrial) == "" {
		lines = append(lines, fmt.Sprintf("key_expiry waits out the key's retention, which is %s.", formatDuration(c.Retention)))
	}
	return lines
}

func (d *Drill) say(format string, args ...any) {
	d.saying.Lock()
	defer d.saying.Unlock()
	_, _ = fmt.Fprintln(d.Progress, terminal.Line(d.Config.Secrets.Scrub(fmt.Sprintf(format, args...))))
}

// waitUntil says first what a long wait is for.
func (d *Drill) waitUntil(ctx context.Context, at time.Time, what string) error {
	if left := time.Until(at); left >= longWait {
		d.say("Waiting %s %s.", formatDuration(left), what)
	}
	return pause(ctx, time.Until(at))
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// poll asks at growing gaps until the answer is yes. The last question begins just past the deadline.
func poll(ctx context.Context, deadline time.Time, ask func() (bool, error)) error {
	for gap := 100 * time.Millisecond; ; gap = min(gap+gap/2, 5*time.Second) {
		last := time.Now().After(deadline)
		if done, err := ask(); done || err != nil || last {
			return err
		}
		if err := pause(ctx, min(gap, time.Until(deadline)+time.Millisecond)); err != nil {
			return err
		}
	}
}

func formatDuration(d time.Duration) string {
	unit := time.Millisecond
	if d >= longWait {
		unit = time.Second
	}
	return strings.Replace(strings.Replace(d.Round(unit).String(), "m0s", "m", 1), "h0m", "h", 1)
}

// describeReply describes a reply, whose detail its driver has scrubbed.
func describeReply(reply tool.Reply) string {
	switch {
	case reply.Detail != "":
		return fmt.Sprintf("%s (%s)", reply.Verdict, terminal.Cut(reply.Detail, maxQuote))
	case reply.Status != 0:
		return fmt.Sprintf("%s (status %d)", reply.Verdict, reply.Status)
	}
	return reply.Verdict.String()
}
