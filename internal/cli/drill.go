package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/cli/drill"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) drill() *cobra.Command {
	cmd := &cobra.Command{
		Use: "drill TOOL", Short: "Test a tool's contract against its provider's sandbox, with real effects", Args: cobra.ExactArgs(1),
		Long: "Test a tool's contract against its provider's sandbox. This makes real effects.\n" +
			"A real executor meets lost replies, late commits and a kill, and the provider's records judge it. It exits 3 if a trial failed.",
		Example: `  semel drill refund --args args.json --count './count.sh "$SEMEL_TRIAL"' --yes`,
	}
	a.configFlag(cmd)
	argsFile := textFlag(cmd, "args", "a JSON `file` of the tool's arguments, in which {{ trial }} becomes a fresh value for each trial")
	count := textFlag(cmd, "count", "a shell `command` that prints how many effects the provider holds for $SEMEL_TRIAL")
	costsFile := textFlag(cmd, "costs", "a JSON or YAML `file` that prices call, lookup, intervention, reversal, remedy, duplicate and miss")
	wait := cmd.Flags().Bool("wait-for-expiry", false, "wait out the key's retention, to run key_expiry")
	listen := textFlag(cmd, "listen", "the `address` at which the provider's events reach the drill, to run webhook")
	worker := textFlag(cmd, "worker", "a shell `command` that starts the worker whose tool this is")
	provider := textFlag(cmd, "provider", "the provider's base `URL`, which the worker reaches through $SEMEL_PROVIDER_URL, to run hidden_retry")
	yes := cmd.Flags().BoolP("yes", "y", false, "make the effects without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		child := os.Getenv(drill.ChildVariable) != ""
		switch {
		case child:
		case *argsFile == "":
			return usagef(`give --args, a JSON file of the tool's arguments, such as {"order": "{{ trial }}", "amount": 100}`)
		case *provider != "" && *worker == "":
			return usagef("--provider is only for a tool that a worker runs; give --worker too, or leave it out")
		case !*yes && !terminal.Is(a.stdin):
			return usagef("the drill makes real effects, and there is no terminal to ask on; point the tool at the provider's sandbox, and give --yes")
		}
		cfg, err := a.loadLocalConfig()
		if err != nil {
			return err
		}
		defer cfg.Close()
		if child {
			return drill.RunChild(cmd.Context(), cfg, args[0], a.stdin, a.stdout)
		}
		options := drill.Options{Config: cfg, Tool: args[0], Count: *count, WaitForExpiry: *wait, Listen: *listen, Progress: a.stderr}
		options.Args, err = parseFile("--args", *argsFile, drill.ParseArgs)
		if err == nil && *costsFile != "" {
			options.Costs, err = parseFile("--costs", *costsFile, drill.ParseCosts)
		}
		if err != nil {
			return err
		}
		if *worker != "" {
			options.Worker, err = drill.StartWorker(cmd.Context(), cfg, options.Tool, *worker, *provider)
			if err != nil {
				return err
			}
			defer options.Worker.Stop()
		}
		return a.runDrill(cmd.Context(), options, *yes)
	}
	return cmd
}

func parseFile[T any](flag, path string, parse func(string, []byte) (T, error)) (none T, err error) {
	text, err := maxInput.ReadFile(path)
	if _, unopened := errors.AsType[*os.PathError](err); unopened {
		return none, fmt.Errorf("%w; give %s the path of a file", err, flag)
	} else if err != nil {
		return none, err
	}
	return parse(path, text)
}

func (a *app) runDrill(ctx context.Context, options drill.Options, yes bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	options.Child = []string{self, "drill", "--config", a.config, "--", options.Tool}
	d, err := drill.New(options)
	if err != nil {
		return err
	}
	for _, line := range d.Notice() {
		a.log.Linef("%s", line)
	}
	if !yes && !a.log.Confirm(ctx, a.stdin, "Go on?") {
		return errors.New("not confirmed, so no effect was made")
	}
	report, err := d.Run(ctx)
	if report != nil { // it stands even if something could not be removed afterwards
		a.showDrill(report)
	}
	if report == nil || !report.Failed() {
		return err
	}
	if err != nil {
		a.log.Linef("semel: %s", err)
	}
	return exitFailed
}

func (a *app) showDrill(r *drill.Report) {
	if a.json {
		a.out.JSON(r)
		return
	}
	styles := map[drill.Result]terminal.Style{drill.Passed: terminal.Green, drill.Failed: terminal.Red, drill.NotTested: terminal.Yellow}
	trials := &terminal.Table{Header: []string{"TRIAL", "RESULT", "WHY"}}
	for _, t := range r.Trials {
		trials.Row(t.Name, styles[t.Result].Of(string(t.Result)), t.Why)
	}
	a.out.Table(trials)
	a.out.Linef("")
	figures := &terminal.Table{}
	if r.Duplicates == nil {
		figures.Field("Duplicates", "not known, since the effects were not all counted")
	} else {
		figures.Field("Duplicates", fmt.Sprintf("%d made, %d avoided", *r.Duplicates, *r.DuplicatesAvoided))
	}
	figures.Field("Work", fmt.Sprintf("%d of %d tasks completed, %d missed, %d unresolved", r.Completed, r.Tasks, r.Missed, r.Unresolved))
	figures.Field("Interventions", r.Interventions)
	figures.Field("Longest recovery", fmt.Sprintf("%.1f s", r.RecoverySeconds))
	if r.CostPerCorrectTask != nil {
		figures.Field("Cost per correct task", strconv.FormatFloat(*r.CostPerCorrectTask, 'f', -1, 64))
	}
	a.out.Table(figures)
}
