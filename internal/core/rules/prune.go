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
)

const (
	// familiesAtOnce bounds what one step prunes. A twin with more duplicates goes after them.
	familiesAtOnce = 16
	// lateWithin is how long past its deadline a lost executor's reply is awaited.
	lateWithin = time.Hour
	// landWithin is how long an attempt that nothing bounds keeps its intent.
	landWithin = 30 * 24 * time.Hour
)

// Prune removes an intent or plan with its steps and undos, and leaves their
// claims. Its duplicates show its result, so they go with it or before it. The answer is a [Pruning].
type Prune struct {
	ID string
	// After is how long each of them must have been unchanged.
	After time.Duration
}

// A Pruning is what became of a candidate. The zero value says that it was gone already.
type Pruning struct {
	Pruned bool
	// Spared says why it stays.
	Spared string
}

// Keys implements [Command].
func (c Prune) Keys(*catalog.Catalog) []Key { return familyKeys(intent.Root(c.ID)) }

func familyKeys(root string) []Key { return []Key{familyKey(root), markKey(leanMark(root))} }

func (c Prune) step(t *tx) (any, error) {
	var intents []*Intent
	var ends []dedupe.Claim
	// Two plans may each have a duplicate of the other's step, so neither could wait for the other.
	roots := []string{intent.Root(c.ID)}
	for i := 0; i < len(roots); i++ {
		t.need(familyKeys(roots[i])...)
		p, family := t.plan(roots[i]), t.family(roots[i])
		if why := c.spares(t, p, family); why != "" {
			return Pruning{Spared: why}, nil
		}
		if intents = append(intents, family...); p != nil {
			ends = append(ends, dedupe.Claim{ID: p.ID, FinalState: string(p.State)})
		}
		for _, h := range t.holders(leanMark(roots[i]), nil) {
			if root := intent.Root(h.Intent); !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
		}
		if len(roots) > familiesAtOnce || t.snap.cut[leanMark(roots[i])] {
			return Pruning{Spared: "its many duplicates go first"}, nil
		}
	}
	for _, it := range intents {
		ends = append(ends, dedupe.Claim{ID: it.ID, FinalState: string(it.State)})
		t.out.Release = append(t.out.Release, slices.DeleteFunc(it.holds(), it.outlives)...)
	}
	t.out.Pruned = ends
	return Pruning{Pruned: len(ends) > 0}, nil
}

// family lists the intents under an id whose [FamilyKey] is loaded.
func (t *tx) family(root string) (family []*Intent) {
	for id, it := range t.snap.Intents {
		if strings.HasPrefix(id, root) && intent.Root(id) == root {
			family = append(family, it)
		}
	}
	slices.SortFunc(family, func(a, b *Intent) int { return strings.Compare(a.ID, b.ID) })
	return family
}

// spares says why a family must stay, if it must.
func (c Prune) spares(t *tx, p *Plan, family []*Intent) string {
	switch {
	case p == nil:
	case !p.State.Final() || len(p.Cases) > 0:
		return fmt.Sprintf("the plan %q is unfinished", p.ID)
	case !t.due(p.Updated.Add(c.After)):
		return fmt.Sprintf("the plan %q changed too recently", p.ID)
	}
	for _, it := range family {
		if why := c.sparesIntent(t, it); why != "" {
			return fmt.Sprintf("%q %s", it.ID, why)
		}
	}
	return ""
}

func (c Prune) sparesIntent(t *tx, it *Intent) string {
	mayReply := func(a classifier.Attempt) bool { return a.Lost && !a.Answered && !t.due(a.Deadline.Add(lateWithin)) }
	isTwin := func(h dedupe.Holder) bool {
		return !t.due(h.Until) && !it.outlives(h) && h.Mark != leanMark(intent.Root(it.SameAs))
	}
	switch {
	case !it.State.Final():
		return "is " + string(it.State)
	case len(it.Cases) > 0:
		return "has an open case"
	case it.Running() || it.CanStillLand(t.now) && !t.due(it.Updated.Add(landWithin)):
		return "has an attempt that could still land"
	case slices.ContainsFunc(it.Attempts, mayReply):
		return "may still get a late reply"
	case !earliest(it.CallAt, it.AskAt, it.CheckAt).IsZero() || it.hasNews() || it.Undo == undoWanted:
		return "has work left"
	case it.Follows > 0:
		return "waits for its twin to end"
	case slices.ContainsFunc(it.holds(), isTwin):
		return "can still be a twin"
	case !t.due(it.Updated.Add(c.After)):
		return "changed too recently"
	}
	return ""
}

// outlives reports whether a hold stays when its intent is pruned. These keep a
// replay from repeating an effect, or count toward a loop, and no rule reads their holders.
func (it *Intent) outlives(h dedupe.Holder) bool {
	return it.RepeatOf != "" && h.Mark == repeatMark(it.RepeatOf) ||
		it.lined() && h.Mark == passedMark(it.Line) ||
		it.refusedInRun() && h.Mark == refusalMark(it)
}

// PruneCase removes a closed case that no intent or plan owns. The answer is a [Pruning].
type PruneCase struct {
	ID    string
	After time.Duration
}

// Keys implements [Command].
func (c PruneCase) Keys(*catalog.Catalog) []Key { return []Key{{CaseKey, c.ID}} }

func (c PruneCase) step(t *tx) (any, error) {
	switch found := t.lockedCase(c.ID); {
	case found == nil:
		return Pruning{}, nil
	case found.Topic == "":
		return Pruning{Spared: "it goes with its subject"}, nil
	case found.Closed == nil || !t.due(found.Closed.At.Add(c.After)):
		return Pruning{Spared: "it has not been closed for long enough"}, nil
	case found.Kind == intent.CaseLoop && t.topic(found.Topic).ID == found.ID:
		return Pruning{Spared: "its run's refusals are counted from it"}, nil
	}
	t.out.PrunedCases = []string{c.ID}
	return Pruning{Pruned: true}, nil
}
