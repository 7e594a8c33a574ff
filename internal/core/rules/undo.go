package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

const agentAskedFirst = "its agent had asked for this already"

// UndoIntent takes back a succeeded intent's effect, once. The answer is the
// view of its undo, or its own while there is none.
type UndoIntent struct {
	ID    string
	Actor access.Actor
	Note  string
}

// Keys implements [Request].
func (u UndoIntent) Keys(*catalog.Catalog) []record.Key { return familyKeys(u.ID) }

func (u UndoIntent) answer(t *tx) (*intent.View, error) {
	it, err := t.intentFor(u.Actor, u.ID, "undo")
	if err := cmp.Or(err, access.CheckOptionalNote(u.Note)); err != nil {
		return nil, err
	}
	switch p := t.planOf(it.ID); {
	case it.IsUndo():
		return nil, access.Refuse(access.Stale, "%q is an undo, which is never undone; send the original again under a new id", it.ID)
	case it.State != intent.Succeeded:
		return nil, access.Refuse(access.Stale, "%q is %s; only an intent that succeeded can be undone", it.ID, it.State)
	case it.OnlyRead():
		return nil, access.Refuse(access.Stale, "%q only read, so there is nothing to undo", it.ID)
	case it.Undo != "":
		if it.UndoByAgent && u.Actor.Operator { // It has been asked for already, but its agent may no longer cancel it.
			t.edit(it).UndoByAgent = false
			t.auditIntent(u.Actor, "undo", it, u.Note, agentAskedFirst)
		}
	case it.Erased != nil:
		return nil, refuseErased(it.ID, "undo")
	case p != nil && !p.State.Final():
		return nil, access.Refuse(access.Stale, "%q is a step of a plan that is still %s; undo the plan %q", it.ID, p.State, p.ID)
	default:
		t.auditIntent(u.Actor, "undo", it, u.Note, "")
		t.requestUndo(it, u.Actor, u.Note)
	}
	shown := cmp.Or(t.intent(intent.UndoID(it.ID)), it)
	return t.finishAndView(shown.ID), nil
}

// familyKeys load a family, and the duplicates whose twin is in it.
func familyKeys(id string) []record.Key {
	return []record.Key{familyKey(id), markKey(record.DuplicateOfMark(intent.Root(id)))}
}

// UndoPlan stops a plan and takes back its finished steps, last first. The answer is its view.
type UndoPlan struct {
	ID    string
	Actor access.Actor
	Note  string
}

// Keys implements [Request].
func (u UndoPlan) Keys(*catalog.Catalog) []record.Key { return familyKeys(u.ID) }

func (u UndoPlan) answer(t *tx) (*intent.PlanView, error) {
	p, err := t.planFor(u.Actor, u.ID)
	if err := cmp.Or(err, access.CheckOptionalNote(u.Note)); err != nil {
		return nil, err
	}
	progress := record.ReadProgress(p, t.intent)
	if err := t.checkMayUndoPlan(u.Actor, progress); err != nil {
		return nil, err
	}
	if !p.UndoRequested && p.State != intent.PlanUndone && progress.Latest[0] != nil {
		p = t.editPlan(p)
		p.UndoRequested = true
		p.UndoByAgent = !u.Actor.Operator
		t.note(p.ID, record.Note{Kind: record.NoteUndoAsked, By: u.Actor.Name, Remark: u.Note})
		t.auditPlan(u.Actor, "undo_plan", p, u.Note, "")
		t.attribute(p.ID, u.Actor, "the plan is being undone", u.Note)
		t.advancePlan(p.ID)
	} else if p.UndoByAgent && u.Actor.Operator {
		t.editPlan(p).UndoByAgent = false
		t.auditPlan(u.Actor, "undo_plan", p, u.Note, agentAskedFirst)
	}
	return t.finishAndViewPlan(p.ID), nil
}

