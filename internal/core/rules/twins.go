package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

func canHaveTwins(it *record.Intent, local *tool.Tool) bool {
	return !local.Contract.Effect.Repeatable() && !local.Policy.Twins.Off && !it.IsUndo()
}

// twinMarksOf lists the marks that an intent shares with its twins, whatever their state.
func twinMarksOf(cat *catalog.Catalog, it *record.Intent, local *tool.Tool) ([]dedupe.Mark, error) {
	var marks []dedupe.Mark
	if it.Run != "" {
		marks = append(marks, it.RunMark())
	}
	policy := local.Policy.Twins
	if policy.Key == nil || policy.PerRun && it.Run == "" {
		return marks, nil
	}
	key, err := policyValue(cat, it, policy.Key, "what tells one effect from another (same_effect.key)")
	if err != nil {
		return nil, err
	}
	if key == nil {
		return marks, nil
	}
	return append(marks, it.EffectMark(cmp.Or(policy.Group, local.Name), key, policy.PerRun)), nil
}

// takeTwinMarks lets later intents find this one as their twin.
func (t *tx) takeTwinMarks(it *record.Intent, local *tool.Tool) error {
	if !canHaveTwins(it, local) {
		return nil
	}
	v := t.vettingOf(it)
	it.Marks = v.twinMarks
	if len(it.Marks) > 0 || it.HasGeneratedID() {
		it.TwinFor = local.Policy.Twins.Within
	}
	if it.HasGeneratedID() {
		t.holdGeneratedIDMark(it, it)
	}
	return v.twinsErr
}

// applyTwinRule is where a twin is decided. An intent that has one ends as its
// duplicate, unless it names its newest twin in repeat_of. Such a repeat goes on,
// but may need an approval first.
func (t *tx) applyTwinRule(it *record.Intent, local *tool.Tool) {
	// The steps of one plan are not each other's twins.
	inOtherFamily := func(h dedupe.Holder) bool { return intent.Root(h.Intent) != intent.Root(it.ID) }
	inQuestion := append(t.holders(t.vettingOf(it).inQuestionMark, inOtherFamily), t.equalCallsOnStoppedTool(it, inOtherFamily)...)
	twins := slices.Clone(inQuestion)
	for _, mark := range it.Marks {
		twins = append(twins, t.holders(mark, inOtherFamily)...)
	}
	if it.HasGeneratedID() {
		twins = append(twins, t.holders(it.GeneratedIDMark(), inOtherFamily)...)
	}
	if len(twins) == 0 {
		return
	}

	// Reading the twin takes its lock, so it cannot end unseen in the meantime.
	holder := slices.MinFunc(twins, record.NewestFirst)
	newest := t.intent(holder.Intent)
	if it.RepeatOf != newest.ID {
		if len(inQuestion) > 0 && !newest.Questioned && t.waitsOnStoppedTool(newest) {
			// The agent is sending it again, and will not stop doing so when the tool is resumed.
			newest = t.edit(newest)
			newest.Questioned = true
		}
		t.endAsDuplicate(it, newest)
		return
	}

	if !it.Created.After(holder.Since) && !it.Questioned {
		// The repeat must now be the newest twin, or every copy of it would run too.
		it.Rank = holder.Since.Add(time.Microsecond)
	}
	for _, mark := range it.Marks {
		inQuestion = append(inQuestion, t.holders(record.InQuestionUnder(mark), inOtherFamily)...)
	}
	if len(inQuestion) == 0 {
		inQuestion = t.thoseOnStoppedTools(twins)
	}
	need := record.ApprovalNeed{For: record.ForRepeat, Role: local.Policy.Owner.Role}
	switch {
	case len(inQuestion) > 0:
		need.Why = fmt.Sprintf("it is meant as a second effect, while the outcome of %q is still in question", inQuestion[0].Intent)
	case local.Policy.Twins.RepeatNeedsApproval:
		need.Why = fmt.Sprintf("it is meant as a second effect after %q", newest.ID)
	default:
		return
	}
	it.ApprovalNeeds = append(slices.Clip(it.ApprovalNeeds), need)
}

// waitsOnStoppedTool reports whether an intent would go, if only its tool were not stopped.
func (t *tx) waitsOnStoppedTool(it *record.Intent) bool {
	return it.State == intent.Ready && !it.Unvetted && !it.NotBefore.After(t.now) && t.flow(it.Tool).Stopped()
}

// equalCallsOnStoppedTool finds the equal calls that are in question because their
// tool is stopped. They hold no mark for that, or a pause would have to rewrite them all.
func (t *tx) equalCallsOnStoppedTool(it *record.Intent, keep func(dedupe.Holder) bool) (twins []dedupe.Holder) {
	if !t.flow(it.Tool).Stopped() {
		return nil
	}
	t.need(record.WaitingKey.Of(string(it.Fingerprint[:])))
	for _, other := range t.snap.Intents.All() {
		if other.Fingerprint != it.Fingerprint || other.IsUndo() {
			continue
		}
		other = cmp.Or(t.out.Intents.Get(other.ID), other)
		if h := (dedupe.Holder{Intent: other.ID, Since: other.TwinOrder()}); keep(h) && t.waitsOnStoppedTool(other) {
			twins = append(twins, h)
		}
	}
	slices.SortFunc(twins, record.NewestFirst)
	return twins
}

