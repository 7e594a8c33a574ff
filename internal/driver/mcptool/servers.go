package mcptool

import (
	"sync"

	"github.com/semelhq/semel/internal/driver/secret"
)

// A Server is where a tool is, and as whom it is called: see [Servers.Remote] and [Servers.Program].
type Server struct {
	// pool is shared by the tools that name this server, and outlasts a change of their credentials.
	pool   *pool
	dialer dialer
}

// Servers holds what the MCP tools of one configuration have open. It is safe for concurrent use.
type Servers struct {
	// Folder is where programs run.
	Folder  string
	Secrets *secret.Set

	mu    sync.Mutex
	pools map[string]*pool
}

func (s *Servers) server(name string, d dialer) *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools == nil {
		s.pools = map[string]*pool{}
	}
	if s.pools[name] == nil {
		s.pools[name] = newPool()
	}
	return &Server{s.pools[name], d}
}

// Close ends every child and session. No tool may be called afterwards.
func (s *Servers) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var closing sync.WaitGroup
	for _, p := range s.pools {
		closing.Go(p.close)
	}
	closing.Wait()
}
