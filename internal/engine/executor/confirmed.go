package executor

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/ledger"
)

// wakeSubject tells other executors that there is work for a tool which this one lacks.
func (e *Executor) wakeSubject() string { return e.config.Streams.Namespace + ".wake" }

// onConfirmed tells the relays, the scheduler and the watchers what a confirmed commit wrote.
func (e *Executor) onConfirmed(c *record.Commit, timing ledger.Timing) {
	e.observer.committed(timing)
	e.observer.acted(c.Acts.All())
	e.relays.committed(c.Messages)
	cat, clock := e.catalog.Load(), timing.Clock
	workForOthers := false
	for _, it := range c.Intents.All() {
		switch {
		case it.CallAt.IsZero():
		case cat.Tool(it.Tool) == nil:
			workForOthers = true
		default:
			e.scheduler.planForCall(it, clock)
		}
		if !it.CheckAt.IsZero() {
			e.scheduler.wakeBy(clock.Local(it.CheckAt))
		}
		e.watchers.tell(it.ID, it)
	}
	for _, f := range c.Flows.All() {
		if local := cat.Tool(f.Tool); local != nil {
			e.scheduler.planForFlow(f, local, clock)
		} else {
			workForOthers = true
		}
	}
	if len(c.Agents.All()) > 0 {
		e.scheduler.wakeNow()
		workForOthers = true
	}
	for _, p := range c.Plans.All() {
		e.watchers.tell(p.ID, nil)
	}
	for _, cs := range c.Cases.All() {
		if cs.Closed == nil && !cs.Overdue {
			e.scheduler.wakeBy(clock.Local(cs.DueAt))
		}
	}
	if workForOthers {
		e.workersWork.wake()
		select {
		case e.workForOthers <- struct{}{}:
		default:
		}
	}
}

// onRepaired has the scheduler look at the timers that a repair has written back.
func (e *Executor) onRepaired(report intent.Repair) {
	if e.config.Meter != nil {
		e.config.Meter.Repaired(report)
	}
	e.scheduler.wakeNow()
}

// wakeOthers has its own goroutine because every method of a connection blocks while it dials.
func (e *Executor) wakeOthers(ctx context.Context) {
	for {
		select {
		case <-e.workForOthers:
		case <-ctx.Done():
			return
		}
		if e.config.Conn.IsConnected() {
			_ = e.config.Conn.Publish(e.wakeSubject(), nil) // Polling makes up for a lost message.
		}
	}
}
