package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) tools() *cobra.Command {
	return noun("tool", "List, import, pause and resume tools, and learn from their replies", a.toolList(),
		a.toolSwitch("pause", "Stop a tool's attempts in the whole fleet; its intents wait", (*apiclient.Client).PauseTool),
		a.toolSwitch("resume", "Lift a pause, and have an open breaker probe at once", (*apiclient.Client).ResumeTool),
		a.toolSuggest(), a.toolImport())
}

func (a *app) toolList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List tools, with their contracts and their unsettled intents", Args: cobra.NoArgs}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		page, err := s.api.Tools(ctx)
		if err != nil {
			return err
		}
		header := []string{"NAME", "EFFECT", "KEY", "LOOKUP", "OWNER", "UNSETTLED", "DESCRIPTION"}
		printList(s, &listing{}, page, "There is no tool that you may use.", header, func(t *intent.ToolView) []any {
			var key, lookup string // an agent is not told the contract
			if c := t.Contract; c != nil {
				key = cmp.Or(c.Retention, "no")
				lookup = cmp.Or(when(c.SettlesWithin != "", "settles in "+c.SettlesWithin), when(c.Lookup, "yes"), "no")
			}
			var counts []string
			for _, state := range intent.States() {
				counts = append(counts, when(t.Counts[state] > 0, fmt.Sprintf("%d %s", t.Counts[state], state)))
			}
			return []any{t.Name, t.Effect, key, lookup, t.Owner, join(", ", counts...), terminal.Cut(t.Description, maxCell)}
		})
		for _, t := range page.Items {
			if t.Stopped != nil && !s.json {
				s.out.Linef("\n%s", describeStop(t.Stopped))
			}
		}
		return nil
	})
}

func (a *app) toolSuggest() *cobra.Command {
	cmd := &cobra.Command{
		Use: "suggest TOOL", Short: "Suggest classify rules from recorded replies and their later evidence",
		Args: oneID, ValidArgsFunction: a.completeTools,
	}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		found, err := s.api.Suggestions(ctx, args[0])
		return s.show(found, err, func() { s.printSuggestions(found) })
	})
}

func (s *session) printSuggestions(found *wire.Suggestions) {
	if len(found.Groups) == 0 {
		s.log.Linef("No reply of %s is on record yet.", found.Tool)
		return
	}
	t := &terminal.Table{Header: []string{"STATUS", "CODE", "VERDICT", "FROM", "REPLIES", "HAPPENED", "DID NOT"}}
	var rules []wire.ReplyGroup
	for _, g := range found.Groups {
		from := cmp.Or(when(g.Rule > 0, fmt.Sprintf("rule %d", g.Rule)), "default")
		t.Row(g.Status, terminal.Cut(g.Code, maxCell), g.Verdict, from, g.Count, g.Happened, g.NotHappened)
		if g.When != "" {
			rules = append(rules, g)
		}
	}
	s.out.Table(t)
	for _, g := range found.Groups {
		if g.Contradicted != "" {
			s.out.Linef("\n%s status %d%s: %s", terminal.Red.Of("Contradicted:"), g.Status, when(g.Code != "", ", "+g.Code), g.Contradicted)
		}
	}
	if len(rules) == 0 {
		s.log.Linef("The evidence supports no new rule.")
		return
	}
	s.out.Linef("\nclassify:")
	for _, g := range rules {
		s.out.Linef("  - {when: '%s', verdict: %s}  # of %d, %d happened and %d did not",
			strings.ReplaceAll(g.When, "'", "''"), g.Suggested, g.Count, g.Happened, g.NotHappened)
	}
	s.log.Linef("Nothing was applied. History is no warrant: add a rule only if the provider promises what it says.")
}

func (a *app) toolSwitch(verb, short string, send func(*apiclient.Client, context.Context, string, string) (*intent.ToolStatus, error)) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " TOOL", Short: short, Args: oneID, ValidArgsFunction: a.completeTools}
	note := noteFlag(cmd)
	_ = cmd.MarkFlagRequired("note")
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		status, err := send(s.api, ctx, args[0], *note)
		return s.show(status, err, func() {
			if status.Paused {
				s.out.Linef("%s", describeStop(status))
			} else {
				s.out.Linef("%s is running.", status.Tool)
			}
		})
	})
}
