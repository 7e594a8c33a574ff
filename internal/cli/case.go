package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) cases() *cobra.Command {
	return noun("case", "Read and decide what needs a person", a.caseList(), a.caseShow(),
		a.caseApprove(),
		a.decide("deny", "Refuse held intents or undos", &intent.Decision{Decision: intent.Deny}),
		a.caseResolve(),
		a.decide("acknowledge", "Take over a correction, a stalled plan, a loop or a contradiction", &intent.Decision{Decision: intent.Acknowledge}))
}

func (a *app) caseList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List open cases", Args: cobra.NoArgs}
	l := listFlags(cmd)
	kind := choiceFlag(cmd, "kind", "", "only this `kind`", []intent.CaseKind{
		intent.CaseApproval, intent.CaseUnknownOutcome, intent.CaseCorrection, intent.CaseStalledPlan,
		intent.CaseLoop, intent.CaseContradiction, intent.CaseDeadLetters, intent.CaseToolStopped, intent.CaseLedgerStopped,
	})
	role := textFlag(cmd, "role", "only those for this `role`")
	tool := a.toolFlag(cmd, "only this `tool`")
	subject := textFlag(cmd, "subject", "only those about this intent or plan, by `id`")
	overdue := cmd.Flags().Bool("overdue", false, "only those past their deadline")
	closed := cmd.Flags().Bool("closed", false, "list closed cases")
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		l.filter.Equal = map[string]string{
			"kind": string(*kind), "role": *role, "tool": *tool, "subject": *subject,
			"overdue": when(*overdue, "true"), "closed": when(*closed, "true"),
		}
		page, err := s.api.Cases(ctx, l.filter)
		if err != nil {
			return err
		}
		printList(s, l, page, "No case matches.", []string{"ID", "KIND", "ROLE", "SUBJECT", "STATUS", "SUMMARY"}, func(c *intent.Case) []any {
			return []any{c.ID, c.Kind, c.Role, c.Subject, caseStatus(c), terminal.Cut(c.Summary, maxCell)}
		})
		return nil
	})
}

func caseStatus(c *intent.Case) terminal.Styled {
	if c.Closed == nil {
		status := due(&c.CaseRef)
		status.Text = join(", ", view.Tally(c), status.Text)
		return status
	}
	how := cmp.Or(string(c.Closed.Decision), "closed") + when(c.Closed.Retry, " with a retry") + when(c.Closed.Amended, " with changed arguments")
	return terminal.Plain.Of(how + " by " + cmp.Or(c.Closed.By, "itself"))
}

// stillNeeded says who must yet approve an open case that needs several people. It is empty for any other case.
func stillNeeded(c *intent.Case) string {
	if c.Closed != nil || c.Approvers < 2 {
		return ""
	}
	others := when(len(c.ApprovedBy) > 0, ", other than "+strings.Join(c.ApprovedBy, " and "))
	return fmt.Sprintf("%s from the role %s%s", terminal.Count(c.Approvers-len(c.ApprovedBy), "approval"), c.Role, others)
}

func (a *app) caseShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show [ID...]", Short: "Show what was asked for, what is known, and the command for each choice", ValidArgsFunction: a.completeCases}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		ids, err := a.readIDs(ctx, args)
		if err != nil {
			return err
		}
		return s.each(ids, func(id string) error {
			c, err := s.api.Case(ctx, id)
			switch {
			case err != nil:
				return err
			case s.json:
				s.out.JSON(c)
				return nil
			case id != ids[0]:
				s.out.Linef("")
			}
			return s.printCase(ctx, c)
		})
	})
}

