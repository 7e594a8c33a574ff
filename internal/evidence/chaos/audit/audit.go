package audit

import (
	"cmp"
	"fmt"
	"slices"
)

// A Rule is one thing that must hold.
type Rule string

// The rules.
const (
	once       Rule = "no intent or twin group has two effects"
	requested  Rule = "every request and effect is an intent's, with its arguments"
	journaled  Rule = "every request has a journaled attempt"
	truthful   Rule = "every state is true"
	kept       Rule = "nothing recorded is missing"
	finished   Rule = "nothing is given up that could have been finished"
	atRest     Rule = "everything has ended or sits with a role"
	inOrder    Rule = "lines and plans keep their order"
	announced  Rule = "every state and case has its event"
	consistent Rule = "no event or answer contradicts the ledger"
	drained    Rule = "the outbox is empty"
)

// Rules lists them all.
func Rules() []Rule {
	return []Rule{once, requested, journaled, truthful, kept, finished, atRest, inOrder, announced, consistent, drained}
}

// A Violation is one breach of a rule.
type Violation struct {
	Rule          Rule
	Subject, What string
}

func (v Violation) String() string { return v.Subject + ": " + v.What }

type auditor struct {
	*Records
	byIntent, byOrder map[string][]Effect
	// open has the kinds of open case that name a role, by subject.
	open  map[string][]string
	lines map[string][]string // the intents of each, in order of admission
	found []Violation
	// unsent has what the events of each [Loss] told of, and excused counts the events that a loss accounts for.
	unsent  map[eventKey]bool
	excused int
}

// Check returns every violation, by rule and then by subject. It also counts the events that went missing in a [Loss], which are none.
func Check(r *Records) (violations []Violation, lostEvents int) {
	a := &auditor{Records: r, byIntent: map[string][]Effect{}, byOrder: map[string][]Effect{}, open: map[string][]string{}, lines: map[string][]string{}}
	a.index()
	a.checkEffects()
	a.checkRequests()
	a.checkLines()
	for id, it := range r.Intents {
		a.checkJournal(id, it.State)
		a.checkTruth(id, it)
		a.checkRest(id, it)
	}
	for id, state := range r.Plans {
		a.checkJournal(id, state)
		a.checkPlan(id, state)
	}
	a.checkAnswers()
	a.checkEvents()
	if r.Outbox > 0 {
		a.fail(drained, "outbox", "%d messages are left", r.Outbox)
	}
	slices.SortFunc(a.found, func(x, y Violation) int {
		return cmp.Or(cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Subject, y.Subject), cmp.Compare(x.What, y.What))
	})
	return a.found, a.excused
}

func (a *auditor) index() {
	senders := map[string]string{}
	for _, request := range a.Requests {
		senders[request.Key] = request.Intent
	}
	for _, effect := range a.Effects {
		id := senders[effect.Key]
		a.byIntent[id], a.byOrder[effect.Order] = append(a.byIntent[id], effect), append(a.byOrder[effect.Order], effect)
	}
	for _, c := range a.Cases {
		if c.Open && c.Role != "" {
			a.open[c.Subject] = append(a.open[c.Subject], c.Kind)
		}
	}
	for id := range a.Intents {
		if line := a.Asked[id].Args.Line; line != "" {
			a.lines[line] = append(a.lines[line], id)
		}
	}
	for _, line := range a.lines {
		slices.SortFunc(line, func(x, y string) int { return a.Intents[x].Created.Compare(a.Intents[y].Created) })
	}
}

func (a *auditor) fail(rule Rule, subject, format string, args ...any) {
	a.found = append(a.found, Violation{rule, subject, fmt.Sprintf(format, args...)})
}

func final(state string) bool {
	return state == "succeeded" || state == "failed" || state == "duplicate"
}
