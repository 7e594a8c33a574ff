package executor

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

const (
	// everyTool stands for all tools in a wake. It is what the first release sends.
	everyTool = ""
	// maxWoken is the most tools that one wake names.
	maxWoken = 64
)

// wakeSubject tells other executors that there is work for tools which this one lacks. A message has a name on each line.
func (e *Executor) wakeSubject() string { return e.config.Streams.Namespace + ".wake" }

// A toolSet collects the tools for the next wake.
type toolSet struct {
	added chan struct{}
	mu    sync.Mutex
	names map[string]bool
}

func newToolSet() *toolSet { return &toolSet{added: make(chan struct{}, 1), names: map[string]bool{}} }

func (s *toolSet) add(names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if len(s.names) >= maxWoken {
			name = everyTool
		}
		s.names[name] = true
	}
	select {
	case s.added <- struct{}{}:
	default:
	}
}

func (s *toolSet) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.names)
	return slices.Collect(maps.Keys(s.names))
}

// wakeOthers has its own goroutine because every method of a connection blocks while it dials.
func (e *Executor) wakeOthers(ctx context.Context) {
	for {
		select {
		case <-e.workForOthers.added:
		case <-ctx.Done():
			return
		}
		if names := e.workForOthers.take(); len(names) > 0 && e.config.Conn.IsConnected() {
			_ = e.config.Conn.Publish(e.wakeSubject(), []byte(strings.Join(names, "\n"))) // Polling makes up for a lost message.
		}
	}
}

func (e *Executor) onWake(msg *nats.Msg) {
	cat := e.catalog.Load()
	for name := range strings.SplitSeq(string(msg.Data), "\n") {
		if name == everyTool {
			e.scheduler.sweepNow()
		} else if cat.Tool(name) != nil {
			e.scheduler.wakeNow(name)
		}
	}
	e.workersWork.wake()
}

// A broadcast wakes all who wait for it.
type broadcast struct {
	mu sync.Mutex
	c  chan struct{}
}

// next is closed by the next call of wake.
func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

func (b *broadcast) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.c != nil {
		close(b.c)
		b.c = nil
	}
}
