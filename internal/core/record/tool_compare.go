package record

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/semelhq/semel/tool"
)

// DescribePolicy gives, by their keys in semel.yaml, the parts of a policy for which a [Registration] has no field.
// Of a function it can say only whether there is one. No part holds a credential.
func DescribePolicy(p tool.Policy, agents []string, budgets []*tool.Budget) map[string]string {
	approval, undo := valueOrZero(p.Approval), valueOrZero(p.Undo)
	return formatValues(map[string]any{
		"about":               p.About != nil,
		"agents":              fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", agents))), // The hash bounds the record's size.
		"approval":            p.Approval != nil,
		"approval.when":       approval.When != nil,
		"approval.role":       approval.Role,
		"approval.valid_for":  approval.ValidFor,
		"approval.approvers":  approval.Approvers != nil,
		"approval.amend":      slices.Sorted(slices.Values(approval.Amend)),
		"budgets":             describeBudgets(budgets),
		"same_effect":         !p.Twins.Off,
		"same_effect.key":     p.Twins.Key != nil,
		"same_effect.ignore":  slices.Sorted(slices.Values(p.Twins.Ignore)),
		"same_effect.group":   p.Twins.Group,
		"same_effect.scope":   p.Twins.PerRun,
		"same_effect.within":  p.Twins.Within,
		"same_effect.repeat":  p.Twins.RepeatNeedsApproval,
		"undo.tool":           undo.Tool,
		"undo.role":           undo.Role,
		"undo.automatic_when": undo.Automatic != nil,
		"order_by":            p.OrderBy != nil,
	})
}

func describeBudgets(budgets []*tool.Budget) (described []string) {
	for _, b := range budgets {
		described = append(described, fmt.Sprintln(b.Name, b.Max, b.Window, b.Refuse, b.Sum != nil, b.Per != nil))
	}
	return described
}

// DifferingKeys lists in order the keys of semel.yaml in which two registrations of a tool differ.
// A key that either of them does not record is not compared.
func (r *Registration) DifferingKeys(other *Registration) (keys []string) {
	theirs := other.settings()
	for key, value := range r.settings() {
		if their, recorded := theirs[key]; recorded && their != value {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (r *Registration) settings() map[string]string {
	c, lookup := r.Contract, valueOrZero(r.Contract.Lookup)
	settings := formatValues(map[string]any{
		"effect":                c.Effect,
		"timeout":               c.Timeout,
		"idempotency.retention": c.Retention,
		"retry.attempts":        c.Retry.Attempts,
		"retry.initial":         c.Retry.Initial,
		"retry.max":             c.Retry.Max,
		"retry.after_lookup":    c.Retry.AfterLookup,
		"lookup":                c.Lookup != nil,
		"lookup.settles_within": c.SettlesWithin,
		"lookup.every":          lookup.Every,
		"lookup.escalate_after": lookup.EscalateAfter,
		"lookup.watch":          lookup.Watch,
		"webhook":               c.Webhook != nil,
		"owner.role":            r.Owner.Role,
		"owner.review_within":   r.Owner.ReviewWithin,
		"owner.escalate_to":     r.Owner.EscalateTo,
		"owner.operate":         r.Owner.Operate,
		"limits.concurrency":    r.Limits.Concurrency,
		"limits.group":          r.Limits.Group,
		"limits.rate":           r.Limits.Rate,
		"breaker.after":         r.Breaker.After,
		"breaker.probe":         r.Breaker.Probe,
	})
	maps.Copy(settings, r.Policy)
	return settings
}

func formatValues(values map[string]any) map[string]string {
	texts := make(map[string]string, len(values))
	for key, value := range values {
		texts[key] = fmt.Sprint(value)
	}
	return texts
}

func valueOrZero[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}
