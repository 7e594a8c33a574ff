package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// Revisit replays or discards a dead intent, or recovers one that is unknown or pending. It is no
// warrant: it renews the budget of attempts, and each attempt still needs its own.
type Revisit struct {
	Action intent.Action
	ID     string
	Actor  access.Actor
	Note   string
	// After is how long from now the intent may go on. Gap, if set, is how far apart the first calls of such intents must be.
	After, Gap            time.Duration
	DryRun, NewKey, Force bool
	// InParts passes over a recovery that is under way, so that a request with a limit reaches the next intents.
	InParts bool
	// Tool is the intent's, if the caller knows it.
	Tool string
	// Equal is, for an import, an equal intent of any age that is neither failed nor a duplicate.
	Equal string
	// Args are the owner's corrections, for a replay.
	Args json.RawMessage
}

// Keys implements [Request].
func (r Revisit) Keys(cat *catalog.Catalog) []record.Key {
	keys := []record.Key{intentKey(r.ID), markKey(record.RepeatMark(r.ID))}
	if r.Tool != "" {
		keys = slices.Concat(keys, deadKeys(r.Tool), toolKeys(cat, r.Tool), []record.Key{record.FlowLockKey.Of(r.Tool)})
	}
	return keys
}

func (r Revisit) answer(t *tx) (intent.BulkItem, error) {
	it := t.intent(r.ID)
	if why := r.whySkipped(t, it); why != "" {
		return intent.BulkItem{ID: r.ID, Action: intent.Skip, Why: why}, nil
	}
	if r.Action == intent.Discard {
		if !r.DryRun {
			r.audit(t, it)
			t.attribute(it.ID, r.Actor, "the intent was discarded", r.Note)
			t.cancel(it, r.Actor.Name, "discarded: "+r.Note)
		}
		return intent.BulkItem{ID: r.ID, Action: r.Action, Why: "it ends as canceled, with no effect"}, nil
	}

	change, err := r.readCorrection(t, it)
	if err != nil {
		return intent.BulkItem{}, err
	}
	trial := it.Clone()
	r.renew(t, trial)
	if change.changed != nil {
		t.setAmendedArgs(trial, change)
	}
	why, useful := t.predict(trial)
	t.forgetCall(it.ID) // The trial may have had another key, or other arguments.
	if !useful {
		return intent.BulkItem{ID: r.ID, Action: intent.Skip, Why: why}, nil
	}
	if !r.DryRun {
		r.audit(t, it)
		t.attribute(it.ID, r.Actor, fmt.Sprintf("the intent was %sed", r.Action), r.Note)
		it = t.edit(it)
		r.renew(t, it)
		t.note(it.ID, record.Note{Kind: record.NoteRenewed, Finding: string(r.Action), By: r.Actor.Name, Remark: r.Note})
		if change.changed != nil {
			t.amend(it, change, r.Actor, r.Note)
		}
		if it.State == intent.Dead {
			t.setState(it, intent.Ready)
		}
		t.probeNow(it.Tool)
		t.forgetPutOff(it)
		t.advance(it)
	}
	return intent.BulkItem{ID: r.ID, Action: r.Action, Why: why}, nil
}

func (r Revisit) readCorrection(t *tx, it *record.Intent) (amendment, error) {
	s := t.spec(it.Tool)
	if len(r.Args) > 0 && !r.Actor.On(it.Tool).Holds(s.Owner.Role) {
		return amendment{}, access.Refuse(access.Forbidden, "only the role %q may correct the arguments of %q", s.Owner.Role, it.ID)
	}
	return t.readCheckedAmendment(it, r.Args, s.Amend)
}

