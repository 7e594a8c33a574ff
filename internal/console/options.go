package console

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/intent"
)

// tryAgain is the button for not_happened with a retry.
const tryAgain intent.Choice = "retry"

// An option is one button on a case, and what pressing it will do.
type option struct {
	Value         intent.Choice
	Label, Effect string
}

func question(c *intent.Case) string {
	switch c.Kind {
	case intent.CaseApproval:
		return fmt.Sprintf("Approve this call to %s?", c.Tool)
	case intent.CaseUnknownOutcome:
		return fmt.Sprintf("Did this call to %s take effect?", c.Tool)
	case intent.CaseCorrection:
		if slices.Contains(c.Choices, intent.Approve) {
			return fmt.Sprintf("Approve this call to %s, which undoes an effect?", c.Tool)
		}
		return fmt.Sprintf("An effect of %s needs correcting", c.Tool)
	case intent.CaseStalledPlan:
		return "A plan has stalled"
	case intent.CaseLoop:
		return "An agent keeps repeating a refused call"
	case intent.CaseContradiction:
		return "New evidence goes against what was settled"
	case intent.CaseDeadLetters:
		return c.Tool + " has dead letters"
	case intent.CaseToolStopped:
		return c.Tool + " is stopped"
	}
	return kindName(c.Kind)
}

func optionsFor(page casePage) (options []option) {
	const approving = "Semel makes this call, with exactly these arguments, unless it needs a further approval."
	isUndo := page.Kind == intent.CaseCorrection
	for _, choice := range page.Choices {
		switch {
		case choice == intent.Approve && page.Story != nil && page.Story.Intent.RepeatOf != "":
			options = append(options, option{choice, "Approve", approving + " It is a further effect, on top of any that the earlier intent has."})
		case choice == intent.Approve:
			options = append(options, option{choice, "Approve", approving})
		case choice == intent.Deny && isUndo:
			options = append(options, option{choice, "Deny", "The undo is never run, and the earlier effect stands."})
		case choice == intent.Deny:
			options = append(options, option{choice, "Deny", "It fails with no effect. The agent is given your note, and told to stop."})
		case choice == intent.Happened:
			options = append(options, option{choice, "It happened", "It counts as succeeded, for good, and is not sent again."})
		case choice == intent.NotHappened:
			options = append(options,
				option{choice, "It did not happen", "It fails, for good. The agent is given your note, and may ask for it again under a new id."},
				option{tryAgain, "Send it again", "You state that it did not happen and no longer can. Semel makes one more attempt, unless it is canceled or has expired. If you are wrong, it takes effect twice."})
		case choice == intent.Acknowledge:
			options = append(options, option{choice, "Acknowledge", acknowledging(page)})
		}
	}
	return options
}

func acknowledging(page casePage) string {
	switch page.Kind {
	case intent.CaseCorrection:
		return "You state that you have corrected the effect at the provider, or accept it. Semel sends nothing for it."
	case intent.CaseLoop:
		return "The count of refusals starts again, so the agent may make this call once more."
	case intent.CaseStalledPlan:
		if page.Plan != nil && stuckOnUndo(page.Plan) {
			return "You state that you have corrected this step at the provider. Its undo is not run, and the plan goes on undoing the steps before it."
		}
		return "The plan ends as failed. Its finished steps stand, and the rest never run."
	}
	return "The case closes, and nothing else changes. Correct any extra effect at the provider first."
}

func stuckOnUndo(plan *intent.PlanView) bool {
	return slices.ContainsFunc(plan.Steps, func(s intent.StepView) bool {
		return s.Undo != nil && !s.Acknowledged && (s.Undo.State == intent.Failed || s.Undo.State == intent.Dead)
	})
}
