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
	// Agent is the intent's.
	Agent string
	At    time.Time
	// CutShort says that the search read no further after this one, so more may be due.
	CutShort bool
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
	// Timers are served in order, except that agents and tools take turns. An intent's ask must come before its call.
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
	Turns     *Turns
	// Lead is how much later than the search the ticks will be stepped. A rate has more turns by then.
	Lead time.Duration
}

// A Plan is the outcome of one look at what is due.
type Plan struct {
	Tasks []Task
	// Backlog says, for each tool whose due intents must wait, what they wait for.
	Backlog map[string]Wait
	// NextByTool says when time alone will make more calls or asks for a tool. Any other work is under "".
	NextByTool map[string]time.Time
}

// Next is when time alone will make more work of any kind, or zero.
func (p Plan) Next() (next time.Time) {
	for _, at := range p.NextByTool {
		next = record.Earliest(next, at)
	}
	return next
}

// A Task is a command to commit now. ID names its intent or case, or "~" and its tool.
type Task struct {
	ID string
	rules.Input
	// Tool is set if the task serves one of that tool's calls or asks.
	Tool string
	// turnOf is the agent in whose turn it has its slot.
	turnOf string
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
	// allowed is what each tool's flow lets begin, and planned counts the calls so far by the flow that will count them.
	allowed map[string]record.Allowance
	planned map[string]int
	// ticked has the intents whose call or ask has been served, and cutShort the tools that may have more than were found.
	ticked   map[string]bool
	cutShort []string
}

// Make plans what is due, as far as slots and flows allow.
func Make(due *Due, e Executor) Plan {
	p := &planner{Executor: e, due: due, allowed: map[string]record.Allowance{}, planned: map[string]int{}, ticked: map[string]bool{}}
	p.plan.Backlog, p.plan.NextByTool = map[string]Wait{}, map[string]time.Time{}
	for _, timer := range e.Turns.order(e.Catalog, due.Timers, due.Now) {
		p.serve(timer)
	}
	for _, flow := range due.Flows.All() {
		p.serveStoppedTool(flow)
	}
	for _, tool := range p.cutShort { // New intents must not overtake those that were not found.
		p.plan.Backlog[tool] = cmp.Or(p.plan.Backlog[tool], ForSlot)
	}
	return p.plan
}

func (p *planner) serve(timer Timer) {
	switch due := !timer.At.After(p.due.Now); {
	case timer.Kind == CallTimer || timer.Kind == AskTimer:
		p.serveCallOrAsk(timer)
	case !due:
		p.lookAgainAt("", timer.At)
	case timer.Kind == CaseTimer:
		p.add(Task{ID: timer.ID}, rules.Escalate{CaseID: timer.ID})
	default:
		p.add(Task{ID: timer.ID}, rules.Tick{ID: timer.ID, Seen: timer.Intent})
	}
}

func (p *planner) serveCallOrAsk(timer Timer) {
	if timer.At.After(p.due.Now) {
		p.lookAgainAt(timer.Tool, timer.At)
		return
	}
	task, tick := Task{ID: timer.ID, Tool: timer.Tool, turnOf: turnOf(p.Catalog, timer)}, rules.Tick{ID: timer.ID, Seen: timer.Intent}
	switch stopped := p.allowance(timer.Tool).Stopped; {
	case p.ticked[timer.ID]: // Its ask has been served, and that tick serves its call too.
	case stopped && timer.Kind == CallTimer:
		p.waitForFlow(timer.Tool)
		return
	case !stopped && timer.Intent != nil && rules.HasLostGrant(p.Catalog, timer.Intent):
		p.ticked[timer.ID] = true
		p.add(task, tick)
	default:
		p.tickInSlot(task, tick)
	}
	if timer.CutShort && p.ticked[timer.ID] {
		p.lookAgainAt(timer.Tool, p.due.Now)
		p.cutShort = append(p.cutShort, timer.Tool)
	}
}

// serveStoppedTool plans what a stopped tool may have due: its owner's case, and a probe.
func (p *planner) serveStoppedTool(flow *record.Flow) {
	if record.IsDue(flow.ReviewAt, p.due.Now) {
		p.add(Task{ID: "~" + flow.Tool}, rules.ReviewStop{Tool: flow.Tool})
	} else {
		p.lookAgainAt("", flow.ReviewAt)
	}
	if p.plan.Backlog[flow.Tool] != ForFlow || !p.allowance(flow.Tool).Probe {
		return
	}
	if id := p.FindProbe(flow); id != "" && !p.ticked[id] {
		p.tickInSlot(Task{ID: id, Tool: flow.Tool}, rules.Tick{ID: id})
	}
}

// tickInSlot plans a tick that may begin a call, or notes what the intent waits for.
func (p *planner) tickInSlot(task Task, tick rules.Tick) {
	counted := p.limitsFlow(task.Tool)
	if p.planned[counted] >= p.allowance(task.Tool).Calls {
		p.waitForFlow(task.Tool)
		return
	}
	taken := p.TakeSlot(task.Tool)
	if !taken {
		p.plan.Backlog[task.Tool] = ForSlot
		return
	}
	p.planned[counted]++
	p.ticked[tick.ID] = true
	task.Slot = task.Tool
	p.add(task, tick)
}

func (p *planner) waitForFlow(tool string) {
	if p.plan.Backlog[tool] == ForNothing {
		p.plan.Backlog[tool] = ForFlow
		p.lookAgainAt(tool, p.allowance(tool).Next)
	}
}

func (p *planner) limitsFlow(tool string) string {
	return record.LimitsFlow(tool, p.Catalog.Tool(tool).Policy.Limits)
}

func (p *planner) allowance(tool string) record.Allowance {
	allowed, known := p.allowed[tool]
	if known {
		return allowed
	}
	own, counted := cmp.Or(p.due.Flows.Get(tool), &record.Flow{}), cmp.Or(p.due.Flows.Get(p.limitsFlow(tool)), &record.Flow{})
	limits, at := p.Catalog.Tool(tool).Policy.Limits, p.due.Now
	if limits.Rate > 0 && !own.Stopped() {
		at = at.Add(p.Lead)
	}
	p.allowed[tool] = own.Allowance(counted, limits, at)
	return p.allowed[tool]
}

func (p *planner) add(task Task, command rules.Command) {
	task.Command = command
	p.plan.Tasks = append(p.plan.Tasks, task)
}

func (p *planner) lookAgainAt(tool string, at time.Time) {
	if !at.IsZero() {
		p.plan.NextByTool[tool] = record.Earliest(p.plan.NextByTool[tool], at)
	}
}
