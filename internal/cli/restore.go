package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/core/wire"
)

func (a *app) restore() *cobra.Command {
	show := &cobra.Command{Use: "show", Short: "Say whether calls are stopped because the database may have lost commits", Args: cobra.NoArgs}
	accept := &cobra.Command{Use: "accept", Short: "Go on without the lost commits, and put all that is unfinished in doubt", Args: cobra.NoArgs}
	note := noteFlag(accept)
	_ = accept.MarkFlagRequired("note")
	return noun("restore", "See and end a stop that follows a restore or a failover",
		a.remote(asOperator, show, func(ctx context.Context, s *session, _ []string) error {
			status, err := s.api.Restore(ctx)
			return s.show(status, err, func() { s.printRestore(status) })
		}),
		a.remote(asOperator, accept, func(ctx context.Context, s *session, _ []string) error {
			status, err := s.api.AcceptRestore(ctx, *note)
			return s.show(status, err, func() { s.printRestore(status) })
		}))
}

const acceptCommand = "semel restore accept --note WHY"

func (s *session) printRestore(status *wire.Restore) {
	switch status.State {
	case wire.Stopped:
		s.out.Linef("Calls are stopped, because %s.", status.Why)
		s.out.Linef("If that cannot be mended, this goes on, and puts all that is unfinished in doubt:\n  %s", acceptCommand)
	case wire.Repairing:
		s.out.Linef("The database is being compared with the witness. Calls go on by themselves after that.")
	default:
		s.out.Linef("Calls are running.")
		if status.Unwitnessed > 0 {
			s.out.Linef("The witness lacks at least %d commits. Until it has caught up, a restore or failover needs an admin.", status.Unwitnessed)
		}
	}
	if last := status.LastRepair; last != nil {
		s.out.Linef("The last repair, at %s, %s.", stamp(last.At), view.DescribeRepair(last.Repair))
	}
}
