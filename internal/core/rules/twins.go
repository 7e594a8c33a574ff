package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

func hasTwins(it *Intent, here *tool.Tool) bool {
	return !here.Contract.Effect.Repeatable() && !here.Policy.Twins.Off && !it.isUndo()
}

// twinMarks are the marks that an intent shares with its twins, whatever their state.
func twinMarks(c *catalog.Catalog, it *Intent, here *tool.Tool) ([]dedupe.Mark, error) {
	var marks []dedupe.Mark
	if it.Run != "" {
		marks = append(marks, runMark(it))
	}
	twins := here.Policy.Twins
	if twins.Key == nil || twins.PerRun && it.Run == "" {
		return marks, nil
	}
	key, err := valueOf(c, it, twins.Key, "what tells one effect from another (same_effect.key)")
	if err != nil {
		return nil, err
	}
	if key == nil {
		return marks, nil
	}
	parts := []any{cmp.Or(twins.Group, here.Name), key}
	if twins.PerRun {
		parts = append(parts, it.Agent, it.Run)
	}
	return append(marks, dedupe.NewMark("effect", parts...)), nil
}

// takeMarks lets later intents find this one.
func (t *tx) takeMarks(it *Intent, here *tool.Tool) error {
	if !hasTwins(it, here) {
		return nil
	}
	v := vettingOf(t.cfg, it)
	if it.Marks = v.twins; len(it.Marks) > 0 || it.minted() {
		it.Within = here.Policy.Twins.Within
	}
	if it.minted() {
		t.keep(it, it.minting(it.Within))
	}
	return v.twinsErr
}

// meetTwins ends an intent as a duplicate, unless it has no twin or says that
// it means to repeat its newest. It reports whether the intent goes on.
func (t *tx) meetTwins(it *Intent, here *tool.Tool) bool {
	foreign := func(h dedupe.Holder) bool { return intent.Root(h.Intent) != intent.Root(it.ID) }
	questioned := append(t.holders(vettingOf(t.cfg, it).question, foreign), t.waitingTwins(it, foreign)...)
	twins := slices.Clone(questioned)
	for _, mark := range it.Marks {
		twins = append(twins, t.holders(mark, foreign)...)
	}
	if it.minted() {
		twins = append(twins, t.holders(mintedMark(it), foreign)...)
	}
	if len(twins) == 0 {
		return true
	}
	// Reading the twin takes its lock, so it cannot end unseen in the meantime.
	holder := slices.MinFunc(twins, newestFirst)
	newest := t.intent(holder.Intent)
	if it.RepeatOf != newest.ID {
		if len(questioned) > 0 && !newest.Questioned && t.stoppedAt(newest) {
			newest = t.edit(newest)
			newest.Questioned = true // it is being sent again, which will not stop when its tool starts
		}
		t.duplicate(it, newest)
		return false
	}
	if !it.Created.After(holder.Since) && !it.Questioned {
		// A batch has one clock. Were the first still the newest, every copy of this repeat would run.
		it.Rank = holder.Since.Add(time.Microsecond)
	}
	for _, mark := range it.Marks {
		questioned = append(questioned, t.holders(questionedUnder(mark), foreign)...)
	}
	if len(questioned) == 0 {
		questioned = t.waitingAmong(twins)
	}
	gate := Gate{For: forRepeat, Role: here.Policy.Owner.Role}
	switch {
	case len(questioned) > 0:
		gate.Why = fmt.Sprintf("it is meant as a second effect, while the outcome of %q is still in question", questioned[0].Intent)
	case here.Policy.Twins.RepeatNeedsApproval:
		gate.Why = fmt.Sprintf("it is meant as a second effect after %q", newest.ID)
	default:
		return true
	}
	it.Gates = append(slices.Clip(it.Gates), gate)
	return true
}

func (t *tx) duplicate(it, twin *Intent) {
	it.SameAs = twin.ID
	t.setState(it, intent.Duplicate)
	t.record(it.ID, "", "it asks for the same effect as %q", twin.ID)
	t.follow(it, twin)
	t.bequeath(it, t.intent(twin.ID))
}
