package rules

import (
	"fmt"
	"time"

	"github.com/semelhq/semel/intent"
)

// loopAfter is how often a run may have the same call refused.
const loopAfter = 3

func (it *Intent) refusedInRun() bool {
	code := it.Code()
	return it.Run != "" && !it.isUndo() &&
		(code == intent.CodeSemantic || code == intent.CodeInvalidArgs || code == intent.CodeUnknownTool)
}

// looping fails an intent that its run has already had refused too often, and reports whether it did.
func (t *tx) looping(it *Intent) bool {
	if it.Run == "" || it.isUndo() {
		return false
	}
	refusals := t.holders(vettingOf(t.cfg, it).refusal, nil)
	if len(refusals) < loopAfter {
		return false
	}
	topic := fmt.Sprintf("loop %s %s", it.Agent, it.Run)
	last := t.topic(topic)
	reset := last.countsFrom()
	if refusals[loopAfter-1].Since.Before(reset) {
		return false // the acknowledgement reset the count
	}
	t.fail(it, failure(intent.CodeLoop, "the same call has been refused %d times in this run (last as %q), so it was not made again; a person has been told",
		loopAfter, refusals[0].Intent))
	if last == nil || last.Closed != nil {
		c := t.newCase(intent.CaseLoop, it.ID, it.Agent, t.spec(it.Tool), intent.Acknowledge)
		c.Topic, c.Reset = topic, reset
		c.Summary = fmt.Sprintf("%s keeps asking %s for a call that is refused, in the run %q (last as %q). It is stopped until this case is acknowledged.",
			it.Agent, it.Tool, it.Run, refusals[0].Intent)
		t.open(c)
	}
	return true
}

// countsFrom is when a run's refusals were last forgiven, given its newest loop case or nil.
func (c *Case) countsFrom() time.Time {
	switch {
	case c == nil:
		return time.Time{}
	case c.Closed != nil:
		return c.Closed.At
	}
	return c.Reset
}
