// Package catalog is what one executor has been told: its tools, and who may
// call them. A catalog never changes. To change it, swap in another.
package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/tool"
)

// A Spec is what a [Catalog] is made from.
type Spec struct {
	Namespace string
	// Tools are by name. They must not be changed afterwards.
	Tools map[string]*tool.Tool
	// WorkerTools are those that workers and guards run, as far as they are known. One is among Tools only in the catalog of its worker.
	WorkerTools map[string]*tool.Tool
	// Agents lists the tools that each agent may use, or "*". If it is nil,
	// every agent may use every tool.
	Agents map[string][]string
	// Budgets must not be changed afterwards. They may name tools that only other executors have.
	Budgets []*tool.Budget
	// Callers says who each token stands for.
	Callers map[string]access.Actor
	// SignOn is nil if the console has no single sign-on. It must not be changed afterwards.
	SignOn *access.SignOn
}

// A Catalog is safe for concurrent use. Other executors may have other catalogs.
type Catalog struct {
	spec      Spec
	toolNames []string
	groups    map[string][]string
	// sharingLimits has the tools of each limits.group.
	sharingLimits map[string][]string
	budgetsOf     map[string][]*tool.Budget
	hasOrder      bool
	withoutTools  func() *Catalog
	// byHash is keyed by each token's hash, so that the time of a search says nothing of any token.
	byHash map[[sha256.Size]byte]access.Actor
}

// New copies a spec into a catalog. [Catalog.Check] says whether an executor can run it.
func New(spec Spec) *Catalog {
	spec.Tools = maps.Clone(spec.Tools)
	spec.WorkerTools = maps.Clone(spec.WorkerTools)
	spec.Callers = maps.Clone(spec.Callers)
	spec.Agents = maps.Clone(spec.Agents)
	for agent, tools := range spec.Agents {
		spec.Agents[agent] = slices.Clone(tools)
	}
	c := &Catalog{spec: spec, toolNames: slices.Sorted(maps.Keys(spec.Tools)), byHash: map[[sha256.Size]byte]access.Actor{}}
	c.groups, c.sharingLimits = map[string][]string{}, map[string][]string{}
	for _, name := range c.toolNames {
		group := groupOf(c.Tool(name))
		c.groups[group] = append(c.groups[group], name)
		if shared := c.Tool(name).Policy.Limits.Group; shared != "" {
			c.sharingLimits[shared] = append(c.sharingLimits[shared], name)
		}
	}
	for _, tools := range []map[string]*tool.Tool{spec.Tools, spec.WorkerTools} {
		for _, t := range tools {
			c.hasOrder = c.hasOrder || t.Policy.OrderBy != nil
		}
	}
	c.indexBudgets()
	c.withoutTools = sync.OnceValue(func() *Catalog {
		bare := spec
		bare.Tools = nil
		return New(bare)
	})
	for token, actor := range spec.Callers {
		c.byHash[sha256.Sum256([]byte(token))] = actor
	}
	return c
}

// Namespace is the name of the schema, and the prefix of subjects and streams.
func (c *Catalog) Namespace() string { return c.spec.Namespace }

// Tool returns a tool, or nil if this executor lacks it.
func (c *Catalog) Tool(name string) *tool.Tool { return c.spec.Tools[name] }

// WorkerTool returns a tool that a worker or a guard runs, or nil if none is known by this name.
func (c *Catalog) WorkerTool(name string) *tool.Tool { return c.spec.WorkerTools[name] }

// WorkerToolNames lists those in order.
func (c *Catalog) WorkerToolNames() []string { return slices.Sorted(maps.Keys(c.spec.WorkerTools)) }

// WithDeclared is the catalog of a worker or a guard that has declared these tools.
func (c *Catalog) WithDeclared(declared map[string]*tool.Tool) *Catalog {
	spec := c.spec
	spec.Tools, spec.WorkerTools = maps.Clone(declared), maps.Clone(declared)
	maps.Copy(spec.Tools, c.spec.Tools)
	maps.Copy(spec.WorkerTools, c.spec.WorkerTools)
	return New(spec)
}

// WithoutTools is the catalog of an executor that only records intents, and leaves their checks to one that has their tools.
func (c *Catalog) WithoutTools() *Catalog { return c.withoutTools() }

// ToolNames lists the tools in order.
func (c *Catalog) ToolNames() []string { return slices.Clone(c.toolNames) }

// Group lists the tools that share their same_effect keys with one, that one included.
func (c *Catalog) Group(name string) []string { return c.groups[groupOf(c.Tool(name))] }

// HasOrder reports whether some tool, or some worker's tool, has an order_by.
func (c *Catalog) HasOrder() bool { return c.hasOrder }

// SharingLimits lists in order the tools whose limits name a group. The list must not be changed.
func (c *Catalog) SharingLimits(group string) []string { return c.sharingLimits[group] }

func groupOf(t *tool.Tool) string { return cmp.Or(t.Policy.Twins.Group, t.Name) }

// AgentNames lists in order the agents, if a list is kept.
func (c *Catalog) AgentNames() []string { return slices.Sorted(maps.Keys(c.spec.Agents)) }

// KnowsAgent reports whether an agent is listed, or no list is kept.
func (c *Catalog) KnowsAgent(agent string) bool {
	_, listed := c.spec.Agents[agent]
	return listed || c.spec.Agents == nil
}

// Permits reports whether an agent may use a tool.
func (c *Catalog) Permits(agent, tool string) bool {
	allowed := c.spec.Agents[agent]
	return c.spec.Agents == nil || slices.Contains(allowed, tool) || slices.Contains(allowed, "*")
}

// AgentsOf lists in order the agents that may use a tool. It gives "*" if no list is kept.
func (c *Catalog) AgentsOf(tool string) []string {
	if c.spec.Agents == nil {
		return []string{"*"}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.spec.Agents)), func(agent string) bool { return !c.Permits(agent, tool) })
}

// Caller says who a token stands for.
func (c *Catalog) Caller(token string) (actor access.Actor, known bool) {
	actor, known = c.byHash[sha256.Sum256([]byte(token))]
	return actor, known
}

// Callers yields each token with the actor that it stands for.
func (c *Catalog) Callers() iter.Seq2[string, access.Actor] { return maps.All(c.spec.Callers) }

// SignOn is the console's single sign-on, or nil if it has none.
func (c *Catalog) SignOn() *access.SignOn { return c.spec.SignOn }

// Current holds the catalog that is in force. Load it once for each batch or
// request, so that all of that work sees one catalog.
type Current struct{ atomic.Pointer[Catalog] }

// NewCurrent puts a first catalog in force.
func NewCurrent(first *Catalog) *Current {
	current := &Current{}
	current.Store(first)
	return current
}

// A describer is a driver that learns from its provider what its tool is. Describe does no I/O.
type describer interface {
	Describe() (description string, input json.RawMessage)
}

// Describe gives a tool's description and input schema as they are now.
func Describe(t *tool.Tool) (description string, input json.RawMessage) {
	if driver, ok := t.Driver.(describer); ok {
		return driver.Describe()
	}
	return t.Description, t.Input
}
