package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) deadLetters() *cobra.Command {
	return noun("dead", "Read, replay, discard and import dead letters", a.deadList(), a.deadShow(),
		a.bulk(intent.Replay, "Give dead intents a fresh budget of attempts"),
		a.bulk(intent.Discard, "Give up dead letters; a dead intent ends as canceled"),
		a.deadImport())
}

func codeFlag(cmd *cobra.Command) *intent.Code {
	return choiceFlag(cmd, "code", "", "only those with this `code`", []intent.Code{intent.CodeExhausted, intent.CodeFatal, intent.CodeUnreadable})
}

func (a *app) deadList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List dead intents and unreadable messages", Args: cobra.NoArgs}
	l, tool, code := listFlags(cmd), a.toolFlag(cmd, "only this `tool`"), codeFlag(cmd)
	periodFlags(cmd, &l.filter.Since, &l.filter.Until)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		l.filter.Equal = map[string]string{"tool": *tool, "code": string(*code)}
		page, err := s.api.DeadLetters(ctx, l.filter)
		if err != nil {
			return err
		}
		printList(s, l, page, "No dead letter matches.", []string{"ID", "CODE", "TOOL", "AGENT", "WHEN", "REASON"}, func(d *intent.DeadLetter) []any {
			return []any{d.ID, d.Code, d.Tool, d.Agent, relative(d.At), terminal.Cut(d.Reason, maxCell)}
		})
		return nil
	})
}

func (a *app) deadShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show a dead letter, with its original message", Args: oneID}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		d, err := s.api.DeadLetter(ctx, args[0])
		return s.show(d, err, func() { s.printDeadLetter(d) })
	})
}

func (s *session) printDeadLetter(d *intent.DeadLetter) {
	s.out.Linef("%s  %s", terminal.Bold.Of(d.ID), terminal.Red.Of(string(d.Code)))
	t := &terminal.Table{Indent: 2}
	t.Field("Agent", d.Agent)
	t.Field("Tool", d.Tool)
	t.Field("When", stamp(d.At))
	t.Field("Reason", d.Reason)
	t.Field("Message", string(d.Body))
	t.Field("To replay", when(d.Code != intent.CodeUnreadable, command("dead replay", d.ID, "--note WHY")))
	t.Field("To discard", command("dead discard", d.ID, "--note WHY"))
	s.out.Table(t)
}
