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
	"github.com/semelhq/semel/internal/core/rules"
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
	// skipFor keeps a record whose tick fails from blocking the ones behind it.
	skipFor    = 30 * time.Second
	maxSkipped = 1000
)

// A scheduler turns due times into ticks. The times are in PostgreSQL, and package
// schedule chooses among them. All that the scheduler remembers is when to look next.
type scheduler struct {
	executor  *Executor
	trouble   zerolog.Logger
	skipUntil map[string]time.Time
	// extraChoices is how many more due intents a pass chooses among. It grows while other executors come first.
	extraChoices int

	sooner chan struct{}
	mu     sync.Mutex
	next   time.Time
}

func newScheduler(e *Executor) *scheduler {
	return &scheduler{
		executor: e, skipUntil: map[string]time.Time{}, sooner: make(chan struct{}, 1),
		trouble: e.config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
	}
}

func (s *scheduler) wakeNow() { s.wakeBy(time.Now()) }

// wakeBy has the next pass begin no later than at.
func (s *scheduler) wakeBy(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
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
		s.wakeBy(clock.Local(it.CallAt))
	case waits == schedule.ForFlow && !it.AskAt.IsZero():
		s.wakeBy(clock.Local(it.AskAt))
	}
}

// planForFlow plans a pass for what a changed flow may let begin.
func (s *scheduler) planForFlow(f *record.Flow, local *tool.Tool, clock ledger.Clock) {
	if isUnlimited(local) && !f.Stopped() && s.executor.slots.backlogOf(f.Tool) == schedule.ForNothing {
		return
	}
	if allowed := f.Allowance(local.Policy.Limits, clock.At()); allowed.Calls > 0 {
		s.wakeNow()
	} else {
		s.wakeBy(clock.Local(allowed.Next))
	}
}

// isUnlimited reports whether this is a local tool whose intents go as fast as there are slots.
func isUnlimited(local *tool.Tool) bool { return local != nil && local.Policy.Limits == tool.Limits{} }

// untilNext is the wait before the next pass. When there is none, it plans the pass after that.
func (s *scheduler) untilNext() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := time.Until(s.next)
	if wait <= 0 {
		s.next = time.Now().Add(pollEvery)
	}
	return wait
}

func (s *scheduler) run(ctx context.Context) {
	for ctx.Err() == nil {
		if wait := s.untilNext(); wait > 0 {
			select {
			case <-time.After(wait):
			case <-s.sooner:
			case <-ctx.Done():
			}
		} else if err := s.pass(ctx); err != nil && ctx.Err() == nil {
			s.trouble.Warn().Err(err).Msg("cannot look for due work")
		}
	}
}

// pass ticks what is due, as far as slots and flows allow, and waits for those commits.
func (s *scheduler) pass(ctx context.Context) error {
	e, began := s.executor, time.Now()
	cat, room := e.catalog.Load(), map[string]int{}
	maps.DeleteFunc(s.skipUntil, func(_ string, until time.Time) bool { return began.After(until) })
	query := ledger.DueQuery{Calls: map[string]int{}, Others: timersAtOnce, Within: pollEvery, Except: slices.Collect(maps.Keys(s.skipUntil))}
	for _, name := range cat.ToolNames() {
		room[name] = min(e.slots.roomFor(name), timersAtOnce)
		query.Calls[name] = room[name] + 1 // One more than there is room for shows a backlog.
		if room[name] > 0 && isUnlimited(cat.Tool(name)) {
			query.Calls[name] += s.extraChoices
		}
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
	plan := schedule.Make(due, schedule.Executor{Catalog: cat, TakeSlot: takeSlot, FindProbe: findProbe})
	if !plan.Next.IsZero() {
		s.wakeBy(time.Now().Add(plan.Next.Sub(due.Now)))
	}
	e.slots.setBacklog(plan.Backlog)
	s.commit(ctx, cat, plan.Tasks, slots)

	if len(plan.Tasks) >= timersAtOnce {
		s.wakeNow()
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
func (s *scheduler) commit(ctx context.Context, cat *catalog.Catalog, tasks []schedule.Task, taken []*lease) {
	commands, slots := make([]rules.Command, len(tasks)), make([]*lease, len(tasks))
	for i, task := range tasks {
		commands[i] = task.Command
		if task.Slot != "" {
			slots[i] = taken[0]
			taken = taken[1:]
		}
	}
	lostToOthers := 0
	for i, result := range s.executor.commitAll(ctx, commands, slots) {
		switch task := tasks[i]; {
		case result.Err != nil:
			s.executor.config.Log.Error().Err(result.Err).Str("id", task.ID).Msg("due work failed, and will be tried again")
			if len(s.skipUntil) < maxSkipped {
				s.skipUntil[task.ID] = time.Now().Add(skipFor)
			}
		case result.Job == nil && isUnlimited(cat.Tool(task.Slot)):
			lostToOthers++
		}
	}
	// The choice narrows by a sixteenth in each pass, and widens by four for each tick that came too late.
	s.extraChoices -= (s.extraChoices + 15) / 16
	s.extraChoices = min(s.extraChoices+4*lostToOthers, timersAtOnce)
}
