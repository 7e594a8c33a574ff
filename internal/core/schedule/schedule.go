// Package schedule plans an executor's due work: which timers to serve now, in
// which slots, and when to look again. It does no I/O, so the simulator runs it too.
//
// A plan claims nothing. It only spares the ledger commands that would change
// nothing, since each step looks at its timer and its flow again under its lock.
package schedule

import (
	"cmp"
	"time"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

// A Timer is a due time that a step has stored.
type Timer struct {
	Kind TimerKind
	// ID is the intent's or the case's.
	ID, Tool string
	At       time.Time
	// Intent is as much of the intent as tells which marks it holds. It is nil for a case.
	Intent *record.Intent
}

// TimerKind is which of the stored times a [Timer] is.
type TimerKind string

// The kinds of timer.
const (
	CallTimer  TimerKind = "call"  // This is [record.Intent.CallAt].
	AskTimer   TimerKind = "ask"   // This is [record.Intent.AskAt].
	CheckTimer TimerKind = "check" // This is [record.Intent.CheckAt].
	CaseTimer  TimerKind = "case"  // This is when a case becomes overdue.
)

// Due is what a search for timers found.
type Due struct {
	// Timers are served in order. An intent's ask must come before its call.
	Timers []Timer
	Flows  record.Table[*record.Flow]
	// Now is the database's time.
	Now time.Time
}

// An Executor is what planning needs from the executor that will do the work.
type Executor struct {
	Catalog *catalog.Catalog
	// TakeSlot takes a slot for a tool, and reports whether there was one.
	TakeSlot func(tool string) bool
	// FindProbe names an intent with which to test a provider, or gives "".
	FindProbe func(*record.Flow) string
}

// A Plan is the outcome of one look at what is due.
type Plan struct {
	Tasks []Task
	// Backlog says, for each tool whose due intents must wait, what they wait for.
	Backlog map[string]Wait
	// Next is when time alone will make more work, or zero.
	Next time.Time
}

// A Task is a command to commit now. ID names its intent or case, or "~" and its tool.
type Task struct {
	ID string
	rules.Input
}

// Wait is what a tool's due intents wait for.
type Wait int

// The things that they can wait for.
const (
	ForNothing Wait = iota
	ForSlot
	ForFlow // They wait for the tool's limits, a probe or a resume.
)

type planner struct {
	Executor
	due  *Due
	plan Plan
	// allowed is what each tool's flow still lets begin, and inSlot has the intents that have been given a slot.
	allowed map[string]*record.Allowance
	inSlot  map[string]bool
}

// Make plans what is due, as far as slots and flows allow.
func Make(due *Due, e Executor) Plan {
	p := &planner{Executor: e, due: due, allowed: map[string]*record.Allowance{}, inSlot: map[string]bool{}}
	p.plan.Backlog = map[string]Wait{}
	for _, timer := range due.Timers {
		p.serve(timer)
	}
	for _, flow := range due.Flows.All() {
		p.serveStoppedTool(flow)
	}
	return p.plan
}

func (p *planner) serve(timer Timer) {
	switch {
	case timer.At.After(p.due.Now):
		p.lookAgainAt(timer.At)
	case timer.Kind == CaseTimer:
		p.add(timer.ID, rules.Escalate{CaseID: timer.ID}, "")
	case timer.Kind == CheckTimer:
		p.add(timer.ID, rules.Tick{ID: timer.ID, Seen: timer.Intent}, "")
	case p.inSlot[timer.ID]: // Its ask has been served, and that tick serves its call too.
	case timer.Kind == CallTimer && p.allowance(timer.Tool).Stopped:
		p.waitForFlow(timer.Tool)
	default:
		p.tickInSlot(rules.Tick{ID: timer.ID, Seen: timer.Intent}, timer.Tool)
	}
}

// serveStoppedTool plans what a stopped tool may have due: its owner's case, and a probe.
func (p *planner) serveStoppedTool(flow *record.Flow) {
	if record.IsDue(flow.ReviewAt, p.due.Now) {
		p.add("~"+flow.Tool, rules.ReviewStop{Tool: flow.Tool}, "")
	} else {
		p.lookAgainAt(flow.ReviewAt)
	}
	if p.plan.Backlog[flow.Tool] != ForFlow || !p.allowance(flow.Tool).Probe {
		return
	}
	if id := p.FindProbe(flow); id != "" && !p.inSlot[id] {
		p.tickInSlot(rules.Tick{ID: id}, flow.Tool)
	}
}

// tickInSlot plans a tick that may begin a call, or notes what the intent waits for.
func (p *planner) tickInSlot(tick rules.Tick, tool string) {
	allowed := p.allowance(tool)
	if allowed.Calls == 0 {
		p.waitForFlow(tool)
		return
	}
	taken := p.TakeSlot(tool)
	if !taken {
		p.plan.Backlog[tool] = ForSlot
		return
	}
	allowed.Calls--
	p.inSlot[tick.ID] = true
	p.add(tick.ID, tick, tool)
}

func (p *planner) waitForFlow(tool string) {
	if p.plan.Backlog[tool] == ForNothing {
		p.plan.Backlog[tool] = ForFlow
		p.lookAgainAt(p.allowance(tool).Next)
	}
}

func (p *planner) allowance(tool string) *record.Allowance {
	if p.allowed[tool] == nil {
		flow := cmp.Or(p.due.Flows.Get(tool), &record.Flow{})
		p.allowed[tool] = new(flow.Allowance(p.Catalog.Tool(tool).Policy.Limits, p.due.Now))
	}
	return p.allowed[tool]
}

func (p *planner) add(id string, command rules.Command, slot string) {
	p.plan.Tasks = append(p.plan.Tasks, Task{id, rules.Input{Command: command, Slot: slot}})
}

func (p *planner) lookAgainAt(at time.Time) { p.plan.Next = record.Earliest(p.plan.Next, at) }
