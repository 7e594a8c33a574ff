package rules

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
)

// Tick does whatever is due for an intent. It is safe at any time, on any executor.
type Tick struct {
	ID string
	// Slot is the tool for which the executor has reserved a slot, if any.
	Slot string
}

// Keys implements [Command].
func (c Tick) Keys(cfg *catalog.Catalog) []Key { return append(slotKeys(cfg, c.Slot), intentKey(c.ID)) }

func (c Tick) step(t *tx) (any, error) {
	t.slot = c.Slot
	it := t.intent(c.ID)
	if it == nil {
		return nil, nil
	}
	s := t.spec(it.Tool)
	abandoned := t.due(it.CallAt) && t.unofferedFor(s, Abandoned) && it.openCase(intent.CaseUnknownOutcome) == nil
	callable := t.due(it.AskAt) && t.mayLookUp(s) || t.due(it.CallAt) && t.mayAttempt(s)
	if !t.due(it.CheckAt) && !abandoned && !callable {
		return nil, nil // another executor came first
	}
	it = t.edit(it)
	t.lapse(it)
	t.tellFollowers(it)
	if it.Undo == undoWanted && (s.here != nil || abandoned) {
		t.beginUndo(it, s)
	}
	t.advance(it)
	if abandoned && !it.State.Final() {
		t.abandon(it, s)
	}
	return nil, nil
}

// lapse gives up on an attempt whose executor has not reported.
func (t *tx) lapse(it *Intent) {
	if !it.Running() {
		return
	}
	if a := &it.Attempts[len(it.Attempts)-1]; t.due(a.Deadline.Add(lapseAfter)) {
		a.Lost, a.Ended = true, t.now
		it.Words = "its executor was lost in mid-call"
		t.record(it.ID, "", "attempt %d passed its deadline with no word from its executor", len(it.Attempts))
	}
}

// abandon hands a person an intent whose tool no executor has.
func (t *tx) abandon(it *Intent, s spec) {
	const why = "no executor has offered the tool for an hour"
	switch it.State {
	case intent.Ready:
		t.die(it, failure(intent.CodeFatal, "%s; start one that has %q, then replay", why, it.Tool))
	case intent.Unknown, intent.Pending:
		t.askOwner(it, s, why)
	default:
	}
}
