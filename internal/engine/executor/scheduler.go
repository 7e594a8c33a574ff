package executor

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

const (
	// pollEvery is how soon a timer that another executor stored is seen.
	pollEvery = time.Second
	// timersAtOnce bounds each kind of work in one pass.
	timersAtOnce = 256
	// maxPause bounds the pause between two small passes over a backlog.
	maxPause = 10 * time.Millisecond
	// leastReach is the fewest timers that a pass reads for a tool with limits.
	leastReach = 4
	// A pass plans for the time that its ticks take to reach the database, if that is between these.
	leastLead, mostLead = 10 * time.Millisecond, 250 * time.Millisecond
	// A tool's ticks should compute for no more than stepsFor in one pass, since every other timer waits for that.
	stepsFor = 50 * time.Millisecond
	// skipFor keeps a record whose tick fails from blocking the ones behind it.
	skipFor    = 30 * time.Second
	maxSkipped = 1000
)

// A scheduler turns due times into ticks. The times are in PostgreSQL, and package
// schedule chooses among them. All that the scheduler remembers is when to look next, and whose turn it is.
//
// A pass looks only at the tools that may have new work, so those that wait cost it nothing. Every pollEvery, a sweep looks at all.
type scheduler struct {
	executor  *Executor
	trouble   zerolog.Logger
	skipUntil map[string]time.Time
	turns     schedule.Turns
	// extraChoices is how many more due intents a pass chooses among. It grows while other executors come first.
	extraChoices int
	// reach has, for each tool with limits, how many timers are worth reading. It follows how many its limits have let go.
	reach map[string]int
	// fewer has, for each tool whose steps are slow, how many ticks a pass may have.
	fewer map[string]int
	// lead is [schedule.Executor.Lead].
	lead time.Duration

	sooner chan struct{}
	mu     sync.Mutex
	// looks has the tools that need a pass before the next sweep, and "" if other timers do.
	looks map[string]time.Time
	// next is the earliest of those and the sweep.
	sweepAt, next time.Time
}

func newScheduler(e *Executor) *scheduler {
	return &scheduler{
		executor: e, skipUntil: map[string]time.Time{}, reach: map[string]int{}, fewer: map[string]int{},
		looks: map[string]time.Time{}, sooner: make(chan struct{}, 1),
		trouble: e.config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
	}
}

// sweepNow has the next pass begin at once, and look at every tool.
func (s *scheduler) sweepNow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweepAt = time.Now()
	s.beginBy(s.sweepAt)
}

func (s *scheduler) wakeNow(tool string) { s.wakeBy(tool, time.Now()) }

// wakeBy has a pass look at a tool no later than at. With "" it need look only at the timers that any executor serves.
func (s *scheduler) wakeBy(tool string, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.Before(s.sweepAt) {
		s.looks[tool] = record.Earliest(s.looks[tool], at)
		s.beginBy(at)
	}
}

func (s *scheduler) beginBy(at time.Time) {
	if at.Before(s.next) {
		s.next = at
		select {
		case s.sooner <- struct{}{}:
		default:
		}
	}
}

// planForCall plans a pass for an intent's call. Behind a backlog it needs none, since it is found with the rest.
func (s *scheduler) planForCall(it *record.Intent, clock ledger.Clock) {
	switch waits := s.executor.slots.backlogOf(it.Tool); {
	case waits == schedule.ForNothing:
		s.wakeBy(it.Tool, clock.Local(it.CallAt))
	case waits == schedule.ForFlow && !it.AskAt.IsZero():
		s.wakeBy(it.Tool, clock.Local(it.AskAt))
	}
}

// planForFlow plans a pass for what a changed flow may let begin. It takes the flow
// for all that holds the tool back, so a tool of a group may get a pass that finds nothing to do.
func (s *scheduler) planForFlow(f *record.Flow, local *tool.Tool, clock ledger.Clock) {
	if !f.Stopped() && s.executor.slots.backlogOf(local.Name) == schedule.ForNothing && (isUnlimited(local) || f.Tool != local.Name) {
		return
	}
	if allowed := f.Allowance(f, local.Policy.Limits, clock.At()); allowed.Calls > 0 {
		s.wakeNow(local.Name)
	} else if !allowed.Next.IsZero() {
		s.wakeBy(local.Name, clock.Local(allowed.Next))
	}
}

// isUnlimited reports whether this is a local tool whose intents go as fast as there are slots.
func isUnlimited(local *tool.Tool) bool { return local != nil && local.Policy.Limits == tool.Limits{} }

