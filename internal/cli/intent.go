package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) intents() *cobra.Command {
	return noun("intent", "Read, explain, cancel, undo and recover intents",
		a.intentList(), a.intentShow(), a.intentExplain(), a.intentCancel(), a.intentUndo(),
		a.bulk(intent.Recover, "Look up intents in doubt now, and give them a fresh budget of attempts"))
}

func (a *app) intentList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List intents", Args: cobra.NoArgs}
	l := listFlags(cmd)
	exportFlag(cmd, l)
	state := choiceFlag(cmd, "state", "", "only this `state`", intent.States())
	tool := a.toolFlag(cmd, "only this `tool`")
	agent := textFlag(cmd, "agent", "only this `agent`")
	run := textFlag(cmd, "run", "only this `run`")
	reference := textFlag(cmd, "reference", "only the one that the provider knows by this `name`")
	about := aboutFlag(cmd)
	periodFlags(cmd, &l.filter.Since, &l.filter.Until)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		l.filter.Equal = map[string]string{"state": string(*state), "tool": *tool, "agent": *agent, "run": *run, "reference": *reference, "about": *about}
		if l.format != "" {
			return export(s, l, s.api.IntentPages(ctx, l.filter), intentColumns)
		}
		page, err := s.api.Intents(ctx, l.filter)
		if err != nil {
			return err
		}
		printList(s, l, page, "No intent matches.", []string{"ID", "STATE", "TOOL", "AGENT", "ATTEMPTS", "CREATED", "DETAIL"}, func(v *intent.View) []any {
			return []any{v.ID, styleState(v.State), v.Tool, v.Agent, v.Attempts, relative(v.CreatedAt), mainDetail(v)}
		})
		return nil
	})
}

func (a *app) intentShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show an intent; with --wait, the exit code is its outcome", Args: oneID}
	wait := waitFlag(cmd)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		view, err := s.awaitIntent(ctx, args[0], time.Now().Add(*wait))
		if err != nil {
			return err
		}
		s.printIntent(view)
		if view.State == intent.Ready && !s.json {
			// The view does not say why it has not started.
			e, err := s.api.Explain(ctx, view.ID)
			if err == nil {
				err = s.printWaiting(ctx, e)
			}
			if err != nil {
				return err
			}
		}
		return outcome(cmd, intentExit(view))
	})
}

func (a *app) intentUndo() *cobra.Command {
	cmd := &cobra.Command{Use: "undo ID", Short: "Take back a succeeded intent's effect, once", Args: oneID}
	note, wait := noteFlag(cmd), waitFlag(cmd)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		view, err := s.api.Undo(ctx, args[0], *note)
		if err == nil && *wait > 0 {
			view, err = s.awaitIntent(ctx, view.ID, time.Now().Add(*wait))
		}
		if err != nil {
			return err
		}
		s.printIntent(view)
		if view.ID == args[0] { // there is no undo to show, and the original's success is not the undo's
			s.log.Linef("No undo has run, so its effect stands.")
			return outcome(cmd, exitWaiting)
		}
		return outcome(cmd, intentExit(view))
	})
}

func oneID(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("give exactly one argument, not %d", len(args))
	}
	return nil
}

// outcome is the exit code of a command that reports how things went only when it was told to wait.
func outcome(cmd *cobra.Command, code exitCode) error {
	if cmd.Flags().Changed("wait") {
		return code
	}
	return nil
}

// awaitIntent also waits for a duplicate's twin, whose outcome is the duplicate's.
func (s *session) awaitIntent(ctx context.Context, id string, deadline time.Time) (*intent.View, error) {
	view, err := s.api.Intent(ctx, id, deadline)
	if err != nil || view.SameAs == "" || view.Next != intent.Wait || !time.Now().Before(deadline) {
		return view, err
	}
	if _, err := s.api.Intent(ctx, view.SameAs, deadline); err != nil && !concernsOne(err) { // it may be another agent's
		return nil, err
	}
	return s.api.Intent(ctx, id, time.Time{})
}

func (s *session) printIntent(v *intent.View) {
	if s.json {
		s.out.JSON(v)
		return
	}
	s.headline(v)
	t := &terminal.Table{Indent: 2}
	addRequest(t, v)
	t.Field("Attempts", strconv.Itoa(v.Attempts))
	addOutcome(t, v)
	t.Field("Created", stamp(v.CreatedAt))
	t.Field("Updated", stamp(v.UpdatedAt))
	t.Field("Waits for", waitingFor(v.Case))
	t.Field("Agent is told", v.Advice)
	s.out.Table(t)
}

func (s *session) headline(v *intent.View) {
	s.out.Linef("%s  %s%s", terminal.Bold.Of(v.ID), styleState(v.State),
		when(v.SeenBefore, ", seen before")+when(len(v.Amended) > 0, ", amended")+when(v.Canceled && !v.State.Final(), ", canceled")+when(v.Undone, ", later undone")+when(v.Contradicted, ", contradicted by later evidence")+when(v.Pruned, ", pruned"))
}

func addRequest(t *terminal.Table, v *intent.View) {
	t.Field("Agent", v.Agent)
	t.Field("Tool", v.Tool)
	t.Field("Arguments", compact(v.Args))
	t.Field("A person changed", strings.Join(v.Amended, ", "))
	t.Field("About", strings.Join(v.About, ", "))
	t.Field("Its reason", v.Reason)
	t.Field("Run", v.Run)
	t.Field("Repeat of", v.RepeatOf)
	t.Field("Not before", stamp(v.NotBefore))
	t.Field("Expires", stamp(v.ExpiresAt))
}

func addOutcome(t *terminal.Table, v *intent.View) {
	t.Field("Same as", v.SameAs)
	t.Field("Differs in", when(v.SameAs != "", strings.Join(v.Differs, ", ")))
	t.Field("Result", compact(v.Result)+when(v.Erased, "(erased)")+when(v.ResultTruncated && !v.Erased, " (cut at 1 MiB)"))
	t.Field("Reference", v.Reference)
	t.Field("Error", failure(v.Error))
}
