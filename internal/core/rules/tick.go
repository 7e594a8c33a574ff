package rules

import (
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// Tick does whatever is due for an intent. It is safe at any time, on any executor.
type Tick struct {
	ID string
	// Seen is the intent as the search for timers saw it, or nil. It only foretells what the step will read.
	Seen *record.Intent
}

// Keys implements [Command].
func (c Tick) Keys(cat *catalog.Catalog) []record.Key {
	if c.Seen == nil || c.Seen.State.Final() {
		return []record.Key{intentKey(c.ID)}
	}
	keys := append(inQuestionKeys(c.Seen), intentKey(c.ID))
	if local := cat.Tool(c.Seen.Tool); local != nil && c.Seen.ReplayGap > 0 {
		keys = append(keys, flowKeys(local, true)...)
	}
	if c.Seen.State == intent.Ready && !c.Seen.Unvetted && !c.Seen.Joined.IsZero() {
		keys = append(keys, lineKey(c.Seen.Line))
	}
	return keys
}

// HasLostGrant reports whether an intent waits for an attempt that its agent may no longer
// make. The tick that sets it aside begins no call, so it needs neither a slot nor a turn in the tool's rate.
func HasLostGrant(cat *catalog.Catalog, it *record.Intent) bool {
	return it.State == intent.Ready && cat.Tool(it.Tool) != nil && !it.IsUndo() && !cat.Permits(it.Agent, it.Tool)
}

func (c Tick) step(t *tx) error {
	it := t.intent(c.ID)
	if it == nil {
		return nil
	}
	s := t.spec(it.Tool)
	t.keepAwaitingWorker(s)
	abandoned := t.due(it.CallAt) && t.isAbandoned(s) && !it.HasOpenCase(intent.CaseUnknownOutcome)
	callable := t.due(it.AskAt) && t.canLookUpNow(s) || t.due(it.CallAt) && t.canAttemptNow(s) && !t.isStopped(it.Agent)
	revoked := t.due(it.CallAt) && HasLostGrant(t.catalog, it)
	// Joining a line takes no place in the limits. If it waited for one, the next intent might find one first.
	joins := t.due(it.AskAt) && t.slot == it.Tool && awaitsItsLine(t.catalog, it)
	if !t.due(it.CheckAt) && !abandoned && !callable && !revoked && !joins {
		return nil // Another executor came first.
	}
	if it.State.Final() && !it.Running() && !abandoned && !callable && t.hasMoreDuplicatesThanOneTickTells(it) {
		// The twin stays as it is, and so stays due. Each new version would carry its result to the witness again.
		t.updateDuplicates(it)
		t.advancePlanOf(it.ID)
		return nil
	}
	it = t.edit(it)
	t.recordLostAttempt(it)
	t.updateDuplicates(it)
	if it.Undo == record.UndoWanted && (s.localTool != nil || abandoned) {
		t.beginUndo(it, s)
	}
	t.advance(it)
	if abandoned {
		t.handOverAbandoned(it, s)
	}
	t.advancePlanOf(it.ID)
	return nil
}

// TimerOf names the timer whose work a command is, as the search for due work does. Such a command may be dropped, since the timer stays due.
func TimerOf(command Command) (id string, ok bool) {
	switch c := command.(type) {
	case Tick:
		return c.ID, true
	case Escalate:
		return c.CaseID, true
	case ReviewStop:
		return c.Tool, true
	}
	return "", false
}

// lostAt is when the attempt under way counts as lost. It goes by both
// clocks, or a step of one would let another attempt follow this one while it is in flight.
func (t *tx) lostAt(it *record.Intent) time.Time {
	deadline := it.LastAttempt().DeadlineByBothClocks(t.skew)
	return record.Latest(deadline.Add(record.ReportWithin), it.ReadingUntil)
}

// recordLostAttempt gives up on an attempt whose executor has not reported in time.
func (t *tx) recordLostAttempt(it *record.Intent) {
	if !it.Running() {
		return
	}
	if a := it.LastAttempt(); t.due(t.lostAt(it)) {
		a.Lost = true
		a.Ended, a.EndedSkew = t.now, t.skew
		it.LastProviderMessage = "its executor was lost in mid-call"
		t.closeOvertimeCase(it)
		t.note(it.ID, record.Note{Kind: record.NoteAttemptLost, Attempt: len(it.Attempts)})
	}
}

// handOverAbandoned gives a person an intent whose tool no executor has.
func (t *tx) handOverAbandoned(it *record.Intent, s spec) {
	const why = "no executor has offered the tool for an hour"
	switch it.State {
	case intent.Ready:
		t.makeDead(it, failure(intent.CodeFatal, "%s; start one that has %q, then replay", why, it.Tool))
	case intent.Unknown, intent.Pending:
		t.askOwnerForOutcome(it, s, why)
	default:
	}
}
