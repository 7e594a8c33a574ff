package executor

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/ledger"
)

// onConfirmed tells the relays, the scheduler and the watchers what a confirmed commit wrote.
func (e *Executor) onConfirmed(c *record.Commit, timing ledger.Timing) {
	e.observer.committed(timing)
	e.observer.acted(c.Acts.All())
	e.relays.committed(c.Messages)
	cat, clock := e.catalog.Load(), timing.Clock
	var workForOthers []string
	for _, it := range c.Intents.All() {
		switch {
		case it.CallAt.IsZero():
		case cat.Tool(it.Tool) == nil:
			workForOthers = append(workForOthers, it.Tool)
		default:
			e.scheduler.planForCall(it, clock)
		}
		if !it.CheckAt.IsZero() {
			e.scheduler.wakeBy("", clock.Local(it.CheckAt))
		}
		if it.State == intent.Duplicate && !c.Creates(it.ID) { // Its twin may have more to tell, and is then still due.
			e.scheduler.wakeNow("")
		}
		e.watchers.tell(it.ID, it)
	}
	for _, f := range c.Flows.All() {
		if local := cat.Tool(f.Tool); local != nil {
			e.scheduler.planForFlow(f, local, clock)
		} else if sharing := cat.SharingLimits(f.Group()); len(sharing) > 0 {
			for _, name := range sharing {
				e.scheduler.planForFlow(f, cat.Tool(name), clock)
			}
			e.workersWork.wake()
		} else {
			workForOthers = append(workForOthers, f.Tool)
		}
	}
	if len(c.Agents.All()) > 0 {
		e.scheduler.sweepNow()
		workForOthers = append(workForOthers, everyTool)
	}
	for _, p := range c.Plans.All() {
		e.watchers.tell(p.ID, nil)
	}
	for _, cs := range c.Cases.All() {
		if cs.Closed == nil && !cs.Overdue {
			e.scheduler.wakeBy("", clock.Local(cs.DueAt))
		}
	}
	if len(workForOthers) > 0 {
		e.workersWork.wake()
		e.workForOthers.add(workForOthers)
	}
}

// onRepaired has the scheduler look at the timers that a repair has written back.
func (e *Executor) onRepaired(report intent.Repair) {
	if e.config.Meter != nil {
		e.config.Meter.Repaired(report)
	}
	e.scheduler.sweepNow()
}