// takeLooks gives the wait before the next pass. When there is none, it says what that pass must look at, and plans the one after it.
func (s *scheduler) takeLooks() (wait time.Duration, tools []string, sweep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.next.After(now) {
		return s.next.Sub(now), nil, false
	}
	sweep = !s.sweepAt.After(now)
	if sweep {
		s.sweepAt = now.Add(pollEvery)
		clear(s.looks)
	}
	s.next = s.sweepAt
	for tool, at := range s.looks {
		if at.After(now) {
			s.next = record.Earliest(s.next, at)
			continue
		}
		tools = append(tools, tool)
		delete(s.looks, tool)
	}
	return 0, tools, sweep
}

func (s *scheduler) run(ctx context.Context) {
	for ctx.Err() == nil {
		if wait, tools, sweep := s.takeLooks(); wait > 0 {
			select {
			case <-time.After(wait):
			case <-s.sooner:
			case <-ctx.Done():
			}
		} else if err := s.pass(ctx, tools, sweep); err != nil && ctx.Err() == nil {
			s.trouble.Warn().Err(err).Msg("cannot look for due work")
		}
	}
}

// withRivals lists in order those of some tools that the catalog has, and the tools with a backlog that share their limits.
func (s *scheduler) withRivals(cat *catalog.Catalog, woken []string) (tools []string) {
	groups := map[string]bool{}
	for _, name := range woken {
		if local := cat.Tool(name); local != nil {
			tools = append(tools, name)
			groups[local.Policy.Limits.Group] = true
		}
	}
	for group := range groups {
		for _, rival := range cat.SharingLimits(group) {
			if s.executor.slots.backlogOf(rival) != schedule.ForNothing {
				tools = append(tools, rival)
			}
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// dueTool asks for about most of a tool's timers.
func dueTool(cat *catalog.Catalog, turns *schedule.Turns, name string, most int) ledger.DueTool {
	return ledger.DueTool{Name: name, Most: most, LastAgent: turns.LastAgent(name),
		AsksInOrder: schedule.AsksInOrder(cat, name), LimitsFlow: record.LimitsFlow(name, cat.Tool(name).Policy.Limits)}
}

// pass ticks what is due for some tools or for all, as far as slots and flows allow, and waits for those commits.
func (s *scheduler) pass(ctx context.Context, woken []string, sweep bool) error {
	e, began := s.executor, time.Now()
	cat, room := e.catalog.Load(), map[string]int{}
	tools := s.withRivals(cat, woken)
	if sweep {
		tools = cat.ToolNames()
	}
	maps.DeleteFunc(s.skipUntil, func(_ string, until time.Time) bool { return began.After(until) })
	query := ledger.DueQuery{Others: timersAtOnce, StoppedFlows: sweep, Within: pollEvery, Except: slices.Collect(maps.Keys(s.skipUntil))}
	for _, name := range tools {
		room[name] = min(e.slots.roomFor(name), cmp.Or(s.fewer[name], timersAtOnce))
		most := room[name]
		if !isUnlimited(cat.Tool(name)) {
			most = min(most, max(s.reach[name], leastReach))
		} else if most > 0 {
			most += s.extraChoices
		}
		query.Tools = append(query.Tools, dueTool(cat, &s.turns, name, most+1)) // One more than there is room for shows a backlog.
	}
	due, err := e.ledger.Due(ctx, query)
	if err != nil {
		return err
	}
	s.shuffleCalls(cat, due.Timers)

	var slots []*lease
	var probeErr error
	takeSlot := func(name string) bool {
		if room[name] == 0 {
			return false
		}
		slot := e.slots.take(name)
		if slot != nil {
			room[name]--
			slots = append(slots, slot)
		}
		return slot != nil
	}
	findProbe := func(flow *record.Flow) string {
		id, err := e.ledger.Probe(ctx, flow, query.Except)
		probeErr = cmp.Or(probeErr, err)
		return id
	}
	plan := schedule.Make(due, schedule.Executor{Catalog: cat, TakeSlot: takeSlot, FindProbe: findProbe, Turns: &s.turns, Lead: s.lead})
	for tool, at := range plan.NextByTool {
		s.wakeBy(tool, time.Now().Add(at.Sub(due.Now)))
	}
	e.slots.setBacklog(tools, plan.Backlog)
	s.learn(cat, plan, due.Now, s.commit(ctx, plan.Tasks, slots))

	if len(plan.Tasks) >= timersAtOnce {
		s.wakeNow("")
	}
	if len(plan.Tasks) < e.config.Slots/4 && slices.Contains(slices.Collect(maps.Values(plan.Backlog)), schedule.ForSlot) {
		// Slots come free one by one. A pass for each would cost more than the moment that they stand empty.
		pause(ctx, min(time.Since(began), maxPause))
	}
	return probeErr
}

// shuffleCalls keeps executors that share a backlog from all reaching for its oldest
// intents. Where limits leave room for only a few, those stay the oldest.
func (s *scheduler) shuffleCalls(cat *catalog.Catalog, timers []schedule.Timer) {
	if s.extraChoices == 0 {
		return
	}
	var places []int
	for i, timer := range timers {
		if timer.Kind == schedule.CallTimer && isUnlimited(cat.Tool(timer.Tool)) {
			places = append(places, i)
		}
	}
	rand.Shuffle(len(places), func(i, j int) { timers[places[i]], timers[places[j]] = timers[places[j]], timers[places[i]] })
}

// commit commits a plan's tasks. taken has the slots of those that have one, in their order.
func (s *scheduler) commit(ctx context.Context, tasks []schedule.Task, taken []*lease) []ledger.Result {
	pending := make([]<-chan ledger.Result, len(tasks))
	for i, task := range tasks {
		var slot *lease
		if task.Slot != "" {
			slot = taken[0]
			taken = taken[1:]
		}
		pending[i] = s.executor.queue(ctx, task.Command, slot)
	}
	looks := time.NewTicker(stepsFor / 2)
	defer looks.Stop()
	results := make([]ledger.Result, len(tasks))
	for i, task := range tasks {
		results[i] = s.await(ctx, task, pending[i], looks.C)
	}
	if ctx.Err() != nil {
		return nil
	}
	return results
}

// await gives a task's result. It leaves a tick whose evaluation is slow to finish by itself.
func (s *scheduler) await(ctx context.Context, task schedule.Task, pending <-chan ledger.Result, looks <-chan time.Time) ledger.Result {
	for {
		select {
		case result := <-pending:
			return result
		case <-ctx.Done():
			return ledger.Result{}
		case <-looks:
		}
		if len(pending) == 0 && s.executor.ledger.Skips(task.ID) {
			return ledger.Result{Stepped: stepsFor}
		}
	}
}

// fitToSteps sets how many of a tool's ticks the next pass may have, from how long some took. That grows back by doubling.
func (s *scheduler) fitToSteps(tool string, ticks int, stepped time.Duration) {
	most := 2 * cmp.Or(s.fewer[tool], timersAtOnce)
	if stepped >= stepsFor {
		most = min(most, max(int(time.Duration(ticks)*stepsFor/stepped), 1))
	}
	if most < timersAtOnce {
		s.fewer[tool] = most
	} else {
		delete(s.fewer, tool)
	}
}

// learn fits the next passes to what became of a plan, whose search was made at a time.
func (s *scheduler) learn(cat *catalog.Catalog, plan schedule.Plan, searched time.Time, results []ledger.Result) {
	if len(results) == 0 {
		return
	}
	s.turns.Record(plan.Tasks, func(i int) bool { return results[i].Job != nil })
	lostToOthers, served, stepped := 0, map[string]int{}, map[string]time.Duration{}
	for i, result := range results {
		task := plan.Tasks[i]
		served[task.Tool]++
		stepped[task.Tool] += result.Stepped
		switch {
		case result.Err != nil:
			s.executor.config.Log.Error().Err(result.Err).Str("id", task.ID).Msg("due work failed, and will be tried again")
			if len(s.skipUntil) < maxSkipped {
				s.skipUntil[task.ID] = time.Now().Add(skipFor)
			}
		case result.Job != nil:
		case isUnlimited(cat.Tool(task.Slot)):
			lostToOthers++
		case task.Slot != "": // It has left its place in the limits to the next, and no change of the flow will say so.
			s.wakeBy(task.Slot, time.Now().Add(maxPause))
		}
	}
	for tool, n := range served {
		s.reach[tool] = max(2*n, s.reach[tool]/2)
		s.fitToSteps(tool, n, stepped[tool])
	}
	s.lead = min(results[0].Clock.At().Sub(searched), mostLead)
	if s.lead < leastLead {
		s.lead = 0
	}
	// The choice narrows by a sixteenth in each pass, and widens by four for each tick that came too late.
	s.extraChoices -= (s.extraChoices + 15) / 16
	s.extraChoices = min(s.extraChoices+4*lostToOthers, timersAtOnce)
}
