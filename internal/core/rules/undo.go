package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// AskedToUndo begins the line of a history that says who wanted an undo, and why.
const AskedToUndo = "asked to be undone"

// UndoIntent takes back a succeeded intent's effect, once. The answer is the
// view of its undo, or its own while there is none.
type UndoIntent struct {
	ID    string
	Actor access.Actor
	Note  string
}

// Keys implements [Command].
func (u UndoIntent) Keys(*catalog.Catalog) []Key { return []Key{familyKey(u.ID)} }

func (u UndoIntent) step(t *tx) (any, error) {
	it, err := t.intentFor(u.Actor, u.ID, "undo")
	if err = cmp.Or(err, access.CheckOptionalNote(u.Note)); err != nil {
		return nil, err
	}
	switch p := t.planOf(it.ID); {
	case it.isUndo():
		return nil, access.Refuse(access.Stale, "%q is an undo, which is never undone; send the original again under a new id", it.ID)
	case it.State != intent.Succeeded:
		return nil, access.Refuse(access.Stale, "%q is %s; only an intent that succeeded can be undone", it.ID, it.State)
	case it.onlyRead():
		return nil, access.Refuse(access.Stale, "%q only read, so there is nothing to undo", it.ID)
	case it.Undo != "":
	case p != nil && !p.State.Final():
		return nil, access.Refuse(access.Stale, "%q is a step of a plan that is still %s; undo the plan %q", it.ID, p.State, p.ID)
	default:
		t.requestUndo(it, u.Actor.Name, u.Note)
	}
	if undo := t.intent(intent.UndoID(it.ID)); undo != nil {
		it = undo
	}
	return t.viewAfterwards(it.ID), nil
}

// UndoPlan stops a plan and takes back its finished steps, last first. The answer is its view.
type UndoPlan struct {
	ID    string
	Actor access.Actor
	Note  string
}

// Keys implements [Command].
func (u UndoPlan) Keys(*catalog.Catalog) []Key { return []Key{familyKey(u.ID)} }

func (u UndoPlan) step(t *tx) (any, error) {
	p, err := t.planFor(u.Actor, u.ID)
	if err = cmp.Or(err, access.CheckOptionalNote(u.Note)); err != nil {
		return nil, err
	}
	pr := readProgress(p, t.intent)
	if err := t.checkUndoer(u.Actor, p, pr); err != nil {
		return nil, err
	}
	if !p.UndoRequested && p.State != intent.PlanUndone && pr.steps[0] != nil {
		t.editPlan(p).UndoRequested = true
		t.record(p.ID, u.Actor.Name, "%s", withNote(AskedToUndo, u.Note))
		t.advancePlan(p.ID)
	}
	return t.planViewAfterwards(p), nil
}

// checkUndoer admits the role that a stalled plan has asked, since undoing is
// one of its choices, and otherwise the owner of every step that has begun.
func (t *tx) checkUndoer(actor access.Actor, p *Plan, pr progress) error {
	if slices.ContainsFunc(p.Cases, func(c Case) bool { return actor.MayDecide(&c.Case) }) {
		return nil
	}
	tools := []string{p.Spec.Steps[0].Tool}
	for i, it := range pr.steps {
		if it != nil && (pr.facts.Steps[i].Stands() || !it.State.Final()) {
			tools = append(tools, it.Tool)
		}
	}
	if len(tools) > 1 {
		tools = tools[1:]
	}
	return t.checkOwner(actor, "undo", p, tools...)
}

// requestUndo leaves the undo to an executor that has the tool, if this one lacks it.
func (t *tx) requestUndo(it *Intent, by, note string) {
	it = t.edit(it)
	it.Undo = undoWanted
	t.record(it.ID, by, "%s", withNote(AskedToUndo, note))
	if s := t.spec(it.Tool); s.here != nil {
		t.beginUndo(it, s)
	}
	t.advance(it)
}

func (t *tx) undoRole(s spec) string {
	if s.here == nil || s.here.Policy.Undo == nil {
		return s.Owner.Role
	}
	return cmp.Or(s.here.Policy.Undo.Role, s.Owner.Role)
}

func (t *tx) beginUndo(it *Intent, s spec) {
	if s.here == nil || s.here.Policy.Undo == nil {
		t.askForCorrection(it, s, "no executor knows a way to undo it")
		return
	}
	declared, call := s.here.Policy.Undo, toCall(t.cfg, it)
	args, err := declared.Args(call, it.Result)
	if err == nil {
		err = checkDerived(args, it.Args.Raw(), it.Scrubbed)
	}
	if err != nil {
		args = json.RawMessage("{}")
	}
	it.Undo = undoBegun
	undo := t.create(newDerived(it.Agent, &intent.Intent{ID: intent.UndoID(it.ID), Tool: declared.Tool, Args: args, Run: it.Run}))
	if err != nil {
		t.fail(undo, invalidArgs(err))
		return
	}
	gate := Gate{For: forUndo, Role: t.undoRole(s), Why: fmt.Sprintf("undoing %q is beyond what %s may do by itself", it.ID, it.Tool)}
	automatic := false
	if declared.Automatic != nil {
		automatic, err = declared.Automatic(call, it.Result)
	}
	if it.CanStillLand(t.now) {
		automatic, gate.Why = false, fmt.Sprintf("an attempt of %q could still land after its undo", it.ID)
	}
	if !automatic || err != nil {
		undo.Gates = []Gate{gate}
	}
	t.enter(undo)
}

// askForCorrection tells a person what stands.
func (t *tx) askForCorrection(it *Intent, s spec, why string) {
	it.Undo = undoAsked
	c := t.newCase(intent.CaseCorrection, it.ID, it.Agent, s, intent.Acknowledge)
	c.Role = t.undoRole(s)
	c.Summary = fmt.Sprintf("The effect of %q stands%s: %s with %s. It should be taken back, but %s. Correct it or accept it, then acknowledge this case.",
		it.ID, referenceWords(it.Reference), it.Tool, clip(string(it.Args.Raw()), 300), why)
	t.openOn(it, c)
}

// reportUndo tells an original how its undo has ended. A plan has its own case
// for an undo that fails while it is undoing.
func (t *tx) reportUndo(undo *Intent) {
	id, isUndo := intent.Undoes(undo.ID)
	if !isUndo || !undo.State.Final() {
		return
	}
	it, p := t.intent(id), t.planOf(id)
	switch code := undo.Code(); {
	case it == nil || it.Undo != undoBegun:
	case undo.State == intent.Succeeded:
		t.edit(it).Undo = undoDone
		t.record(id, "", "undone by %q", undo.ID)
	case (p == nil || p.State.Final()) && code != intent.CodeDenied && code != intent.CodeCanceled:
		t.askForCorrection(t.edit(it), t.spec(it.Tool), fmt.Sprintf("its undo failed (%s)", clip(undo.Error.Message, 300)))
	}
}
