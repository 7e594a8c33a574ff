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

// Servers holds what the MCP tools of one configuration have open. Only Close may be called beside another method.
type Servers struct {
	// Folder is where programs run.
	Folder  string
	Secrets *secret.Set

	// shared is nil until a server is named. Its lock guards used.
	shared *sharedPools
	used   map[string]*pool
}

// sharedPools are those of a configuration and of all that follow it. So a reload ends no child or session that it still names.
type sharedPools struct {
	mu     sync.Mutex
	byName map[string]*pool
	users  map[string]int
}

// ShareWith makes a server of one name the same here as in an earlier configuration. Call it before any server is named.
func (s *Servers) ShareWith(earlier *Servers) { s.shared = earlier.shared }

func (s *Servers) server(name string, d dialer) *Server {
	if s.shared == nil {
		s.shared = &sharedPools{byName: map[string]*pool{}, users: map[string]int{}}
	}
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	if s.used == nil {
		s.used = map[string]*pool{}
	}
	if s.shared.byName[name] == nil {
		s.shared.byName[name] = newPool()
	}
	if s.used[name] == nil {
		s.used[name] = s.shared.byName[name]
		s.shared.users[name]++
	}
	return &Server{s.used[name], d}
}

// Close ends every child and session that no other configuration names. No tool may be called afterwards.
func (s *Servers) Close() {
	if s.shared == nil {
		return
	}
	var closing sync.WaitGroup
	defer closing.Wait()
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	for name, p := range s.used {
		s.shared.users[name]--
		if s.shared.users[name] == 0 {
			delete(s.shared.users, name)
			delete(s.shared.byName, name)
			closing.Go(p.close)
		}
	}
	s.used = nil
}
