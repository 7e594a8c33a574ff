package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/catalog"
)

// Turns is what one executor or worker remembers so that tools, and the agents
// within a tool, take turns. The zero value has served nobody.
type Turns struct {
	last   map[string]turn
	served int
}

// A turn is a tool's latest: whose it was, and how many turns of any tool had been taken by then.
type turn struct {
	agent string
	at    int
}

// LastAgent is the agent that had a tool's latest turn. The next is the one after it by name, or else the first.
func (t *Turns) LastAgent(tool string) string { return t.last[tool].agent }

// Record takes note of a plan's tasks once they have committed. began says whether the task at an index began a call.
// A tool's turn stays with the last that did, since its limits may have refused those after it.
func (t *Turns) Record(tasks []Task, began func(i int) bool) {
	if t.last == nil {
		t.last = map[string]turn{}
	}
	called := map[string]bool{}
	for i, task := range tasks {
		if task.Slot == "" || called[task.Slot] && !began(i) {
			continue
		}
		called[task.Slot] = began(i)
		t.served++
		t.last[task.Slot] = turn{task.turnOf, t.served}
	}
}

// AsksInOrder reports whether a tool's asks are served oldest first, whichever agents they belong to.
// An intent that was recorded without its tool joins its line at its ask, so turns would reorder the line.
func AsksInOrder(cat *catalog.Catalog, tool string) bool { return cat.Tool(tool).Policy.OrderBy != nil }

// turnOf is the agent in whose turn a call or an ask is served. Asks that are served in order share the turn of "".
func turnOf(cat *catalog.Catalog, timer Timer) string {
	if timer.Kind == AskTimer && AsksInOrder(cat, timer.Tool) {
		return ""
	}
	return timer.Agent
}

// order returns the timers with the due calls and asks in their turns. Those of one
// agent and tool keep their order, and all other timers keep their places.
func (t *Turns) order(cat *catalog.Catalog, timers []Timer, now time.Time) []Timer {
	type queue struct{ tool, agent string }
	type entry struct {
		queue
		place int
		// round is how many of its queue are before it, and later how many of its tool are.
		round int
	}
	var entries []entry
	inQueue := map[queue]int{}
	for i, timer := range timers {
		if (timer.Kind == CallTimer || timer.Kind == AskTimer) && !timer.At.After(now) {
			q := queue{timer.Tool, turnOf(cat, timer)}
			entries = append(entries, entry{q, i, inQueue[q]})
			inQueue[q]++
		}
	}
	if len(inQueue) < 2 {
		return timers
	}
	places := make([]int, len(entries))
	for i, e := range entries {
		places[i] = e.place
	}

	laps := func(e entry) int {
		if e.agent <= t.LastAgent(e.tool) {
			return 1
		}
		return 0
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(laps(a), laps(b)), cmp.Compare(a.agent, b.agent))
	})
	inTool := map[string]int{}
	for i, e := range entries {
		entries[i].round = inTool[e.tool]
		inTool[e.tool]++
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(t.last[a.tool].at, t.last[b.tool].at), cmp.Compare(a.place, b.place))
	})

	ordered := slices.Clone(timers)
	for i, e := range entries {
		ordered[places[i]] = timers[e.place]
	}
	return ordered
}
