package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/text/terminal"
)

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
			report = reportOn(cfg)
			if *expand {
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
		a.log.Linef("Secrets that are written in %s are printed as redacted-…; put them back, or use ${…}, before serving the result.", a.config)
	}
	return string(text), err
}

func reportOn(cfg *config.Config) checkReport {
	report := checkReport{Valid: true, Warnings: cfg.Warnings}
	if cfg.Unfit != nil {
		report.Warnings = slices.Concat(report.Warnings, strings.Split(cfg.Unfit.Error(), "\n"))
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		guarantee, warnings := cfg.Describe(cfg.Tools[name])
		report.Tools = append(report.Tools, toolCheck{name, guarantee, warnings})
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.WorkerTools)) {
		report.Tools = append(report.Tools, toolCheck{Name: name, Guarantee: "A worker or a guard runs it, and declares what this file does not say of it."})
	}
	return report
}

func (a *app) printCheck(report checkReport) {
	var warnings []warning
	for _, line := range report.Warnings {
		warnings = append(warnings, splitWarning(line))
	}
	if report.Expanded != "" {
		a.out.Text(report.Expanded)
	}
	for _, t := range report.Tools {
		if report.Expanded == "" {
			a.out.Linef("%s\n  %s", terminal.Bold.Of(t.Name), t.Guarantee)
		}
		for _, text := range t.Warnings {
			warnings = append(warnings, warning{place: t.Name, text: text})
		}
	}
	lines := groupWarnings(warnings)
	for _, line := range lines {
		a.log.Linef("%s %s", terminal.Yellow.Of("warning:"), line)
	}
	a.log.Linef("%s is valid: %s, %s.", a.config, terminal.Count(len(report.Tools), "tool"), terminal.Count(len(lines), "warning"))
}
