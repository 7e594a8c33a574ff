package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) intentExplain() *cobra.Command {
	cmd := &cobra.Command{Use: "explain ID", Short: "Say what was authorized, what the evidence is, and why each attempt was allowed", Args: oneID}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		e, err := s.api.Explain(ctx, args[0])
		switch {
		case err != nil:
			return err
		case s.json:
			s.out.JSON(e)
			return nil
		}
		s.headline(&e.Intent)
		s.out.Linef("%s", view.Meaning(&e.Intent))
		s.printAuthorization(e)
		s.heading("What is the evidence?")
		s.printEvidence(e)
		s.heading("Why was each attempt allowed?")
		s.printAttempts(e)
		if err := s.printWaiting(ctx, e); err != nil {
			return err
		}
		if len(e.History) > 0 {
			s.heading("History")
			for _, h := range e.History {
				s.out.Linef("  %s  %s", stamp(h.At), join(": ", h.By, h.What))
			}
		}
		return nil
	})
}

func (s *session) heading(text string) { s.out.Linef("\n%s", terminal.Bold.Of(text)) }

func (s *session) printAuthorization(e *intent.Explanation) {
	s.heading("What was authorized?")
	t := &terminal.Table{Indent: 2}
	addRequest(t, &e.Intent)
	t.Field("Asked at", stamp(e.Authorized.At))
	t.Field("Fingerprint", e.Authorized.Fingerprint)
	for _, approval := range e.Authorized.Approvals {
		validity := when(!approval.Until.IsZero(), ", valid until "+stamp(approval.Until))
		if view.IsOfEarlierArgs(e, approval) {
			validity = ", for arguments that have since been changed"
		}
		leave := when(approval.For == record.ForBudget, ", to go past a budget")
		t.Field("Approved", join(": ", fmt.Sprintf("by %s (%s) at %s%s%s", approval.By, approval.Role, stamp(approval.At), leave, validity), approval.Note))
	}
	s.out.Table(t)
}

func (s *session) printEvidence(e *intent.Explanation) {
	switch {
	case e.Intent.Pruned:
		s.out.Linef("  The details were pruned.")
	case len(e.Evidence) == 0:
		s.out.Linef("  There is none from the provider or an operator.")
	}
	for _, evidence := range e.Evidence {
		said := view.EvidenceLead(evidence) + " " + evidence.Finding
		s.out.Linef("  %s  %s", stamp(evidence.At), withReply(said, evidence.Status, evidence.Detail))
	}
	t := &terminal.Table{Indent: 2}
	addOutcome(t, &e.Intent)
	s.out.Table(t)
}

func withReply(text string, code int, detail string) string {
	status := fmt.Sprintf("status %d", code)
	return join(": ", text, when(code != 0 && !strings.HasPrefix(detail, status), status), detail)
}

func (s *session) printAttempts(e *intent.Explanation) {
	switch {
	case e.Intent.Pruned:
		s.out.Linef("  The details were pruned.%s", when(e.Intent.Attempts > 0, fmt.Sprintf(" Attempts made: %d.", e.Intent.Attempts)))
	case len(e.Attempts) == 0:
		s.out.Linef("  No attempt has been made.")
	}
	for _, attempt := range e.Attempts {
		s.out.Linef("  Attempt %d, at %s", attempt.N, stamp(attempt.StartedAt))
		t := &terminal.Table{Indent: 4}
		t.Field("Warrant", join(": ", attempt.Warrant, attempt.Because))
		t.Field("Key", attempt.Key)
		t.Field("Verdict", withReply(cmp.Or(attempt.Verdict, "none yet"), attempt.Status, attempt.Detail))
		t.Field("Later", when(attempt.ClearedBy != "", "shown to have had no effect ("+attempt.ClearedBy+")"))
		s.out.Table(t)
	}
}

// describeStop says why a tool's intents wait.
func describeStop(t *intent.ToolStatus) string {
	breaker := "its provider keeps failing, so the breaker is open"
	if t.PausedBy == "" {
		breaker += "; the next probe is due " + cmp.Or(when(time.Until(t.ProbeAt) > 0, relative(t.ProbeAt)), "now")
	}
	return fmt.Sprintf("%s has been stopped since %s: %s.", t.Tool, stamp(t.Since),
		join(", and ", when(t.PausedBy != "", fmt.Sprintf("%s paused it (%s)", t.PausedBy, t.Note)), when(t.BreakerOpen, breaker)))
}

// waitReasons says what an intent waits for. Only an operator learns of a stopped tool or agent.
func (s *session) waitReasons(ctx context.Context, e *intent.Explanation) (says []string, err error) {
	state := e.Intent.State
	if state == intent.Ready || state == intent.Unknown {
		tools, err := s.api.Tools(ctx)
		if err != nil {
			return nil, err
		}
		for _, t := range tools.Items {
			if t.Name == e.Intent.Tool && t.Stopped != nil {
				says = append(says, describeStop(t.Stopped))
			}
		}
		stop, err := s.agentStop(ctx, e.Intent.Agent)
		if err != nil {
			return nil, err
		}
		if stop != nil {
			says = append(says, describeAgentStop(stop))
		}
	}
	if waiting := cmp.Or(e.Waiting, waitingFor(e.Intent.Case)); waiting != "" {
		says = append(says, waiting)
	}
	return says, nil
}

func (s *session) printWaiting(ctx context.Context, e *intent.Explanation) error {
	says, err := s.waitReasons(ctx, e)
	if len(says) == 0 {
		return err
	}
	s.heading("What does it wait for?")
	for _, line := range says {
		s.out.Linef("  %s", line)
	}
	if e.Intent.Case != nil {
		s.out.Linef("  %s", command("case show", e.Intent.Case.ID, ""))
	}
	return nil
}
