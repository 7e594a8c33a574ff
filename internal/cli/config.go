package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/preset"
	"github.com/semelhq/semel/internal/suggest"
	"github.com/semelhq/semel/internal/terminal"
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
		if err = errors.Join(err, file.Close()); err != nil {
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
			if parameter.Default == "" {
				fmt.Fprintf(&file, "      %s: ${%s} # %s\n", parameter.Name, parameter.Variable, parameter.About)
				variables = append(variables, parameter.Variable)
			}
		}
		file.WriteString("    owner: {role: admin} # who is asked when an outcome is in doubt\n")
	}
	return file.String(), variables, nil
}

type checkReport struct {
	Valid    bool        `json:"valid"`
	Errors   []string    `json:"errors,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	Tools    []toolCheck `json:"tools,omitempty"`
	// Expanded is YAML.
	Expanded string `json:"expanded,omitempty"`
}

type toolCheck struct {
	Name      string   `json:"name"`
	Guarantee string   `json:"guarantee"`
	Warnings  []string `json:"warnings,omitempty"`
}

func (a *app) check() *cobra.Command {
	cmd := &cobra.Command{Use: "check [FILE]", Short: "Check a configuration, and say what each tool guarantees", Args: cobra.MaximumNArgs(1)}
	a.configFlag(cmd)
	expand := cmd.Flags().Bool("expand", false, "print the configuration with its presets spelled out, and with no secret in it")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			if cmd.Flags().Changed("config") {
				return usagef("name the file once, with or without --config")
			}
			a.config = args[0]
		}
		cfg, err := a.loadConfig()
		var report checkReport
		if err == nil {
			defer cfg.Close()
			if report = reportOn(cfg); *expand {
				report.Expanded, err = a.expanded()
			}
		}
		switch {
		case err != nil && a.json:
			a.out.JSON(checkReport{Errors: strings.Split(err.Error(), "\n")})
		case err != nil:
		case a.json:
			a.out.JSON(report)
		default:
			a.printCheck(report)
		}
		return err
	}
	return cmd
}

func (a *app) expanded() (string, error) {
	text, hidden, err := config.Expand(a.config)
	if hidden > 0 {
		a.log.Linef("Secrets that are written in %s are printed as redacted-…; put them back, or use ${…}, before running the result.", a.config)
	}
	return string(text), err
}

func reportOn(cfg *config.Config) checkReport {
	report := checkReport{Valid: true, Warnings: cfg.Warnings}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		guarantee, warnings := cfg.Describe(cfg.Tools[name])
		report.Tools = append(report.Tools, toolCheck{name, guarantee, warnings})
	}
	return report
}

func (a *app) printCheck(report checkReport) {
	warnings := report.Warnings
	if report.Expanded != "" {
		a.out.Text(report.Expanded)
	}
	for _, t := range report.Tools {
		if report.Expanded == "" {
			a.out.Linef("%s\n  %s", terminal.Bold.Of(t.Name), t.Guarantee)
		}
		for _, warning := range t.Warnings {
			warnings = append(warnings, t.Name+": "+warning)
		}
	}
	for _, warning := range warnings {
		a.log.Linef("%s %s", terminal.Yellow.Of("warning:"), warning)
	}
	a.log.Linef("%s is valid: %s, %s.", a.config, count(len(report.Tools), "tool"), count(len(warnings), "warning"))
}
