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
	"github.com/semelhq/semel/internal/terminal"
)

//go:embed sample.yaml
var sampleConfig []byte

func (a *app) initialize() *cobra.Command {
	cmd := &cobra.Command{Use: "init", Short: "Write a commented semel.yaml", Args: cobra.NoArgs}
	a.configFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		file, err := os.OpenFile(a.config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and is left as it is; name another file with --config", a.config)
		} else if err != nil {
			return err
		}
		_, err = file.Write(sampleConfig)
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
		a.log.Linef("Wrote %s. Start it with `%s`.", a.config, next)
		return nil
	}
	return cmd
}

type checkReport struct {
	Valid    bool        `json:"valid"`
	Errors   []string    `json:"errors,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	Tools    []toolCheck `json:"tools,omitempty"`
}

type toolCheck struct {
	Name      string   `json:"name"`
	Guarantee string   `json:"guarantee"`
	Warnings  []string `json:"warnings,omitempty"`
}

func (a *app) check() *cobra.Command {
	cmd := &cobra.Command{Use: "check [FILE]", Short: "Check a configuration, and say what each tool guarantees", Args: cobra.MaximumNArgs(1)}
	a.configFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			if cmd.Flags().Changed("config") {
				return usagef("name the file once, with or without --config")
			}
			a.config = args[0]
		}
		cfg, err := a.loadConfig()
		switch {
		case err != nil && a.json:
			a.out.JSON(checkReport{Errors: strings.Split(err.Error(), "\n")})
		case err != nil:
		case a.json:
			a.out.JSON(reportOn(cfg))
		default:
			a.printCheck(reportOn(cfg))
		}
		return err
	}
	return cmd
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
	for _, t := range report.Tools {
		a.out.Linef("%s\n  %s", terminal.Bold.Of(t.Name), t.Guarantee)
		for _, warning := range t.Warnings {
			warnings = append(warnings, t.Name+": "+warning)
		}
	}
	for _, warning := range warnings {
		a.log.Linef("%s %s", terminal.Yellow.Of("warning:"), warning)
	}
	a.log.Linef("%s is valid: %s, %s.", a.config, count(len(report.Tools), "tool"), count(len(warnings), "warning"))
}
