package executor

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// A Watch hears that an intent or plan may have changed. News from other
// executors comes over NATS and can be lost, so poll slowly as well.
type Watch struct {
	// C has the newest record of the watched intent if this executor wrote it.
	// Nil means that something under the same id has changed: read it again.
	C <-chan *record.Intent

	id       string
	c        chan *record.Intent
	watchers *watchers
}

// watchers are the open watches, by the id that their agent chose.
type watchers struct {
	conn    *nats.Conn
	subject string

	mu     sync.Mutex
	byRoot map[string][]*Watch

	// listening is apart from mu, which the ledger takes, because the connection may block.
	listening sync.Mutex
	// events is open only while someone waits, so a fleet does not pay for every event on every executor.
	events *nats.Subscription
	closed bool
}

// Watch begins a watch. Begin it before reading or submitting, so that nothing falls between.
func (e *Executor) Watch(id string) *Watch {
	all := &e.watchers
	w := &Watch{id: id, c: make(chan *record.Intent, 1), watchers: all}
	w.C = w.c
	all.mu.Lock()
	if all.byRoot == nil {
		all.byRoot = map[string][]*Watch{}
	}
	root := intent.Root(id)
	all.byRoot[root] = append(all.byRoot[root], w)
	all.mu.Unlock()

	all.listening.Lock()
	defer all.listening.Unlock()
	if all.events == nil && !all.closed {
		all.events, _ = all.conn.Subscribe(all.subject, all.onEvent) // the next watch tries again
	}
	return w
}

// Stop ends the watch.
func (w *Watch) Stop() {
	all, root := w.watchers, intent.Root(w.id)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byRoot[root] = slices.DeleteFunc(all.byRoot[root], func(other *Watch) bool { return other == w })
	if len(all.byRoot[root]) == 0 {
		delete(all.byRoot, root)
	}
}

func (all *watchers) onEvent(msg *nats.Msg) {
	var event struct{ Subject string }
	if json.Unmarshal(msg.Data, &event) == nil {
		all.tell(event.Subject, nil)
	}
}

// tell replaces whatever news a watch has not read yet.
func (all *watchers) tell(id string, it *record.Intent) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, w := range all.byRoot[intent.Root(id)] {
		select {
		case <-w.c:
		default:
		}
		if w.id == id {
			w.c <- it
		} else {
			w.c <- nil
		}
	}
}

// unsubscribeIfIdle stops listening to events if nobody waits.
func (all *watchers) unsubscribeIfIdle() {
	all.listening.Lock()
	defer all.listening.Unlock()
	all.mu.Lock()
	idle := len(all.byRoot) == 0
	all.mu.Unlock()
	if all.events != nil && (idle || all.closed) {
		_ = all.events.Unsubscribe() // it fails only on a closed connection
		all.events = nil
	}
}

func (all *watchers) close() {
	all.listening.Lock()
	all.closed = true
	all.listening.Unlock()
	all.unsubscribeIfIdle()
}
