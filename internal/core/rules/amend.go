package rules

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/text/plainjson"
)

// An amendment is a person's change to the arguments of an intent that has had no effect.
type amendment struct {
	args *intent.Args
	// changed names the arguments that get a new value. If it is empty there is no amendment.
	changed []string
}

// readAmendment works out an intent's arguments with some new values. A value that is as it was changes nothing.
func readAmendment(it *record.Intent, given json.RawMessage) (a amendment, err error) {
	if len(given) == 0 {
		return a, nil
	}
	value, err := intent.Decode(given)
	if _, isObject := value.(map[string]any); err != nil || !isObject && value != nil {
		return a, access.Refuse(access.Invalid, `"args" must be one JSON object, with the arguments that are to change`)
	}
	args, values := map[string]json.RawMessage{}, argsByName(given)
	maps.Copy(args, argsByName(it.Args.Raw()))
	a.changed = ChangedArgs(it.Args.Raw(), given)
	for _, name := range a.changed {
		args[name] = values[name]
	}
	raw, _ := plainjson.Marshal(args) // Every value is valid JSON.
	a.args = intent.NewArgs(raw)
	return a, nil
}

// ChangedArgs names, in order, the arguments to which an amendment gives a new value. Both texts are JSON objects.
func ChangedArgs(args, amendment json.RawMessage) (names []string) {
	present, values := argsByName(args), argsByName(amendment)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !sameValue(present[name], values[name]) {
			names = append(names, name)
		}
	}
	return names
}

// readCheckedAmendment is readAmendment, and then checkAmendment if anything changes.
func (t *tx) readCheckedAmendment(it *record.Intent, given json.RawMessage, allowed []string) (amendment, error) {
	a, err := readAmendment(it, given)
	if err != nil || a.changed == nil {
		return a, err
	}
	return a, t.checkAmendment(it, a, allowed)
}

// checkAmendment refuses a change that is not allowed, or that the tool would refuse from an agent.
// An executor that lacks the tool leaves the second to vetting, which then fails the intent.
func (t *tx) checkAmendment(it *record.Intent, a amendment, allowed []string) error {
	if it.IsUndo() {
		return access.Refuse(access.Invalid, "%q is an undo, whose success must mean that the whole effect is taken back; deny or discard it, and correct the effect at the provider", it.ID)
	}
	s := t.spec(it.Tool)
	allowed = slices.DeleteFunc(slices.Clone(allowed), func(name string) bool { return !slices.Contains(s.Amend, name) }) // The rule may have changed since.
	for _, name := range a.changed {
		switch {
		case len(allowed) == 0:
			return access.Refuse(access.Invalid, "no argument of %q may be changed here; list those that may under the tool's approval.amend, or have the agent send a new intent", it.ID)
		case !slices.Contains(allowed, name):
			return access.Refuse(access.Invalid, "the argument %.80q may not be changed; change only %s", name, strings.Join(allowed, ", "))
		}
	}
	if len(a.args.Raw()) > intent.MaxSize {
		return access.Refuse(access.Invalid, "the arguments would be %v", intent.ErrTooLarge)
	}
	if s.localTool == nil {
		return nil
	}
	trial := it.Clone()
	t.setAmendedArgs(trial, a)
	_, whyNoRule := t.ruleNeed(trial, s)
	why := cmp.Or(t.checkArgs(trial, s.localTool), whyNoRule)
	t.forgetCall(it.ID)
	if why != nil {
		return access.Refuse(access.Invalid, "%s", why.Message)
	}
	return nil
}

// setAmendedArgs changes an intent's arguments, and takes from it all that was decided about the old ones.
func (t *tx) setAmendedArgs(it *record.Intent, a amendment) {
	earlier := cmp.Or(it.Amendment, &record.Amendment{AskedRequest: it.Request})
	it.Approvals = slices.Clone(it.Approvals)
	for i := earlier.Lapsed; i < len(it.Approvals); i++ {
		approval := &it.Approvals[i]
		approval.Until = record.Earliest(approval.Until, t.now)
		if approval.For == record.ForRepeat || approval.For == record.ForEarlierStep { // The gate finds the other needs again.
			it.ApprovalNeeds = append(slices.Clip(it.ApprovalNeeds), record.ApprovalNeed{For: approval.For, Role: approval.Role, Why: "its arguments have been changed since it was approved"})
		}
	}
	differs := slices.Concat(earlier.Differs, a.changed)
	slices.Sort(differs)
	fingerprint := dedupe.OfCall(it.Tool, a.args)
	it.Amendment = &record.Amendment{Differs: record.BoundNames(slices.Compact(differs)), Fingerprint: fingerprint[:], AskedRequest: earlier.AskedRequest, Lapsed: len(it.Approvals)}
	it.Amendment.MetUnder = earlier.MetUnder
	if !it.Unvetted {
		it.Amendment.MetUnder = it.Marks
	}
	it.Args = a.args
	it.Request = dedupe.Mark{}
	it.MayExceed, it.KnownTwins = nil, nil
	// It meets its twins again. It is in question so that a copy of either call finds it by a mark, since no column has both.
	it.Unvetted, it.Questioned = true, true
	if n := len(it.Attempts); n > 0 && it.Attempts[n-1].Key == it.Key {
		it.Key++ // A provider refuses a key that comes with other arguments, or answers as it did for the old ones.
	}
	t.forgetCall(it.ID)
}

// hasMetBefore reports whether an amended intent and another were judged as twins already, and both let go on.
func hasMetBefore(it, other *record.Intent) bool {
	if it.Amendment == nil || !passedGate(other) || other.Unvetted {
		return false
	}
	wasEqual := other.Fingerprint == it.Fingerprint && other.RepeatOf == it.ID
	return wasEqual || slices.ContainsFunc(it.Amendment.MetUnder, func(mark dedupe.Mark) bool { return slices.Contains(other.Marks, mark) })
}

// amend records a change that has been checked.
func (t *tx) amend(it *record.Intent, a amendment, by access.Actor, note string) {
	t.note(it.ID, record.Note{Kind: record.NoteAmended, By: by.Name, Remark: view.DescribeChanges(it.Args, a.args, a.changed)})
	t.setAmendedArgs(it, a)
	t.setAbout(it)
	t.auditIntent(by, "amend", it, note, "changed "+strings.Join(a.changed, ", "))
	it.Rewritten = true
	t.out.Rewritten = append(t.out.Rewritten, it.ID)
}

// forgetCall drops what the step has worked out from an intent's arguments and key.
func (t *tx) forgetCall(id string) {
	t.preparedFor = ""
	t.vettings = slices.DeleteFunc(t.vettings, func(v *vetting) bool { return v.id == id })
}
