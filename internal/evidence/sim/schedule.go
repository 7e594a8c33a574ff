package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/schedule"
)

// maxAtOnce is how many things may happen with no time passing before the scheduler counts as spinning.
const maxAtOnce = 2000

// Run lets time pass, and does everything that falls due, one thing at a time, as soon as it does.
func (w *World) Run(d time.Duration) {
	end := w.Now().Add(d)
	epoch := Epoch.Add(w.DatabaseAhead)
	w.offer()
	for atOnce := 0; w.Err == nil; atOnce++ {
		if atOnce == maxAtOnce {
			w.Err = fmt.Errorf("the scheduler spins at %s", w.elapsed)
		}
		if w.Next() <= w.Elapsed() {
			w.Step()
			continue
		}
		on, task, next := w.firstTask()
		if on != nil {
			w.do(on, task)
			continue
		}
		if len(w.agenda) > 0 {
			next = record.Earliest(next, epoch.Add(w.Next()))
		}
		if !record.IsDue(next, end) {
			break
		}
		w.MoveTo(next.Sub(epoch))
		w.offer()
		atOnce = 0
	}
	w.MoveTo(end.Sub(epoch))
	w.offer()
}

// firstTask has each executor plan its due work, with a slot for every call. If none has any, it says when one will.
func (w *World) firstTask() (on *catalog.Current, task rules.Input, next time.Time) {
	for _, executor := range w.Executors {
		plan := schedule.Make(w.Store.Due(executor.Load(), w.Now()), schedule.Executor{
			Catalog:   executor.Load(),
			TakeSlot:  func(string) bool { return true },
			FindProbe: func(flow *record.Flow) string { return w.Store.Probe(flow.Tool, w.Now()) },
			Turns:     &w.turns,
		})
		if len(plan.Tasks) > 0 {
			w.turns.Record(plan.Tasks[:1], func(int) bool { return true })
			return executor, plan.Tasks[0].Input, time.Time{}
		}
		next = record.Earliest(next, plan.Next())
	}
	abandoned, abandonedAt := w.Store.Abandoned(w.isOffered, w.Now())
	if len(abandoned) > 0 {
		return w.Executors[0], rules.Input{Command: rules.Tick{ID: abandoned[0]}}, time.Time{}
	}
	return nil, task, record.Earliest(next, abandonedAt)
}

func (w *World) isOffered(tool string) bool {
	return slices.ContainsFunc(w.Executors, func(e *catalog.Current) bool { return e.Load().Tool(tool) != nil })
}
