package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

const (
	// maxChunk bounds one request, and so what may still be done after Ctrl-C.
	maxChunk = 500
	// maxGroups bounds a summary, whose reasons may each name another intent.
	maxGroups = 20
)

// bulk makes the command that replays, discards, recovers or cancels a selection.
func (a *app) bulk(action intent.Action, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use: string(action) + " [ID...]", Short: short,
		Long: short + ".\nSelect by ids (- reads them from standard input), by filters, or with --all. A dry run comes first,\n" +
			"and only what it counted is acted on. Ctrl-C stops it, and running it again does the rest.",
	}
	var request intent.Bulk
	flags := cmd.Flags()
	confirm := addConfirmFlags(cmd)
	tool, code := a.toolFlag(cmd, "only this `tool`"), new(intent.Code)
	agent := textFlag(cmd, "agent", "only this `agent`")
	_ = cmd.RegisterFlagCompletionFunc("agent", a.completeAgents)
	periodFlags(cmd, &request.Since, &request.Until)
	flags.BoolVar(&request.All, "all", false, "select everything")
	parsedFlag(cmd, &request.Limit, "limit", "act on at most this `number`, oldest first; 1 or more (default: all that are selected, up to 10,000)", positive)
	if action != intent.Recover {
		code = codeFlag(cmd)
	}
	if action == intent.Replay || action == intent.Recover {
		parsedFlag(cmd, &request.Rate, "rate", "start them at no more than this `rate`, such as 50/s or 600/m", parseRate)
		flags.BoolVar(&request.Force, "force", false, "with ids, as the owner: include one that another intent has taken the place of")
	}
	if action == intent.Replay {
		flags.BoolVar(&request.NewKey, "new-key", false, "use new idempotency keys, for a provider that stored the failure under the old ones")
		parsedFlag(cmd, &request.Args, "args", "with one id, as the owner: new values for arguments that approval.amend names, as `JSON` or @FILE", jsonValue)
	}
	cmd.PreRunE = func(_ *cobra.Command, ids []string) error {
		request.Tool, request.Agent, request.Code = *tool, *agent, *code
		request.Note, request.DryRun = *confirm.note, *confirm.dryRun
		switch {
		case len(ids) == 0 && !request.All && request.Tool == "" && request.Agent == "" && request.Code == "" && request.Since.IsZero() && request.Until.IsZero():
			return usagef("nothing is selected; give ids, a filter such as --tool or --since, or --all")
		case len(ids) == 0 && request.Force: // the ids that a filter turns into must not count as named
			return usagef("--force goes only with ids")
		case len(ids) != 1 && request.Args != nil:
			return usagef("--args corrects one intent, so give exactly one id")
		}
		return confirm.check(a.stdin)
	}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, ids []string) (err error) {
		if len(ids) > 0 {
			request.IDs, err = a.readIDs(ctx, ids)
			if err != nil {
				return err
			}
		}
		return s.runBulk(ctx, action, request, *confirm.yes)
	})
}

// parseRate refuses 0, which the API takes for no limit and a person may take for a full stop.
func parseRate(text string) (intent.Rate, error) {
	rate, err := intent.ParseRate(text)
	if err == nil && rate == 0 {
		err = errors.New("give a rate above 0, or leave the flag out for no limit")
	}
	return rate, err
}

