package mcptool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/semelhq/semel/classifier"
)

// maxAgents is how many agents keep a session with one server. Past it, the one that has gone unused the longest loses its own.
const maxAgents = 256

// A pool has one server's sessions, and its list of tools.
type pool struct {
	// common is the session that lists the tools. It carries the calls too, unless the server gives sessions an id.
	common *seat
	list   sharedList
	// skipDiscover says that the last handshake which worked was of an older revision, and met no answer to server/discover.
	skipDiscover atomic.Bool
	// handshakeFailed says that the last handshake did not work.
	handshakeFailed atomic.Bool

	mu          sync.Mutex
	agents      map[string]*seat
	connections map[connection]bool
	closed      bool
}

// A seat has at most one session at a time. The pool's lock guards current and used.
type seat struct {
	// opening is held while its session is chosen or begun.
	opening chan struct{}
	current *session
	used    time.Time
	evicted bool
}

func newSeat() *seat { return &seat{opening: make(chan struct{}, 1)} }

func newPool() *pool {
	return &pool{common: newSeat(), list: newSharedList(), agents: map[string]*seat{}, connections: map[connection]bool{}}
}

// openFor returns an agent's session, to be released. The server has just answered in it, so
// one that has died, hangs or has forgotten the session is found out while it is certain that nothing was sent.
func (server *Server) openFor(ctx context.Context, agent string) (*session, error) {
	acquire := func() (*session, bool, error) {
		s, isNew, err := server.acquire(ctx, server.pool.common)
		if err != nil || s.connection.SessionID() == "" {
			return s, isNew, err
		}
		s.release()
		return server.acquire(ctx, server.pool.seatOf(agent))
	}
	return openWorking(ctx, acquire, func(ctx context.Context, s *session, isNew bool) error {
		if isNew {
			return nil
		}
		return s.probe(ctx)
	})
}

// openWorking returns a session in which a first request has worked. If a session that
// was kept is retired meanwhile, it tries once more. Its error is a [*notSent].
func openWorking(ctx context.Context, acquire func() (*session, bool, error), first func(context.Context, *session, bool) error) (*session, error) {
	for try := 1; ; try++ {
		s, isNew, err := acquire()
		if err != nil {
			return nil, err
		}
		untilRetired, cancel := context.WithCancel(ctx)
		stopWatching := context.AfterFunc(s.retired, cancel)
		err = first(untilRetired, s, isNew)
		stopWatching()
		cancel()
		if err == nil {
			return s, nil
		}
		mayTryAgain := try == 1 && !isNew && s.retired.Err() != nil && ctx.Err() == nil
		s.release()
		if !mayTryAgain {
			return nil, err
		}
	}
}

// acquire returns a seat's session, to be released, and says whether it has only now begun.
func (server *Server) acquire(ctx context.Context, at *seat) (s *session, isNew bool, err error) {
	select {
	case at.opening <- struct{}{}:
		defer func() { <-at.opening }()
	case <-ctx.Done():
		return nil, false, &notSent{verdict: classifier.Transient, why: "the timeout ran out while another call waited for the MCP server's handshake"}
	}
	p := server.pool
	if s := p.reuse(at, server.dialer); s != nil {
		return s, false, nil
	}
	s, err = server.beginSession(ctx)
	if err != nil {
		return nil, false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if at.current != nil || at == p.common {
		p.list.markStale() // The server may have been replaced by another version.
	}
	at.retireSession()
	at.current = s
	if at.evicted {
		s.retire()
	}
	return s, true, nil
}

// reuse is nil unless the seat's session is still good, and was begun in this way: a call must be made as whom its digest says.
func (p *pool) reuse(at *seat, as dialer) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := at.current
	if s == nil || s.retired.Err() != nil || !as.equal(s.dialer) {
		return nil
	}
	s.users++
	return s
}

func (p *pool) seatOf(agent string) *seat {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.agents[agent] == nil {
		if len(p.agents) >= maxAgents {
			p.evictOldest()
		}
		p.agents[agent] = newSeat()
	}
	p.agents[agent].used = time.Now()
	return p.agents[agent]
}

func (p *pool) evictOldest() {
	var oldest *seat
	var itsAgent string
	for agent, at := range p.agents {
		if oldest == nil || at.used.Before(oldest.used) {
			oldest, itsAgent = at, agent
		}
	}
	oldest.evicted = true
	oldest.retireSession()
	delete(p.agents, itsAgent)
}

// retireSession needs the pool's lock.
func (at *seat) retireSession() {
	if s := at.current; s != nil {
		s.retire()
		s.closeIfDone()
	}
}

// hold adds a user to a session that has one already.
func (s *session) hold() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.users++
}

func (s *session) release() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.users--
	s.closeIfDone()
}

// closeIfDone lets a retired session finish the calls that it has. It needs the pool's lock.
func (s *session) closeIfDone() {
	if s.users == 0 && s.retired.Err() != nil {
		_ = s.connection.Close()
	}
}

// dial makes a connection that ends with the pool at the latest.
func (p *pool) dial(d dialer) (connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, &notSent{verdict: classifier.Transient, why: "the executor is stopping"}
	}
	c, err := d.dial()
	if err != nil {
		return nil, err
	}
	p.connections[c] = true
	go func() {
		<-c.life().ended
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.connections, c)
	}()
	return c, nil
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for c := range p.connections {
		_ = c.Close()
	}
	for c := range p.connections {
		<-c.life().ended
	}
}
