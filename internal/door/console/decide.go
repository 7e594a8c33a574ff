package console

import (
	"fmt"
	"net/http"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
)

func (c *Console) decide(v *visit) error {
	return c.afterwards(v, c.actOnCase(v), c.links.Of("cases", v.id()), c.showCase)
}

func (c *Console) actOnCase(v *visit) error {
	before, err := c.service.Case(v.Context(), v.Actor, v.id())
	if err != nil {
		return err
	}
	decision, err := c.readDecision(v, before)
	if err == nil {
		var decided *intent.Case
		decided, err = c.service.Decide(v.Context(), v.Actor, before.ID, decision)
		switch {
		case err != nil || decided.Closed != nil:
		case hasVoted(before, v.Actor.Name):
			return tooLate("You had already approved this, and each person counts once. Somebody else must approve it too.")
		default: // This approval counted, whoever has closed the case since.
			return nil
		}
	}
	// The service answers another's equal decision as it does this one, and a closed case matters more than a slip in the form.
	if now, _ := c.service.Case(v.Context(), v.Actor, before.ID); now != nil && now.Closed != nil && v.Actor.MayDecide(now) {
		was := now.Closed
		if own := was.By == v.Actor.Name && was.Note == decision.Note && was.Decision == decision.Decision && was.Retry == decision.Retry; !own || refused(err) {
			return &trouble{http.StatusConflict, "This case was already closed", fmt.Sprintf("%s at %s. Your decision changed nothing.", decidedAs(now), was.At.UTC().Format(clock))}
		}
	}
	return err
}

// readDecision refuses, in the form's own words, what was filled in for another button than the one that was pressed.
func (c *Console) readDecision(v *visit, about *intent.Case) (d intent.Decision, err error) {
	pressed := intent.Choice(v.field("decision"))
	d = intent.Decision{Decision: pressed, Note: v.field("note"), Reference: v.field("reference"), NewKey: v.field("new_key") != ""}
	if result := v.field("result"); result != "" {
		d.Result = []byte(result)
	}
	switch pressed {
	case "":
		return d, errNoAction
	case tryAgain:
		d.Decision, d.Retry = intent.NotHappened, true
	case approveAmended:
		d.Decision = intent.Approve
		d.Args, err = c.readAmendment(v, about.Subject)
		return d, err
	default:
	}
	switch _, notJSON := intent.Decode(d.Result); {
	case pressed == intent.Approve && hasNewValues(v):
		return d, access.Refuse(access.Invalid, `you gave new values, but "Approve" keeps the arguments as they are; press "Approve with these changes", or empty those fields`)
	case pressed != intent.Happened && (d.Reference != "" || d.Result != nil):
		return d, access.Refuse(access.Invalid, `a reference or a result goes only with "It happened"; press that, or empty the fields under "Add what you found"`)
	case pressed != tryAgain && d.NewKey:
		return d, access.Refuse(access.Invalid, `a new key goes only with "Send it again"; press that, or clear the box under "Use a new key"`)
	case d.Result != nil && notJSON != nil:
		return d, access.Refuse(access.Invalid, `the result is not JSON; write it as {"id": "re_123"}, or leave it empty`)
	case d.Reference != "" && intent.CheckID(d.Reference) != nil:
		return d, access.Refuse(access.Invalid, "the provider's reference %v", intent.CheckID(d.Reference))
	}
	return d, nil
}
