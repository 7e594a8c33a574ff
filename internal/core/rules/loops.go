package rules

import (
	"fmt"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// loopAfter is how often a run may have the same call refused.
const loopAfter = 3

func loopTopic(it *record.Intent) string { return fmt.Sprintf("loop %s %s", it.Agent, it.Run) }

// checkLoop refuses an intent whose run has had the same call refused too often, since a person last acknowledged that.
func (t *tx) checkLoop(it *record.Intent) *intent.Failure {
	if it.Run == "" || it.IsUndo() || it.Imported() {
		return nil
	}
	// What a read was refused may be there by now, and asking again does no harm.
	if local := t.catalog.Tool(it.Tool); local != nil && local.Contract.Effect == classifier.Read {
		return nil
	}
	for _, mark := range it.RefusalMarks() {
		refusals := t.holders(mark)
		if len(refusals) >= loopAfter && !refusals[loopAfter-1].Since.Before(loopResetAt(t.caseOnTopic(loopTopic(it)))) {
			return failure(intent.CodeLoop, "the same call has been refused %d times in this run (last as %q), so it was not made again; a person has been told",
				loopAfter, refusals[0].Intent)
		}
	}
	return nil
}

// reportLoop opens a case for the run of an intent that has failed as a loop, unless one is open.
func (t *tx) reportLoop(it *record.Intent) {
	last := t.caseOnTopic(loopTopic(it))
	if isOpen(last) {
		return
	}
	c := t.newCase(intent.CaseLoop, it.ID, it.Agent, t.spec(it.Tool), intent.Acknowledge)
	c.Topic = loopTopic(it)
	c.Reset = loopResetAt(last)
	c.Summary = fmt.Sprintf("%s keeps asking %s for a call that is refused, in the run %q (last as %q). It is stopped until this case is acknowledged.",
		it.Agent, it.Tool, it.Run, it.ID)
	t.openCase(c)
}

// loopResetAt is when a run's count of refusals last began again, given its newest loop case or nil.
func loopResetAt(c *record.Case) time.Time {
	switch {
	case c == nil:
		return time.Time{}
	case c.Closed != nil:
		return c.Closed.At
	}
	return c.Reset
}
