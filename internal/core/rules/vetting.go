package rules

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// loopAfter is how often a run may have the same call refused.
const loopAfter = 3

// A vetting is what follows from an intent's call and its tool alone. It costs
// expressions and hashes, so it is worked out once, and mostly before any lock is taken.
type vetting struct {
	catalog *catalog.Catalog
	id      string

	// keys is what vet will read. The list must not be changed.
	keys []record.Key
	// twinMarks are the marks that the intent shares with its twins, and line is that of its order_by value.
	twinMarks         []dedupe.Mark
	line              dedupe.Mark
	twinsErr, lineErr error
	// inQuestionMark and refusalMark are set if vet will read them.
	inQuestionMark, refusalMark dedupe.Mark
}

func (t *tx) vettingOf(it *record.Intent) *vetting {
	for _, v := range t.vettings {
		if v.id == it.ID {
			return v
		}
	}
	v := newVetting(t.catalog, it)
	t.vettings = append(t.vettings, v)
	return v
}

func newVetting(cat *catalog.Catalog, it *record.Intent) *vetting {
	v := &vetting{catalog: cat, id: it.ID, keys: append(make([]record.Key, 0, 8), toolKeys(cat, it.Tool)...)}
	local := cat.Tool(it.Tool)
	v.line, v.lineErr = lineOf(cat, it, local)
	if v.line != (dedupe.Mark{}) {
		v.keys = append(v.keys, lineKey(v.line))
	}
	if it.IsUndo() {
		return v
	}
	if it.Run != "" {
		v.refusalMark = it.RefusalMark()
		v.keys = append(v.keys, markKey(v.refusalMark))
	}
	if it.HasGeneratedID() {
		v.keys = append(v.keys, markKey(it.GeneratedIDMark()))
	}
	if it.RepeatOf != "" {
		// The mark is locked so that a replay of the repeated intent sees this one.
		v.keys = append(v.keys, markKey(record.RepeatMark(it.RepeatOf)), intentKey(it.RepeatOf))
	}
	if local == nil || !canHaveTwins(it, local) {
		return v
	}
	v.inQuestionMark = it.InQuestionMark()
	v.twinMarks, v.twinsErr = twinMarksOf(cat, it, local)
	v.keys = append(v.keys, markKey(v.inQuestionMark), record.FlowKey.Of(it.Tool))
	for _, mark := range v.twinMarks {
		v.keys = append(v.keys, markKey(mark))
		if it.RepeatOf != "" { // If it had to rejoin for this key, a repeat of it could overtake it.
			v.keys = append(v.keys, markKey(record.InQuestionUnder(mark)))
		}
	}
	return v
}

// policyValue decodes what a function of the policy gives for an intent. It is nil for nothing, and for null.
func policyValue(cat *catalog.Catalog, it *record.Intent, of func(intent.Call) (json.RawMessage, error), what string) (any, error) {
	raw, err := of(callOf(cat, it))
	if err != nil {
		return nil, fmt.Errorf("they lack %s: %w", what, err)
	}
	if len(raw) == 0 {
		return nil, nil
	}
	return intent.Decode(raw)
}

// vet makes the checks that need the tool: loops, arguments and twins. It may end the intent.
func (t *tx) vet(it *record.Intent, local *tool.Tool) {
	t.need(t.vettingOf(it).keys...)
	if !it.Imported() && t.isLooping(it) {
		t.failAsLoop(it)
		return
	}
	if err := t.acceptArgs(it, local); err != nil {
		t.fail(it, invalidArgs(err))
		return
	}
	it.Unvetted = false
	if canHaveTwins(it, local) && !it.Imported() {
		t.applyTwinRule(it, local)
	}
}

// acceptArgs checks the arguments, and gives the intent the line and the marks that follow from them.
func (t *tx) acceptArgs(it *record.Intent, local *tool.Tool) error {
	if validate := local.Policy.Validate; validate != nil {
		if err := validate(it.Args); err != nil {
			return err
		}
	}
	if _, err := t.prepare(it, local); err != nil {
		return err
	}
	v := t.vettingOf(it)
	it.Line = v.line
	if v.lineErr != nil {
		return v.lineErr
	}
	return t.takeTwinMarks(it, local)
}

func loopTopic(it *record.Intent) string { return fmt.Sprintf("loop %s %s", it.Agent, it.Run) }

// isLooping reports whether the intent's run has had the same call refused too often, since a person last acknowledged that.
func (t *tx) isLooping(it *record.Intent) bool {
	if it.Run == "" || it.IsUndo() {
		return false
	}
	refusals := t.holders(t.vettingOf(it).refusalMark, nil)
	if len(refusals) < loopAfter {
		return false
	}
	return !refusals[loopAfter-1].Since.Before(loopResetAt(t.caseOnTopic(loopTopic(it))))
}

// failAsLoop ends a looping intent, and opens a case for its run unless one is open.
func (t *tx) failAsLoop(it *record.Intent) {
	lastRefused := t.holders(t.vettingOf(it).refusalMark, nil)[0].Intent
	t.fail(it, failure(intent.CodeLoop, "the same call has been refused %d times in this run (last as %q), so it was not made again; a person has been told",
		loopAfter, lastRefused))
	last := t.caseOnTopic(loopTopic(it))
	if isOpen(last) {
		return
	}
	c := t.newCase(intent.CaseLoop, it.ID, it.Agent, t.spec(it.Tool), intent.Acknowledge)
	c.Topic = loopTopic(it)
	c.Reset = loopResetAt(last)
	c.Summary = fmt.Sprintf("%s keeps asking %s for a call that is refused, in the run %q (last as %q). It is stopped until this case is acknowledged.",
		it.Agent, it.Tool, it.Run, lastRefused)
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
