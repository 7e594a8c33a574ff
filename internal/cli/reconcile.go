package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/cli/exportfile"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/text/terminal"
)

// maxListed bounds the intents or rows of one action that a person is shown.
const maxListed = 20

func (a *app) reconcile() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reconcile TOOL FILE", Short: "Settle doubts from a provider's export, and find effects that should not be there", Args: cobra.ExactArgs(2),
		Long: "Settle doubts from a provider's export, and find effects that should not be there.\n" +
			"FILE is CSV or JSON Lines (- reads standard input), and each row is one effect. A missing row proves nothing.\n" +
			"It is a dry run without --apply. Applying twice changes nothing more.",
		Example:           "  semel reconcile payout payouts.csv --key idempotency_key --reference id --where status=paid",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	var selection exportfile.Selection
	parsedFlag(cmd, &selection.Key, "key", "the `column` that has the idempotency key; in JSON Lines, a dotted path", nonBlank)
	parsedFlag(cmd, &selection.ID, "id", "the `column` that has the intent's id", nonBlank)
	parsedFlag(cmd, &selection.Reference, "reference", "the `column` that has the provider's own id; it matches the rows that have no key or id", nonBlank)
	cmd.MarkFlagsOneRequired("key", "id", "reference")
	parsedFlag(cmd, &selection.Where, "where", "only rows with this `column=value`, where * is any value; repeat it for other columns or values",
		func(text string) ([]exportfile.Condition, error) {
			condition, err := parseCondition(text)
			return append(selection.Where, condition), err
		})
	apply := cmd.Flags().Bool("apply", false, "as the tool's owner, settle the doubts and open the contradictions; needs --note")
	note := noteFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *apply && *note == "" {
			return usagef("--apply needs a --note that says where the file is from")
		}
		return nil
	}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		export, err := a.readExport(ctx, args[1], selection)
		if err != nil {
			return err
		}
		return s.runReconcile(ctx, args[0], export, wire.Reconcile{Rows: export.Rows, Apply: *apply, Note: *note})
	})
}

func parseCondition(text string) (exportfile.Condition, error) {
	column, value, found := strings.Cut(text, "=")
	if !found || strings.TrimSpace(column) == "" {
		return exportfile.Condition{}, errors.New("write COLUMN=VALUE, such as status=paid")
	}
	return exportfile.Condition{Column: strings.TrimSpace(column), Value: strings.TrimSpace(value)}, nil
}

func (a *app) readExport(ctx context.Context, path string, selection exportfile.Selection) (*exportfile.Export, error) {
	var text []byte
	var err error
	if path == "-" {
		path = stdinName
		text, err = a.readStdin(ctx)
	} else {
		text, err = maxInput.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	export, err := exportfile.Read(text, selection)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return export, nil
}

func (s *session) runReconcile(ctx context.Context, tool string, export *exportfile.Export, request wire.Reconcile) error {
	for _, status := range export.Unchecked {
		column := terminal.Cut(status.Column, maxCell)
		s.log.Linef("semel: %s, so some rows may not be effects; keep those that are with --where %s, or all with --where %s",
			status, shellWord(column+"=VALUE"), shellWord(column+"="+exportfile.AnyValue))
	}
	if request.Apply && len(export.Unchecked) > 0 {
		return errors.New("nothing was applied, since a failed or pending record must not be settled as happened")
	}
	result, err := s.api.Reconcile(ctx, tool, request)
	if err != nil {
		return err
	}
	if s.json {
		s.out.JSON(result)
	} else if len(result.Items) > 0 {
		s.printReconciled(result.Items, export.Rows)
	}

	counts := map[intent.Action]int{}
	for _, item := range result.Items {
		counts[item.Action]++
	}
	if export.LeftOut > 0 {
		var reasons []string
		for _, unwanted := range export.Unwanted {
			reasons = append(reasons, unwanted.String())
		}
		s.log.Linef("--where left out %s, in which %s.", terminal.Count(export.LeftOut, "row"), strings.Join(reasons, ", or "))
	}
	rest := fmt.Sprintf("%d in agreement, %d skipped, %d not known", counts[wire.Agree], counts[intent.Skip], counts[wire.NotKnown])
	switch {
	case len(result.Items) == 0:
		s.log.Linef("There is no row to reconcile.")
	case counts[wire.NotKnown] == len(result.Items):
		s.log.Linef("No row names an intent of %s, so nothing was changed. Check the tool and the columns.", tool)
	case request.Apply:
		s.log.Linef("Done: %d settled, %d contradicted; %s.", counts[wire.Settle], counts[wire.Contradict], rest)
	default:
		s.log.Linef("Dry run: it would settle %d and contradict %d; %s. Nothing was changed; give --apply and --note to go on.", counts[wire.Settle], counts[wire.Contradict], rest)
	}
	return nil
}

// printReconciled lists the first few items of each action, the gravest first. Those that agree are only counted.
func (s *session) printReconciled(items []wire.Reconciled, rows []wire.ExportRow) {
	names := map[int]string{}
	for _, row := range rows {
		names[row.Line] = cmp.Or(row.Key, row.ID, row.Reference)
	}
	t, listed := &terminal.Table{Header: []string{"ACTION", "INTENT", "LINES", "WHY"}}, 0
	for _, action := range []intent.Action{wire.Contradict, intent.Skip, wire.Settle, wire.NotKnown} {
		group := slices.DeleteFunc(slices.Clone(items), func(item wire.Reconciled) bool { return item.Action != action })
		for _, item := range group[:min(len(group), maxListed)] {
			why := item.Why
			if name := names[item.Lines[0]]; item.ID == "" && name != "" {
				why = fmt.Sprintf("%.60q: %s", name, why)
			}
			t.Row(action, item.ID, terminal.Cut(strings.Trim(fmt.Sprint(item.Lines), "[]"), maxCell), why)
		}
		if len(group) > maxListed {
			t.Row(action, "", "", fmt.Sprintf("and %d more, which --json lists", len(group)-maxListed))
		}
		listed += len(group)
	}
	if listed > 0 {
		s.out.Table(t)
	}
}
