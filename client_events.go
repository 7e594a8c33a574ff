package semel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
)

// watchWithin bounds the wait for the server to confirm a subscription.
const watchWithin = 10 * time.Second

// Watch gives the agent's events from now on. The channel is closed when ctx
// ends or the connection is closed.
//
// An event may come twice, with the same ID, and out of order. Those published
// while the connection is away, or while the reader is 64 MiB behind, are missed.
// [Client.Do] misses no outcome, and the stream of events keeps them all.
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
	// news holds the newest view, and cases that a case has opened.
	news  chan exchangeView
	cases chan struct{}
}

func (all *eventWaiters) add(id string) (w *eventWaiter, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byID) == 0 {
		if all.sub, err = all.conn.Subscribe(all.subject, all.hear); err != nil {
			return nil, err
		}
		all.byID = map[string][]*eventWaiter{}
	}
	w = &eventWaiter{news: make(chan exchangeView, 1), cases: make(chan struct{}, 1)}
	all.byID[id] = append(all.byID[id], w)
	return w, nil
}

func (all *eventWaiters) remove(id string, w *eventWaiter) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[id] = slices.DeleteFunc(all.byID[id], func(other *eventWaiter) bool { return other == w }); len(all.byID[id]) == 0 {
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
			w.offer(viewInEvent(event)) // decoded for each, so that no two callers share memory
		}
	}
}

// offer keeps the newer of a view and the one that waits. Only hear calls it, under the lock.
func (w *eventWaiter) offer(view exchangeView) {
	select {
	case unread := <-w.news:
		if unread.version() > view.version() {
			view = unread
		}
	default:
	}
	w.news <- view
}

// viewInEvent is empty for an event that carries no view.
func viewInEvent(event intent.Event) (view exchangeView) {
	var err error
	switch {
	case event.Type == intent.EventConflict:
	case strings.HasPrefix(event.Type, intent.State("").Event()):
		err = json.Unmarshal(event.Data, &view.Intent)
	case strings.HasPrefix(event.Type, intent.PlanState("").Event()):
		err = json.Unmarshal(event.Data, &view.Plan)
	}
	if err != nil {
		return exchangeView{}
	}
	return view
}
