package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

func hasTwins(it *Intent, here *tool.Tool) bool {
	return !here.Contract.Effect.Repeatable() && !here.Policy.Twins.Off && !it.isUndo()
}

// twinMarks are the marks that an intent shares with its twins, whatever their state.
func (c *Config) twinMarks(it *Intent, here *tool.Tool) ([]dedupe.Mark, error) {
	var marks []dedupe.Mark
	if it.Run != "" {
		marks = append(marks, runMark(it))
	}
	twins := here.Policy.Twins
	if twins.Key == nil || twins.PerRun && it.Run == "" {
		return marks, nil
	}
	raw, err := twins.Key(c.call(it))
	if err != nil {
		return nil, fmt.Errorf("they lack what tells one effect from another (same_effect.key): %w", err)
	}
	if len(raw) == 0 {
		return marks, nil
	}
	key, err := intent.Decode(raw)
	if err != nil || key == nil {
		return marks, err
	}
	parts := []any{cmp.Or(twins.Group, here.Name), key}
	if twins.PerRun {
		parts = append(parts, it.Agent, it.Run)
	}
	return append(marks, dedupe.NewMark("effect", parts...)), nil
}

// takeMarks lets later intents find this one.
func (t *tx) takeMarks(it *Intent, here *tool.Tool) (err error) {
	if !hasTwins(it, here) {
		return nil
	}
	if it.Marks, err = t.cfg.twinMarks(it, here); len(it.Marks) > 0 {
		it.Within = here.Policy.Twins.Within
	}
	return err
}

// meetTwins ends an intent as a duplicate, unless it has no twin or says that
// it means to repeat its newest. It reports whether the intent goes on.
func (t *tx) meetTwins(it *Intent, here *tool.Tool) bool {
	foreign := func(h dedupe.Holder) bool { return intent.Root(h.Intent) != intent.Root(it.ID) }
	questioned := t.holders(questionMark(it), foreign)
	twins := slices.Clone(questioned)
	for _, mark := range it.Marks {
		twins = append(twins, t.holders(mark, foreign)...)
	}
	if len(twins) == 0 {
		return true
	}
	// Reading the twin takes its lock, so it cannot end unseen in the meantime.
	newest := t.intent(slices.MinFunc(twins, newestFirst).Intent)
	if it.RepeatOf != newest.ID {
		it.SameAs = newest.ID
		t.setState(it, intent.Duplicate)
		t.record(it.ID, "", "it asks for the same effect as %q", newest.ID)
		t.follow(it, newest)
		return false
	}
	for _, mark := range it.Marks {
		questioned = append(questioned, t.holders(questionedUnder(mark), foreign)...)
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

// follow signs a duplicate up for its twin's next news, if any can come.
func (t *tx) follow(it, twin *Intent) {
	it.Follows = 0
	if twin.State.Final() {
		return
	}
	if twin.Round == 0 {
		twin = t.edit(twin)
		twin.Round = 1
	}
	it.Follows = twin.Round
}

// makeNews starts a new round when an intent that has followers ends, dies or is revived.
func (t *tx) makeNews(it *Intent, from intent.State) {
	if it.Round > 0 && (it.State.Final() || it.State == intent.Dead || from == intent.Dead) {
		it.Round++
		t.remindOfFollowers(it)
	}
}

func (it *Intent) hasNews() bool { return it.Told+1 < it.Round }

func (t *tx) remindOfFollowers(it *Intent) {
	if it.hasNews() {
		it.CheckAt = t.now
	}
}

// tellFollowers passes an intent's news to some of its duplicates. There may be
// any number, so the rest wait for the next tick.
func (t *tx) tellFollowers(it *Intent) {
	if !it.hasNews() {
		return
	}
	mark := followerMark(it.ID, it.Told+1)
	followers := t.holders(mark, nil)
	if len(followers) <= followersAtOnce && !t.snap.cut[mark] {
		it.Told++
	}
	followers = followers[:min(len(followers), followersAtOnce)]
	var keys []Key
	for _, h := range followers {
		keys = append(keys, intentKey(h.Intent))
	}
	t.need(keys...)
	for _, h := range followers {
		follower := t.edit(t.intent(h.Intent))
		t.follow(follower, it)
		if it.State.Final() {
			t.announce(follower)
		}
		t.movePlan(follower.ID)
	}
}

// followersAtOnce bounds the locks that one tick takes.
const followersAtOnce = 16
