package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) submit() *cobra.Command {
	cmd := &cobra.Command{
		Use: "submit [FILE]", Short: "Submit intents and plans", Args: cobra.MaximumNArgs(1),
		Long: "Submit one intent or plan, an array, or JSON Lines, from a file or standard input.\n" +
			"All are checked before any is sent. Submitting a file again repeats no effect.",
		Example: `  echo '{"id": "hello-1", "tool": "ping"}' | semel submit --wait 5s`,
	}
	wait := waitFlag(cmd)
	return a.remote(asAgent, cmd, func(ctx context.Context, s *session, args []string) error {
		submissions, err := a.readSubmissions(ctx, args)
		if err != nil {
			return err
		}
		return s.submitAll(ctx, submissions, *wait)
	})
}

func (a *app) readSubmissions(ctx context.Context, args []string) ([]intent.Submission, error) {
	if len(args) > 0 && args[0] != "-" {
		text, err := maxInput.ReadFile(args[0])
		if err != nil {
			return nil, err
		}
		return parseSubmissions(args[0], text)
	}
	if terminal.Is(a.stdin) {
		a.log.Linef("Reading JSON from the terminal. End it with Ctrl-D.")
	}
	text, err := a.readStdin(ctx)
	if err != nil {
		return nil, err
	}
	return parseSubmissions(stdinName, text)
}

// An answer is the view of an intent or of a plan.
type answer struct {
	intent *intent.View
	plan   *intent.PlanView
}

// submitAll sends one at a time, which keeps their order of admission. It waits
// only when all are in, so that a slow one holds up no other.
func (s *session) submitAll(ctx context.Context, submissions []intent.Submission, wait time.Duration) error {
	code, alone := exitDone, len(submissions) == 1
	var admitted []answer
	for i, submission := range submissions {
		var got answer
		var err error
		if submission.Plan != nil {
			got.plan, err = s.api.SubmitPlan(ctx, submission.Raw)
		} else {
			got.intent, err = s.api.SubmitIntent(ctx, submission.Raw)
		}
		switch {
		case concernsOne(err):
			s.refused(submission.ID(), err)
			code = exitError
		case err != nil:
			s.log.Linef("Stopped at %s, after %d of %d. It is safe to submit all of them again.", submission.ID(), i, len(submissions))
			return err
		case wait > 0:
			admitted = append(admitted, got)
		default:
			code = code.worse(s.printAnswer(got, alone))
		}
	}
	deadline := time.Now().Add(wait)
	for _, got := range admitted {
		got, err := s.awaitAnswer(ctx, got, deadline)
		if err != nil {
			s.log.Linef("Only the waiting has stopped: %s on record.", terminal.Count(len(admitted), "submission"))
			return err
		}
		code = code.worse(s.printAnswer(got, alone))
	}
	return code
}

func (s *session) awaitAnswer(ctx context.Context, got answer, deadline time.Time) (later answer, err error) {
	if got.plan != nil {
		later.plan, err = s.api.Plan(ctx, got.plan.ID, deadline)
		if err == nil {
			later.plan.SeenBefore = got.plan.SeenBefore
		}
		return later, err
	}
	later.intent, err = s.awaitIntent(ctx, got.intent.ID, deadline)
	if err == nil {
		later.intent.SeenBefore = got.intent.SeenBefore
	}
	return later, err
}

func (s *session) printAnswer(got answer, inFull bool) exitCode {
	if got.plan != nil {
		if inFull || s.json {
			s.printPlan(got.plan)
		} else {
			s.printBrief(got.plan.ID, styleState(got.plan.State), waitingFor(got.plan.Case), got.plan.SeenBefore)
		}
		return planExit(got.plan)
	}
	if inFull || s.json {
		s.printIntent(got.intent)
	} else {
		s.printBrief(got.intent.ID, styleState(got.intent.State), mainDetail(got.intent), got.intent.SeenBefore)
	}
	return intentExit(got.intent)
}

func (s *session) printBrief(id string, state terminal.Styled, detail string, seenBefore bool) {
	if seenBefore {
		detail = fmt.Sprintf("(seen before) %s", detail)
	}
	row := &terminal.Table{}
	row.Row(terminal.Styled{Style: state.Style, Text: fmt.Sprintf("%-9s", state.Text)}, id, detail)
	s.out.Table(row)
}
