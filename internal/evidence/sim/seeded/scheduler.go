package seeded

import (
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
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

// A pass is one look at the stored timers, for the whole fleet.
type pass struct {
	*world
	now, next time.Time
	ticks     map[*executor][]errand
	allowed   [3]*rules.Allowance
}

// pass ticks what is due, as far as slots and flows allow, or else plans the next look.
func (w *world) pass() {
	w.wake = check.Never
	anyone := w.anyUp(nil)
	if anyone == nil {
		return // the first to start looks again
	}
	p := pass{world: w, now: w.Now(), ticks: map[*executor][]errand{}}
	for _, it := range w.timed {
		switch {
		case p.due(it.CheckAt), p.abandoned(it):
			p.add(anyone, plain(it.ID, rules.Tick{ID: it.ID}))
		case p.due(it.CallAt):
			p.call(it)
		}
	}
	for _, c := range w.open {
		if !c.Overdue && p.due(c.DueAt) {
			p.add(anyone, plain(c.Subject, rules.Escalate{CaseID: c.ID}))
		}
	}
	for _, t := range w.tools {
		if p.due(w.store.Flow(t.Name).ReviewAt) {
			p.add(anyone, plain("", rules.Review{Tool: t.Name}))
		}
	}
	if !p.next.IsZero() {
		w.wake = p.next.Sub(sim.Epoch) + w.lag()
	}
	for _, e := range w.fleet {
		if ticks := p.ticks[e]; len(ticks) > 0 {
			w.commit(e, e.setup, ticks)
			w.collide(ticks)
		}
	}
}

// collide sometimes has another executor reach for the same work, a little too late.
func (w *world) collide(ticks []errand) {
	if w.stormy && w.chance(3) {
		w.After(w.between(0, time.Second), func() {
			if e := w.anyUp(nil); e != nil {
				w.commit(e, e.setup, ticks)
			}
		})
	}
}

func (p *pass) add(e *executor, tick errand) { p.ticks[e] = append(p.ticks[e], tick) }

// due reports whether a timer has run out. One that has not is waited for.
func (p *pass) due(at time.Time) bool {
	if at.After(p.now) && (p.next.IsZero() || at.Before(p.next)) {
		p.next = at
	}
	return !at.IsZero() && !at.After(p.now)
}

func (p *pass) abandoned(it *rules.Intent) bool {
	return it.Tool == p.config.removed && len(it.Cases) == 0 && p.due(it.CallAt) && p.due(p.store.Offered(it.Tool).Add(rules.Abandoned))
}

// call ticks an intent in a slot. A slot that comes free, like a flow that changes, brings another pass.
func (p *pass) call(it *rules.Intent) {
	e := p.anyUp(func(e *executor) bool { return e.hasSlot(it.Tool) && e.busy+len(p.ticks[e]) < e.slots })
	if e == nil {
		return
	}
	i := slices.Index(toolNames, it.Tool)
	if p.allowed[i] == nil {
		p.allowed[i] = new(p.store.Flow(it.Tool).Allowance(e.Tool(it.Tool).Policy.Limits, p.now))
	}
	allowed, asks := p.allowed[i], p.due(it.AskAt)
	if allowed.Calls == 0 || allowed.Stopped && !allowed.Probe && !asks {
		p.due(allowed.Next)
		return
	}
	allowed.Calls--
	allowed.Probe = allowed.Probe && asks
	p.add(e, errand{about: it.ID, tool: it.Tool, command: func(slot string) rules.Command { return rules.Tick{ID: it.ID, Slot: slot} }})
}

// keepTimers follows a commit, as the ledger's indexes do.
func (w *world) keepTimers(c *rules.Changes) {
	for _, it := range c.Intents {
		w.timed = keep(w.timed, it, !it.CallAt.IsZero() || !it.CheckAt.IsZero(), func(old *rules.Intent) bool { return old.ID == it.ID })
	}
	for _, cs := range c.Cases {
		w.open = keep(w.open, cs, cs.Closed == nil, func(old *rules.Case) bool { return old.ID == cs.ID })
	}
}

// keep puts a record in the place of its last version, or takes that out if it is not wanted.
func keep[T any](list []T, record T, wanted bool, same func(T) bool) []T {
	switch i := slices.IndexFunc(list, same); {
	case i >= 0 && wanted:
		list[i] = record
	case i >= 0:
		return slices.Delete(list, i, i+1)
	case wanted:
		return append(list, record)
	}
	return list
}
