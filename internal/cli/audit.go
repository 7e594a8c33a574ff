package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

var auditColumns = []csvColumn[intent.Act]{
	textColumn("id", func(a *intent.Act) string { return a.ID }),
	timeColumn("at", func(a *intent.Act) time.Time { return a.At }),
	textColumn("operator", func(a *intent.Act) string { return a.Operator }),
	textColumn("action", func(a *intent.Act) string { return a.Action }),
	textColumn("subject", func(a *intent.Act) string { return a.Subject }),
	textColumn("agent", func(a *intent.Act) string { return a.Agent }),
	textColumn("tool", func(a *intent.Act) string { return a.Tool }),
	textColumn("note", func(a *intent.Act) string { return a.Note }),
	textColumn("detail", func(a *intent.Act) string { return a.Detail }),
}

func aboutFlag(cmd *cobra.Command) *string {
	return textFlag(cmd, "about", "only those that concern this `value`, such as a customer's id or address")
}

func (a *app) audit() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "List what people have done, newest first", Args: cobra.NoArgs}
	l := limitFlag(cmd)
	exportFlag(cmd, l)
	operator := textFlag(cmd, "operator", "only what the operator of this `name` did")
	agent := textFlag(cmd, "agent", "only this `agent`")
	tool := a.toolFlag(cmd, "only this `tool`")
	about := aboutFlag(cmd)
	periodFlags(cmd, &l.filter.Since, &l.filter.Until)
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		l.filter.Equal = map[string]string{"operator": *operator, "agent": *agent, "tool": *tool, "about": *about}
		if l.format != "" {
			return export(s, l, s.api.AuditPages(ctx, l.filter), auditColumns)
		}
		page, err := s.api.Audit(ctx, l.filter)
		if err != nil {
			return err
		}
		printList(s, l, page, "No entry matches.", []string{"WHEN", "OPERATOR", "ACTION", "SUBJECT", "TOOL", "NOTE", "DETAIL"}, func(act *intent.Act) []any {
			return []any{stamp(act.At), act.Operator, act.Action, act.Subject, act.Tool, terminal.Cut(act.Note, maxCell), terminal.Cut(act.Detail, maxCell)}
		})
		return nil
	})
}