func (s *session) runBulk(ctx context.Context, action intent.Action, request intent.Bulk, yes bool) error {
	trial := request
	trial.DryRun = true
	preview, err := s.api.Bulk(ctx, action, trial)
	if err != nil {
		return err
	}
	result := &intent.BulkResult{Items: []intent.BulkItem{}, More: preview.More, Message: preview.Message}
	var ids []string
	for _, item := range preview.Items {
		if item.Action == action {
			ids = append(ids, item.ID)
		}
		if item.Action != action || request.DryRun {
			result.Items = append(result.Items, item)
		}
	}
	if !request.DryRun && len(ids) > 0 {
		// A script that is asked nothing gets its one table at the end, on standard output.
		if !yes || s.json || s.out.Interactive {
			s.log.Table(summary(preview.Items))
		}
		if !yes && !s.log.Confirm(ctx, s.stdin, fmt.Sprintf("Go on and %s %d?", action, len(ids))) {
			return errNotConfirmed
		}
		var done []intent.BulkItem
		done, err = s.sendChunks(ctx, action, request, ids)
		result.Items = append(done, result.Items...)
	}
	acted := tally(result.Items, action)
	// A terminal already shows the summary, which is enough if all went as it said.
	if s.json || !s.out.Interactive || request.DryRun || acted == 0 || acted != len(ids) {
		s.printBulk(result)
	}
	switch {
	case err != nil:
		s.log.Linef("Stopped after %d of %d. Run the command again for the rest.", acted, len(ids))
		return err
	case len(result.Items) == 0:
		s.log.Linef("Nothing matches the selection, so there is nothing to %s.", action)
	case request.DryRun:
		s.log.Linef("Dry run: it would %s %d and skip %d. Nothing was changed.", action, acted, len(result.Items)-acted)
	default:
		s.log.Linef("Done: %d %sed, %d skipped.", acted, action, len(result.Items)-acted)
	}
	if result.More {
		s.log.Linef("The selection goes on past these: %s.", cmp.Or(result.Message, "a later run takes the next"))
	}
	if len(request.IDs) > 0 && acted == 0 && !request.DryRun {
		return exitError
	}
	return nil
}

// sendChunks keeps the pace here, a second's worth at a time. Handed over at
// once, all would be scheduled, and Ctrl-C could stop none of them.
func (s *session) sendChunks(ctx context.Context, action intent.Action, request intent.Bulk, ids []string) (done []intent.BulkItem, err error) {
	size := maxChunk
	if request.Rate > 0 {
		size = max(1, min(int(request.Rate), maxChunk))
	}
	request.All, request.Limit = false, 0
	defer s.log.EndProgress()
	var next time.Time
	for chunk := range slices.Chunk(ids, size) {
		request.IDs = chunk
		s.log.Progress(string(action), len(done), len(ids))
		select {
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return done, ctx.Err()
		}
		next = time.Now().Add(time.Duration(len(request.IDs)) * request.Rate.Gap())
		// A request that has begun is seen through, so that the count at the end is true.
		result, err := s.api.Bulk(context.WithoutCancel(ctx), action, request)
		if err != nil {
			return done, fmt.Errorf("the last request, for %d more, may or may not have been carried out: %w", len(request.IDs), err)
		}
		done = append(done, result.Items...)
	}
	return done, nil
}

func tally(items []intent.BulkItem, action intent.Action) (n int) {
	for _, item := range items {
		if item.Action == action {
			n++
		}
	}
	return n
}

func (s *session) printBulk(result *intent.BulkResult) {
	if s.json {
		s.out.JSON(result)
	} else if len(result.Items) > 0 {
		s.out.Table(summary(result.Items))
	}
}

// summary groups items by action and reason, the largest group first.
func summary(items []intent.BulkItem) *terminal.Table {
	sizes := map[intent.BulkItem]int{}
	group := func(item intent.BulkItem) intent.BulkItem { return intent.BulkItem{Action: item.Action, Why: item.Why} }
	var firsts []intent.BulkItem
	for _, item := range items {
		sizes[group(item)]++
		if sizes[group(item)] == 1 {
			firsts = append(firsts, item)
		}
	}
	slices.SortStableFunc(firsts, func(a, b intent.BulkItem) int { return cmp.Compare(sizes[group(b)], sizes[group(a)]) })
	t, rest := &terminal.Table{Header: []string{"COUNT", "ACTION", "FIRST", "WHY"}}, map[intent.Action]int{}
	for i, first := range firsts {
		if i < maxGroups {
			t.Row(sizes[group(first)], first.Action, first.ID, first.Why)
		} else {
			rest[first.Action] += sizes[group(first)]
		}
	}
	for _, action := range slices.Sorted(maps.Keys(rest)) {
		t.Row(rest[action], action, "", "other reasons, which --json lists")
	}
	return t
}
