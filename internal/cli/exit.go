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

// inDoubt also holds for a failure, or a failed twin, that later evidence has gone against.
func inDoubt(v *intent.View) bool {
	return v != nil && (v.State == intent.Unknown || v.Contradicted && v.Next == intent.Stop)
}

func intentExit(v *intent.View) exitCode {
	switch {
	case inDoubt(v):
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
		if inDoubt(step.Intent) || inDoubt(step.Undo) {
			return exitUnknown
		}
	}
	switch {
	case v.Next == intent.UseResult:
		return exitDone
	case v.State == intent.PlanRunning, v.State == intent.PlanUndoing:
		return exitWaiting
	}
	return exitFailed
}

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
