package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

func (a *auditor) checkAnswers() {
	for _, answer := range a.Answers {
		_, isIntent := a.Intents[answer.ID]
		_, isPlan := a.Plans[answer.ID]
		switch {
		case !isIntent && !isPlan:
			a.fail(kept, answer.ID, "its agent heard that it was recorded, and the ledger lacks it")
		case answer.Conflict != answer.Changed:
			a.fail(consistent, answer.ID, "its arguments were changed: %t; the answer was a conflict: %t", answer.Changed, answer.Conflict)
		case !answer.Conflict && !a.was(answer.ID, answer.Version, answer.State):
			a.fail(consistent, answer.ID, "its agent heard that version %d was %s", answer.Version, answer.State)
		}
	}
}

func (a *auditor) was(id string, version int, state string) bool {
	entries := a.Journal[id]
	return version >= 1 && version <= len(entries) && entries[version-1].State == state
}

// eventKey is what an event tells of: a version of an intent or plan, or else what befell a case or a duplicate.
type eventKey struct {
	id      string
	version int
	what    string
}

const twinEnded = "twin ended"

func (a *auditor) checkEvents() {
	cases := map[string]Case{}
	for _, c := range a.Cases {
		cases[c.ID] = c
	}
	told, first := map[eventKey]bool{}, map[string]Event{}
	for _, e := range a.Events {
		if earlier, again := first[e.ID]; again && earlier != e {
			a.fail(consistent, e.Subject, "two different events have the id %s", e.ID)
		}
		first[e.ID] = e
		if !a.agrees(e, cases) {
			a.fail(consistent, e.Subject, "the event %+v is not borne out", e)
		}
		e.tell(told)
	}
	a.unsent = map[eventKey]bool{}
	for _, loss := range a.Losses {
		for _, e := range loss.Unsent {
			e.tell(a.unsent)
		}
	}
	a.checkTold(told)
}

// tell adds what an event tells of.
func (e Event) tell(told map[eventKey]bool) {
	if strings.HasPrefix(e.Type, "semel.case.") {
		told[eventKey{id: e.About, what: e.Type}] = true
		return
	}
	told[eventKey{id: e.Subject, version: e.Version}] = true
	if e.State == "duplicate" && e.Next != "wait" {
		told[eventKey{id: e.Subject, what: twinEnded}] = true
	}
}

// checkAnnounced wants an event for what was committed at a time, unless a loss has taken that event.
func (a *auditor) checkAnnounced(told map[eventKey]bool, key eventKey, at time.Time, subject, what string) {
	justBefore := func(loss Loss) bool { return !at.Before(loss.Read) && at.Before(loss.Crashed) }
	switch {
	case told[key]:
	case a.unsent[key] || slices.ContainsFunc(a.Losses, justBefore):
		a.excused++
	default:
		a.fail(announced, subject, "no event says that %s", what)
	}
}

func (a *auditor) agrees(e Event, cases map[string]Case) bool {
	switch e.Type {
	case "semel.tool.paused", "semel.tool.resumed":
		_, exists := a.Tools[e.Subject]
		return exists
	case "semel.ledger.repaired":
		return len(a.Losses) > 0
	case "semel.case.opened":
		return cases[e.About].Subject == e.Subject
	case "semel.case.closed":
		return cases[e.About].Subject == e.Subject && !cases[e.About].Open
	case "semel.intent.conflict":
		return a.Changed[e.Subject]
	case "semel.intent." + e.State:
		result := a.Intents[e.Subject].Result
		if e.State == "duplicate" && e.Next == "use_result" {
			result = a.Intents[a.Intents[e.Subject].SameAs].Result
		} else if e.State != "succeeded" {
			result = ""
		}
		return e.About == e.Subject && a.was(e.Subject, e.Version, e.State) && e.Result == result && (e.Next == "use_result") == (result != "")
	case "semel.plan." + e.State:
		return e.About == e.Subject && a.was(e.Subject, e.Version, e.State)
	}
	return false
}

func (a *auditor) checkTold(told map[eventKey]bool) {
	for id, entries := range a.Journal {
		it, isIntent := a.Intents[id]
		for i, entry := range entries {
			silent := isIntent && (entry.State == "ready" || entry.State == "running") || i > 0 && entries[i-1].State == entry.State
			if !silent {
				a.checkAnnounced(told, eventKey{id: id, version: entry.Version}, entry.At, id, fmt.Sprintf("version %d was %s", entry.Version, entry.State))
			}
		}
		if it.State == "duplicate" && final(a.Intents[it.SameAs].State) && len(entries) > 0 {
			a.checkAnnounced(told, eventKey{id: id, what: twinEnded}, entries[len(entries)-1].At, id, "its twin has ended")
		}
	}
	for _, c := range a.Cases {
		a.checkAnnounced(told, eventKey{id: c.ID, what: "semel.case.opened"}, c.Opened, c.Subject, c.ID+" was opened")
		if !c.Open {
			a.checkAnnounced(told, eventKey{id: c.ID, what: "semel.case.closed"}, c.Closed, c.Subject, c.ID+" was closed")
		}
		if c.Kind == "contradiction" {
			a.fail(truthful, c.Subject, "evidence went against what had been said of it, though the provider kept its contract")
		}
	}
}
