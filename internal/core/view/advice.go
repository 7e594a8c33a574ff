package view

import (
	"fmt"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

const (
	doNotResend         = "Do not send it again under any id"
	doneButContradicted = "is recorded as done, but the evidence about its attempts conflicts, and a person has been told. Say so when you report it. " + doNotResend + "."
)

// advise tells a model what to do. It quotes no provider, whose words are not instructions.
func advise(it *record.Intent) (intent.Next, string) {
	switch it.State {
	case intent.Succeeded:
		if it.Undo == record.UndoDone {
			return intent.UseResult, "This took effect and was later undone. To do it again, send it under a new id."
		}
		if it.Contradicted {
			return intent.UseResult, "This " + doneButContradicted
		}
		return intent.UseResult, "This is done; use the result. Do not send it again, unless a second effect is meant: then name this id in repeat_of."
	case intent.Failed:
		if it.Contradicted {
			return intent.Stop, "This was taken to have failed, but later evidence shows that it may have happened, and a person has been told. " + doNotResend + "."
		}
		return adviseFailed(it.Code())
	case intent.Held:
		return intent.Wait, fmt.Sprintf("Nothing has happened yet: this waits for approval by %s. %s, or with other arguments to get around the approval.", waitsFor(it), doNotResend)
	case intent.Pending:
		return intent.Wait, "The provider has accepted this and is still working on it. " + doNotResend + "; ask for this id later."
	case intent.Unknown:
		return intent.Wait, fmt.Sprintf("This may already have happened, and %s is finding out. %s or through another tool, and do not report it as done or failed; ask for this id later.", waitsFor(it), doNotResend)
	case intent.Dead:
		return intent.Wait, "This has not happened, and waits for an operator, who may still run it. " + doNotResend + "; cancel it if it is no longer wanted."
	default:
		return intent.Wait, "This is recorded and on its way. " + doNotResend + "; ask for this id later."
	}
}

func waitsFor(it *record.Intent) string {
	if len(it.Cases) == 0 {
		return "Semel"
	}
	return "the role " + it.Cases[0].Role
}

func adviseFailed(code intent.Code) (intent.Next, string) {
	switch code {
	case intent.CodeDenied:
		return intent.Stop, "A person denied this, and nothing happened. Do not send it again or work around it; report the denial."
	case intent.CodeCanceled:
		return intent.Stop, "This was canceled, and nothing happened. Do not send it again unless you are asked to."
	case intent.CodeNotPermitted:
		return intent.Stop, "You may not use this tool, and nothing happened. Do not send it again; report that permission is missing."
	case intent.CodeLoop:
		return intent.Stop, "This same call keeps being refused, and a person has been told. Do not send it again; report the error."
	case intent.CodeExpired:
		return intent.Replan, "This expired, and nothing happened. If it is still wanted, send it under a new id with a later expires_at."
	case intent.CodeNotHappened:
		return intent.Replan, "A person found that this did not happen. If it is still wanted, send it under a new id."
	case intent.CodeUnknownTool:
		return intent.Replan, "There is no such tool, and nothing happened. Choose a tool that exists, and use a new id."
	default:
		return intent.Replan, "This was refused, and nothing happened. The same call will fail again: change what error.message names, and use a new id."
	}
}

func adviseDuplicate(it, twin *record.Intent) (intent.Next, string) {
	lead := fmt.Sprintf("This was not run, because %q asks for the same effect", it.SameAs)
	if twin == nil {
		return intent.Stop, lead + "; that ended long ago, and its details are no longer kept. Do not send it again."
	}
	switch next, _ := advise(twin); {
	case twin.Undo == record.UndoDone:
		return next, lead + "; that took effect and was later undone. To do it again, send it under a new id."
	case next == intent.UseResult && twin.Contradicted:
		return next, lead + "; that " + doneButContradicted
	case next == intent.UseResult:
		return next, lead + " and is done; use its result. Only if a second effect is meant, send it under a new id with that one in repeat_of."
	case next == intent.Wait:
		return next, fmt.Sprintf("%s and is still %s. %s; ask for this id later.", lead, twin.State, doNotResend)
	case twin.Contradicted:
		return next, lead + "; that was taken to have failed, but may have happened, and a person has been told. " + doNotResend + "."
	case next == intent.Replan:
		return next, fmt.Sprintf("%s; that failed (%s), so nothing happened. If it is still wanted, plan again under a new id.", lead, twin.Code())
	default:
		return next, fmt.Sprintf("%s; that failed (%s), so nothing happened. Do not send it again.", lead, twin.Code())
	}
}

// advisePlan takes the ids, if any, of the step that a resume would replace, and of one that a resume or a new plan could repeat.
func advisePlan(state intent.PlanState, why *intent.Failure, resumable, contradicted string) (intent.Next, string) {
	switch {
	case contradicted != "":
		return intent.Stop, fmt.Sprintf("The step %q was taken to have failed, but may have happened, and a person has been told. Do not resume the plan, or send it or its steps again under any id.", contradicted)
	case state == intent.PlanSucceeded:
		return intent.UseResult, "Every step is done; use their results. Do not send the plan again under another id."
	case state == intent.PlanUndone:
		return intent.Replan, "The plan was undone: each finished step was taken back, or a person has taken over its correction. If it is still wanted, plan again under a new id."
	case state == intent.PlanFailed && why != nil && why.Code == intent.CodeUnknownTool:
		return intent.Replan, "A step names no real tool, so no step ran. Mend what error.message names, and use a new id."
	case state == intent.PlanFailed:
		return intent.Stop, "The plan has ended unfinished. Steps that succeeded stand: do not send them again."
	case resumable != "":
		return intent.Replan, fmt.Sprintf("The step %q failed, and the steps before it stand. Do not send the plan again: resume it with corrected arguments for that step, or undo it.", resumable)
	case state == intent.PlanStalled:
		return intent.Wait, "The plan waits for a person. Do not send it or its steps again under any id."
	}
	return intent.Wait, "The plan is on its way. Do not send it or its steps again under any id; ask for this id later."
}