// checkMayUndoPlan admits the role that a stalled plan has asked, since undoing is one
// of its choices. Any other operator must own each step that stands or is unfinished.
func (t *tx) checkMayUndoPlan(actor access.Actor, progress record.Progress) error {
	p := progress.Plan
	if slices.ContainsFunc(p.Cases, func(c record.Case) bool { return actor.MayDecide(&c.Case) }) {
		return nil
	}
	var tools []string
	for i, it := range progress.Latest {
		if it != nil && (progress.Facts.Steps[i].Stands() || !it.State.Final()) {
			tools = append(tools, it.Tool)
		}
	}
	if len(tools) == 0 {
		tools = append(tools, p.Spec.Steps[0].Tool)
	}
	return t.checkOwner(actor, "undo", p, tools...)
}

// requestUndo begins an intent's undo, or leaves that to an executor that has the tool.
func (t *tx) requestUndo(it *record.Intent, by access.Actor, remark string) {
	it = t.edit(it)
	it.Undo = record.UndoWanted
	it.UndoByAgent = !by.Operator
	t.note(it.ID, record.Note{Kind: record.NoteUndoAsked, By: by.Name, Remark: remark})
	if s := t.spec(it.Tool); s.localTool != nil {
		t.beginUndo(it, s)
	}
	t.advance(it)
}

// onlyAgentWantsUndo reports whether no operator has asked for an undo, by itself or with its plan.
func (t *tx) onlyAgentWantsUndo(undo *record.Intent) bool {
	id, _ := intent.Undoes(undo.ID)
	p := t.planOf(id)
	return t.intent(id).UndoByAgent && (p == nil || !p.UndoRequested || p.UndoByAgent)
}

// undoRole is the role that decides about the undo of a tool's effect.
func undoRole(s spec) string {
	if s.localTool == nil || s.localTool.Policy.Undo == nil {
		return s.Owner.Role
	}
	return cmp.Or(s.localTool.Policy.Undo.Role, s.Owner.Role)
}

// beginUndo creates the intent that takes an effect back. If the tool declares no way to, it asks a person.
func (t *tx) beginUndo(it *record.Intent, s spec) {
	if s.localTool == nil || s.localTool.Policy.Undo == nil {
		t.askForCorrection(it, s, "no executor knows a way to undo it")
		return
	}
	if it.Erased != nil {
		t.askForCorrection(it, s, "its arguments and result have been erased")
		return
	}
	declared := s.localTool.Policy.Undo
	args, err := t.undoArgs(it, declared)
	if err != nil {
		args = json.RawMessage("{}")
	}
	it.Undo = record.UndoBegun
	undo := t.create(newDerivedDraft(it.Agent, &intent.Intent{ID: intent.UndoID(it.ID), Tool: declared.Tool, Args: args, Run: it.Run}))
	if err != nil {
		t.fail(undo, invalidArgs(err))
		return
	}
	if why := t.whyUndoNeedsApproval(it, declared); why != "" {
		undo.ApprovalNeeds = []record.ApprovalNeed{{For: record.ForUndo, Role: undoRole(s), Why: why}}
	}
	t.admit(undo)
}

// undoArgs builds the arguments of an intent's undo. If its result was cut short they
// must not depend on that at all, or the undo could take back only a part of the effect.
func (t *tx) undoArgs(it *record.Intent, declared *tool.Undo) (json.RawMessage, error) {
	call := callOf(t.catalog, it)
	args, err := evaluateUndo(t, "args", declared, declared.Args, call, it.Result)
	if it.Truncated {
		if without, errWithout := evaluateUndo(t, "args", declared, declared.Args, call, nil); err != nil || errWithout != nil || !sameValue(args, without) {
			return nil, errors.New("they come from a result that was cut short")
		}
	}
	if err != nil {
		return nil, err
	}
	return args, checkDerivedArgs(args, it.Args.Raw(), it.Scrubbed)
}

