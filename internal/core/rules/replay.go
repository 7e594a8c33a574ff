package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// maxAttempts bounds an intent's record, over all its budgets.
const maxAttempts = 1000

// Revisit replays or discards a dead intent, or recovers one in doubt. It is
// no warrant: it renews a budget, and each attempt still needs its own. The
// answer is an [intent.BulkItem].
type Revisit struct {
	Action intent.Action
	ID     string
	Actor  access.Actor
	Note   string
	// After is how long from now its turn comes.
	After                 time.Duration
	DryRun, NewKey, Force bool
	// InParts passes over a recovery that is under way, so that a limit reaches the next intents.
	InParts bool
	// Tool is the intent's, if the caller knows.
	Tool string
	// Equal is, for an import, an equal intent of any age that is neither failed nor a duplicate.
	Equal string
}

// Keys implements [Command].
func (r Revisit) Keys(cfg *catalog.Catalog) []Key {
	keys := []Key{intentKey(r.ID), markKey(repeatMark(r.ID))}
	if r.Tool != "" {
		keys = slices.Concat(keys, deadKeys(r.Tool), toolKeys(cfg, r.Tool), []Key{{FlowLockKey, r.Tool}})
	}
	return keys
}

func (r Revisit) step(t *tx) (any, error) {
	item := intent.BulkItem{ID: r.ID, Action: intent.Skip}
	it := t.intent(r.ID)
	if item.Why = r.obstacle(t, it); item.Why != "" {
		return item, nil
	}
	if r.Action == intent.Discard {
		item.Action, item.Why = r.Action, "it ends as canceled, with no effect"
		if !r.DryRun {
			t.cancel(it, r.Actor.Name, "discarded: "+r.Note)
		}
		return item, nil
	}

	trial := it.clone()
	r.renew(t, trial)
	var useful bool
	if item.Why, useful = t.prospect(trial); !useful {
		return item, nil
	}
	if item.Action = r.Action; !r.DryRun {
		it = t.edit(it)
		r.renew(t, it)
		t.record(it.ID, r.Actor.Name, "%s", withNote("given a fresh budget of attempts ("+string(r.Action)+")", r.Note))
		if it.State == intent.Dead {
			t.setState(it, intent.Ready)
		}
		t.probeNow(it.Tool)
		t.advance(it)
	}
	return item, nil
}

// obstacle says why the intent must be left alone, if it must.
func (r Revisit) obstacle(t *tx, it *Intent) string {
	if it == nil {
		return t.refuseAbsent(r.Actor, "intent", r.ID, string(r.Action)).Error()
	}
	owner, want := t.spec(it.Tool).Owner, intent.Dead
	if r.Action == intent.Recover {
		want = intent.Unknown
	}
	switch {
	case !r.Actor.Operates(owner):
		return fmt.Sprintf("it needs the role %q", access.OperatingRole(owner))
	case it.State == intent.Unknown && want == intent.Dead:
		return "it is unknown, not dead; recover it, or decide its case"
	case it.State != want:
		return fmt.Sprintf("it is %s, not %s", it.State, want)
	case r.Action == intent.Discard:
		return ""
	case r.Action == intent.Recover && r.InParts && t.recovering(it):
		return "its last recovery or replay is still under way; leave out the limit to start it afresh"
	case len(it.Attempts) >= maxAttempts:
		return fmt.Sprintf("it has had %d attempts, the most that one intent may", maxAttempts)
	}
	if replaced := r.replaced(t, it); replaced != "" && (!r.Force || !r.Actor.Holds(owner.Role)) {
		return fmt.Sprintf("%s; only the role %q can force it, by id", replaced, owner.Role)
	}
	return ""
}

// recovering reports whether an intent in doubt has been renewed, and has an attempt or its first lookup still to come.
func (t *tx) recovering(it *Intent) bool {
	if it.ResumeAt.IsZero() {
		return false
	}
	s := t.spec(it.Tool)
	move := t.next(it, s)
	permit, _ := t.authorize(it, s, move)
	return permit != nil || move.AskFirst
}

// replaced says which other intent may have taken this one's place.
func (r Revisit) replaced(t *tx, it *Intent) string {
	if repeats := t.holders(repeatMark(it.ID), nil); len(repeats) > 0 {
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

func (r Revisit) renew(t *tx, it *Intent) {
	it.Renew()
	it.ResumeAt = t.now.Add(r.After)
	if r.Action == intent.Recover {
		it.Asked = classifier.Asked{At: it.ResumeAt}
	} else if r.NewKey {
		it.Key++ // it is dead, so no doubt remains under the old one
	}
}

// prospect says what a renewed intent will do, and whether that is anything.
func (t *tx) prospect(it *Intent) (why string, useful bool) {
	defer func() { t.preparedFor = "" }() // it may be for another key
	s := t.spec(it.Tool)
	move := t.next(it, s)
	permit, whyNot := t.authorize(it, s, move)
	lookup := !move.LookupAt.IsZero()
	switch {
	case !move.Doubt && permit == nil && t.withdrawn(it, t.now) == nil && move.Permit != nil:
		return "it had no effect, and waits for a new approval", true
	case !move.Doubt && permit == nil:
		return whyNot, false
	case !move.Doubt:
		return "it had no effect, so it is tried again", true
	case permit != nil && lookup:
		return fmt.Sprintf("it is looked up, and if need be sent again (%s)", permit.Warrant), true
	case permit != nil:
		return fmt.Sprintf("it is sent again (%s)", permit.Warrant), true
	case lookup:
		return "it is looked up, and sent again only if the lookup proves that it did not happen", true
	}
	return fmt.Sprintf("only the role %q can settle it: %s", s.Owner.Role, whyNot), false
}
