package natsclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
)

// watchWithin bounds the wait for the server to confirm a subscription.
const watchWithin = 10 * time.Second

// Watch gives the agent's events from now on, until ctx ends or the connection is closed.
func (c *Client) Watch(ctx context.Context) (<-chan intent.Event, error) {
	sub, err := c.conn.SubscribeSync(c.waiters.subject)
	if err != nil {
		return nil, fmt.Errorf("watching events: %w", err)
	}
	stop := func() { _ = sub.Unsubscribe() } // it fails only on a closed connection
	if err := c.confirmWatch(ctx); err != nil {
		stop()
		return nil, fmt.Errorf("watching events: %w", err)
	}
	events := make(chan intent.Event)
	go func() {
		defer close(events)
		defer stop()
		for {
			msg, err := sub.NextMsgWithContext(ctx)
			if errors.Is(err, nats.ErrSlowConsumer) {
				continue
			} else if err != nil {
				return
			}
			if event, ok := readEvent(msg); ok {
				select {
				case events <- event:
				case <-ctx.Done():
				}
			}
		}
	}()
	return events, nil
}

// confirmWatch returns once the server has taken the subscription, or refused it.
func (c *Client) confirmWatch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchWithin)
	defer cancel()
	if err := c.conn.FlushWithContext(ctx); err != nil {
		return err
	}
	if err := c.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), `"`+c.waiters.subject+`"`) {
		return fmt.Errorf("%w; let this user subscribe to it, and connect again", err)
	}
	return nil
}

func readEvent(msg *nats.Msg) (event intent.Event, ok bool) {
	err := json.Unmarshal(msg.Data, &event)
	return event, err == nil && event.Type != ""
}

// eventWaiters share one subscription, which is open only while someone waits,
// so that a thousand calls do not each read every event.
type eventWaiters struct {
	conn    *nats.Conn
	subject string

	mu   sync.Mutex
	sub  *nats.Subscription
	byID map[string][]*eventWaiter
}

// An eventWaiter keeps what its caller has not read yet.
type eventWaiter struct {
	// views holds the newest view, and cases signals that a case has opened.
	views chan Answer
	cases chan struct{}
}

func (all *eventWaiters) add(id string) (*eventWaiter, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byID) == 0 {
		sub, err := all.conn.Subscribe(all.subject, all.hear)
		if err != nil {
			return nil, err
		}
		all.sub, all.byID = sub, map[string][]*eventWaiter{}
	}
	w := &eventWaiter{views: make(chan Answer, 1), cases: make(chan struct{}, 1)}
	all.byID[id] = append(all.byID[id], w)
	return w, nil
}

func (all *eventWaiters) remove(id string, w *eventWaiter) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byID[id] = slices.DeleteFunc(all.byID[id], func(other *eventWaiter) bool { return other == w })
	if len(all.byID[id]) == 0 {
		delete(all.byID, id)
	}
	if len(all.byID) == 0 {
		_ = all.sub.Unsubscribe() // it fails only on a closed connection
	}
}

func (all *eventWaiters) hear(msg *nats.Msg) {
	event, ok := readEvent(msg)
	if !ok {
		return
	}
	root := intent.Root(event.Subject)
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, w := range all.byID[root] {
		if event.Type == intent.EventCaseOpened {
			select {
			case w.cases <- struct{}{}:
			default:
			}
		} else if event.Subject == root {
			w.offer(viewInEvent(event)) // Each waiter decodes its own view, so that callers share no memory.
		}
	}
}

// offer keeps the newer of a view and the one that waits. Only hear calls it, under the lock.
func (w *eventWaiter) offer(view Answer) {
	select {
	case unread := <-w.views:
		if unread.version() > view.version() {
			view = unread
		}
	default:
	}
	w.views <- view
}

// viewInEvent is empty for an event that carries no view.
func viewInEvent(event intent.Event) (view Answer) {
	var err error
	switch {
	case event.Type == intent.EventConflict:
	case strings.HasPrefix(event.Type, intent.State("").Event()):
		err = json.Unmarshal(event.Data, &view.Intent)
	case strings.HasPrefix(event.Type, intent.PlanState("").Event()):
		err = json.Unmarshal(event.Data, &view.Plan)
	}
	if err != nil {
		return Answer{}
	}
	return view
}

// An Answer is an intent's view, a plan's, or neither.
type Answer struct {
	Intent *intent.View
	Plan   *intent.PlanView
}

func (v Answer) known() bool { return v.Intent != nil || v.Plan != nil }

func (v Answer) atRest() bool {
	return v.Intent != nil && v.Intent.AtRest() || v.Plan != nil && v.Plan.AtRest()
}

// version orders the views of one id. A pruned one has lost its number, and comes last.
func (v Answer) version() int {
	switch {
	case v.Intent != nil && !v.Intent.Pruned:
		return v.Intent.Version
	case v.Plan != nil && !v.Plan.Pruned:
		return v.Plan.Version
	case v.known():
		return math.MaxInt
	}
	return 0
}

// advance takes a later view. SeenBefore stays as the first receipt
// had it, since the copies that the client sends are not the caller's repeats.
func (v *Answer) advance(later Answer) {
	if v.Intent != nil && later.Intent != nil {
		later.Intent.SeenBefore = v.Intent.SeenBefore
		v.Intent = later.Intent
	}
	if v.Plan != nil && later.Plan != nil {
		later.Plan.SeenBefore = v.Plan.SeenBefore
		v.Plan = later.Plan
	}
}
