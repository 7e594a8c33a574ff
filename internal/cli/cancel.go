package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
)

// intentCancel is a bulk command, except that one id alone needs neither a note nor an operator.
func (a *app) intentCancel() *cobra.Command {
	cmd := a.bulk(intent.Cancel, "Stop intents' attempts; an outcome in doubt is still sought")
	cmd.Long += "\nOne id with no filter is canceled at once, needs no note, and its agent may do that too."
	note := cmd.Flags().Lookup("note")
	note.Usage = "why; this `text` is kept on record (required, except with --dry-run or for one id)"
	checkMany, cancelMany := cmd.PreRunE, cmd.RunE
	cancelOne := a.connected(asOperator, func(ctx context.Context, s *session, ids []string) error {
		return s.cancelOne(ctx, ids[0], note.Value.String())
	})
	cmd.PreRunE = nil
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		selects := slices.ContainsFunc([]string{"tool", "agent", "code", "since", "until", "all", "limit", "dry-run"}, cmd.Flags().Changed)
		if len(ids) == 1 && ids[0] != "-" && !selects {
			return cancelOne(cmd, ids)
		}
		if err := checkMany(cmd, ids); err != nil {
			return err
		}
		return cancelMany(cmd, ids)
	}
	return cmd
}

func (s *session) cancelOne(ctx context.Context, id, note string) error {
	view, err := s.api.Cancel(ctx, id, note)
	if err != nil {
		return err
	}
	s.printIntent(view)
	switch view.State {
	case intent.Succeeded:
		s.log.Linef("semel: too late: it has taken effect. To take that back: %s", command("intent undo", view.ID, ""))
		return exitError
	case intent.Duplicate:
		s.log.Linef("semel: nothing was canceled: %s stands for this effect.", view.SameAs)
		return exitError
	case intent.Failed:
		if !inDoubt(view) {
			return nil
		}
	}
	s.log.Linef("No more attempts will start, but one that was made may have taken effect.")
	return intentExit(view)
}
