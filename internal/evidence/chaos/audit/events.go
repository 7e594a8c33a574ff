package audit

import "strings"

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
		if strings.HasPrefix(e.Type, "semel.case.") {
			told[eventKey{id: e.About, what: e.Type}] = true
			continue
		}
		told[eventKey{id: e.Subject, version: e.Version}] = true
		if e.State == "duplicate" && e.Next != "wait" {
			told[eventKey{id: e.Subject, what: twinEnded}] = true
		}
	}
	a.checkTold(told)
}

func (a *auditor) agrees(e Event, cases map[string]Case) bool {
	switch e.Type {
	case "semel.tool.paused", "semel.tool.resumed":
		_, exists := a.Tools[e.Subject]
		return exists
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
			if !silent && !told[eventKey{id: id, version: entry.Version}] {
				a.fail(announced, id, "no event says that version %d was %s", entry.Version, entry.State)
			}
		}
		if it.State == "duplicate" && final(a.Intents[it.SameAs].State) && !told[eventKey{id: id, what: twinEnded}] {
			a.fail(announced, id, "no event says that its twin has ended")
		}
	}
	for _, c := range a.Cases {
		if !told[eventKey{id: c.ID, what: "semel.case.opened"}] {
			a.fail(announced, c.Subject, "no event says that %s was opened", c.ID)
		}
		if !c.Open && !told[eventKey{id: c.ID, what: "semel.case.closed"}] {
			a.fail(announced, c.Subject, "no event says that %s was closed", c.ID)
		}
		if c.Kind == "contradiction" {
			a.fail(truthful, c.Subject, "evidence went against what had been said of it, though the provider kept its contract")
		}
	}
}
