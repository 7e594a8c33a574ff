package mcptool

import (
	"context"
	"slices"
	"sync"

	"github.com/semelhq/semel/internal/driver/secret"
)

// A Server is where a tool is, and as whom it is called: see [Servers.Remote] and [Servers.Program].
type Server interface {
	// open returns a session to release. Its error is a [*notSent].
	open(context.Context) (*session, error)
	identity() (where, who string)
}

// Servers holds what the MCP tools of one configuration have open. It is safe for concurrent use.
type Servers struct {
	// Folder is where programs run.
	Folder  string
	Secrets *secret.Set

	// closing counts the sessions over HTTP that are still ending.
	closing sync.WaitGroup

	mu       sync.Mutex
	programs map[string]*program
}

// Program returns the server that a command starts. Env has its variables, as NAME=value.
// Servers of one name share a child, which is replaced when a call needs another command or environment.
func (s *Servers) Program(name string, command, env []string) Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.programs == nil {
		s.programs = map[string]*program{}
	}
	if s.programs[name] == nil {
		s.programs[name] = &program{folder: s.Folder, secrets: s.Secrets, starting: make(chan struct{}, 1), running: map[*child]bool{}}
	}
	return &launch{s.programs[name], command, slices.Sorted(slices.Values(env))}
}

// Close ends every child and session. No tool may be called afterwards.
func (s *Servers) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.programs {
		p.close()
	}
	s.closing.Wait()
}
