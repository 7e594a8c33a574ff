package executor

import "sync"

// share is how many slots a tool may hold for each that is still free. A lone
// busy tool gets eight ninths, and busy tools come to equal parts, so that one
// whose provider hangs never leaves the others with none.
const share = 8

// slots counts the calls in flight. A slot is taken before the commit that
// begins a call, and held until the commit that records it, unless nothing can follow that.
type slots struct {
	// freed is called when a tool with a backlog could take a slot, or its backlog ends.
	freed func()

	mu          sync.Mutex
	total, left int
	// owed counts the outcomes that are not yet recorded.
	owed int
	held map[string]int
	// backlog says, for each tool whose due intents wait, what they wait for.
	backlog    map[string]want
	turnstiles map[string]*turnstile
	closed     bool
	drained    <-chan struct{}
	drain      func()
}

// A want is what a tool's due intents wait for.
type want int

const (
	wantNothing want = iota
	wantSlot
	wantFlow // its limits, a probe, or a resume
)

func newSlots(total int, tools []string, freed func()) *slots {
	drained := make(chan struct{})
	s := &slots{freed: freed, total: total, left: total, held: map[string]int{}, backlog: map[string]want{},
		turnstiles: map[string]*turnstile{}, drained: drained, drain: sync.OnceFunc(func() { close(drained) })}
	for _, tool := range tools {
		s.held[tool], s.turnstiles[tool] = 0, &turnstile{}
	}
	return s
}

func (s *slots) allows(tool string) bool {
	held, known := s.held[tool]
	switch {
	case !known || s.closed || s.left == 0:
		return false
	case held == 0 || len(s.held) == 1:
		return true
	}
	return held < share*(s.left-1)
}

func (s *slots) take(tool string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	allowed := s.allows(tool)
	if allowed {
		s.add(tool, 1)
	}
	return allowed
}

func (s *slots) add(tool string, n int) {
	s.held[tool] += n
	s.left -= n
}

// swap passes a held slot to another tool, if that one could take it.
func (s *slots) swap(from, to string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(from, -1)
	allowed := s.allows(to)
	if !allowed {
		to = from
	}
	s.add(to, 1)
	return allowed
}

// release frees a tool's slot. The empty name stands for none.
func (s *slots) release(tool string) {
	if tool == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(tool, -1)
	s.noteDrained()
	s.announce()
}

// owe counts an outcome that is to be recorded, or with -1 one that has been.
func (s *slots) owe(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owed += n
	s.noteDrained()
}

func (s *slots) noteDrained() {
	if s.closed && s.left == s.total && s.owed == 0 {
		s.drain()
	}
}

func (s *slots) announce() {
	defer s.letThrough()
	for tool, wants := range s.backlog {
		if wants == wantSlot && s.allows(tool) {
			s.freed()
			return
		}
	}
}

// free is how many slots no tool holds.
func (s *slots) free() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.left
}

// spare is how many free slots new intents could use.
func (s *slots) spare() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tool := range s.held {
		if s.backlog[tool] != wantSlot {
			return s.left
		}
	}
	if len(s.held) == 0 {
		return s.left // it only records
	}
	return 0
}

// backlogged reports whether older intents wait for the tool, which new ones must not overtake.
func (s *slots) backlogged(tool string) bool { return s.wants(tool) != wantNothing }

func (s *slots) wants(tool string) want {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog[tool]
}

func (s *slots) setBacklog(tools map[string]want) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tool := range s.backlog {
		if tools[tool] == wantNothing {
			s.freed() // what committed since the pass looked has counted on the backlog to be found
		}
	}
	s.backlog = tools
	s.announce()
}

// close gives out no more slots, and returns a channel that is closed when all are back and every outcome is recorded.
func (s *slots) close() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.noteDrained()
	s.letThrough()
	return s.drained
}

// room is, for each tool, about how many more slots it could take.
func (s *slots) room() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := make(map[string]int, len(s.held))
	for tool := range s.held {
		if room[tool] = 0; s.allows(tool) {
			room[tool] = s.left
		}
	}
	return room
}
