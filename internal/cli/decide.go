package cli

import (
	"context"
	"time"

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
		if len(ids) > 1 && decision.Args != nil {
			return usagef("--args changes one intent, so it goes with one case, not %d", len(ids))
		}
		decision.Note = *note
		return s.each(ids, func(id string) error {
			c, err := s.api.Decide(ctx, id, *decision)
			return s.show(c, err, func() { s.printDecided(ctx, c) })
		})
	})
}

// printDecided also says so if the intent is still held, which a person who has just approved it would not expect.
func (s *session) printDecided(ctx context.Context, c *intent.Case) {
	s.out.Linef("%s %s %s", c.ID, c.Subject, caseStatus(c))
	if needed := stillNeeded(c); needed != "" {
		s.log.Linef("%s is still held. It needs %s.", c.Subject, needed)
	}
	if c.RetryObstacle != nil {
		s.log.Linef("For %s, %s.", c.Subject, c.RetryObstacle.Message)
	}
	if c.Closed == nil || !c.Closed.Amended {
		return
	}
	v, err := s.api.Intent(ctx, c.Subject, time.Time{})
	if err != nil { // The decision stands, so this must not fail the command.
		s.log.Linef("It may need further approvals. To see: %s", command("intent show", c.Subject, ""))
	} else if v.Case != nil {
		s.log.Linef("With the new arguments, %s waits for %s.", v.ID, waitingFor(v.Case))
	}
}

func (a *app) caseApprove() *cobra.Command {
	decision := &intent.Decision{Decision: intent.Approve}
	cmd := a.decide("approve", "Let held intents or undos go ahead, once enough people have", decision)
	parsedFlag(cmd, &decision.Args, "args", "with one case: new values for arguments that approval.amend names, as `JSON` or @FILE", jsonValue)
	return cmd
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
