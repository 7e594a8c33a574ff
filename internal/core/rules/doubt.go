package rules

import (
	"fmt"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

// advanceInDoubt moves an intent that may have had its effect. Nothing here
// ends it: it gets a warranted attempt, a lookup, or a person.
func (t *tx) advanceInDoubt(it *Intent, s spec, move classifier.Move) {
	t.closeGates(it, "an earlier attempt may have taken effect")
	permit, why := t.authorize(it, s, move)
	if permit != nil && !move.AskFirst && !permit.At.After(t.now) && t.mayAttempt(s) {
		err := t.beginAttempt(it, s, permit)
		if err == nil {
			return
		}
		permit, why = nil, invalidArgs(err).Message
	}
	if t.due(move.LookupAt) && t.mayLookUp(s) {
		move.LookupAt = t.beginLookup(it, s)
		move.AskFirst = true
	}

	if it.Pending {
		t.setState(it, intent.Pending)
	} else {
		t.setState(it, intent.Unknown)
	}
	it.askAt(move.LookupAt)
	switch {
	case permit != nil:
		if !move.AskFirst {
			it.CallAt = earliest(it.CallAt, latest(permit.At, it.Created))
		}
		if !permit.Until.IsZero() {
			it.CheckAt = permit.Until.Add(time.Millisecond) // in case no slot comes in time
		}
	case t.due(move.EscalateAt):
		t.askOwner(it, s, why)
	case it.openCase(intent.CaseUnknownOutcome) == nil:
		it.CheckAt = move.EscalateAt
	}
}

// authorize narrows a permit to the time in which the authorization stands, or says why there is none.
func (t *tx) authorize(it *Intent, s spec, move classifier.Move) (*classifier.Permit, string) {
	if move.Permit == nil {
		return nil, move.Why
	}
	permit := *move.Permit
	at := latest(t.now, permit.At)
	if withdrawn := t.withdrawn(it, at); withdrawn != nil {
		if withdrawn.Code == intent.CodeExpired {
			return nil, fmt.Sprintf("no attempt may start after %s", stamp(it.ExpiresAt))
		}
		return nil, withdrawn.Message
	}
	gate, approvedUntil := t.approvalNeeded(it, s, at)
	if gate != nil {
		return nil, "it has no approval that would still be valid"
	}
	permit.Until = earliest(permit.Until, it.ExpiresAt, approvedUntil)
	return &permit, ""
}

// askOwner opens the case that says: Semel cannot find out by itself.
func (t *tx) askOwner(it *Intent, s spec, why string) {
	if it.openCase(intent.CaseUnknownOutcome) != nil {
		return
	}
	c := t.newCase(intent.CaseUnknownOutcome, it.ID, it.Agent, s, intent.Happened, intent.NotHappened)
	c.Summary = fmt.Sprintf("%s may or may not have taken effect for %q (%s). It will not be sent again, because %s. Look at the provider's records, and say whether it happened.",
		it.Tool, it.ID, it.Words, why)
	t.openOn(it, c)
}
