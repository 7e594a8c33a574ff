package executor

import (
	"cmp"
	"sync"

	"github.com/semelhq/semel/internal/core/schedule"
)

// maxHeldPerFree is how many slots a tool may hold for each that is still free. A lone
// busy tool gets eight ninths, and busy tools come to equal parts, so that one
// whose provider hangs never leaves the others with none.
const maxHeldPerFree = 8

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
	wakeScheduler func()

	mu          sync.Mutex
	total, free int
	held        map[string]int
	// unrecorded counts the outcomes that are not yet committed.
	unrecorded int
	// backlog says, for each tool whose due intents wait, what they wait for.
	backlog map[string]schedule.Wait
	// queues has one entry for each of the executor's tools.
	queues map[string]*callerQueue
	// era counts the leases that were taken or moved since endEra was last called.
	era     *sync.WaitGroup
	closed  bool
	drained <-chan struct{}
	drain   func()
}

func newSlots(total int, tools []string, wakeScheduler func()) *slots {
	drained := make(chan struct{})
	s := &slots{wakeScheduler: wakeScheduler, total: total, free: total, held: map[string]int{}, era: new(sync.WaitGroup),
		drained: drained, drain: sync.OnceFunc(func() { close(drained) })}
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
	for tool, queue := range old {
		s.serveQueue(tool, queue)
	}
}

func (s *slots) allows(tool string) bool {
	switch held := s.held[tool]; {
	case s.queues[tool] == nil || s.closed || s.free == 0:
		return false
	case held == 0 || len(s.queues) == 1:
		return true
	default:
		return held < maxHeldPerFree*(s.free-1)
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
			s.wakeScheduler()
			break
		}
	}
	for tool, queue := range s.queues {
		s.serveQueue(tool, queue)
	}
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

// backlogOf says what a tool's due intents wait for. New intents must not overtake those.
func (s *slots) backlogOf(tool string) schedule.Wait {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog[tool]
}

func (s *slots) setBacklog(backlog map[string]schedule.Wait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tool := range s.backlog {
		if backlog[tool] == schedule.ForNothing {
			// An intent that committed since the pass looked has counted on being found with the backlog.
			s.wakeScheduler()
		}
	}
	s.backlog = backlog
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
