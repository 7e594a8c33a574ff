package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
)

// These are the buttons for not_happened with a retry, and for an approval with new arguments.
const (
	tryAgain       intent.Choice = "retry"
	approveAmended intent.Choice = "amend"
)

// An option is one button on a case, and what pressing it will do.
type option struct {
	Value         intent.Choice
	Label, Effect string
}

func question(c *intent.Case) string {
	switch c.Kind {
	case intent.CaseApproval:
		if len(c.Overruns) > 0 {
			return fmt.Sprintf("Let this call to %s go past its budget?", c.Tool)
		}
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
	s := page.Story
	for _, choice := range page.Choices {
		switch {
		case choice == intent.Acknowledge:
			options = append(options, option{choice, "Acknowledge", acknowledging(page)})
		case s == nil:
		case choice == intent.Approve:
			options = append(options, approving(page)...)
		case choice == intent.Deny && s.Original != nil:
			options = append(options, option{choice, "Deny", together("The undo is never run, and the earlier effect stands. The agent can read your note.", s.OnFailure())})
		case choice == intent.Deny:
			options = append(options, option{choice, "Deny", together("This call is never made. The agent will read your note, and is told to stop.", s.OnFailure())})
		case choice == intent.Happened:
			options = append(options, option{choice, "It happened", together("It counts as succeeded, for good, and is not sent again.", s.OnSuccess())})
		case choice == intent.NotHappened:
			options = append(options, notHappened(s, page.RetryObstacle)...)
		}
	}
	return options
}

// approving offers no second vote, but an approver may still think again and change the arguments.
func approving(page casePage) (options []option) {
	s := page.Story
	if !page.Voted {
		lead := "Semel makes this call, with exactly these arguments, unless it needs a further approval or a budget refuses it."
		if len(page.Overruns) > 0 {
			lead = "Semel makes this one call past the budget, with exactly these arguments, unless it needs a further approval. What it spends still counts."
		}
		if page.StillNeeded() > 1 {
			lead = fmt.Sprintf("Each person counts once, and %d must approve. Nothing is sent until then.", page.Approvers)
		}
		options = append(options, option{intent.Approve, "Approve", together(lead,
			when(s.Intent.RepeatOf != "", "It is a further effect, on top of any that the earlier intent has."),
			when(len(s.Delays()) > 0, "The call waits for as long as its tool or its agent is stopped."), when(page.StillNeeded() == 1, s.OnSuccess()))})
	}
	if len(page.Amend) > 0 {
		options = append(options, option{approveAmended, "Approve with these changes", "The new arguments meet the tool's rule and its budgets again, and are sent if nobody else must approve them. " +
			"Earlier approvals lapse, and the agent is told what you changed."})
	}
	return options
}

func notHappened(s *story, obstacle *intent.Obstacle) []option {
	accepted := when(s.Intent.State == intent.Pending, "The provider has accepted it, so first make sure that it has dropped the request.")
	then := "The agent will read your note, and may ask for it again under a new id. So if you are wrong, it can take effect twice."
	if s.Original != nil {
		then = together("The earlier effect stands.", when(s.OnFailure() == "", "A case opens to have it corrected."))
	}
	options := []option{{intent.NotHappened, "It did not happen", together(accepted, "It fails, for good.", then, s.OnFailure())}}
	retry := "You state that it did not happen and no longer can, and Semel makes one more attempt."
	switch {
	case obstacle != nil && obstacle.Final:
		return options
	case obstacle != nil:
		retry = "You state that it did not happen and no longer can, and ask for one more attempt. But " + obstacle.Message + "."
	}
	return append(options, option{tryAgain, "Send it again", together(accepted, retry, "If you are wrong, it takes effect twice.")})
}

func when(holds bool, sentence string) string {
	if holds {
		return sentence
	}
	return ""
}

func together(sentences ...string) string {
	return strings.Join(strings.Fields(strings.Join(sentences, " ")), " ")
}

func acknowledging(page casePage) string {
	switch page.Kind {
	case intent.CaseCorrection:
		return together("You state that you have corrected the effect at the provider, or accept it. Semel sends nothing for it.",
			when(page.Plan != nil && page.Plan.State == intent.PlanUndoing, "Its plan then undoes the steps before it."),
			when(page.Story != nil && page.Story.PlanWithheld, withheldPlan))
	case intent.CaseLoop:
		return "The count of refusals starts again, so the agent may make this call again."
	case intent.CaseStalledPlan:
		if page.Plan == nil { // It has a tool that the visitor may not read.
			return "You may not read this plan, so go by why the case opened. If a step has stalled it, it ends as failed, and its finished steps stand. " +
				"If an undo has, you state that you have corrected that step at the provider, and the plan goes on undoing the steps before it."
		}
		if stuckOnUndo(page.Plan) {
			return "You state that you have corrected this step at the provider. Its undo is not run, and the plan goes on undoing the steps before it."
		}
		return "The plan ends as failed. Its finished steps stand, and the rest never run."
	}
	return "The case closes, and nothing else changes. Correct any extra effect at the provider first."
}

func stuckOnUndo(plan *intent.PlanView) bool {
	return plan.State == intent.PlanStalled && slices.ContainsFunc(plan.Steps, func(s intent.StepView) bool {
		return s.Undo != nil && !s.Acknowledged && (s.Undo.State == intent.Failed || s.Undo.State == intent.Dead)
	})
}