// whyUndoNeedsApproval is empty if an intent may be undone with nobody asked.
func (t *tx) whyUndoNeedsApproval(it *record.Intent, declared *tool.Undo) string {
	if it.CanStillLand(t.now, t.skew) {
		return fmt.Sprintf("an attempt of %q could still land after its undo", it.ID)
	}
	if it.Contradicted {
		return fmt.Sprintf("evidence has gone against the outcome of %q, so there may be no effect to take back, or more than one", it.ID)
	}
	if why := t.whoReliesOn(it); why != "" {
		return why
	}
	isAutomatic := func(result json.RawMessage) bool {
		automatic, err := evaluateUndo(t, "automatic", declared, declared.Automatic, callOf(t.catalog, it), result)
		return automatic && err == nil
	}
	if declared.Automatic == nil || !isAutomatic(it.Result) || it.Truncated && !isAutomatic(nil) {
		return fmt.Sprintf("undoing %q is beyond what %s may do by itself", it.ID, it.Tool)
	}
	return ""
}

// whoReliesOn says which other plan has gone on from an intent's effect, because a step of its own was a duplicate. It is empty if none has.
func (t *tx) whoReliesOn(it *record.Intent) string {
	mark := record.DuplicateOfMark(intent.Root(it.ID))
	steps := slices.DeleteFunc(t.holders(mark), func(h dedupe.Holder) bool {
		root := intent.Root(h.Intent)
		return root == h.Intent || root == intent.Root(it.ID)
	})
	t.needIntents(steps)
	for _, h := range steps {
		step, p := t.intent(h.Intent), t.planOf(h.Intent)
		goesOn := step != nil && step.SameAs == it.ID && step.AwaitedUpdate == 0 && step.IsServed()
		if goesOn && !p.UndoRequested && p.State != intent.PlanUndoing && p.State != intent.PlanUndone && (p.Error == nil || p.Error.Code != intent.CodeBorrowed) {
			return fmt.Sprintf("the plan %q has relied on the effect of %q for its step %q", p.ID, it.ID, step.ID)
		}
	}
	if _, cut := t.snap.CutShort(mark); cut {
		return fmt.Sprintf("%q has too many duplicates to be sure that no plan relies on its effect", it.ID)
	}
	return ""
}

// askForCorrection tells a person of an effect that stands and should not.
func (t *tx) askForCorrection(it *record.Intent, s spec, why string) {
	it.Undo = record.UndoAsked
	c := t.newCase(intent.CaseCorrection, it.ID, it.Agent, s, intent.Acknowledge)
	c.Role = undoRole(s)
	c.Summary = fmt.Sprintf("The effect of %q stands%s: %s with %s. It should be taken back, but %s. Correct it or accept it, then acknowledge this case.",
		it.ID, mentionReference(it.Reference), it.Tool, view.Clip(string(it.Args.Raw()), 300), why)
	t.openCaseOn(it, c)
}

// reportUndoToOriginal records on an intent how its undo has ended. It does nothing unless it is given an undo that is final.
func (t *tx) reportUndoToOriginal(undo *record.Intent) {
	id, isUndo := intent.Undoes(undo.ID)
	if !isUndo || !undo.State.Final() {
		return
	}
	original := t.intent(id)
	if original == nil || original.Undo != record.UndoBegun {
		return
	}
	if undo.State == intent.Succeeded {
		t.edit(original).Undo = record.UndoDone
		t.note(id, record.Note{Kind: record.NoteUndone, About: undo.ID})
		return
	}
	t.edit(original).Undo = record.UndoFailed
	// A plan that is undoing opens its own case, and whoever denied or canceled the undo knows already.
	p := t.planOf(id)
	if (p == nil || p.State.Final()) && undo.Code() != intent.CodeDenied && undo.Code() != intent.CodeCanceled {
		t.askForCorrection(t.edit(original), t.spec(original.Tool), fmt.Sprintf("its undo failed (%s)", view.Clip(undo.Error.Message, 300)))
	}
}

// reportUndoIsGone records that an effect stands after all, because its undo has since failed. It does nothing unless it is given an undo.
func (t *tx) reportUndoIsGone(undo *record.Intent) {
	id, isUndo := intent.Undoes(undo.ID)
	if !isUndo {
		return
	}
	if original := t.intent(id); original != nil && original.Undo == record.UndoDone {
		t.askForCorrection(t.edit(original), t.spec(original.Tool), "later evidence shows that its undo does not stand")
	}
}
