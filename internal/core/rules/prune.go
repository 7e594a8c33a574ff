package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

const (
	// familiesAtOnce bounds what one step prunes. A twin with more duplicates than that goes after them.
	familiesAtOnce = 16
	// lateReplyWithin is how long past its deadline a lost executor's reply is awaited.
	lateReplyWithin = time.Hour
	// landsWithin is how long an attempt that nothing bounds keeps its intent from being pruned.
	landsWithin = 30 * 24 * time.Hour
)

// Prune removes a family, and leaves its claims. Its duplicates show its result, so they go with it or before it.
type Prune struct {
	ID string
	// After is how long each record must have been unchanged.
	After time.Duration
}

// A Pruning is what became of a candidate. The zero value says that it was gone already.
type Pruning struct {
	Pruned bool
	// Spared says why it stays.
	Spared string
}

// Keys implements [Request].
func (c Prune) Keys(*catalog.Catalog) []record.Key { return familyKeys(c.ID) }

func (c Prune) answer(t *tx) (Pruning, error) {
	var intents []*record.Intent
	var ends []dedupe.Claim
	// Two plans may each have a duplicate of the other's step, so neither can wait for the other to go first.
	roots := []string{intent.Root(c.ID)}
	for i := 0; i < len(roots); i++ {
		t.need(familyKeys(roots[i])...)
		p, family := t.plan(roots[i]), t.intentsOfFamily(roots[i])
		if why := c.whyFamilyStays(t, p, family); why != "" {
			return Pruning{Spared: why}, nil
		}
		intents = append(intents, family...)
		if p != nil {
			summary := view.SummarizePlan(t.planView(p.ID))
			summary.Erased = p.Erased
			ends = append(ends, record.PrunedClaim(p.ID, string(p.State), summary))
		}
		duplicates := record.DuplicateOfMark(roots[i])
		for _, h := range t.holders(duplicates) {
			if root := intent.Root(h.Intent); !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
		}
		if _, cut := t.snap.CutShort(duplicates); cut || len(roots) > familiesAtOnce {
			return Pruning{Spared: "its many duplicates go first"}, nil
		}
	}
	for _, it := range intents {
		ends = append(ends, record.PrunedClaim(it.ID, string(it.State), view.Summarize(it, t.view(it))))
		held, _ := it.HeldMarks()
		for _, h := range held {
			if !outlastsPruning(it, h.Mark) {
				t.out.Marks = append(t.out.Marks, record.MarkChange{Holder: h, Released: true})
			}
		}
	}
	t.out.Pruned = ends
	return Pruning{Pruned: len(ends) > 0}, nil
}

// intentsOfFamily lists the intents of a family that has been loaded, by id.
func (t *tx) intentsOfFamily(root string) (family []*record.Intent) {
	for _, it := range t.snap.Intents.All() {
		if strings.HasPrefix(it.ID, root) && intent.Root(it.ID) == root {
			family = append(family, it)
		}
	}
	slices.SortFunc(family, func(a, b *record.Intent) int { return strings.Compare(a.ID, b.ID) })
	return family
}

// whyFamilyStays is empty if a family may be pruned. p is its plan, or nil.
func (c Prune) whyFamilyStays(t *tx, p *record.Plan, family []*record.Intent) string {
	switch {
	case p == nil:
	case !p.State.Final() || len(p.Cases) > 0:
		return fmt.Sprintf("the plan %q is unfinished", p.ID)
	case !t.due(p.Updated.Add(c.After)):
		return fmt.Sprintf("the plan %q changed too recently", p.ID)
	}
	for _, it := range family {
		if why := c.whyIntentStays(t, it); why != "" {
			return fmt.Sprintf("%q %s", it.ID, why)
		}
	}
	return ""
}

func (c Prune) whyIntentStays(t *tx, it *record.Intent) string {
	aboutMarks := it.AboutMarks()
	makesTwin := func(h dedupe.Holder) bool {
		return !t.due(h.Until) && !outlastsPruning(it, h.Mark) && h.Mark != record.DuplicateOfMark(intent.Root(it.SameAs)) &&
			!slices.Contains(it.KeyMarks, h.Mark) && !slices.Contains(aboutMarks, h.Mark)
	}
	held, _ := it.HeldMarks()
	switch {
	case !it.State.Final():
		return "is " + string(it.State)
	case len(it.Cases) > 0:
		return "has an open case"
	case it.Running() || it.CanStillLand(t.now, t.skew) && !t.due(it.Updated.Add(landsWithin)):
		return "has an attempt that could still land"
	case t.mayGetLateReply(it):
		return "may still get a late reply"
	case it.HasTimer() || it.HasUndeliveredUpdate() || it.Undo == record.UndoWanted:
		return "has work left"
	case it.AwaitedUpdate > 0:
		return "waits for its twin to end"
	case slices.ContainsFunc(held, makesTwin):
		return "can still be a twin"
	case !t.due(it.Updated.Add(c.After)):
		return "changed too recently"
	}
	return ""
}

// mayGetLateReply reports whether the executor of a lost attempt may still report.
func (t *tx) mayGetLateReply(it *record.Intent) bool {
	return slices.ContainsFunc(it.Attempts, func(a classifier.Attempt) bool {
		return a.Lost && !a.Answered && !t.due(a.Deadline.Add(lateReplyWithin))
	})
}

// outlastsPruning reports whether an intent keeps a mark when it is pruned. These marks keep a replay
// from repeating an effect, or count toward a loop, and no rule reads the records of their holders.
func outlastsPruning(it *record.Intent, mark dedupe.Mark) bool {
	return it.RepeatOf != "" && mark == record.RepeatMark(it.RepeatOf) ||
		it.HasLine() && mark == record.EnteredLineMark(it.Line) ||
		it.RefusedInRun() && slices.Contains(it.RefusalMarks(), mark)
}

// PruneCase removes a closed case that no intent or plan owns.
type PruneCase struct {
	ID    string
	After time.Duration
}

// Keys implements [Request].
func (c PruneCase) Keys(*catalog.Catalog) []record.Key { return []record.Key{record.CaseKey.Of(c.ID)} }

func (c PruneCase) answer(t *tx) (Pruning, error) {
	switch found := t.lockedCase(c.ID); {
	case found == nil:
		return Pruning{}, nil
	case found.Topic == "":
		return Pruning{Spared: "it goes with its subject"}, nil
	case found.Closed == nil || !t.due(found.Closed.At.Add(c.After)):
		return Pruning{Spared: "it has not been closed for long enough"}, nil
	case found.Kind == intent.CaseLoop && t.caseOnTopic(found.Topic).ID == found.ID:
		return Pruning{Spared: "its run's refusals are counted from it"}, nil
	}
	t.out.PrunedCases = []string{c.ID}
	return Pruning{Pruned: true}, nil
}
