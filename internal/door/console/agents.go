package console

import (
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
)

type agentsPage struct {
	Agents  []*intent.AgentStatus
	MayStop bool
	// AnyAgent says that the configuration lists no agents, so any name may send intents.
	AnyAgent bool
}

// isAdmin reports whether an actor may act on what concerns every tool.
func isAdmin(actor access.Actor) bool { return actor.Holds(access.AdminRole) && actor.SeesAllTools() }

func (c *Console) agents(v *visit) (err error) {
	// No agent has an empty name, so a catalog knows that one only if it knows all.
	page := agentsPage{MayStop: isAdmin(v.Actor), AnyAgent: c.service.Catalog().KnowsAgent("")}
	page.Agents, err = c.service.Agents(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	return c.pages.show(v, "agents", heading{"Agents", controlsSection, true}, page)
}

func (c *Console) changeAgent(v *visit) error {
	return c.afterwards(v, c.actOnAgent(v), c.links.Page("/agents"), c.agents)
}

func (c *Console) actOnAgent(v *visit) error {
	action := v.field("action")
	if action != "stop" && action != "resume" {
		return errNoAction
	}
	stop := rules.StopAgent{Agent: v.field("agent"), Resume: action == "resume", Actor: v.Actor, Note: v.field("note")}
	before, err := c.service.Agents(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(before, func(a *intent.AgentStatus) bool { return a.Agent == stop.Agent && a.Stopped })
	wasStopped := at >= 0
	if stop.Resume && wasStopped && isAdmin(v.Actor) && !v.saw(stopDigest(before[at])) {
		return tooLate(before[at].StoppedBy + " has stopped the agent again since your form was shown. Read why, and resume it only if you still mean to.")
	}
	status, err := c.service.StopAgent(v.Context(), stop)
	switch {
	case missing(err) && stop.Resume, err == nil && stop.Resume && !wasStopped:
		return tooLate("The agent was not stopped.")
	case missing(err):
		return tooLate("The configuration no longer lists this agent, so it can send nothing.")
	case err == nil && !stop.Resume && (status.StoppedBy != v.Actor.Name || status.Note != stop.Note):
		return tooLate(status.StoppedBy + " had already stopped the agent.")
	}
	return err
}
