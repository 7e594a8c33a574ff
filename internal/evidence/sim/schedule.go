package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxAtOnce is how many things may happen with no time passing before the scheduler counts as spinning.
const maxAtOnce = 2000

type appointment struct {
	at time.Time
	do func()
}

// Run lets time pass, and does everything that falls due, as soon as it does.
func (w *World) Run(d time.Duration) {
	end := w.Now().Add(d)
	w.offer()
	for atOnce := 0; w.Err == nil; atOnce++ {
		next := w.next()
		if next.do == nil || next.at.After(end) {
			break
		}
		if next.at.After(w.Now()) {
			w.MoveTo(next.at.Sub(Epoch))
			w.offer()
			atOnce = 0
		}
		if next.do(); atOnce == maxAtOnce {
			w.Err = cmp.Or(w.Err, fmt.Errorf("the scheduler spins at %s", w.elapsed))
		}
	}
	w.MoveTo(end.Sub(Epoch))
	w.offer()
}

// next finds what is due first.
func (w *World) next() (first appointment) {
	consider := func(at time.Time, do func()) {
		if !at.IsZero() && (first.do == nil || at.Before(first.at)) {
			first = appointment{at, do}
		}
	}
	if len(w.agenda) > 0 {
		consider(Epoch.Add(w.Next()), w.Step)
	}
	for _, it := range w.Store.Intents() {
		consider(it.CheckAt, func() { w.tick(w.Executors[0], rules.Tick{ID: it.ID}) })
		if it.CallAt.IsZero() {
			continue
		}
		if on := w.executorWith(it.Tool); on != nil {
			consider(w.callable(on, it), func() { w.tick(on, rules.Tick{ID: it.ID, Slot: it.Tool}) })
		} else if !slices.ContainsFunc(it.Cases, func(c rules.Case) bool { return c.Kind == intent.CaseUnknownOutcome }) {
			consider(w.abandonedAt(it), func() { w.tick(w.Executors[0], rules.Tick{ID: it.ID}) })
		}
	}
	for _, c := range w.Store.cases {
		if c.Closed == nil && !c.Overdue {
			consider(c.DueAt, func() { w.do(w.Executors[0], rules.Escalate{CaseID: c.ID}) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.Store.flows)) {
		consider(w.Store.flows[name].ReviewAt, func() { w.do(w.Executors[0], rules.Review{Tool: name}) })
	}
	return first
}

// callable is when an intent's call is due and its tool's flow allows it, or zero if time alone will not bring that.
func (w *World) callable(on *catalog.Current, it *rules.Intent) time.Time {
	flow, limits := w.Store.Flow(it.Tool), on.Load().Tool(it.Tool).Policy.Limits
	for at := it.CallAt; !at.IsZero(); {
		allowed := flow.Allowance(limits, slices.MaxFunc([]time.Time{at, w.Now()}, time.Time.Compare))
		asks := !it.AskAt.IsZero()
		if allowed.Calls > 0 && (!allowed.Stopped || allowed.Probe || asks && (!it.AskAt.After(at) || !it.AskAt.After(w.Now()))) {
			return at
		}
		if at = allowed.Next; allowed.Calls > 0 && asks && (at.IsZero() || it.AskAt.Before(at)) {
			at = it.AskAt
		}
	}
	return time.Time{}
}

func (w *World) executorWith(name string) *catalog.Current {
	for _, cfg := range w.Executors {
		if cfg.Load().Tool(name) != nil {
			return cfg
		}
	}
	return nil
}

func (w *World) abandonedAt(it *rules.Intent) time.Time {
	if r := w.Store.tools[it.Tool]; r != nil && r.OfferedAt.Add(rules.Abandoned).After(it.CallAt) {
		return r.OfferedAt.Add(rules.Abandoned)
	}
	return it.CallAt
}

// tick serves a timer, and checks that the timer does not stay due. Only news
// for followers may take several ticks, or pass the slot on to their plans.
func (w *World) tick(on *catalog.Current, tick rules.Tick) {
	out := w.do(on, tick)[0]
	it := w.Store.Intent(tick.ID)
	due := func(at time.Time) bool { return !at.IsZero() && !at.After(w.Now()) }
	keptSlot := tick.Slot != "" && (out.Job == nil || out.Job.Call.ID == it.ID)
	if due(it.CheckAt) && it.Told+1 >= it.Round || keptSlot && due(w.callable(on, it)) {
		w.Err = cmp.Or(w.Err, fmt.Errorf("%q is %s, and still due after a tick at %s", it.ID, it.State, w.elapsed))
	}
}
