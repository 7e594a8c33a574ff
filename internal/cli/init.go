package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config/preset"
	"github.com/semelhq/semel/internal/text/suggest"
)

//go:embed sample.yaml
var sampleConfig string

// sampleRefund begins the part of the sample that presets take the place of.
const sampleRefund = "\n  # A tool with an effect."

func (a *app) initialize() *cobra.Command {
	cmd := &cobra.Command{Use: "init", Short: "Write a commented semel.yaml", Args: cobra.NoArgs}
	a.configFlag(cmd)
	presets := cmd.Flags().StringSlice("preset", nil, "add a ready-made tool by `name`, once for each: "+strings.Join(preset.Names(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("preset", cobra.FixedCompletions(preset.Names(), cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(*cobra.Command, []string) error {
		if len(*presets) == 0 && cmd.Flags().Changed("preset") {
			return usagef("--preset is blank; %s", suggest.Hint("", preset.Names()))
		}
		text, variables, err := newConfig(*presets)
		if err != nil {
			return err
		}
		file, err := os.OpenFile(a.config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and is left as it is; name another file with --config", a.config)
		} else if err != nil {
			return err
		}
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
		if err != nil {
			return errors.Join(err, os.Remove(a.config))
		}
		if a.json {
			a.out.JSON(map[string]string{"config": a.config})
		}
		next := "semel dev"
		if cmd.Flags().Changed("config") {
			next += " --config " + shellWord(a.config)
		}
		if len(variables) > 0 {
			a.log.Linef("Wrote %s. Set %s, and start it with `%s`.", a.config, strings.Join(variables, ", "), next)
			return nil
		}
		a.log.Linef("Wrote %s. Start it with `%s`.", a.config, next)
		a.log.Linef("For a ready-made tool, `semel init --preset NAME` takes %s.", strings.Join(preset.Names(), ", "))
		return nil
	}
	return cmd
}

// newConfig also returns the environment variables that the file needs.
func newConfig(presets []string) (text string, variables []string, err error) {
	if len(presets) == 0 {
		return sampleConfig, nil, nil
	}
	var file strings.Builder
	head, _, _ := strings.Cut(sampleConfig, sampleRefund)
	file.WriteString(head)
	for i, name := range presets {
		p := preset.Find(name)
		if p == nil {
			return "", nil, usagef("there is no preset %q; %s", name, suggest.Hint(name, preset.Names()))
		}
		if slices.Index(presets, name) < i {
			continue
		}
		fmt.Fprintf(&file, "\n  # %s\n  %s:\n    preset: %s\n    with:\n", p.Summary, strings.ReplaceAll(name, ".", "_"), name)
		for _, parameter := range p.Parameters {
			if parameter.IsRequired() {
				fmt.Fprintf(&file, "      %s: ${%s} # %s\n", parameter.Name, parameter.Variable, parameter.About)
				variables = append(variables, parameter.Variable)
			}
		}
		file.WriteString("    owner: {role: admin} # who is asked when an outcome is in doubt\n")
	}
	return file.String(), variables, nil
}
