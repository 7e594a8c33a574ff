package cli

import (
	"fmt"
	"slices"

	"github.com/semelhq/semel/intent"
)

// An exitCode, as an error, ends a command that has already said all there is to say.
type exitCode int

const (
	exitDone    exitCode = 0
	exitError   exitCode = 1
	exitUsage   exitCode = 2
	exitFailed  exitCode = 3
	exitUnknown exitCode = 4
	exitWaiting exitCode = 5
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// worse ranks doubt above failure, since a script may answer a failure by trying something else.
func (c exitCode) worse(other exitCode) exitCode {
	order := []exitCode{exitDone, exitWaiting, exitFailed, exitUnknown, exitError}
	return order[max(slices.Index(order, c), slices.Index(order, other))]
}

func intentExit(v *intent.View) exitCode {
	switch {
	case v.State == intent.Unknown:
		return exitUnknown
	case v.State == intent.Dead, v.Next == intent.Replan, v.Next == intent.Stop:
		return exitFailed
	case v.Next == intent.UseResult:
		return exitDone
	}
	return exitWaiting
}

func planExit(v *intent.PlanView) exitCode {
	for _, step := range v.Steps {
		for _, view := range []*intent.View{step.Intent, step.Undo} {
			if view != nil && view.State == intent.Unknown {
				return exitUnknown
			}
		}
	}
	switch v.State {
	case intent.PlanSucceeded:
		return exitDone
	case intent.PlanRunning, intent.PlanUndoing:
		return exitWaiting
	}
	return exitFailed
}

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
