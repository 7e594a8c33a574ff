package executor

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/ledger"
)

// A pass is one look at what is due. It only keeps the ledger from ticks that
// would change nothing: each step weighs the flow again, under its lock.
type pass struct {
	*scheduler
	due   ledger.Due
	ticks []tick
	// room is how many more slots each tool may take, and allowed what its flow still lets begin.
	room    map[string]int
	allowed map[string]*rules.Allowance
	backlog map[string]want
	taken   map[string]bool
}

// pass ticks what is due, as far as slots and flows allow, and waits for those commits.
func (s *scheduler) pass(ctx context.Context) (err error) {
	e, began := s.executor, time.Now()
	maps.DeleteFunc(s.shunned, func(_ string, until time.Time) bool { return time.Now().After(until) })
	p := &pass{scheduler: s, room: e.slots.room(), allowed: map[string]*rules.Allowance{}, backlog: map[string]want{}, taken: map[string]bool{}}
	query := ledger.TimerQuery{Calls: map[string]int{}, Others: timersAtOnce, Within: pollEvery, Except: slices.Collect(maps.Keys(s.shunned))}
	for tool, room := range p.room {
		p.room[tool] = min(room, timersAtOnce)
		query.Calls[tool] = p.room[tool] + 1 // one more shows a backlog
		if room > 0 && s.unlimited(tool) {
			query.Calls[tool] += s.spread
		}
	}
	if p.due, err = e.ledger.Timers(ctx, query); err != nil {
		return err
	}
	p.scatter()
	for _, timer := range p.due.Timers {
		p.serve(timer)
	}
	for _, flow := range p.due.Flows {
		if err == nil {
			err = p.tend(ctx, flow, query.Except)
		}
	}
	e.slots.setBacklog(p.backlog)
	s.commit(ctx, p.ticks)
	if len(p.ticks) >= timersAtOnce {
		s.wakeNow()
	}
	if len(p.ticks) < e.config.Slots/4 && slices.Contains(slices.Collect(maps.Values(p.backlog)), wantSlot) {
		// Slots come free one by one. A pass for each would cost more than the moment that they stand empty.
		pause(ctx, min(time.Since(began), maxRest))
	}
	return err
}

// scatter keeps executors that share a backlog from all reaching for its oldest
// intents. Where limits leave room for few, those stay the oldest.
func (p *pass) scatter() {
	if p.spread == 0 {
		return
	}
	var places []int
	timers := p.due.Timers
	for i, timer := range timers {
		if timer.Kind == ledger.CallTimer && p.unlimited(timer.Tool) {
			places = append(places, i)
		}
	}
	rand.Shuffle(len(places), func(i, j int) { timers[places[i]], timers[places[j]] = timers[places[j]], timers[places[i]] })
}

func (p *pass) allowance(tool string) *rules.Allowance {
	if p.allowed[tool] == nil {
		flow := p.due.Flows[tool]
		if flow == nil {
			flow = &rules.Flow{}
		}
		p.allowed[tool] = new(flow.Allowance(p.executor.catalog.Load().Tool(tool).Policy.Limits, p.due.Now))
	}
	return p.allowed[tool]
}

func (p *pass) serve(timer ledger.Timer) {
	switch {
	case timer.In > 0:
		p.wakeBy(time.Now().Add(timer.In))
	case timer.Kind == ledger.CaseTimer:
		p.ticks = append(p.ticks, tick{timer.ID, "", rules.Escalate{CaseID: timer.ID}})
	case timer.Kind == ledger.CheckTimer:
		p.ticks = append(p.ticks, tick{timer.ID, "", rules.Tick{ID: timer.ID}})
	case p.taken[timer.ID]: // its ask was its call
	case timer.Kind == ledger.CallTimer && p.allowance(timer.Tool).Stopped:
		p.await(timer.Tool)
	default:
		p.call(timer.ID, timer.Tool)
	}
}

// call ticks an intent in a slot, or notes what it waits for.
func (p *pass) call(id, tool string) {
	switch allowed := p.allowance(tool); {
	case allowed.Calls == 0:
		p.await(tool)
	case p.room[tool] > 0 && p.executor.slots.take(tool):
		p.room[tool]--
		allowed.Calls--
		p.taken[id] = true
		p.ticks = append(p.ticks, tick{id, tool, rules.Tick{ID: id, Slot: tool}})
	default:
		p.backlog[tool] = wantSlot
	}
}

// await notes that a tool's intents wait for its flow.
func (p *pass) await(tool string) {
	if p.backlog[tool] != wantNothing {
		return
	}
	p.backlog[tool] = wantFlow
	if next := p.allowance(tool).Next; !next.IsZero() {
		p.wakeBy(time.Now().Add(next.Sub(p.due.Now)))
	}
}

// tend does what is due for a stopped tool: its owner's case, and a probe.
func (p *pass) tend(ctx context.Context, flow *rules.Flow, except []string) error {
	if at := flow.ReviewAt; !at.IsZero() && !at.After(p.due.Now) {
		p.ticks = append(p.ticks, tick{"~" + flow.Tool, "", rules.Review{Tool: flow.Tool}})
	}
	if p.backlog[flow.Tool] != wantFlow || !p.allowance(flow.Tool).Probe {
		return nil
	}
	id, err := p.executor.ledger.Probe(ctx, flow.Tool, flow.Outage, except)
	if id != "" && !p.taken[id] {
		p.call(id, flow.Tool)
	}
	return err
}
