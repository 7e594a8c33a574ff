package rules

import (
	"cmp"
	"fmt"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// Cancel stops an intent's attempts. If none can have taken effect, the intent
// fails. Otherwise its outcome is still sought. The answer is its view.
type Cancel struct {
	ID    string
	Actor access.Actor
	Note  string
}

// Keys implements [Request].
func (c Cancel) Keys(*catalog.Catalog) []record.Key { return []record.Key{intentKey(c.ID)} }

func (c Cancel) answer(t *tx) (*intent.View, error) {
	it, err := t.intentFor(c.Actor, c.ID, "cancel")
	if err := cmp.Or(err, access.CheckOptionalNote(c.Note)); err != nil {
		return nil, err
	}
	if !c.Actor.Operator && it.IsUndo() && !it.State.Final() && !t.onlyAgentWantsUndo(it) {
		return nil, access.Refuse(access.Forbidden, "an operator asked for the undo %q, so only the role %q may cancel it", it.ID, t.spec(it.Tool).Owner.Role)
	}
	if canCancel(it) {
		t.auditIntent(c.Actor, "cancel", it, c.Note, "it was "+string(it.State))
	}
	t.attribute(it.ID, c.Actor, "the intent was canceled", c.Note)
	t.cancel(it, c.Actor.Name, c.Note)
	return t.finishAndView(c.ID), nil
}

func canCancel(it *record.Intent) bool { return !it.State.Final() && !it.Canceled }

func (t *tx) cancel(it *record.Intent, by, remark string) {
	if !canCancel(it) {
		return
	}
	it = t.edit(it)
	it.Canceled = true
	t.note(it.ID, record.Note{Kind: record.NoteCanceled, By: by, Remark: remark})
	t.advance(it)
}

// CancelSelected is [Cancel] for one of an operator's many. The answer says what became of it, or why it was passed over.
type CancelSelected struct {
	Cancel
	DryRun bool
}

func (c CancelSelected) answer(t *tx) (intent.BulkItem, error) {
	it, err := t.intentFor(c.Actor, c.ID, "cancel")
	item := intent.BulkItem{ID: c.ID, Action: intent.Skip}
	switch {
	case err != nil:
		item.Why = err.Error()
	case it.State.Final():
		item.Why = fmt.Sprintf("it has ended as %s", it.State)
	case it.Canceled:
		item.Why = fmt.Sprintf("it has been canceled already, and is %s", it.State)
	case it.Running() || it.InDoubt() || it.State == intent.Pending:
		item.Action, item.Why = intent.Cancel, fmt.Sprintf("it is %s, so it may have its effect all the same; it gets no further attempt", it.State)
	default:
		item.Action, item.Why = intent.Cancel, "it ends as canceled, with no effect"
	}
	if item.Action == intent.Cancel && !c.DryRun {
		_, err = c.Cancel.answer(t)
		return item, err
	}
	return item, nil
}
