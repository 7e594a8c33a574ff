package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

const (
	doNotResend         = "Do not send it again under any id"
	overwritten         = "another call of the tool may have overwritten it since"
	doneButContradicted = "is recorded as done, but the evidence about its attempts conflicts, and a person has been told. Say so when you report it. " + doNotResend + "."
	doneButGone         = "was recorded as done, but later evidence shows that its effect does not stand, and a person has been told. Report that, and do not send it again unless you are asked to."
	onlyAccepted        = "was accepted by the provider, which has not said how it ended. Report it as accepted, and no more. " + doNotResend + "."
)

// advise tells a model what to do. It quotes no provider, whose words are not instructions.
func advise(it *record.Intent) (intent.Next, string) {
	switch it.State {
	case intent.Succeeded:
		if it.EffectIsGone {
			return intent.Stop, "This " + doneButGone
		}
		if it.Undo == record.UndoDone {
			return intent.UseResult, "This took effect and was later undone. To do it again, send it under a new id."
		}
		if it.Undo == record.UndoAcknowledged {
			return intent.UseResult, "This took effect, but a person has since taken over its correction, so it may no longer stand. Say so when you report it."
		}
		if it.IsWithdrawn() {
			return intent.UseResult, "This took effect, but somebody has asked for it to be undone. Do not build on it, and say so when you report it."
		}
		if it.Contradicted {
			return intent.UseResult, "This " + doneButContradicted
		}
		if it.OnlyAccepted {
			return intent.UseResult, "This " + onlyAccepted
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
	case intent.Ready:
		return intent.Wait, "This is recorded, and has not happened yet. It waits for its turn, or for an operator if its tool or agent is stopped. " + doNotResend + "; ask for this id later."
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
	case intent.CodeOverBudget:
		return intent.Stop, "This does not fit a budget, and nothing happened. Do not send it again, in parts or through another tool; report the limit."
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

func adviseDuplicate(it, twin *record.Intent, differs []string) (intent.Next, string) {
	if it.Contradicted {
		return intent.Stop, fmt.Sprintf("This was taken for a duplicate of %q, but later evidence shows that it may have happened itself, and a person has been told. %s.", it.SameAs, doNotResend)
	}
	lead := fmt.Sprintf("This was not run, because %q asks for the same effect", it.SameAs)
	if twin == nil {
		return intent.Stop, lead + "; that ended long ago, and its details are no longer kept. Do not send it again."
	}
	switch next, _ := advise(twin); {
	case twin.Undo == record.UndoDone:
		return intent.Stop, lead + "; that took effect and was later undone, so this is not done. Send it under a new id only if you are asked to do it again."
	case twin.EffectIsGone:
		return intent.Stop, lead + "; that " + doneButGone
	case twin.State == intent.Succeeded && (twin.IsWithdrawn() || it.TwinWithdrawn):
		return intent.Stop, lead + "; that took effect, but somebody has since asked for it to be taken back, so do not count on it. Report that, and do not send this again unless you are asked to."
	case twin.State == intent.Succeeded && cannotBeCompared(differs):
		return intent.Stop, fmt.Sprintf("%s. That is done, but %s. Report that. "+
			"Only if a second effect is meant on top of that one, send it under a new id with %q in repeat_of.", lead, cannotTell, twin.ID)
	case twin.State == intent.Succeeded && len(differs) > 0:
		return intent.Stop, fmt.Sprintf("%s. That is done, but %s%s, so what you asked for was not done. Report that. "+
			"Only if a second effect is meant on top of that one, send it under a new id with %q in repeat_of.", lead, WhyNotServed(differs), compareValues(it, twin, differs), twin.ID)
	case next == intent.Wait && len(differs) > 0:
		return next, fmt.Sprintf("%s and is still %s. Even if it succeeds, %s. %s; ask for this id later.", lead, twin.State, WhyNotServed(differs), doNotResend)
	case next == intent.UseResult && it.TwinOverwritten && twin.Contradicted:
		return intent.Stop, lead + "; that " + doneButContradicted
	case next == intent.UseResult && it.TwinOverwritten: // It is no replan, which would say that nothing of it stands.
		return intent.Stop, fmt.Sprintf("%s. That was done, but %s, so do not report this as done. If it is meant to be done again, send it under a new id with %q in repeat_of.", lead, overwritten, twin.ID)
	case next == intent.UseResult && twin.Contradicted:
		return next, lead + "; that " + doneButContradicted
	case next == intent.UseResult && twin.OnlyAccepted:
		return next, lead + "; that " + onlyAccepted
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

// WhyStepNotServed says why a twin's success does not give a plan's step what it asks for.
func WhyStepNotServed(step *record.Intent) string {
	switch {
	case len(step.Differs) > 0:
		return WhyNotServed(step.Differs)
	case step.TwinWithdrawn:
		return "it was being undone by then"
	}
	return overwritten
}

// WhyNotServed says why a twin's success does not give a duplicate what it asks for, given the arguments that differ.
func WhyNotServed(differs []string) string {
	if cannotBeCompared(differs) {
		return cannotTell
	}
	quoted := make([]string, len(differs))
	for i, name := range differs {
		quoted[i] = strconv.Quote(name)
	}
	return "it has another value for " + Clip(strings.Join(quoted, ", "), 500)
}

// compareValues shows an agent both values of the first few arguments that differ. Another agent's values are never shown.
func compareValues(it, twin *record.Intent, differs []string) string {
	if it.Agent != twin.Agent || it.Erased != nil || twin.Erased != nil {
		return ""
	}
	var pairs []string
	for _, name := range differs[:min(len(differs), 3)] {
		pairs = append(pairs, fmt.Sprintf("%s there and %s here", showArg(twin.Args, name, 60), showArg(it.Args, name, 60)))
	}
	return " (" + strings.Join(pairs, "; ") + ")"
}

func advisePlan(progress record.Progress, find func(string) *record.Intent) (intent.Next, string) {
	p := progress.Plan
	if i := slices.IndexFunc(progress.Outcomes, effectIsGone); i >= 0 && (p.State == intent.PlanSucceeded || p.State == intent.PlanStalled) {
		return intent.Stop, fmt.Sprintf("The step %q %s", progress.Latest[i].ID, doneButGone)
	}
	at, resumable := compensate.Resumable(progress.Facts)
	if resumable || p.State == intent.PlanUndone {
		if why := whyNotAgain(progress, find); why != "" {
			return intent.Stop, why
		}
	}
	switch {
	case p.State == intent.PlanSucceeded:
		if i := slices.IndexFunc(progress.Outcomes, func(it *record.Intent) bool { return it != nil && it.IsWithdrawn() }); i >= 0 {
			return intent.Stop, fmt.Sprintf("Every step was done, but somebody has since asked for the effect of %q to be taken back, so do not count on it. Report that, and do not send the plan again.", progress.Latest[i].ID)
		}
		if i := slices.IndexFunc(progress.Outcomes, func(it *record.Intent) bool { return it != nil && it.OnlyAccepted }); i >= 0 {
			return intent.UseResult, fmt.Sprintf("Every step has run, but %q %s", progress.Latest[i].ID, onlyAccepted)
		}
		if i := slices.IndexFunc(progress.Latest, func(it *record.Intent) bool { return it != nil && it.Amendment != nil }); i >= 0 {
			return intent.UseResult, fmt.Sprintf("Every step is done, but not all as planned; see each step's `differs`. In %q: %sDo not send the plan again under another id.", progress.Latest[i].ID, mentionAmendment(progress.Latest[i]))
		}
		return intent.UseResult, "Every step is done; use their results. Do not send the plan again under another id."
	case p.State == intent.PlanUndone:
		return intent.Replan, "The plan was undone: each finished step was taken back. If it is still wanted, plan again under a new id."
	case p.State == intent.PlanFailed && p.Error != nil && p.Error.Code == intent.CodeUnknownTool:
		return intent.Replan, "A step names no real tool, so no step ran. Mend what error.message names, and use a new id."
	case p.State == intent.PlanFailed && p.Error != nil && p.Error.Code == intent.CodeBorrowed:
		return intent.Stop, "The plan's own steps were undone, but a step that was a duplicate borrowed its effect from another intent, which this plan may not take back. Report which steps stand, and do not send them again."
	case p.State == intent.PlanFailed:
		return intent.Stop, "The plan has ended unfinished. Steps that succeeded stand: do not send them again."
	case resumable:
		return intent.Replan, fmt.Sprintf("The step %q failed, and the steps before it stand. Do not send the plan again: resume it with corrected arguments for that step, or undo it.", progress.Latest[at].ID)
	case p.State == intent.PlanStalled:
		return intent.Wait, "The plan waits for a person. Do not send it or its steps again under any id."
	}
	return intent.Wait, "The plan has not ended. Do not send it or its steps again under any id; ask for this id later."
}

// whyNotAgain is the advice for a stalled or undone plan that its agent must neither resume nor plan again. It is empty if it may.
func whyNotAgain(progress record.Progress, find func(string) *record.Intent) string {
	const doNot = "Do not resume the plan, or send it or its steps again under any id"
	undone := progress.Plan.State == intent.PlanUndone
	for i, step := range progress.Latest {
		outcome, facts := progress.Outcomes[i], progress.Facts.Steps[i]
		switch {
		case outcome == nil:
			continue
		case undone && step.Undo == record.UndoAsked:
			return fmt.Sprintf("The plan was undone, but the undo of %q has failed since, so that effect stands, and a person has been told. %s; report it.", step.ID, doNot)
		case undone && facts.Acknowledged:
			return fmt.Sprintf("The plan was undone, but a person took over the correction of %q, so that effect may still stand. %s; report it.", outcome.ID, doNot)
		case !undone && facts.Outcome == compensate.Succeeded && outcome.IsWithdrawn():
			return fmt.Sprintf("Somebody has asked for the effect of the step %q to be taken back, so the later steps cannot count on it. %s; report it.", step.ID, doNot)
		case !undone && facts.Outcome != compensate.Failed:
			continue
		}
		if id := progress.ContradictedTry(i, find); id != "" {
			return fmt.Sprintf("The step %q was taken to have failed, but may have happened, and a person has been told. %s.", id, doNot)
		}
		switch next, _ := adviseFailed(outcome.Code()); {
		case outcome.State == intent.Succeeded && cannotBeCompared(step.Differs):
			return fmt.Sprintf("The step %q was not run, because %q had the same effect, but %s. %s; report it.", step.ID, outcome.ID, cannotTell, doNot)
		case outcome.State == intent.Succeeded && !step.IsServed():
			return fmt.Sprintf("The step %q was not run, because %q had the same effect, but %s. What the step asks for was not done. %s; report it.", step.ID, outcome.ID, WhyStepNotServed(step), doNot)
		case facts.TwinStands && !facts.Acknowledged:
			return fmt.Sprintf("The effect that the step %q borrowed from %q stands. %s; report it.", step.ID, outcome.ID, doNot)
		case undone && outcome.Code() == intent.CodeCanceled: // The plan's own undoing cancels its current step.
		case next == intent.Stop:
			return fmt.Sprintf("The step %q failed (%s), which other arguments must not be used to get round. %s; report it.", step.ID, outcome.Code(), doNot)
		}
	}
	return ""
}
