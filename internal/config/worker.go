package config

import (
	"slices"

	"github.com/semelhq/semel/internal/driver/worker"
	"github.com/semelhq/semel/tool"
)

// A Worker runs its own functions as tools.
type Worker struct {
	Tokens []string
	// Tools are those that it may run. "*" is all of them.
	Tools []string
}

func readWorkers(v value, holders tokenHolders) map[string]Worker {
	workers := map[string]Worker{}
	for _, member := range v.members() {
		member.checkName(member.name)
		s := member.section()
		workers[member.name] = Worker{
			Tokens: holders.read(s.get("token").required("a worker can do nothing without one"), member.path),
			Tools:  s.get("tools").required("list the tools that it may run").names(),
		}
		s.done()
	}
	return workers
}

// grantedTools lists the places where a worker or an agent is allowed to run a tool.
func grantedTools(file *section) (grants []value) {
	for key, grant := range map[string]string{"workers": "tools", "agents": "runs"} {
		for _, member := range file.get(key).members() {
			grants = append(grants, member.section().get(grant).items()...)
		}
	}
	return slices.DeleteFunc(grants, func(v value) bool { return v.text("*") == "*" })
}

// addGrantedTools makes known the tools that only a grant names, so that their intents wait for a worker.
func (c *Config) addGrantedTools(grants []value) {
	for _, grant := range grants {
		switch name := grant.text(""); {
		case c.Tools[name] != nil:
			grant.fail("Semel calls %s itself, so no code may run it; give its entry under tools the key worker, or choose another name", grant.written())
		case c.WorkerTools[name] == nil:
			c.WorkerTools[name] = tool.New(name, worker.Driver{})
		}
	}
}

// checkWorkerNames warns of a tool that nobody may run. Under `semel dev` no grant is needed.
func (c *Config) checkWorkerNames() {
	for _, member := range c.toolsSection.members() {
		named := member.section().get("worker")
		if !named.given() || len(c.Workers) == 0 && c.Agents == nil {
			continue
		}
		grants := slices.Concat(c.Workers[named.text("")].Tools, c.Agents[named.text("")].Runs)
		if !slices.Contains(grants, member.name) && !slices.Contains(grants, "*") {
			named.warn("%s may not run this tool, except under `semel dev`; list it in that worker's tools, or in that agent's runs", named.written())
		}
	}
}

// readWorkerTool reads a tool that code runs, from the file, from a declaration, or from both together.
func readWorkerTool(v named, declared []string) *tool.Tool {
	t := tool.New(v.name, nil)
	s := v.section()
	d := newDraft(t, s)
	defer d.done()

	s.get("worker").name("")
	t.Driver = worker.Driver{Account: s.get("account").name("")}
	d.readContract()
	t.Contract.Webhook = readWebhookPace(s.get("webhook"))
	if d.lookup.given() {
		d.readLookupPace()
	}
	d.readPolicy(declared)
	return t
}