// whySkipped says why the intent must be left alone. It is empty if it need not be.
func (r Revisit) whySkipped(t *tx, it *record.Intent) string {
	if it == nil {
		return t.refuseAbsent(r.Actor, "intent", r.ID, string(r.Action)).Error()
	}
	owner, want := t.spec(it.Tool).Owner, intent.Dead
	if r.Action == intent.Recover {
		want = intent.Unknown
	}
	switch {
	case !r.Actor.On(it.Tool).Operates(owner):
		return fmt.Sprintf("it needs the role %q", access.OperatingRole(owner))
	case it.State == intent.Unknown && want == intent.Dead:
		return "it is unknown, not dead; recover it, or decide its case"
	case it.State == intent.Pending && want == intent.Unknown && t.spec(it.Tool).Contract.Lookup == nil:
		return "it is pending, and its tool has no lookup; wait for the provider's webhook"
	case it.State != want && (it.State != intent.Pending || want != intent.Unknown):
		return fmt.Sprintf("it is %s, not %s", it.State, want)
	case r.Action == intent.Discard:
		return ""
	case r.Action == intent.Recover && r.InParts && t.isRecovering(it):
		return "its last recovery or replay is still under way; leave out the limit to start it afresh"
	case len(it.Attempts) >= classifier.MaxAttempts:
		return fmt.Sprintf("it has had %d attempts, the most that one intent may", classifier.MaxAttempts)
	}
	if replaced := r.whyReplaced(t, it); replaced != "" && (!r.Force || !r.Actor.On(it.Tool).Holds(owner.Role)) {
		return fmt.Sprintf("%s; only the role %q can force it, by id", replaced, owner.Role)
	}
	return ""
}

// isRecovering reports whether an intent in doubt has been renewed, and has an attempt or its first lookup still to come.
func (t *tx) isRecovering(it *record.Intent) bool {
	if it.ResumeAt.IsZero() {
		return false
	}
	s := t.spec(it.Tool)
	move := t.nextMove(it, s)
	permit, _, _ := t.gatedPermit(it, s, move, false)
	return permit != nil || move.AskFirst
}

// whyReplaced says which other intent may have taken this one's place. It is empty if none has.
func (r Revisit) whyReplaced(t *tx, it *record.Intent) string {
	if repeats := t.holders(record.RepeatMark(it.ID)); len(repeats) > 0 {
		return fmt.Sprintf("%q was sent as a repeat of it", repeats[0].Intent)
	}
	if later := t.overtaker(it); later != "" {
		return fmt.Sprintf("%q came later with the same order_by value, and has overtaken it", later)
	}
	if r.Action == intent.Replay && it.Imported() && r.Equal != "" {
		return fmt.Sprintf("%q asks for the same effect", r.Equal)
	}
	return ""
}

func (r Revisit) renew(t *tx, it *record.Intent) {
	it.Renew()
	it.ResumeAt = t.now.Add(r.After)
	it.ReplayGap = r.Gap
	if r.Action == intent.Recover {
		it.Asked = classifier.Asked{At: it.ResumeAt}
	} else if r.NewKey {
		it.Key++ // It is dead, so no doubt remains under the old key.
	}
}

// predict says what a renewed intent will do, and whether that is anything.
func (t *tx) predict(it *record.Intent) (why string, useful bool) {
	s := t.spec(it.Tool)
	move := t.nextMove(it, s)
	if it.Unvetted && s.localTool != nil {
		t.identify(it, s.localTool)
	}
	permit, r, whyNot := t.gatedPermit(it, s, move, true)
	hasLookup := !move.LookupAt.IsZero()
	switch {
	case !move.Doubt && r.duplicateOf != nil:
		return fmt.Sprintf("it ends as a duplicate and is not run, because %s", whyNot), true
	case !move.Doubt && r.need != nil:
		if r.need.For == record.ForBudget {
			return "it had no effect, and is held because " + r.need.Why, true
		}
		return "it had no effect, and waits for a new approval", true
	case !move.Doubt && (permit != nil || r.postpones()):
		return "it had no effect, so it is tried again", true
	case !move.Doubt:
		return whyNot, false
	case permit != nil && hasLookup:
		return fmt.Sprintf("it is looked up, and if need be sent again (%s)", permit.Warrant), true
	case permit != nil:
		return fmt.Sprintf("it is sent again (%s)", permit.Warrant), true
	case it.Pending:
		return "it is looked up", true
	case hasLookup:
		return "it is looked up, and sent again only if the lookup proves that it did not happen", true
	}
	return fmt.Sprintf("only the role %q can settle it: %s", s.Owner.Role, whyNot), false
}