// thoseOnStoppedTools chooses the twins that wait on a stopped tool, which may be another tool of their group.
func (t *tx) thoseOnStoppedTools(twins []dedupe.Holder) []dedupe.Holder {
	unfinished := slices.DeleteFunc(slices.Clone(twins), func(h dedupe.Holder) bool { return !h.Until.IsZero() })
	t.needIntents(unfinished)
	return slices.DeleteFunc(unfinished, func(h dedupe.Holder) bool { return !t.waitsOnStoppedTool(t.intent(h.Intent)) })
}

// twinByGeneratedID finds, for an intent that awaits vetting, an equal call that
// had a generated id too. It needs no tool. It returns nil if there is none.
func (t *tx) twinByGeneratedID(it *record.Intent) *record.Intent {
	if !it.HasGeneratedID() || !it.Unvetted {
		return nil
	}
	holders := t.holders(it.GeneratedIDMark(), func(h dedupe.Holder) bool { return h.Intent != it.ID })
	if len(holders) == 0 {
		return nil
	}
	if it.RepeatOf != "" {
		if named := t.intent(it.RepeatOf); named != nil && !named.TwinOrder().Before(holders[0].Since) {
			return nil // Only an executor with the tool can tell whether that is its newest twin.
		}
	}
	return t.intent(holders[0].Intent)
}

func findGeneratedIDMark(holder *record.Intent, mark dedupe.Mark) int {
	return slices.IndexFunc(holder.GeneratedIDMarks, func(m record.TimedMark) bool { return m.Mark == mark })
}

// holdGeneratedIDMark has holder stand for the calls that are equal to call, which
// has a generated id. If holder has that mark already, its time can only grow.
func (t *tx) holdGeneratedIDMark(holder, call *record.Intent) {
	timed := record.TimedMark{Mark: call.GeneratedIDMark(), For: call.RepeatWithin}
	if call.ToldToWait {
		timed.For = max(timed.For, holder.TwinFor)
	}
	switch i := findGeneratedIDMark(holder, timed.Mark); {
	case i < 0:
		holder = t.edit(holder)
		holder.GeneratedIDMarks = append(slices.Clip(holder.GeneratedIDMarks), timed)
	case holder.GeneratedIDMarks[i].For < timed.For:
		holder = t.edit(holder)
		holder.GeneratedIDMarks = slices.Clone(holder.GeneratedIDMarks)
		holder.GeneratedIDMarks[i] = timed
	}
}

// copyGeneratedIDMark lets the next copy of a duplicate's call find the same twin.
// That twin may have come by another door, and be a twin only while it is in question.
// A twin with other arguments needs no mark, since its same_effect key finds it.
func (t *tx) copyGeneratedIDMark(duplicate, twin *record.Intent) {
	if !duplicate.HasGeneratedID() || twin.Fingerprint != duplicate.Fingerprint {
		return
	}
	if findGeneratedIDMark(twin, duplicate.GeneratedIDMark()) < 0 {
		if twin.State.Final() {
			return
		}
		twin = t.edit(twin)
		twin.TwinFor = cmp.Or(twin.TwinFor, duplicate.TwinFor)
	}
	t.holdGeneratedIDMark(twin, duplicate)
}

// ToldToWait records that a door tells an agent to wait for an intent with a generated
// id. The agent may come back much later and call again, so the intent then stays a
// twin for its tool's `within`. The answer is the view to give. If that no longer
// says to wait, nothing is lengthened.
type ToldToWait struct {
	ID, Agent string
	// Already says that the answer has been given, whatever has happened since.
	Already bool
}

// Keys implements [Request].
func (c ToldToWait) Keys(*catalog.Catalog) []record.Key { return []record.Key{intentKey(c.ID)} }

func (c ToldToWait) answer(t *tx) (*intent.View, error) {
	it := t.intent(c.ID)
	if it == nil || it.Agent != c.Agent {
		return nil, access.Refuse(access.NotFound, "there is no intent %q", c.ID)
	}
	if it.State == intent.Ready {
		if twin := t.twinByGeneratedID(it); twin != nil {
			it = t.edit(it)
			t.endAsDuplicate(it, twin)
		}
	}
	if it.HasGeneratedID() && !it.ToldToWait && (c.Already || t.view(it).Next == intent.Wait) {
		it = t.edit(it)
		it.ToldToWait = true
		t.note(it.ID, record.Note{Kind: record.NoteToldToWait})
		if holder := t.standIn(it); findGeneratedIDMark(holder, it.GeneratedIDMark()) >= 0 {
			t.holdGeneratedIDMark(holder, it)
		}
	}
	return t.finishAndView(c.ID), nil
}
