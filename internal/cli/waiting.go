package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/semelhq/semel/intent"
)

// describeStop says why a tool's intents wait.
func describeStop(t *intent.ToolStatus) string {
	breaker := "its provider keeps failing, so the breaker is open"
	if t.PausedBy == "" {
		breaker += "; the next probe is due " + cmp.Or(when(time.Until(t.ProbeAt) > 0, relative(t.ProbeAt)), "now")
	}
	return fmt.Sprintf("%s has been stopped since %s: %s.", t.Tool, stamp(t.Since),
		join(", and ", when(t.PausedBy != "", fmt.Sprintf("%s paused it (%s)", t.PausedBy, t.Note)), when(t.BreakerOpen, breaker)))
}

// waitReasons says what an intent waits for. Only an operator learns of a stopped tool.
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
