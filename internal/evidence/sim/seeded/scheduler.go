package seeded

import (
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/internal/evidence/sim/check"
)

// lag is how late a scheduler looks. Now and then it hears of a timer only by polling.
func (w *world) lag() time.Duration {
	if w.stormy && w.chance(10) {
		return w.between(0, time.Second)
	}
	return time.Millisecond
}

func (w *world) wakeSoon() { w.wake = min(w.wake, w.Elapsed()+w.lag()) }

// pass has each executor that is up plan its due work and commit it. It then plans the next look.
// A slot that comes free, like a flow that changes, brings another pass.
func (w *world) pass() {
	w.wake = check.Never
	anyone := w.anyUp()
	if anyone == nil {
		return // The first to start looks again.
	}
	abandoned, next := w.store.Abandoned(func(tool string) bool { return tool != w.config.removed }, w.Now())
	for _, id := range abandoned {
		w.commit(anyone, anyone.setup, []errand{plain(id, rules.Tick{ID: id})})
	}
	first := slices.Index(w.fleet, anyone)
	for _, e := range slices.Concat(w.fleet[first:], w.fleet[:first]) {
		if e.up {
			next = record.Earliest(next, w.serveDueWork(e))
		}
	}
	if !next.IsZero() {
		w.wake = min(w.wake, next.Sub(sim.Epoch)+w.lag())
	}
}

// serveDueWork commits what one executor has due, and returns when it will have more.
func (w *world) serveDueWork(e *executor) time.Time {
	free := e.slots - e.busy
	plan := schedule.Make(w.store.Due(e.Catalog, w.Now()), schedule.Executor{
		Catalog: e.Catalog,
		TakeSlot: func(string) bool {
			free--
			return free >= 0
		},
		FindProbe: func(flow *record.Flow) string { return w.store.Probe(flow.Tool, w.Now()) },
		Turns:     &e.turns,
	})
	e.turns.Record(plan.Tasks, func(int) bool { return true })
	var ticks []errand
	for _, task := range plan.Tasks {
		ticks = append(ticks, errand{about: task.ID, tool: task.Slot, command: task.Command})
	}
	if len(ticks) > 0 {
		w.commit(e, e.setup, ticks)
		w.collide(ticks)
	}
	return plan.Next()
}

// collide sometimes has another executor reach for the same work, a little too late.
func (w *world) collide(ticks []errand) {
	if w.stormy && w.chance(3) {
		w.After(w.between(0, time.Second), func() {
			if e := w.anyUp(); e != nil {
				w.commit(e, e.setup, ticks)
			}
		})
	}
}
