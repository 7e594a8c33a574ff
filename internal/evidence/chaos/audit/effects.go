package audit

import (
	"bytes"
	"encoding/json"
	"time"
)

func (a *auditor) checkEffects() {
	for order, effects := range a.byOrder {
		if len(effects) > 1 {
			a.fail(once, order, "the order has %d effects", len(effects))
		}
	}
	for id, effects := range a.byIntent {
		_, recorded := a.Intents[id]
		for _, effect := range effects {
			switch want := a.Asked[id].Args; {
			case !recorded:
				a.fail(requested, effect.Order, "the effect %s has no intent", effect.ID)
			case effect.Order != want.Order || effect.Amount != want.Amount:
				a.fail(requested, id, "its effect is %d for %s, not %d for %s", effect.Amount, effect.Order, want.Amount, want.Order)
			}
		}
	}
}

// checkRequests gives each request an attempt of its own, which began before it arrived.
func (a *auditor) checkRequests() {
	seen := map[string]int{}
	for _, request := range a.Requests {
		id := request.Intent
		if !a.asksFor(id, request.Tool, request.Body) {
			a.fail(requested, id, "%s got %s, which was not asked for", request.Tool, request.Body)
		}
		n, sent := seen[id], a.maybeSent(id)
		seen[id]++
		switch {
		case n >= len(sent):
			a.fail(journaled, id, "request %d arrived, and only %d attempts may have been sent", n+1, len(sent))
		case request.At.Before(a.earliestTrueTime(sent[n])):
			a.fail(journaled, id, "request %d arrived %s before its attempt began", n+1, sent[n].Sub(request.At))
		}
	}
}

// earliestTrueTime is the earliest time at which the ledger's clock can have shown this one.
func (a *auditor) earliestTrueTime(shown time.Time) time.Time {
	for _, step := range a.ClockSteps {
		if step.By > 0 && step.mayHaveShown(shown) {
			return shown.Add(-step.By)
		}
	}
	return shown
}

// knowsOrder reports whether the times at which a line's intents were created tell their order. A clock that was wrong may have given one.
func (a *auditor) knowsOrder(line []string) bool {
	for _, id := range line {
		for _, step := range a.ClockSteps {
			if step.mayHaveShown(a.Intents[id].Created) {
				return false
			}
		}
	}
	return true
}

// maybeSent is when each journaled attempt began, but for those that the ledger says were never sent.
func (a *auditor) maybeSent(id string) (began []time.Time) {
	attempts := a.Intents[id].Attempts
	for _, entry := range a.Journal[id] {
		if n := entry.Attempt; n > 0 && n <= len(attempts) && !attempts[n-1].NotSent {
			began = append(began, entry.At)
		}
	}
	return began
}

func (a *auditor) asksFor(id, tool string, args []byte) bool {
	ask, asked := a.Asked[id]
	if before := a.byOrder[ask.Follows]; ask.Follows != "" && len(before) > 0 {
		ask.Args.After = before[0].ID
	}
	var got Args
	decoder := json.NewDecoder(bytes.NewReader(args))
	decoder.DisallowUnknownFields()
	return asked && decoder.Decode(&got) == nil && got == ask.Args && tool == ask.Tool
}

func (a *auditor) checkLines() {
	for _, line := range a.lines {
		if !a.knowsOrder(line) {
			continue
		}
		var last Effect
		for _, id := range line {
			for _, effect := range a.byIntent[id] {
				if effect.At.Before(last.At) {
					a.fail(inOrder, id, "it took effect before %s, which was admitted first", last.Order)
				}
				last = effect
			}
		}
	}
}
