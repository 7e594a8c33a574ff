package library_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// A scriptedExecutor sends receipts and events in orders that a real one gives only by chance.
type scriptedExecutor struct {
	*clientSite
	conn   *nats.Conn
	copies *nats.Subscription
	token  string
}

func newScriptedExecutor(t *testing.T) *scriptedExecutor {
	s := newClientSite(t, teststack.Shared)
	e := &scriptedExecutor{clientSite: s, conn: s.conn()}
	var err error
	e.copies, err = e.conn.SubscribeSync(s.streams.IntentSubject("bot"))
	must.NoError(s.T, err)
	must.NoError(s.T, e.conn.Flush())
	return e
}

func (e *scriptedExecutor) awaitCopy() {
	msg, err := e.copies.NextMsgWithContext(e.ctx)
	must.NoError(e.T, err)
	e.token = msg.Header.Get(intent.HeaderReceipt)
}

func (e *scriptedExecutor) encode(value any) []byte {
	data, err := json.Marshal(value)
	must.NoError(e.T, err)
	return data
}

func (e *scriptedExecutor) receipt(r intent.Receipt) {
	must.NoError(e.T, e.conn.Publish(e.streams.ReceiptSubject("bot", e.token), e.encode(r)))
}

func (e *scriptedExecutor) event(eventType, subject string, data any) {
	must.NoError(e.T, e.conn.Publish(e.streams.EventSubject("bot", strings.TrimPrefix(eventType, "semel.")),
		e.encode(intent.Event{Type: eventType, Subject: subject, Data: e.encode(data)})))
}

func TestClientTakesNoEventBeforeItsReceipt(t *testing.T) {
	e := newScriptedExecutor(t)
	wait := e.inBackground(e.ctx, e.client("bot"), callOf("echo", "a"))
	e.awaitCopy()
	e.event(intent.Succeeded.Event(), "a", intent.View{State: intent.Succeeded, Version: 2})
	e.awaitCopy()
	e.receipt(intent.Receipt{Conflict: &intent.Conflict{ID: "a"}})
	if view, err := wait(); view != nil || !errors.As(err, new(*intent.Conflict)) {
		t.Errorf("%+v, %v", view, err)
	}
}

func TestClientKeepsAnEventThatOvertookItsReceipt(t *testing.T) {
	e := newScriptedExecutor(t)
	wait := e.inBackground(e.ctx, e.client("bot"), callOf("echo", "a"))
	e.awaitCopy()
	e.event(intent.Succeeded.Event(), "a", intent.View{State: intent.Succeeded, Version: 4})
	e.event(intent.Dead.Event(), "a", intent.View{State: intent.Dead, Version: 2})
	e.awaitCopy()
	e.receipt(intent.Receipt{Intent: &intent.View{State: intent.Running, Version: 1}})
	if view, err := wait(); err != nil || view.State != intent.Succeeded {
		t.Errorf("%+v, %v", view, err)
	}
}

func TestClientPassesOverOtherNewsAndMakesUpForMissedEvents(t *testing.T) {
	e := newScriptedExecutor(t)
	wait := e.inBackground(e.ctx, e.client("bot"), callOf("echo", "a"))
	e.awaitCopy()
	e.receipt(intent.Receipt{})
	e.receipt(intent.Receipt{Intent: &intent.View{State: intent.Running, Version: 3}})
	e.receipt(intent.Receipt{Intent: &intent.View{State: intent.Dead, Version: 2}})
	e.event(intent.EventConflict, "a", intent.Conflict{ID: "a"})
	e.event(intent.Dead.Event(), "a", intent.View{State: intent.Dead, Version: 2})
	e.event(intent.Failed.Event(), "a~undo", intent.View{State: intent.Failed, Version: 9})
	e.awaitCopy()
	e.receipt(intent.Receipt{Intent: &intent.View{State: intent.Succeeded, Version: 4, SeenBefore: true}})
	if view, err := wait(); err != nil || view.State != intent.Succeeded || view.SeenBefore {
		t.Errorf("%+v, %v", view, err)
	}
}

func TestClientGivesTheLastViewWhenItsContextEnds(t *testing.T) {
	e := newScriptedExecutor(t)
	ctx, stop := context.WithCancel(e.ctx)
	defer stop()
	wait := e.inBackground(ctx, e.client("bot"), callOf("echo", "a"))
	e.awaitCopy()
	e.receipt(intent.Receipt{Intent: &intent.View{State: intent.Running, Version: 1}})
	e.awaitCopy()
	stop()
	if view, err := wait(); !errors.Is(err, context.Canceled) || view == nil || view.State != intent.Running {
		t.Errorf("%+v, %v", view, err)
	}
}
