package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/engine/service"
)

// A story is an intent's explanation, with all else that bears on what a person should do about it.
type story struct {
	*intent.Explanation
	// Tool is nil if no executor offers it.
	Tool *service.Declared
	// Plan is that of a step, or of a step's undo. It is nil for any other intent.
	Plan *intent.PlanView
	// PlanWithheld says that it is in a plan which has a tool that the visitor may not read. Plan is then nil.
	PlanWithheld bool
	// Original is what an undo takes back. It is nil for any other intent.
	Original *intent.Explanation
	// AgentStop is nil unless the intent is unfinished, and its agent is stopped.
	AgentStop *intent.AgentStatus
	// ContradictedTry names an earlier try of an unfinished step, if that may have happened after all.
	ContradictedTry string
}

func (c *Console) storyOf(v *visit, id string) (s *story, err error) {
	ctx, s := v.Context(), &story{}
	s.Explanation, err = c.service.Explain(ctx, v.Actor, id)
	original, isUndo := intent.Undoes(id)
	if err == nil && isUndo {
		s.Original, err = c.service.Explain(ctx, v.Actor, original)
		if missing(err) { // It is of a tool that the visitor may not read.
			s.Original, err = &intent.Explanation{Intent: intent.View{ID: original}}, nil
		}
	}
	if top := intent.Root(id); err == nil && top != id && (!isUndo || top != original) {
		s.Plan, err = c.service.Plan(ctx, v.Actor, top, service.Wait{})
		if missing(err) {
			s.PlanWithheld, err = true, nil
		}
	}
	if err != nil {
		return nil, err
	}
	s.Tool, err = c.declared(v, s.Intent.Tool)
	if err != nil || s.Intent.State.Final() {
		return s, err
	}
	if inPlan(id) && !isUndo {
		s.ContradictedTry, err = c.service.ContradictedTry(ctx, v.Actor, &s.Intent)
		if err != nil {
			return nil, err
		}
	}
	agents, err := c.service.Agents(ctx, v.Actor)
	if at := slices.IndexFunc(agents, func(a *intent.AgentStatus) bool { return a.Stopped && a.Agent == s.Intent.Agent }); at >= 0 {
		s.AgentStop = agents[at]
	}
	return s, err
}

// declared is nil if no executor offers the tool.
func (c *Console) declared(v *visit, name string) (*service.Declared, error) {
	catalog, err := c.service.DeclaredTools(v.Context(), v.Actor)
	if at := slices.IndexFunc(catalog, func(t service.Declared) bool { return t.Name == name }); at >= 0 {
		return &catalog[at], err
	}
	return nil, err
}

// Standing says what the intent's state means for its effect.
func (s *story) Standing() string { return view.Meaning(&s.Intent) }

// Withdrawn says why an unsettled intent can have no more attempts, or is empty.
func (s *story) Withdrawn() string {
	switch v := s.Intent; {
	case v.State.Final():
	case v.Canceled:
		return "It has been canceled, so no more attempts will start."
	case !v.ExpiresAt.IsZero() && v.ExpiresAt.Before(time.Now()):
		return "It has expired, so no more attempts will start."
	}
	return ""
}

// A delay is something that holds back an intent's attempts. Path and Anchor lead to the page that can lift it.
type delay struct {
	Fact         fact
	Path, Anchor string
}

// Delays lists what would hold back an attempt that was due now.
func (s *story) Delays() (delays []delay) {
	if s.Intent.State.Final() || s.Intent.State == intent.Running || s.Withdrawn() != "" {
		return nil
	}
	if s.Tool != nil && s.Tool.Stopped != nil {
		stop := s.Tool.Stopped
		why := fact{Says: "Its tool's breaker is open, so its attempts wait until the provider works again."}
		if stop.PausedBy != "" {
			why = fact{fmt.Sprintf("Its tool is paused by %s, so nothing is sent until that is resumed.", stop.PausedBy), stop.Note}
		}
		delays = append(delays, delay{why, "/tools", "tool-" + packIDs(s.Intent.Tool)})
	}
	if stop := s.AgentStop; stop != nil {
		why := fact{fmt.Sprintf("Its agent is stopped by %s, so nothing is sent until that is resumed.", stop.StoppedBy), stop.Note}
		delays = append(delays, delay{why, "/agents", "agent-" + packIDs(stop.Agent)})
	}
	return delays
}

// Cancellation says who canceled the intent, when and why. It is nil if nobody has.
func (s *story) Cancellation() *fact {
	for _, h := range s.History {
		if record.NoteKind(h.Kind) == record.NoteCanceled {
			return &fact{fmt.Sprintf("%s canceled it at %s.", cmp.Or(h.By, "Its plan"), h.At.UTC().Format(clock)), h.Note}
		}
	}
	return nil
}

func imported(a intent.Attempt) bool { return a.Warrant == string(classifier.Imported) }

func forgotten(a intent.Attempt) bool { return a.Warrant == string(classifier.Forgotten) }

// Imported reports whether it began as another consumer's dead letter. Its first times are then those of the import.
func (s *story) Imported() bool { return slices.ContainsFunc(s.Attempts, imported) }

// Resumed reports whether it is a step that took a failed one's place.
func (s *story) Resumed() bool {
	return s.Plan != nil && s.Original == nil && !slices.ContainsFunc(s.Plan.Steps, func(step intent.StepView) bool {
		return intent.StepID(s.Plan.ID, step.Name, 1) == s.Intent.ID
	})
}

// UndoRequest says who wanted this undo, and why.
func (s *story) UndoRequest() *fact { return undoRequest(s.Original) }

// undoRequest is nil unless the intent's undo has been asked for.
func undoRequest(e *intent.Explanation) *fact {
	for _, h := range e.History {
		if record.NoteKind(h.Kind) == record.NoteUndoAsked {
			return &fact{cmp.Or(h.By, "Its plan") + " asked for this undo.", h.Note}
		}
	}
	return nil
}

const withheldPlan = "It is part of a plan that you may not read, whose other steps may then run or be undone."

// OnSuccess says what its plan does if the intent succeeds, or is empty.
func (s *story) OnSuccess() string {
	switch {
	case s.PlanWithheld:
		return withheldPlan
	case s.Plan == nil || s.Plan.State.Final():
		return ""
	case s.Original != nil:
		return "Its plan then undoes the steps before it."
	case s.Plan.State == intent.PlanUndoing:
		return "Its plan is being undone, so it is then undone too."
	}
	return "Its plan then goes on to any later steps."
}

// OnFailure says what else follows if the intent fails, or is empty.
func (s *story) OnFailure() string {
	switch {
	case s.PlanWithheld:
		return withheldPlan
	case s.Plan == nil || s.Plan.State.Final():
		return ""
	case s.Original != nil:
		return "Its plan then stalls, with a case."
	case s.Plan.State == intent.PlanUndoing || s.Plan.OnFailure == intent.Undo:
		return "Its plan then undoes its finished steps, which can have effects of their own."
	}
	return "Its plan then stalls, and the finished steps stand."
}
