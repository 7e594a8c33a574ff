package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) plans() *cobra.Command {
	return noun("plan", "Read, resume and undo plans", a.planShow(), a.planResume(), a.planUndo())
}

func (a *app) planShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show what happened, what stands, and who is being waited for", Args: oneID}
	wait := waitFlag(cmd)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		return s.showPlan(ctx, cmd, args[0], *wait, "")
	})
}

func (a *app) planResume() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume ID", Short: "Replace a stalled plan's failed step; finished steps stand", Args: oneID,
		Example: `  semel plan resume order-1042 --replaces order-1042~notify --args '{"to": "a@example.com"}'`,
	}
	var resume intent.Resume
	parsedFlag(cmd, &resume.Replaces, "replaces", "the failed step's intent, by `id`, so that a repeated command changes nothing", nonBlank)
	parsedFlag(cmd, &resume.Args, "args", "the corrected arguments, as `JSON` or @FILE (default: the same)", jsonValue)
	_ = cmd.MarkFlagRequired("replaces")
	tool, note, wait := a.toolFlag(cmd, "another `tool` for the step"), noteFlag(cmd), waitFlag(cmd)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		resume.Tool, resume.Note = *tool, *note
		if _, err := s.api.ResumePlan(ctx, args[0], resume); err != nil {
			return err
		}
		return s.showPlan(ctx, cmd, args[0], *wait, "")
	})
}

func (a *app) planUndo() *cobra.Command {
	cmd := &cobra.Command{Use: "undo ID", Short: "Stop a plan and take back its finished steps, last first", Args: oneID}
	note, wait := noteFlag(cmd), waitFlag(cmd)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		if _, err := s.api.UndoPlan(ctx, args[0], *note); err != nil {
			return err
		}
		return s.showPlan(ctx, cmd, args[0], *wait, intent.PlanUndone)
	})
}

// showPlan prints a plan, and gives the command's exit code. A plan that is in the wanted state, if one is given, exits with 0.
func (s *session) showPlan(ctx context.Context, cmd *cobra.Command, id string, wait time.Duration, wanted intent.PlanState) error {
	view, err := s.api.Plan(ctx, id, time.Now().Add(wait))
	if err != nil {
		return err
	}
	s.printPlan(view)
	if view.State == wanted {
		return nil
	}
	return outcome(cmd, planExit(view))
}

func (s *session) printPlan(v *intent.PlanView) {
	if s.json {
		s.out.JSON(v)
		return
	}
	s.out.Linef("%s  %s%s\n", terminal.Bold.Of(v.ID), styleState(v.State), when(v.SeenBefore, ", seen before")+when(v.Pruned, ", pruned"))
	steps := &terminal.Table{Indent: 2, Header: []string{"STEP", "TOOL", "STATE", "EFFECT", "DETAIL"}}
	var standing, doubtful []string
	for _, step := range v.Steps {
		if step.Intent == nil {
			steps.Row(step.Name, step.Tool, terminal.Dim.Of("not started"), "none")
			continue
		}
		steps.Row(step.Name, step.Intent.Tool, styleState(step.Intent.State), effectOf(step), mainDetail(step.Intent))
		if step.Undo != nil {
			steps.Row("  its undo", step.Undo.Tool, styleState(step.Undo.State), "", mainDetail(step.Undo))
		}
		standing = append(standing, when(step.Stands, step.Name))
		doubtful = append(doubtful, when(inDoubt(step.Intent), step.Name), when(inDoubt(step.Undo), "the undo of "+step.Name))
	}
	s.out.Table(steps)
	s.out.Linef("")
	t := &terminal.Table{Indent: 2}
	t.Field("Agent", v.Agent)
	t.Field("Its reason", v.Reason)
	t.Field("Run", v.Run)
	t.Field("What stands", when(!v.Pruned, cmp.Or(join(", ", standing...), "nothing that is known")))
	t.Field("In doubt", join(", ", doubtful...))
	t.Field("Error", failure(v.Error))
	t.Field("Waits for", waitingFor(v.Case))
	if v.Case != nil {
		t.Field("To decide", command("case show", v.Case.ID, ""))
	}
	addPlanMoves(t, v)
	t.Field("Agent is told", v.Advice)
	s.out.Table(t)
}

func effectOf(step intent.StepView) string {
	switch state := step.Intent.State; {
	case step.Acknowledged:
		return "stands; a person took it over"
	case step.Stands:
		return "stands"
	case step.Intent.Undone, step.Undo != nil && step.Undo.State == intent.Succeeded:
		return "undone"
	case inDoubt(step.Intent):
		return "in doubt"
	case state == intent.Running, state == intent.Pending:
		return "under way"
	case state == intent.Duplicate:
		return "its twin's"
	}
	return "none"
}

// addPlanMoves gives the commands that move a stalled plan.
func addPlanMoves(t *terminal.Table, v *intent.PlanView) {
	if v.State != intent.PlanStalled {
		return
	}
	undoing := slices.ContainsFunc(v.Steps, func(step intent.StepView) bool { return step.Undo != nil })
	for _, step := range v.Steps {
		it := cmp.Or(step.Undo, step.Intent)
		switch {
		case it == nil:
			continue
		case it.Error != nil:
			t.Field("Stalled by", it.ID+", "+failure(it.Error))
		case it.SameAs != "" && (it.Next == intent.Replan || it.Next == intent.Stop):
			t.Field("Stalled by", it.ID+", same as "+it.SameAs+", which did not do what it asks for")
		default:
			continue
		}
		if it.State == intent.Dead {
			t.Field("To replay", command("dead replay", it.ID, "--note WHY"))
		} else if !undoing {
			t.Field("To resume", command("plan resume", v.ID, fmt.Sprintf("--replaces %s --args JSON", shellWord(it.ID))))
		}
	}
	t.Field("To undo", when(!undoing, command("plan undo", v.ID, "")))
}
