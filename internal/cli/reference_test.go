package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite the commands in docs/cli.md")

func describe(out io.Writer, cmd *cobra.Command) {
	if !cmd.HasSubCommands() {
		_, _ = fmt.Fprintf(out, "\n### `%s`\n\n%s.\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.Short)
		header := "\n| Flag | |\n|---|---|\n"
		cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
			if f.Name == "url" || f.Name == "token" {
				return
			}
			value, usage := pflag.UnquoteUsage(f)
			_, required := f.Annotations[cobra.BashCompOneRequiredFlag]
			_, _ = fmt.Fprintf(out, "%s| `%s` | %s |\n", header, join(" ", when(f.Shorthand != "", "-"+f.Shorthand+","), "--"+f.Name, strings.ToUpper(value)),
				when(required, "**required:** ")+usage+when(!slices.Contains([]string{"", "false", "[]"}, f.DefValue), " (default: "+f.DefValue+")"))
			header = ""
		})
	}
	for _, verb := range cmd.Commands() {
		describe(out, verb)
	}
}

func TestTheReferenceIsTrue(t *testing.T) {
	t.Parallel()
	const path, heading = "../../docs/cli.md", "\n## Commands\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	guide, written, _ := strings.Cut(string(page), heading)
	var commands strings.Builder
	describe(&commands, (&app{}).root())
	if *update {
		err = os.WriteFile(path, []byte(guide+heading+commands.String()), 0o644)
	} else if written != commands.String() {
		t.Error("docs/cli.md is behind the commands; run: go test ./internal/cli -run Reference -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
