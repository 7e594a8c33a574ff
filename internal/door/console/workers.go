package console

import (
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
)

// quietAfter is how long a tool may go unasked before its workers count as away. A worker's request is recorded once a minute.
const quietAfter = 3 * time.Minute

// A workerTool is a tool that code runs, and who may run it.
type workerTool struct {
	Name string
	// Workers run it for any agent, and Guards are the agents that run it for themselves.
	Workers, Guards []string
	// AskedAt is zero if nobody has asked for its work in the last week.
	AskedAt time.Time
}

// Quiet reports whether nobody has asked for its work lately.
func (t workerTool) Quiet() bool { return time.Since(t.AskedAt) > quietAfter }

func (c *Console) workers(v *visit) error {
	declared, err := c.service.DeclaredTools(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	catalog := c.service.Catalog()
	names, askedAt := slices.DeleteFunc(catalog.WorkerToolNames(), func(name string) bool { return !v.Actor.SeesTool(name) }), map[string]time.Time{}
	for _, t := range slices.DeleteFunc(declared, func(t service.Declared) bool { return !t.ByWorker }) {
		names = append(names, t.Name)
		askedAt[t.Name] = t.AskedAt
	}
	var tools []workerTool
	for _, name := range sortedOnce(names) {
		t := workerTool{Name: name, AskedAt: askedAt[name]}
		for _, caller := range catalog.Callers() {
			t.addRunner(caller)
		}
		t.Workers, t.Guards = sortedOnce(t.Workers), sortedOnce(t.Guards) // One caller may have several tokens.
		tools = append(tools, t)
	}
	return c.pages.show(v, "workers", heading{"Workers", controlsSection, true}, tools)
}

func (t *workerTool) addRunner(caller access.Actor) {
	switch {
	case !caller.MayRun(t.Name):
	case caller.Worker:
		t.Workers = append(t.Workers, caller.Name)
	default:
		t.Guards = append(t.Guards, caller.Name)
	}
}

func sortedOnce(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
