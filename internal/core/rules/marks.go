package rules

import (
	"slices"
	"strconv"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

func callOf(f dedupe.Fingerprint) string { return string(f[:]) }

// runMark is held by the twins of a call within a run.
func runMark(it *Intent) dedupe.Mark {
	return dedupe.NewMark("run", it.Agent, it.Run, callOf(it.Fingerprint))
}

// questionMark is held by the equal calls that are in question.
func questionMark(it *Intent) dedupe.Mark { return dedupe.NewMark("question", callOf(it.Fingerprint)) }

// questionedUnder is held by those holders of a twin's mark that are in question.
func questionedUnder(mark dedupe.Mark) dedupe.Mark {
	return dedupe.NewMark("questioned", string(mark[:]))
}

// refusalMark is held by the equal calls that were refused in a run.
func refusalMark(it *Intent) dedupe.Mark {
	return dedupe.NewMark("refused", it.Agent, it.Run, callOf(it.Fingerprint))
}

// repeatMark is held by the intents that name this one in repeat_of.
func repeatMark(id string) dedupe.Mark { return dedupe.NewMark("repeat", id) }

func deadMark(tool string) dedupe.Mark { return dedupe.NewMark("dead", tool) }

// followerMark is held by the duplicates that wait for a round of a twin's news.
func followerMark(twin string, round int) dedupe.Mark {
	return dedupe.NewMark("follows", twin, strconv.Itoa(round))
}

// leanMark is held by the duplicates whose twin is in this family, so that pruning does not take it from under them.
func leanMark(root string) dedupe.Mark { return dedupe.NewMark("leans", root) }

func (it *Intent) inQuestion() bool { return it.Questioned && !it.State.Final() }

// holds lists an intent's marks. They follow from its record alone, so no rule
// can forget to add or drop one.
func (it *Intent) holds() []dedupe.Holder {
	var held []dedupe.Holder
	since := latest(it.Created, it.Rank)
	hold := func(mark dedupe.Mark) {
		held = append(held, dedupe.Holder{Mark: mark, Intent: it.ID, Since: since})
	}
	if it.State != intent.Failed && it.State != intent.Duplicate && it.Undo != undoDone {
		for _, mark := range it.Marks {
			hold(mark)
			if it.State == intent.Succeeded {
				held[len(held)-1].Until = it.TwinUntil
			} else if it.inQuestion() {
				hold(questionedUnder(mark))
			}
		}
		for _, m := range it.Mintings {
			if hold(m.Mark); it.State == intent.Succeeded {
				succeeded := it.TwinUntil.Add(-it.Within)
				held[len(held)-1].Until = succeeded.Add(m.For)
			}
		}
	}
	if it.inQuestion() && !it.isUndo() {
		hold(questionMark(it))
	}
	since = it.Created // a hold's time never changes, and these may be older than its rank
	if it.refusedInRun() {
		hold(refusalMark(it))
	}
	if it.RepeatOf != "" && it.State != intent.Failed {
		hold(repeatMark(it.RepeatOf))
	}
	if it.State == intent.Dead {
		hold(deadMark(it.Tool))
	}
	if it.SameAs != "" {
		hold(leanMark(intent.Root(it.SameAs)))
	}
	if it.Follows > 0 {
		hold(followerMark(it.SameAs, it.Follows))
	}
	if !it.Joined.IsZero() || it.lined() && it.State == intent.Succeeded {
		hold(passedMark(it.Line))
	}
	if since = it.Joined; !since.IsZero() {
		hold(it.Line)
	}
	return held
}

func (t *tx) moveMarks(before, after *Intent) {
	var was []dedupe.Holder
	if before != nil {
		was = before.holds()
	}
	for _, h := range after.holds() {
		i := slices.IndexFunc(was, func(old dedupe.Holder) bool { return old.Mark == h.Mark })
		if i < 0 || !was[i].Until.Equal(h.Until) {
			t.out.Hold = append(t.out.Hold, h)
		}
		if i >= 0 {
			was = slices.Delete(was, i, i+1)
		}
	}
	t.out.Release = append(t.out.Release, was...)
}

// holders returns the present holders of a mark that keep accepts, newest first.
func (t *tx) holders(mark dedupe.Mark, keep func(dedupe.Holder) bool) []dedupe.Holder {
	t.need(markKey(mark))
	all := t.present(mark, keep)
	if len(all) == 0 && t.snap.cut[mark] {
		// Earlier steps used up the holders that were loaded, and there are more.
		panic(missing{markKey(mark)})
	}
	slices.SortFunc(all, newestFirst)
	return all
}

// present is the loaded holders of a mark that keep accepts, as this step has left them.
func (t *tx) present(mark dedupe.Mark, keep func(dedupe.Holder) bool) []dedupe.Holder {
	all := slices.DeleteFunc(slices.Clone(t.snap.Holders[mark]), func(h dedupe.Holder) bool { return t.editing(h.Intent) != nil })
	for _, it := range t.out.Intents {
		all = append(all, it.holds()...)
	}
	return slices.DeleteFunc(all, func(h dedupe.Holder) bool {
		return h.Mark != mark || !h.Until.IsZero() && !h.Until.After(t.now) || keep != nil && !keep(h)
	})
}
