// Package cli owns the command line: one file for each noun.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/terminal"
)

// An app is one run of the command line.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out takes data, and log everything else.
	out, log *terminal.Screen

	json               bool
	config, url, token string
	// started says that cobra accepted the command line, so that a later error is not one of usage.
	started bool
}

// Run carries out a command line, without the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, out: terminal.NewScreen(stdout), log: terminal.NewScreen(stderr)}
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if a.out.Err() != nil {
		err = fmt.Errorf("write the output: %w", a.out.Err())
	}
	var code exitCode
	switch {
	case err == nil:
		return int(exitDone)
	case errors.As(err, &code):
		return int(code)
	case !a.started || errors.As(err, new(usageError)):
		a.log.Text(fmt.Sprintf("semel: %s\nSee `%s --help`.\n", withoutCredentials(strings.TrimSpace(err.Error()), args), cmd.CommandPath()))
		return int(exitUsage)
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		a.log.Linef("semel: interrupted")
	case apiclient.Status(err) != 0:
		a.log.Linef("semel: %s", err) // on one line, since it may quote an agent
	default:
		a.log.Text("semel: " + withoutCredentials(err.Error(), args) + "\n")
	}
	return int(exitError)
}

// urlCredentials reach to the last @, since a password may hold any character.
var urlCredentials = regexp.MustCompile(`(?s)://.*@`)

// withoutCredentials is for an error that quotes a URL which was given in the wrong place, such as with no flag before it.
func withoutCredentials(message string, args []string) string {
	for _, arg := range args {
		if found := urlCredentials.FindString(arg); found != "" {
			quoted := strings.Trim(strconv.Quote(found), `"`)
			message = strings.NewReplacer(found, "://…@", quoted, "://…@").Replace(message)
		}
	}
	return message
}

func (a *app) root() *cobra.Command {
	root := noun("semel", "Carry out agents' intents once, and settle what is in doubt")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(terminal.Safe(a.stderr))
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print data as JSON")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		a.started = err == nil
		return err
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run Semel:", []*cobra.Command{a.demo(), a.initialize(), a.check(), a.drill(), a.dev(), a.serve(), a.migrate(), a.streams(), a.relay()}},
		{"Talk to an executor:", []*cobra.Command{a.submit(), a.intents(), a.plans(), a.cases(), a.deadLetters(), a.reconcile(), a.tools(), a.agents(), a.budgets(), a.audit(), a.erase(), a.restore(), a.mcp()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.version())
	return root
}

// noun makes a command that only holds others. Left to itself, cobra answers a mistyped verb with help and exit 0.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if meant := cmd.SuggestionsFor(args[0]); len(meant) > 0 {
				return usagef("%q is not a command; did you mean `%s %s`?", args[0], cmd.CommandPath(), meant[0])
			}
			return usagef("%q is not a command", args[0])
		},
	}
	cmd.AddCommand(verbs...)
	return cmd
}
