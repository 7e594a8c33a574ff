package executor

import (
	"context"

	"github.com/semelhq/semel/internal/store/ledger"
)

// wakeSubject tells other executors that there is work for a tool which this one lacks.
func (e *Executor) wakeSubject() string { return e.config.Streams.Namespace + ".wake" }

// committed passes on what a commit wrote.
func (e *Executor) committed(c *ledger.Commit) {
	e.observer.committed(c)
	for _, relay := range e.relays {
		relay.Committed(c.Messages)
	}
	var elsewhere bool
	for _, it := range c.Intents {
		if e.catalog.Load().Tool(it.Tool) == nil {
			elsewhere = elsewhere || !it.CallAt.IsZero()
		} else if !it.CallAt.IsZero() {
			e.scheduler.hearOfCall(it, c.Clock)
		}
		if !it.CheckAt.IsZero() {
			e.scheduler.wakeBy(c.Clock.Local(it.CheckAt))
		}
		e.watchers.tell(it.ID, it)
	}
	for _, f := range c.Flows {
		elsewhere = elsewhere || e.catalog.Load().Tool(f.Tool) == nil
		e.scheduler.hearOfFlow(f, c.Clock)
	}
	for _, p := range c.Plans {
		e.watchers.tell(p.ID, nil)
	}
	for _, cs := range c.Cases {
		if cs.Closed == nil && !cs.Overdue {
			e.scheduler.wakeBy(c.Clock.Local(cs.DueAt))
		}
	}
	if elsewhere {
		select {
		case e.elsewhere <- struct{}{}:
		default:
		}
	}
}

// wakeOthers has its own goroutine because every method of a connection blocks while it dials.
func (e *Executor) wakeOthers(ctx context.Context) {
	for {
		select {
		case <-e.elsewhere:
		case <-ctx.Done():
			return
		}
		if e.config.Conn.IsConnected() {
			_ = e.config.Conn.Publish(e.wakeSubject(), nil) // polling makes up for a lost one
		}
	}
}
