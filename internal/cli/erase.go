package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
)

func (a *app) erase() *cobra.Command {
	const short = "Remove the arguments, results and notes of the finished intents about a value"
	cmd := &cobra.Command{
		Use: "erase VALUE", Short: short, Args: cobra.ExactArgs(1),
		Long: short + ".\nThey go from every table and stream, for good. Ids, states and who approved stay. It needs the role admin.\n" +
			"It exits with 5 if something was left. Ctrl-C stops it, and running it again does the rest.",
	}
	confirm := addConfirmFlags(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error { return confirm.check(a.stdin) }
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		request := intent.Erase{About: args[0], Note: *confirm.note, DryRun: *confirm.dryRun}
		if !*confirm.dryRun && !*confirm.yes {
			if err := s.confirmErasure(ctx, request); err != nil {
				return err
			}
		}
		report, err := s.eraseAll(ctx, request)
		if err != nil && len(report.Erased)+report.Copies > 0 && !*confirm.dryRun {
			s.log.Linef("It was stopped part of the way. Run the command again for the rest.")
		}
		if err := s.show(report, err, func() { s.printErasure(report) }); err != nil || len(report.Left) == 0 {
			return err
		}
		return exitWaiting
	})
}

func (s *session) confirmErasure(ctx context.Context, request intent.Erase) error {
	request.DryRun = true
	preview, err := s.eraseAll(ctx, request)
	if err != nil {
		return err
	}
	if !s.log.Confirm(ctx, s.stdin, fmt.Sprintf("Erase %d intents and plans, and all their copies, for good?", len(preview.Erased))) {
		return errNotConfirmed
	}
	return nil
}

func (s *session) eraseAll(ctx context.Context, request intent.Erase) (intent.Erasure, error) {
	return request.Whole(func(request intent.Erase) (intent.Erasure, error) { return s.api.Erase(ctx, request) })
}

func (s *session) printErasure(report intent.Erasure) {
	erased, summary := "erased", "Erased %d intents and plans, and %d other rows and messages. Left: %d."
	if report.DryRun {
		erased, summary = "would be erased", "Dry run: it would erase %d intents and plans, and at least %d other rows and messages. Left: %d. Nothing was changed."
	}
	for _, id := range report.Erased {
		s.out.Linef("%s: %s", id, erased)
	}
	for _, left := range report.Left {
		s.out.Linef("%s: left, because %s", left.What, left.Why)
	}
	s.log.Linef(summary, len(report.Erased), report.Copies, len(report.Left))
}
