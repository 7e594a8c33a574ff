// Package access says who is asking, what their roles allow, and how a request is refused.
package access

import (
	"cmp"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// An Actor is who asks: an agent, an operator with roles, or a worker.
type Actor struct {
	Name     string
	Operator bool
	Roles    []string
	// Tools are the only ones whose records an operator may read, and so act on. Nil is all of them, and an empty list is none.
	Tools []string
	// RolesOn has, by tool, the roles that it holds for that tool alone. See [Actor.On].
	RolesOn map[string][]string
	Worker  bool
	// Works are the tools that it may run for any agent, and Runs those that it may run for itself. "*" is all of them.
	Works, Runs []string
}

// AdminRole answers for what has no tool, and so no owner, such as an agent, an unreadable message or a loss of commits.
const AdminRole = "admin"

// AnyRole stands for every role. Only the local operator of `semel dev` holds it.
const AnyRole = "*"

// Holds reports whether the actor is an operator with this role.
func (a Actor) Holds(role string) bool {
	return a.Operator && role != "" && (slices.Contains(a.Roles, role) || slices.Contains(a.Roles, AnyRole))
}

// On is the actor as it acts on one tool. It has the roles that it holds for that tool, and none if the tool is outside its limit.
func (a Actor) On(tool string) Actor {
	if !a.SeesTool(tool) {
		a.Roles = nil
	} else if more := a.RolesOn[tool]; more != nil {
		a.Roles = slices.Concat(a.Roles, more)
	}
	a.RolesOn = nil
	return a
}

// RolesAnywhere lists in order the roles that the actor holds for at least one tool.
func (a Actor) RolesAnywhere() []string {
	roles := slices.Clone(a.Roles)
	for _, more := range a.RolesOn {
		roles = append(roles, more...)
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// Sees reports whether the actor may read what belongs to an agent.
func (a Actor) Sees(agent string) bool { return a.Operator || !a.Worker && a.Name == agent }

// SeesTool reports whether a tool is within the actor's limit. What is outside it is answered as if it did not exist.
func (a Actor) SeesTool(name string) bool { return a.Tools == nil || slices.Contains(a.Tools, name) }

// SeesAllTools reports whether the actor has no limit. Only such an operator reads or changes what belongs to no one tool.
func (a Actor) SeesAllTools() bool { return a.Tools == nil }

// MayRun reports whether the actor may run a tool, as a worker or as a guard.
func (a Actor) MayRun(tool string) bool {
	return slices.ContainsFunc(slices.Concat(a.Works, a.Runs), func(name string) bool { return name == tool || name == "*" })
}

// Operates reports whether the actor may replay, discard, recover, import and pause for this owner.
func (a Actor) Operates(owner tool.Owner) bool { return a.Holds(owner.Role) || a.Holds(owner.Operate) }

// MayDecide reports whether the actor holds a role that may decide a case.
func (a Actor) MayDecide(c *intent.Case) bool {
	a = a.On(c.Tool)
	return a.Holds(c.Role) || c.Overdue && a.Holds(c.EscalateTo)
}

// OperatingRole is the role to name to an actor who does not operate for this owner.
func OperatingRole(owner tool.Owner) string { return cmp.Or(owner.Operate, owner.Role) }

// CheckOperator refuses an agent.
func CheckOperator(actor Actor) error {
	if !actor.Operator {
		return Refuse(Forbidden, "this is for operators, and %s is an agent; use an operator's token", actor.Name)
	}
	return nil
}

// CheckUnlimited refuses an agent, and an operator who is limited to some tools.
func CheckUnlimited(actor Actor) error {
	if !actor.SeesAllTools() {
		return Refuse(Forbidden, "this concerns every tool, and %s is limited to some; ask an operator who has no `tools` limit", actor.Name)
	}
	return CheckOperator(actor)
}

// CheckRunner refuses whoever may run no tool.
func CheckRunner(actor Actor) error {
	if len(actor.Works)+len(actor.Runs) == 0 {
		return Refuse(Forbidden, "%s may run no tool; use a worker's token, or list the tools under the agent's `runs` in the configuration", actor.Name)
	}
	return nil
}

// CheckAgent refuses an operator, who could otherwise approve their own request.
func CheckAgent(actor Actor) error {
	if actor.Operator {
		return Refuse(Forbidden, "only agents submit, and %s is an operator; use an agent's token", actor.Name)
	}
	return nil
}
