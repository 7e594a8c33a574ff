package rules

import (
	"cmp"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// Decide closes a case with an operator's decision. It names the case and not
// the intent, so it cannot act twice or on a later situation. The answer is the closed case.
type Decide struct {
	CaseID   string
	Actor    access.Actor
	Decision intent.Decision
}

// Keys implements [Request].
func (c Decide) Keys(*catalog.Catalog) []record.Key { return []record.Key{record.CaseKey.Of(c.CaseID)} }

func (c Decide) answer(t *tx) (*intent.Case, error) {
	if !c.Actor.Operator {
		return nil, access.Refuse(access.Forbidden, "agents decide no cases; an operator must")
	}
	found, d := t.lockedCase(c.CaseID), c.Decision
	switch {
	case found == nil:
		return nil, access.Refuse(access.NotFound, "there is no case %q", c.CaseID)
	case !c.Actor.MayDecide(&found.Case):
		return nil, access.Refuse(access.Forbidden, "%s is for the role %q, which %s does not hold", found.ID, found.Role, c.Actor.Name)
	}
	if err := checkDecision(found, d); err != nil {
		return nil, err
	}
	if found.Closed != nil {
		return &found.Case, cmp.Or(t.checkSameDecision(found, d), t.checkSameArgs(found, c.Actor.Name, d))
	}

	if d.Decision == intent.NotHappened && t.intent(found.Subject).Running() {
		return nil, access.Refuse(access.Stale, "an attempt of %q is under way, and may yet take effect; decide when it has ended", found.Subject)
	}

	var change amendment
	if d.Decision == intent.Approve {
		var err error
		if change, err = t.readCheckedAmendment(t.intent(found.Subject), d.Args, found.Amend); err != nil {
			return nil, err
		}
		if change.changed == nil && len(t.otherApprovers(found, c.Actor.Name))+1 < found.Approvers {
			return t.approveInPart(found, c.Actor, d), nil
		}
	}

	t.auditDecision(c.Actor, found, d)
	cases := t.editOwnersCases(found)
	*cases = slices.DeleteFunc(*cases, func(other record.Case) bool { return other.ID == found.ID })
	closed := *found
	if change.changed != nil {
		// The case closes even if more people are needed, so that nobody approves arguments which they have not seen.
		t.amend(t.intent(found.Subject), change, c.Actor, d.Note)
		// The new arguments may well fit the budgets, so this approval is no leave to exceed them.
		closed.Need = new(*found.Need)
		closed.Need.Budgets = nil
	}
	if d.Decision == intent.Approve && closed.Approvers > 1 {
		closed.ApprovedBy = append(t.otherApprovers(found, c.Actor.Name), c.Actor.Name)
	}
	if d.Retry {
		closed.RetryObstacle = t.retryObstacle(t.intent(found.Subject))
	}
	t.closeCase(closed, intent.Closing{Decision: d.Decision, Retry: d.Retry, NewKey: d.NewKey, By: c.Actor.Name, Note: d.Note, Amended: change.changed != nil})
	switch {
	case found.Topic != "": // Closing it is all that there is to do.
	case found.Kind == intent.CaseStalledPlan:
		t.acknowledgeStall(found, c.Actor.Name, d.Note)
	default:
		t.applyDecision(t.intent(found.Subject), &closed, c.Actor.Name, d)
	}
	return &t.out.Cases.Get(found.ID).Case, nil
}

func checkDecision(c *record.Case, d intent.Decision) error {
	switch {
	case len(c.Choices) == 0:
		return access.Refuse(access.Invalid, "a %s case takes no decision; it closes by itself once the dead letters are replayed or discarded, or the tool is resumed", c.Kind)
	case !slices.Contains(c.Choices, d.Decision):
		return access.Refuse(access.Invalid, "%.40q does not decide %s (%s); use one of %v", d.Decision, c.ID, c.Kind, c.Choices)
	case d.Retry && d.Decision != intent.NotHappened:
		return access.Refuse(access.Invalid, `"retry" goes only with not_happened`)
	case d.NewKey && !d.Retry:
		return access.Refuse(access.Invalid, `"new_key" goes only with "retry"`)
	case (len(d.Result) > 0 || d.Reference != "") && d.Decision != intent.Happened:
		return access.Refuse(access.Invalid, `"result" and "reference" go only with happened`)
	case len(d.Args) > 0 && d.Decision != intent.Approve:
		return access.Refuse(access.Invalid, `"args" goes only with approve`)
	case len(d.Args) > intent.MaxSize:
		return access.Refuse(access.Invalid, `"args" is %v`, intent.ErrTooLarge)
	case len(d.Result) > tool.MaxResult:
		return access.Refuse(access.Invalid, `"result" is larger than 1 MiB; keep what the agent needs`)
	}
	if _, err := intent.Decode(d.Result); len(d.Result) > 0 && err != nil {
		return access.Refuse(access.Invalid, `"result" is not JSON: %v`, err)
	}
	if err := intent.CheckID(d.Reference); d.Reference != "" && err != nil {
		return access.Refuse(access.Invalid, `"reference" %v`, err)
	}
	return access.CheckNote(d.Note)
}

// checkSameDecision refuses a decision on a closed case, unless it is the one that closed it.
func (t *tx) checkSameDecision(c *record.Case, d intent.Decision) error {
	was := c.Closed
	if was.Decision == "" {
		return access.Refuse(access.Stale, "%s closed by %s at %s: %s", c.ID, cmp.Or(was.By, "itself"), view.Stamp(was.At), was.Note)
	}
	same := was.Decision == d.Decision && was.Retry == d.Retry && was.NewKey == d.NewKey
	if same && (len(d.Result) > 0 || d.Reference != "") {
		it := t.intent(c.Subject)
		same = it != nil && (len(d.Result) == 0 || sameValue(it.Result, d.Result)) && (d.Reference == "" || d.Reference == it.Reference)
	}
	if !same {
		return access.Refuse(access.Stale, "%s was already decided in another way, as %s, by %s at %s", c.ID, was.Decision, was.By, view.Stamp(was.At))
	}
	return nil
}

// checkSameArgs refuses an approval of a closed case, unless it is of the arguments that the case was closed with.
func (t *tx) checkSameArgs(c *record.Case, by string, d intent.Decision) error {
	was := c.Closed
	if d.Decision != intent.Approve || !was.Amended && len(d.Args) == 0 {
		return nil
	}
	it := t.intent(c.Subject)
	change, err := readAmendment(it, d.Args)
	switch {
	case err != nil:
		return err
	case was.Amended && by != was.By && len(it.Cases) > 0:
		return access.Refuse(access.Stale, "%s changed the arguments at %s, which closed %s; look at them, and decide %s", was.By, view.Stamp(was.At), c.ID, it.Cases[0].ID)
	case change.changed != nil || was.Amended && (by != was.By || len(d.Args) == 0):
		return access.Refuse(access.Stale, "%s was already approved with other arguments, by %s at %s", c.ID, was.By, view.Stamp(was.At))
	}
	return nil
}

// sameValue reports whether two JSON texts have equal values.
func sameValue(a, b []byte) bool {
	x, errX := intent.Decode(a)
	y, errY := intent.Decode(b)
	return cmp.Or(errX, errY) == nil && dedupe.NewMark("", x) == dedupe.NewMark("", y)
}

// applyDecision acts on the decision of a case that an intent owns.
func (t *tx) applyDecision(it *record.Intent, c *record.Case, by string, d intent.Decision) {
	if c.Kind == intent.CaseUnknownOutcome {
		t.note(it.ID, record.Note{Attempt: len(it.Attempts), Source: intent.FromOperator, Finding: string(d.Decision), By: by, Text: d.Note})
	} else {
		t.note(it.ID, record.Note{Kind: record.NoteCaseDecided, About: c.ID, Finding: string(d.Decision), By: by, Remark: d.Note})
	}
	switch d.Decision {
	case intent.Approve:
		t.approve(it, c.Need, by, d.Note)
	case intent.Deny:
		t.deny(it, c.Role, by, d.Note)
	case intent.Happened:
		t.succeed(it, tool.Outcome{Result: d.Result, Reference: d.Reference})
	case intent.NotHappened:
		it.Clear(classifier.ByOperator)
		it.Granted = d.Retry
		if !d.Retry {
			t.fail(it, failure(intent.CodeNotHappened, "%s found that it did not happen: %s", by, d.Note))
		}
		if d.NewKey {
			it.Key++
		}
	case intent.Acknowledge:
		if c.Kind == intent.CaseCorrection {
			it.Undo = record.UndoAcknowledged
			t.advancePlanOf(it.ID)
		}
		if c.Kind == intent.CaseContradiction && it.State == intent.Failed { // It stays a twin, as if it had succeeded now.
			it.QuestionedUntil = t.now
			it.TwinUntil = t.now.Add(cmp.Or(it.TwinFor, tool.New("", nil).Policy.Twins.Within))
		}
	}
	t.advance(it)
}
