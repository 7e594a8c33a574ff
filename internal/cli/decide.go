package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
)

// decide makes a command that gives one decision on each of several cases.
func (a *app) decide(verb, short string, decision *intent.Decision) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " [ID...]", Short: short, ValidArgsFunction: a.completeCases,
		Long: short + ".\nWith no ids, they are read from standard input, one a line. A refusal does not stop the rest.",
	}
	note := noteFlag(cmd)
	_ = cmd.MarkFlagRequired("note")
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		ids, err := a.readIDs(ctx, args)
		if err != nil {
			return err
		}
		if len(ids) > 1 && decision.Reference != "" {
			return usagef("--reference names one effect, so it goes with one case, not %d", len(ids))
		}
		decision.Note = *note
		return s.each(ids, func(id string) error {
			c, err := s.api.Decide(ctx, id, *decision)
			return s.show(c, err, func() { s.out.Linef("%s %s %s", c.ID, c.Subject, caseStatus(c)) })
		})
	})
}

func (a *app) caseResolve() *cobra.Command {
	decision := &intent.Decision{}
	cmd := a.decide("resolve", "State whether intents in doubt took effect", decision)
	happened := cmd.Flags().Bool("happened", false, "the provider made the effect")
	notHappened := cmd.Flags().Bool("not-happened", false, "it made none, and no attempt can still land")
	parsedFlag(cmd, &decision.Result, "result", "with --happened: what the agent gets, as `JSON` or @FILE", jsonValue)
	parsedFlag(cmd, &decision.Reference, "reference", "with --happened: the provider's `name` for the effect", nonBlank)
	cmd.Flags().BoolVar(&decision.Retry, "retry", false, "with --not-happened: grant one more attempt")
	cmd.Flags().BoolVar(&decision.NewKey, "new-key", false, "with --retry: use a new idempotency key")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case *happened == *notHappened:
			return usagef("give either --happened or --not-happened")
		case *happened && decision.Retry:
			return usagef("--retry goes only with --not-happened")
		case decision.NewKey && !decision.Retry:
			return usagef("--new-key goes only with --not-happened --retry")
		case *notHappened && (decision.Result != nil || decision.Reference != ""):
			return usagef("--result and --reference go only with --happened")
		case *happened:
			decision.Decision = intent.Happened
		default:
			decision.Decision = intent.NotHappened
		}
		return nil
	}
	return cmd
}
