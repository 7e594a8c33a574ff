package console

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
)

// clock is how a time is written. It is always UTC, as in logs and in the API.
const clock = "2006-01-02 15:04:05 UTC"

func timeTag(at time.Time, title, shown string) template.HTML {
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, at.UTC().Format(time.RFC3339), title, shown))
}

func stamp(at time.Time) template.HTML { return timeTag(at, distance(at), at.UTC().Format(clock)) }

func relative(at time.Time) template.HTML { return timeTag(at, at.UTC().Format(clock), distance(at)) }

func distance(at time.Time) string {
	away := time.Until(at)
	var span string
	switch d := away.Abs(); {
	case d < time.Minute:
		span = "under a minute"
	case d < 90*time.Minute:
		span = count(int(d.Round(time.Minute)/time.Minute), "minute")
	case d < 48*time.Hour:
		span = count(int(d.Round(time.Hour)/time.Hour), "hour")
	default:
		span = count(int(d.Round(24*time.Hour)/(24*time.Hour)), "day")
	}
	if away > 0 {
		return "in " + span
	}
	return span + " ago"
}

func number(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func roleNames(actor access.Actor) string {
	if slices.Contains(actor.Roles, access.AnyRole) {
		return "every role"
	}
	return cmp.Or(strings.Join(actor.RolesAnywhere(), ", "), "no role")
}

var kindNames = map[intent.CaseKind]string{
	intent.CaseApproval: "Approval", intent.CaseUnknownOutcome: "Unknown outcome", intent.CaseCorrection: "Correction",
	intent.CaseStalledPlan: "Stalled plan", intent.CaseLoop: "Loop", intent.CaseContradiction: "Contradiction",
	intent.CaseDeadLetters: "Dead letters", intent.CaseToolStopped: "Tool stopped", intent.CaseLedgerStopped: "All calls stopped",
}

func kindName(kind intent.CaseKind) string { return cmp.Or(kindNames[kind], string(kind)) }

var decisionNames = map[intent.Choice]string{
	intent.Approve: "Approved", intent.Deny: "Denied", intent.Acknowledge: "Acknowledged",
	intent.Happened: "Settled as happened", intent.NotHappened: "Settled as not happened",
}

// decidedAs says how a case ended, and by whom.
func decidedAs(closed *intent.Case) string {
	c := closed.Closed
	if c.By == "" {
		return "Closed by itself"
	}
	how := cmp.Or(decisionNames[c.Decision], "Closed") + " by " + c.By
	switch {
	case c.Amended:
		return how + ", who changed the arguments"
	case c.Retry && closed.RetryObstacle != nil && closed.RetryObstacle.Final:
		return how + ", and not sent again"
	case c.NewKey:
		return how + ", who asked for one more attempt under a new key"
	case c.Retry:
		return how + ", who asked for one more attempt"
	}
	return how
}
