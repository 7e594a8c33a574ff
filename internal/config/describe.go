package config

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// Describe says in plain words what a tool's contract guarantees, and warns of what it leaves open.
func (c *Config) Describe(t *tool.Tool) (guarantee string, warnings []string) {
	unowned := c.unowned[t.Name]
	says := append([]string{describeContract(t)}, describeFlow(t.Policy)...)
	return strings.Join(says, " "), append(contractWarnings(t, unowned), c.unheldRoles(t, unowned)...)
}

func describeContract(t *tool.Tool) string {
	c := t.Contract
	tries := fmt.Sprintf("up to %d attempts in all", c.Retry.Attempts)
	var says []string
	switch {
	case c.Effect == classifier.Read:
		return fmt.Sprintf("It only reads, so a call with no answer is simply made again (%s).", tries)
	case receiptsOf(t) != nil:
		return fmt.Sprintf("At most one effect. A receipt commits with it, so the database settles every doubt, and a call that did not commit is made again (%s). "+
			"Only if that database cannot be asked does a doubt go to %s.", tries, t.Policy.Owner.Role)
	case c.Effect == classifier.Idempotent:
		says = append(says, fmt.Sprintf("A second call changes nothing more, so a call with no answer is made again (%s).", tries))
	case keyWorks(c):
		says = append(says, "At most one effect.",
			fmt.Sprintf("A call with no answer is sent again under the same key, which the provider keeps for %s (%s).", formatDuration(c.Retention), tries))
	case !c.HasEvidence():
		return fmt.Sprintf("At most one effect. A call with no answer is never sent again: %s is asked what happened.", t.Policy.Owner.Role)
	default:
		says = append(says, "At most one effect.")
	}
	switch {
	case c.Lookup == nil:
	case c.SettlesWithin > 0 && c.Retry.AfterLookup > 0:
		says = append(says, fmt.Sprintf("A lookup that finds the effect settles a doubt, and one that finds nothing %s after the call allows another attempt.", formatDuration(c.SettlesWithin)))
	case c.SettlesWithin > 0:
		says = append(says, fmt.Sprintf("A lookup that finds the effect settles a doubt, and so does one that finds nothing %s after the call.", formatDuration(c.SettlesWithin)))
	default:
		says = append(says, "A lookup that finds the effect settles a doubt; with no settles_within, one that finds nothing proves nothing.")
	}
	if c.Lookup != nil && c.Lookup.Watch > 0 {
		says = append(says, fmt.Sprintf("Lookups go on for %s after a doubt has ended, to notice an effect too many.", formatDuration(c.Lookup.Watch)))
	}
	if c.Webhook != nil {
		says = append(says, fmt.Sprintf("A signed event at /v1/hooks/%s settles a doubt, or pending work.", url.PathEscape(t.Name)))
	}
	return strings.Join(append(says, fmt.Sprintf("A doubt that remains goes to %s.", t.Policy.Owner.Role)), " ")
}

// keyWorks reports whether an attempt can end within the nine tenths of retention that are relied on.
func keyWorks(c classifier.Contract) bool {
	return c.Retry.Attempts > 1 && c.Timeout < c.Retention-c.Retention/10
}

func contractWarnings(t *tool.Tool, unowned bool) (warnings []string) {
	c := t.Contract
	if c.Effect.Repeatable() {
		return nil
	}
	if c.Retention == 0 && !c.HasEvidence() {
		warnings = append(warnings, "it has no key and no lookup, so every lost reply needs a person; if the provider has an API with either, call that, and declare idempotency or lookup")
	}
	if c.Retention > 0 && c.Retry.Attempts > 1 && !keyWorks(c) {
		warnings = append(warnings, fmt.Sprintf("an attempt of up to %s could outlast a key that is kept for %s, so the key warrants no retry; shorten timeout", formatDuration(c.Timeout), formatDuration(c.Retention)))
	}
	if unowned && receiptsOf(t) == nil {
		warnings = append(warnings, "it has no owner, so its doubts go to admin; set owner.role to those who can check with the provider")
	}
	if t.Policy.Twins.Key == nil && !t.Policy.Twins.Off {
		warnings = append(warnings, "it has no same_effect key, so an agent that asks again under a new id, with an argument changed, gets a second effect; set same_effect.key, or same_effect: false if each call is meant")
	}
	return warnings
}

func (c *Config) unheldRoles(t *tool.Tool, unowned bool) (warnings []string) {
	if c.Database.URL == "" && len(c.Operators) == 0 && c.SignOn == nil {
		return nil // Only `semel dev` runs a file with no database, and its own operator holds every role.
	}
	p := t.Policy
	roles := []string{p.Owner.EscalateTo, p.Owner.Operate}
	if !unowned || t.Contract.Effect != classifier.Read { // a read leaves no doubt for an owner to settle
		roles = append(roles, p.Owner.Role)
	}
	if p.Approval != nil {
		roles = append(roles, cmp.Or(p.Approval.Role, p.Owner.Role))
	}
	if p.Undo != nil {
		roles = append(roles, cmp.Or(p.Undo.Role, p.Owner.Role))
	}
	slices.Sort(roles)
	for _, role := range slices.Compact(roles) {
		if role != "" && !c.holds(role) {
			warnings = append(warnings, fmt.Sprintf("no operator holds the role %s, so nobody can act for it; add it to an operator's roles", role))
		}
	}
	return warnings
}

// holds reports whether any operator, or any group of the single sign-on, has a role.
func (c *Config) holds(role string) bool {
	for _, operator := range c.Operators {
		if slices.Contains(operator.Roles, role) {
			return true
		}
	}
	return c.groupHolds(role)
}

// describeFlow says when a tool's calls wait.
func describeFlow(p tool.Policy) (says []string) {
	switch l := p.Limits; {
	case l.Concurrency > 0 && l.Rate > 0:
		says = append(says, fmt.Sprintf("All executors together keep its calls to %d at once and %s.", l.Concurrency, formatRate(l.Rate)))
	case l.Concurrency > 0:
		says = append(says, fmt.Sprintf("All executors together keep its calls to %d at once.", l.Concurrency))
	case l.Rate > 0:
		says = append(says, fmt.Sprintf("All executors together keep its calls to %s.", formatRate(l.Rate)))
	}
	if p.Limits.Group != "" {
		says = append(says, fmt.Sprintf("That counts the calls of every tool in the group %s.", p.Limits.Group))
	}
	if p.OrderBy != nil {
		says = append(says, "Intents with the same order_by value run one at a time, in order of publishing.")
	}
	if p.Breaker.After == 0 {
		return append(says, "It has no breaker, so attempts go on through an outage.")
	}
	return append(says, fmt.Sprintf("If %d intents fail in a row, the rest wait until a probe gets through; the first goes after %s.", p.Breaker.After, formatDuration(p.Breaker.Probe)))
}

// formatRate uses the shortest unit in which the rate is a whole number.
func formatRate(rate intent.Rate) string {
	for i, seconds := range []float64{1, 60, 3600} {
		if n := float64(rate) * seconds; math.Abs(n-math.Round(n)) < 1e-9 {
			return fmt.Sprintf("%.0f/%c", n, "smh"[i])
		}
	}
	return fmt.Sprintf("%g/s", rate)
}
