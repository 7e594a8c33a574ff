package rules

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// Erase empties a finished family's records. It takes the whole family, because steps and undos pass arguments and results on.
// The ledger then erases what a step does not load: the journal, closed cases, and the copies.
type Erase struct {
	ID string
	// About is the [record.AboutMark] of the value.
	About dedupe.Mark
	// Regardless says that the family goes even if it is not about the value, as the duplicate of an erased twin does.
	Regardless bool
	DryRun     bool
}

// An Erasing is what became of a family. The zero value says that it has no records, as after pruning.
type Erasing struct {
	// Family has all its ids, if it is erased now or was before. Changed has those that this step has erased.
	Family, Changed []string
	// Left says why it stays as it is.
	Left string
}

// Keys implements [Request].
func (e Erase) Keys(*catalog.Catalog) []record.Key { return familyKeys(e.ID) }

func (e Erase) answer(t *tx) (result Erasing, err error) {
	root := intent.Root(e.ID)
	t.need(familyKeys(root)...)
	p, family := t.plan(root), t.intentsOfFamily(root)
	if p == nil && len(family) == 0 {
		return result, nil
	}
	if !e.Regardless && !e.concerns(t, p, family) {
		return Erasing{Left: intent.NotAbout}, nil
	}
	if why := t.whyFamilyKeepsItsData(root, p, family); why != "" {
		result.Left = why + "; erase again once that has ended"
		if wasErased(p, family) { // Evidence or a repair has woken it since, and its earlier history must still go.
			result.Family = append(idsOf(family), root)
		}
		return result, nil
	}
	// A record that has changed since an earlier erasure is erased again, since later evidence may have brought new words.
	erased := record.Erased{At: t.now, Tag: record.ErasureTag(e.About)}
	if p != nil {
		result.Family = append(result.Family, p.ID)
	}
	result.Family = append(result.Family, idsOf(family)...)
	if p != nil && !p.Erased.Covers(p.Updated) {
		result.Changed = append(result.Changed, p.ID)
		if !e.DryRun {
			t.editPlan(p).Erase(erased)
			t.recordErased(p.ID)
		}
	}
	for _, it := range family {
		if it.Erased.Covers(it.Updated) {
			continue
		}
		result.Changed = append(result.Changed, it.ID)
		if !e.DryRun {
			erased.ReceiptKey = t.receiptKey(it)
			t.edit(it).Erase(erased)
			t.recordErased(it.ID)
		}
	}
	return result, nil
}

func wasErased(p *record.Plan, family []*record.Intent) bool {
	return p != nil && p.Erased != nil || len(family) > 0 && family[0].Erased != nil
}

func (t *tx) recordErased(id string) {
	t.out.Rewritten = append(t.out.Rewritten, id)
	t.note(id, record.Note{Kind: record.NoteErased})
}

// receiptKey is the key under which a tool that writes in a transaction keeps an intent's result.
func (t *tx) receiptKey(it *record.Intent) string {
	if it.Erased != nil {
		return it.Erased.ReceiptKey
	}
	return dedupe.Key(t.catalog.Namespace(), it.ID, it.CallFingerprint(), 0)
}

// concerns reports whether any part of a family is about the value. It asks the
// tools too, since a record may be older than their `about`, and a step may never have begun.
func (e Erase) concerns(t *tx, p *record.Plan, family []*record.Intent) bool {
	if wasErased(p, family) {
		return true
	}
	if p != nil {
		for _, step := range p.Spec.Steps {
			family = append(slices.Clip(family), newStepDraft(p.Agent, p.Spec, step, 1))
		}
	}
	return slices.ContainsFunc(family, func(it *record.Intent) bool {
		trial := *it
		t.setAbout(&trial)
		return slices.Contains(trial.AboutMarks(), e.About)
	})
}

// whyFamilyKeepsItsData is empty if nothing will read a family's arguments or results again.
func (t *tx) whyFamilyKeepsItsData(root string, p *record.Plan, family []*record.Intent) string {
	if p != nil && (!p.State.Final() || len(p.Cases) > 0) {
		return fmt.Sprintf("the plan is %s", p.State)
	}
	for _, it := range family {
		if why := t.whyIntentKeepsItsData(it); why != "" {
			return fmt.Sprintf("%q %s", it.ID, why)
		}
	}
	duplicates := t.holders(record.DuplicateOfMark(root))
	steps := slices.DeleteFunc(duplicates, func(h dedupe.Holder) bool { return intent.Root(h.Intent) == h.Intent })
	t.needIntents(steps)
	for _, h := range steps {
		if borrower := t.planOf(h.Intent); borrower != nil && !borrower.State.Final() {
			return fmt.Sprintf("the plan %q is %s, and may need its result", borrower.ID, borrower.State)
		}
	}
	return ""
}

func (t *tx) whyIntentKeepsItsData(it *record.Intent) string {
	switch {
	case !it.State.Final():
		return "is " + string(it.State)
	case len(it.Cases) > 0:
		return "has an open case"
	case it.Undo == record.UndoWanted:
		return "waits to be undone"
	case it.Unmarked && it.State == intent.Succeeded:
		return "is an import that waits for an executor with its tool"
	case !it.Watch.Next.IsZero():
		return "is still watched by lookups"
	case it.Running() || t.mayGetLateReply(it):
		return "may still get a reply"
	case it.AwaitedUpdate > 0:
		return "waits for its twin to end"
	case it.HasUndeliveredUpdate() || it.HasTimer():
		return "has work left"
	}
	return ""
}

// refuseErased answers a request that would need what has been erased.
func refuseErased(id, verb string) error {
	return access.Refuse(access.Stale, "%q has been erased, so too little is kept to %s it; send a new intent for what is still wanted", id, verb)
}
