package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// isStopped reports whether an agent's attempts must wait. Its lookups need not.
func (t *tx) isStopped(agent string) bool { return slices.Contains(t.snap.StoppedAgents, agent) }

// StopAgent stops an agent's attempts in the whole fleet. With Resume it lets them go on instead. The answer is the agent's status.
type StopAgent struct {
	Agent  string
	Resume bool
	Actor  access.Actor
	Note   string
}

// Keys implements [Request].
func (c StopAgent) Keys(*catalog.Catalog) []record.Key {
	return []record.Key{record.AgentKey.Of(c.Agent)}
}

func (c StopAgent) answer(t *tx) (*intent.AgentStatus, error) {
	if !c.Actor.Holds(access.AdminRole) {
		return nil, access.Refuse(access.Forbidden, "stopping or resuming an agent needs the role %q", access.AdminRole)
	}
	if err := cmp.Or(access.CheckUnlimited(c.Actor), access.CheckNote(c.Note)); err != nil {
		return nil, err
	}
	t.need(record.AgentKey.Of(c.Agent))
	agent := *cmp.Or(t.snap.Agents.Get(c.Agent), &record.Agent{Name: c.Agent})
	isStopped := agent.Stop != nil
	switch {
	case !isStopped && !t.catalog.KnowsAgent(c.Agent): // A mistyped name must not seem to have stopped an agent.
		return nil, access.Refuse(access.NotFound, "the configuration has no agent %q; `semel agent list` names them", c.Agent)
	case isStopped != c.Resume:
		return view.AgentStatus(&agent), nil
	case !c.Resume && len(t.snap.StoppedAgents) >= record.MaxStoppedAgents:
		return nil, access.Refuse(access.Stale, "%d agents are stopped, the most that may be; cancel the intents of some and resume them, or pause the tools", record.MaxStoppedAgents)
	}
	agent.Version++
	event, action := intent.EventAgentResumed, "resume_agent"
	agent.Stop, agent.Since = nil, time.Time{}
	if !c.Resume {
		event, action = intent.EventAgentStopped, "stop_agent"
		agent.Stop, agent.Since = &record.Pause{By: c.Actor.Name, Note: c.Note}, t.now
	}
	t.out.Agents.Put(&agent)
	t.audit(c.Actor, intent.Act{Action: action, Subject: c.Agent, Agent: c.Agent, Note: c.Note})
	t.emit(event, c.Agent, "", view.AgentStatus(&agent))
	return view.AgentStatus(&agent), nil
}
