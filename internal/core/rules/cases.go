package rules

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// newCase drafts a case for a tool's owner.
func (t *tx) newCase(kind intent.CaseKind, subject, agent string, s spec, choices ...intent.Choice) record.Case {
	return record.Case{Case: intent.Case{
		CaseRef: intent.CaseRef{
			ID: fmt.Sprintf("case-%016x", t.random.Uint64()), Kind: kind,
			Role: s.Owner.Role, DueAt: t.now.Add(s.Owner.ReviewWithin),
		},
		Subject: subject, Tool: s.Name, Agent: agent, EscalateTo: s.Owner.EscalateTo, Choices: choices, OpenedAt: t.now,
	}}
}

func isOpen(c *record.Case) bool { return c != nil && c.Closed == nil }

// writeCase stores a version of a case, and announces it.
func (t *tx) writeCase(c record.Case, event string) {
	t.out.Cases.Put(&c)
	t.emit(event, c.Subject, c.Agent, &c.Case)
}

func (t *tx) openCase(c record.Case) { t.writeCase(c, intent.EventCaseOpened) }

// openCaseOn opens a case that an intent owns.
func (t *tx) openCaseOn(it *record.Intent, c record.Case) {
	it.Cases = append(it.Cases, c)
	t.note(it.ID, record.Note{Kind: record.NoteCaseOpened, About: c.ID, CaseKind: c.Kind, Role: c.Role})
	t.openCase(c)
}

// closeCase closes a case. The caller takes it from the list of the intent or plan that owns it.
func (t *tx) closeCase(c record.Case, closing intent.Closing) {
	closing.At = t.now
	c.Closed = &closing
	t.writeCase(c, intent.EventCaseClosed)
}

// A cause is somebody's request about an intent or a plan.
type cause struct {
	// family is the root of the id that the request names.
	family string
	// closing says who asked, what for, and why.
	closing intent.Closing
}

// attribute has the cases that a request makes needless say who made it and why, and not that they closed by themselves.
func (t *tx) attribute(id string, by access.Actor, what, note string) {
	t.cause = &cause{intent.Root(id), intent.Closing{By: by.Name, Note: view.WithRemark(what, note)}}
}

// closeNeedlessCases closes those of the cases that need no decision any more, and returns the others.
func (t *tx) closeNeedlessCases(cases []record.Case, why string, needless func(record.Case) bool) []record.Case {
	for _, c := range cases {
		switch {
		case !needless(c):
		case t.cause != nil && t.cause.family == intent.Root(c.Subject):
			t.closeCase(c, t.cause.closing)
		default:
			t.closeCase(c, intent.Closing{Note: why})
		}
	}
	return slices.DeleteFunc(cases, needless)
}

func (t *tx) closeCasesOfKind(it *record.Intent, kind intent.CaseKind, why string) {
	it.Cases = t.closeNeedlessCases(it.Cases, why, func(c record.Case) bool { return c.Kind == kind })
}

// caseOnTopic returns the newest case on a topic, open or closed, or nil.
func (t *tx) caseOnTopic(topic string) *record.Case {
	t.need(record.TopicKey.Of(topic))
	for _, c := range slices.Backward(t.out.Cases.All()) {
		if c.Topic == topic {
			return c
		}
	}
	var newest *record.Case
	for _, c := range t.snap.Cases.All() {
		switch {
		case c.Topic != topic:
		case isOpen(c):
			return c
		case newest == nil || c.OpenedAt.After(newest.OpenedAt):
			newest = c
		}
	}
	return newest
}

// lockedCase reads a case under the lock of its topic, intent or plan. It returns nil if there is no such case.
func (t *tx) lockedCase(id string) *record.Case {
	t.need(record.CaseKey.Of(id))
	c := t.snap.Cases.Get(id)
	switch {
	case c == nil:
	case c.Topic != "":
		t.need(record.TopicKey.Of(c.Topic))
	default:
		t.need(familyKey(c.Subject))
	}
	return c
}

// editOwnersCases returns the list in which an open case's intent or plan keeps its copy.
func (t *tx) editOwnersCases(c *record.Case) *[]record.Case {
	switch {
	case c.Topic != "":
		return new([]record.Case)
	case c.Kind == intent.CaseStalledPlan:
		return &t.editPlan(t.plan(c.Subject)).Cases
	}
	return &t.edit(t.intent(c.Subject)).Cases
}

func deadTopic(tool string) string { return "dead " + tool }

func deadKeys(tool string) []record.Key {
	return []record.Key{record.TopicKey.Of(deadTopic(tool)), markKey(record.DeadMark(tool))}
}

// updateDeadLettersCase keeps one case open for as long as a tool has dead intents.
func (t *tx) updateDeadLettersCase(it *record.Intent, from intent.State) {
	if it.State != intent.Dead && from != intent.Dead {
		return
	}
	t.need(deadKeys(it.Tool)...)
	switch last := t.caseOnTopic(deadTopic(it.Tool)); {
	case it.State == intent.Dead && !isOpen(last):
		c := t.newCase(intent.CaseDeadLetters, it.Tool, "", t.spec(it.Tool))
		c.Topic = deadTopic(it.Tool)
		c.Summary = fmt.Sprintf("%s has dead intents, none of which took effect. %s%q: %s. Replay or discard them.",
			it.Tool, record.FirstDeadIntentWas, it.ID, view.Clip(it.Error.Message, 300))
		t.openCase(c)
	case isOpen(last) && len(t.holders(record.DeadMark(it.Tool))) == 0:
		closing := intent.Closing{Note: "no dead intent is left"}
		if t.cause != nil { // The note is left out, since an erasure of that one intent would not find it here.
			closing.By = t.cause.closing.By
		}
		t.closeCase(*last, closing)
	}
}

// Escalate marks a case overdue if its time has come, which lets the next role decide it.
type Escalate struct{ CaseID string }

// Keys implements [Command].
func (e Escalate) Keys(*catalog.Catalog) []record.Key {
	return []record.Key{record.CaseKey.Of(e.CaseID)}
}

func (e Escalate) step(t *tx) error {
	c := t.lockedCase(e.CaseID)
	if !isOpen(c) || c.Overdue || !t.due(c.DueAt) {
		return nil
	}
	overdue := *c
	overdue.Overdue = true
	cases := *t.editOwnersCases(c)
	if i := slices.IndexFunc(cases, func(other record.Case) bool { return other.ID == c.ID }); i >= 0 {
		cases[i] = overdue
	}
	t.writeCase(overdue, intent.EventCaseOverdue)
	return nil
}
