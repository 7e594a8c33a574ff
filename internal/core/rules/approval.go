package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

// hold keeps an intent for a person if anything requires that, one reason at a
// time, and reports whether it did. The tool's rule comes last, as its approval lapses.
func (t *tx) hold(it *Intent, s spec, permit *classifier.Permit) bool {
	if slices.ContainsFunc(it.Cases, func(c Case) bool { return c.Gate != nil }) {
		return true
	}
	var gate *Gate
	switch {
	case it.Unvetted:
	case len(it.Gates) > 0:
		gate = &it.Gates[0]
	case permit.At.After(t.now) && slices.ContainsFunc(it.Approvals, func(a intent.Approval) bool { return a.For == forRule }):
		// Asked for again so early, an approval could lapse again before its attempt.
	default:
		gate, _ = t.approvalNeeded(it, s, t.now)
	}
	if gate == nil {
		return false
	}
	kind, asker := intent.CaseApproval, it.Agent
	if it.isUndo() {
		asker = "An undo" // its agent may never have wanted it
	}
	if gate.For == forUndo {
		kind = intent.CaseCorrection
	}
	c := t.newCase(kind, it.ID, it.Agent, s, intent.Approve, intent.Deny)
	c.Role, c.Gate = gate.Role, gate
	c.Summary = fmt.Sprintf("%s asks for %s with %s, as %q. It waits because %s.", asker, it.Tool, clip(string(it.Args.Raw()), 300), it.ID, gate.Why)
	t.setState(it, intent.Held)
	t.openOn(it, c)
	return true
}

// approvalNeeded weighs the tool's rule for an attempt at a given time. If an
// approval covers the attempt, it returns when that lapses.
func (t *tx) approvalNeeded(it *Intent, s spec, at time.Time) (*Gate, time.Time) {
	if s.here == nil || s.here.Policy.Approval == nil {
		return nil, time.Time{}
	}
	rule := s.here.Policy.Approval
	gate := &Gate{For: forRule, Role: cmp.Or(rule.Role, s.Owner.Role), ValidFor: rule.ValidFor, Why: "the tool's rule asks for approval"}
	if rule.When != nil {
		switch needed, err := rule.When(toCall(t.cfg, it)); {
		case err != nil:
			gate.Why = fmt.Sprintf("the tool's approval rule cannot be evaluated (%s)", clip(err.Error(), 200))
		case !needed:
			return nil, time.Time{}
		}
	}
	for _, approval := range it.Approvals {
		if approval.For != forRule || approval.Role != gate.Role {
			continue
		}
		until := approval.Until
		if rule.ValidFor > 0 {
			until = earliest(until, approval.At.Add(rule.ValidFor))
		}
		if until.IsZero() || at.Before(until) {
			return nil, until
		}
		gate.Why = fmt.Sprintf("its approval lapsed at %s", stamp(until))
	}
	return gate, time.Time{}
}

func (t *tx) approve(it *Intent, gate *Gate, by, note string) {
	approval := intent.Approval{By: by, At: t.now, Note: note, Role: gate.Role, For: gate.For}
	if gate.ValidFor > 0 {
		approval.Until = t.now.Add(gate.ValidFor)
	}
	it.Approvals = append(it.Approvals, approval)
	if gate.For != forRule {
		it.Gates = it.Gates[1:]
	}
}

func (t *tx) closeGates(it *Intent, why string) {
	it.Cases = t.overtake(it.Cases, why, func(c Case) bool { return c.Gate != nil })
}
