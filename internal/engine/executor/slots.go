package executor

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/memory"
)

// maxHeldPerFree is how many slots a tool may hold for each that is still free. A lone
// busy tool gets eight ninths, and busy tools come to equal parts, so that one
// whose provider hangs never leaves the others with none.
const maxHeldPerFree = 8

// Up to one slot in keptPart is kept for the tools that hold none, one for each. Several that hang would otherwise leave none.
const keptPart = 16

// Slots turn over quickly while they are taken quickTakes times in each quickWithin.
const (
	quickTakes  = 64
	quickWithin = 250 * time.Millisecond
)

// A lease is one slot, held for one tool. It is taken before the commit that may begin
// a call, and always has one owner, who must hand it to [Executor.submit] or [Executor.passOn].
type lease struct {
	tool string
	// era is the one in which it was taken, or last moved.
	era *sync.WaitGroup
}

// toolName is the tool that a lease is for, or "" if there is no lease.
func (l *lease) toolName() string {
	if l == nil {
		return ""
	}
	return l.tool
}

// slots counts the calls in flight.
type slots struct {
	// wakeScheduler is called when a tool with a backlog could take a slot, or its backlog ends.
	wakeScheduler func(tool string)
	// memory keeps a tool whose calls fill its part of the budget from taking more slots. It may be nil.
	memory *memory.Budget

	mu          sync.Mutex
	total, free int
	held        map[string]int
	// unrecorded counts the outcomes that are not yet committed.
	unrecorded int
	// backlog says, for each tool whose due intents wait, what they wait for.
	backlog map[string]schedule.Wait
	// queues has one entry for each of the executor's tools.
	queues map[string]*callerQueue
	// queued has those in which callers may be waiting.
	queued map[string]*callerQueue
	// takes counts the leases, and quickAt is when that last reached a multiple of quickTakes.
	takes   int
	quickAt time.Time
	// era counts the leases that were taken or moved since endEra was last called.
	era     *sync.WaitGroup
	closed  bool
	drained <-chan struct{}
	drain   func()
}

func newSlots(total int, tools []string, wakeScheduler func(tool string)) *slots {
	drained := make(chan struct{})
	s := &slots{wakeScheduler: wakeScheduler, total: total, free: total, held: map[string]int{}, era: new(sync.WaitGroup),
		backlog: map[string]schedule.Wait{}, queued: map[string]*callerQueue{}, drained: drained, drain: sync.OnceFunc(func() { close(drained) })}
	s.setTools(tools)
	return s
}

// setTools says which tools may take slots from now on. Callers who wait for another tool go on without one.
func (s *slots) setTools(tools []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.queues
	s.queues = map[string]*callerQueue{}
	for _, tool := range tools {
		s.queues[tool] = cmp.Or(old[tool], &callerQueue{})
	}
	maps.DeleteFunc(s.backlog, func(tool string, _ schedule.Wait) bool { return s.queues[tool] == nil })
	s.serveQueues()
}

func (s *slots) allows(tool string) bool {
	switch held := s.held[tool]; {
	case s.queues[tool] == nil || s.closed || s.free == 0:
		return false
	case held > 0 && s.memory.Crowded(tool):
		return false
	case held == 0 || len(s.queues) == 1:
		return true
	default:
		kept := max(min(len(s.queues)-len(s.held), s.total/keptPart), 1)
		return held < maxHeldPerFree*(s.free-kept)
	}
}

// take leases a slot, or returns nil if the tool may not have one now.
func (s *slots) take(tool string) *lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.takeLocked(tool)
}

func (s *slots) takeLocked(tool string) *lease {
	if !s.allows(tool) {
		return nil
	}
	s.count(tool, 1)
	s.era.Add(1)
	s.takes++
	if s.takes%quickTakes == 0 {
		s.quickAt = time.Now()
	}
	return &lease{tool, s.era}
}

// endEra returns what counts the leases that are held now, until each is released or its call has ended. A command is
// queued after its lease is taken, and a batch reads the catalog after that, so no later lease begins a call under an earlier catalog.
func (s *slots) endEra() *sync.WaitGroup {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended, next := s.era, new(sync.WaitGroup)
	next.Go(ended.Wait) // A lease of this era may yet begin a call under the next catalog.
	s.era = next
	return ended
}

func (s *slots) count(tool string, n int) {
	s.held[tool] += n
	if s.held[tool] == 0 {
		delete(s.held, tool)
	}
	s.free -= n
}

// move passes a lease whose call has ended to another tool, if that one could take a slot. It reports whether it did.
func (s *slots) move(slot *lease, to string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count(slot.tool, -1)
	allowed := s.allows(to)
	if allowed {
		slot.tool = to
	}
	s.count(slot.tool, 1)
	s.era.Add(1)
	slot.era.Done()
	slot.era = s.era
	return allowed
}

func (s *slots) release(slot *lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count(slot.tool, -1)
	slot.era.Done()
	s.checkDrained()
	s.offerFreeSlots()
}

// countUnrecorded counts an outcome that is to be committed, or with -1 one that has been.
func (s *slots) countUnrecorded(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unrecorded += n
	s.checkDrained()
}

func (s *slots) checkDrained() {
	if s.closed && s.free == s.total && s.unrecorded == 0 {
		s.drain()
	}
}

// offerFreeSlots wakes the scheduler if a backlog could use a slot, and serves the callers who wait for one.
func (s *slots) offerFreeSlots() {
	for tool, waits := range s.backlog {
		if waits == schedule.ForSlot && s.allows(tool) {
			s.wakeScheduler(tool)
		}
	}
	s.serveQueues()
}

// countFree is how many slots no tool holds.
func (s *slots) countFree() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.free
}

// roomFor is about how many more slots a tool could take.
func (s *slots) roomFor(tool string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.allows(tool) {
		return 0
	}
	return s.free
}

// roomForNewIntents is how many free slots new intents could use. That is none if every tool has older intents waiting.
func (s *slots) roomForNewIntents() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tool := range s.queues {
		if s.backlog[tool] != schedule.ForSlot {
			return s.free
		}
	}
	if len(s.queues) == 0 { // An executor with no tools only records intents.
		return s.free
	}
	return 0
}

// areStalled reports whether slow calls hold most of the slots. Messages must not wait in the
// stream for those to come free, since behind them may be some for another tool, or of another agent.
func (s *slots) areStalled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.free <= s.total/2 && time.Since(s.quickAt) > quickWithin
}

// backlogOf says what a tool's due intents wait for. New intents must not overtake those.
func (s *slots) backlogOf(tool string) schedule.Wait {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog[tool]
}

// setBacklog takes what a pass has found for the tools that it looked at, which are in order.
func (s *slots) setBacklog(tools []string, backlog map[string]schedule.Wait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tool := range s.backlog {
		if _, looked := slices.BinarySearch(tools, tool); looked && backlog[tool] == schedule.ForNothing {
			delete(s.backlog, tool)
			// An intent that committed since the pass looked has counted on being found with the backlog.
			s.wakeScheduler(tool)
		}
	}
	maps.Copy(s.backlog, backlog)
	s.offerFreeSlots()
}

// close gives out no more slots. It returns a channel that is closed once all are back and every outcome is recorded.
func (s *slots) close() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.checkDrained()
	s.offerFreeSlots()
	return s.drained
}
