package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/text/terminal"
)

var errNotConfirmed = errors.New("not confirmed, so nothing was changed")

// confirmFlags are those of a command that changes many records. Unless it is a dry run, it needs a note and a confirmation.
type confirmFlags struct {
	note        *string
	dryRun, yes *bool
}

func addConfirmFlags(cmd *cobra.Command) confirmFlags {
	note := noteFlag(cmd)
	cmd.Flags().Lookup("note").Usage += " (required, except with --dry-run)"
	return confirmFlags{
		note:   note,
		dryRun: cmd.Flags().Bool("dry-run", false, "say what would happen, and change nothing"),
		yes:    cmd.Flags().BoolP("yes", "y", false, "do not ask; required when there is no terminal"),
	}
}

// check refuses a real run that has no note, or that nobody could confirm.
func (f confirmFlags) check(stdin io.Reader) error {
	switch {
	case *f.dryRun:
		return nil
	case *f.note == "":
		return usagef("say why with --note, or look first with --dry-run")
	case !*f.yes && !terminal.Is(stdin):
		return usagef("there is no terminal to confirm on; look with --dry-run, then give --yes")
	}
	return nil
}