func (s *session) printCase(ctx context.Context, c *intent.Case) error {
	s.out.Linef("%s  %s, %s\n%s", terminal.Bold.Of(c.ID), c.Kind, caseStatus(c), c.Summary)
	t := &terminal.Table{Indent: 2}
	t.Field("About", c.Subject)
	t.Field("For the role", c.Role+when(c.EscalateTo != "", ", and once overdue also "+c.EscalateTo))
	t.Field("Approvals", when(c.Closed != nil, view.Tally(c)))
	t.Field("Still needed", stillNeeded(c))
	for _, o := range c.Overruns {
		t.Field("Budget", fmt.Sprintf("%s has %s left, so %s would go over by %s", o.Budget, o.Left, o.Amount, o.Over))
	}
	if c.RetryObstacle != nil {
		t.Field("With a retry", c.RetryObstacle.Message)
	}
	t.Field("Opened", stamp(c.OpenedAt))
	t.Field("Due", stamp(c.DueAt))
	if c.Closed != nil {
		t.Field("Closed", stamp(c.Closed.At)+": "+c.Closed.Note)
	}
	s.out.Table(t)
	if err := s.printSubject(ctx, c); err != nil {
		return err
	}
	if c.Closed == nil {
		s.printChoices(c)
	}
	return nil
}

func (s *session) printSubject(ctx context.Context, c *intent.Case) error {
	switch c.Kind {
	case intent.CaseDeadLetters, intent.CaseToolStopped, intent.CaseLedgerStopped:
		return nil
	case intent.CaseStalledPlan:
		plan, err := s.api.Plan(ctx, c.Subject, time.Time{})
		if err == nil {
			s.heading("The plan")
			plan.Case = nil // it is the one being shown
			s.printPlan(plan)
		}
		return err
	}
	e, err := s.api.Explain(ctx, c.Subject)
	if concernsOne(err) { // its subject is no intent, or has been pruned
		return nil
	} else if err != nil {
		return err
	}
	if len(e.Intent.Amended) > 0 {
		s.heading("What is asked for, since a person changed it")
	} else {
		s.heading("What the agent asked for")
	}
	t := &terminal.Table{Indent: 2}
	addRequest(t, &e.Intent)
	s.out.Table(t)
	s.heading("What is known")
	s.out.Linef("  %s", view.Meaning(&e.Intent))
	if len(e.Attempts) > 0 {
		s.printAttempts(e)
		s.printEvidence(e)
	}
	return nil
}

func (s *session) printChoices(c *intent.Case) {
	offer := func(meaning, line string) { s.out.Linef("  %s:\n    %s", meaning, line) }
	if len(c.Choices) > 0 || c.Kind == intent.CaseDeadLetters || c.Kind == intent.CaseToolStopped {
		s.heading("Choices")
	}
	for _, choice := range c.Choices {
		switch choice {
		case intent.Approve:
			offer(cmp.Or(when(c.Approvers > 1, "Add your approval"), "Let it go ahead"), command("case approve", c.ID, "--note WHY"))
			if len(c.Amend) > 0 {
				offer("Approve it with another "+strings.Join(c.Amend, " or ")+"; earlier approvals then lapse", command("case approve", c.ID, "--args JSON --note WHY"))
			}
		case intent.Deny:
			offer("Refuse it", command("case deny", c.ID, "--note WHY"))
		case intent.Happened:
			offer("It happened (--reference and --result tell the agent more)", command("case resolve", c.ID, "--happened --note HOW_YOU_KNOW"))
		case intent.NotHappened:
			offer("It did not happen, and no longer can; try once more", command("case resolve", c.ID, "--not-happened --retry --note HOW_YOU_KNOW"))
			offer("It did not happen, and no longer can; let it fail", command("case resolve", c.ID, "--not-happened --note HOW_YOU_KNOW"))
		case intent.Acknowledge:
			offer("Take it over, leaving what stands as it is", command("case acknowledge", c.ID, "--note WHAT_YOU_DID"))
		}
	}
	if c.Kind == intent.CaseToolStopped {
		offer("Let its intents go on, or probe its provider now", command("tool resume", c.Subject, "--note WHY"))
	}
	if c.Kind == intent.CaseDeadLetters {
		line := func(verb, flags string) string {
			return fmt.Sprintf("semel dead %s --tool %s %s", verb, shellWord(c.Subject), flags)
		}
		offer("See what a replay would do", line("replay", "--dry-run"))
		offer("Try them again", line("replay", "--note WHY"))
		offer("Give them up", line("discard", "--note WHY"))
	}
}
