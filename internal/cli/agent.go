package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (a *app) agents() *cobra.Command {
	return noun("agent", "List, stop and resume agents", a.agentList(),
		a.agentSwitch("stop", "Stop an agent's attempts in the whole fleet; its intents wait", (*apiclient.Client).StopAgent),
		a.agentSwitch("resume", "Let a stopped agent's intents go on", (*apiclient.Client).ResumeAgent))
}

func (a *app) agentList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the agents, and who has stopped any of them", Args: cobra.NoArgs}
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, _ []string) error {
		page, err := s.api.Agents(ctx)
		if err != nil {
			return err
		}
		printList(s, &listing{}, page, "The configuration names no agent, and none is stopped.", []string{"NAME", "STATUS", "SINCE", "BY", "NOTE"}, func(agent *intent.AgentStatus) []any {
			if !agent.Stopped {
				return []any{agent.Agent, "not stopped", "", "", ""}
			}
			return []any{agent.Agent, terminal.Red.Of("stopped"), relative(agent.Since), agent.StoppedBy, terminal.Cut(agent.Note, maxCell)}
		})
		return nil
	})
}

func (a *app) agentSwitch(verb, short string, send func(*apiclient.Client, context.Context, string, string) (*intent.AgentStatus, error)) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " AGENT", Short: short, Args: oneID, ValidArgsFunction: a.completeAgents}
	note := noteFlag(cmd)
	_ = cmd.MarkFlagRequired("note")
	return a.remote(asOperator, cmd, func(ctx context.Context, s *session, args []string) error {
		status, err := send(s.api, ctx, args[0], *note)
		return s.show(status, err, func() {
			if !status.Stopped {
				s.out.Linef("%s is not stopped, and its intents go on.", status.Agent)
				return
			}
			s.out.Linef("%s", describeAgentStop(status))
			s.log.Linef("Its intents wait, but a call that has begun may still take effect. To see what can be canceled: semel intent cancel --agent %s --dry-run", shellWord(status.Agent))
		})
	})
}

func describeAgentStop(agent *intent.AgentStatus) string {
	return fmt.Sprintf("The agent %s has been stopped since %s: %s stopped it (%s).", agent.Agent, stamp(agent.Since), agent.StoppedBy, agent.Note)
}

// agentStop is nil unless the agent is stopped. It is nil for an agent's own token too, and with an executor that has no stops.
func (s *session) agentStop(ctx context.Context, name string) (*intent.AgentStatus, error) {
	page, err := s.api.Agents(ctx)
	if concernsOne(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, agent := range page.Items {
		if agent.Agent == name && agent.Stopped {
			return &agent, nil
		}
	}
	return nil, nil
}

func (a *app) completeAgents(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, func(ctx context.Context, api *apiclient.Client) (names []string) {
		if page, err := api.Agents(ctx); err == nil {
			for _, agent := range page.Items {
				names = append(names, terminal.Line(agent.Agent))
			}
		}
		return names
	})
}
