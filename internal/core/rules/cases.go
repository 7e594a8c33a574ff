package rules

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/intent"
)

// newCase drafts a case for a tool's owner.
func (t *tx) newCase(kind intent.CaseKind, subject, agent string, s spec, choices ...intent.Choice) Case {
	return Case{Case: intent.Case{
		CaseRef: intent.CaseRef{
			ID: fmt.Sprintf("case-%016x", t.random.Uint64()), Kind: kind,
			Role: s.Owner.Role, DueAt: t.now.Add(s.Owner.ReviewWithin),
		},
		Subject: subject, Tool: s.Name, Agent: agent, EscalateTo: s.Owner.EscalateTo, Choices: choices, OpenedAt: t.now,
	}}
}

// write stores a version of a case, and announces it.
func (t *tx) write(c Case, event string) {
	t.out.Cases = append(t.out.Cases, &c)
	t.emit(event, c.Subject, c.Agent, &c.Case)
}

func (t *tx) open(c Case) { t.write(c, intent.EventCaseOpened) }

func (t *tx) openOn(it *Intent, c Case) {
	it.Cases = append(it.Cases, c)
	t.record(it.ID, "", "%s (%s) opened for the role %s", c.ID, c.Kind, c.Role)
	t.open(c)
}

func (t *tx) close(c Case, closing intent.Closing) {
	closing.At = t.now
	c.Closed = &closing
	t.write(c, intent.EventCaseClosed)
}

// overtake closes the cases that need no decision any more, and returns the others.
func (t *tx) overtake(cases []Case, why string, match func(Case) bool) []Case {
	return slices.DeleteFunc(cases, func(c Case) bool {
		if match(c) {
			t.close(c, intent.Closing{Note: why})
		}
		return match(c)
	})
}

func (t *tx) closeCases(it *Intent, why string, kind intent.CaseKind) {
	it.Cases = t.overtake(it.Cases, why, func(c Case) bool { return c.Kind == kind })
}

func (it *Intent) openCase(kind intent.CaseKind) *Case {
	for i := range it.Cases {
		if it.Cases[i].Kind == kind {
			return &it.Cases[i]
		}
	}
	return nil
}

// topic returns the newest case on a topic, open or closed, or nil.
func (t *tx) topic(topic string) *Case {
	t.need(Key{TopicKey, topic})
	for _, c := range slices.Backward(t.out.Cases) {
		if c.Topic == topic {
			return c
		}
	}
	var newest *Case
	for _, c := range t.snap.Cases {
		if c.Topic == topic && (newest == nil || c.Closed == nil || newest.Closed != nil && c.OpenedAt.After(newest.OpenedAt)) {
			newest = c
		}
	}
	return newest
}

// lockedCase reads a case under its owner's lock, or returns nil.
func (t *tx) lockedCase(id string) *Case {
	t.need(Key{CaseKey, id})
	c := t.snap.Cases[id]
	switch {
	case c == nil:
	case c.Topic != "":
		t.need(Key{TopicKey, c.Topic})
	default:
		t.need(familyKey(c.Subject))
	}
	return c
}

// ownersCases returns, for editing, the list in which an open case's intent or plan keeps it.
func (t *tx) ownersCases(c *Case) *[]Case {
	switch {
	case c.Topic != "":
		return new([]Case)
	case c.Kind == intent.CaseStalledPlan:
		return &t.editPlan(t.plan(c.Subject)).Cases
	}
	return &t.edit(t.intent(c.Subject)).Cases
}
