package library_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestClientSendsArgumentsAsTheyAre(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	conn := s.conn()
	sent, err := conn.SubscribeSync(s.streams.IntentSubject("bot"))
	must.NoError(s.T, err)
	client := s.clientOn(conn, "bot")
	const args = `{"n":12345678901234567890123,"x":1.10,"html":"<a&b>"}`
	in := intent.Intent{ID: "<a>", Tool: "echo", Args: json.RawMessage(args)}
	for _, again := range []bool{false, true} {
		view, err := client.Do(s.ctx, in)
		must.NoError(s.T, err)
		if view.State != intent.Succeeded || string(view.Result) != args || s.made(in.ID) != 1 || view.SeenBefore != again {
			t.Errorf("after %d effects: %+v", s.made(in.ID), view)
		}
	}
	msg, err := sent.NextMsgWithContext(s.ctx)
	must.NoError(s.T, err)
	if want := `{"id":"<a>","tool":"echo","args":` + args + `}`; string(msg.Data) != want || msg.Header.Get(nats.MsgIdHdr) != "" {
		t.Errorf("sent %s with %v", msg.Data, msg.Header)
	}
}

func TestClientPublishReturnsOnceRecorded(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	view, err := s.client("bot").Publish(s.ctx, callOf("slow", "a"))
	must.NoError(s.T, err)
	if view.AtRest() || view.Next != intent.Wait || view.Args != nil || s.Count("intents") != 1 {
		t.Errorf("%d intents, and %+v", s.Count("intents"), view)
	}
}

func TestClientsAtOnceGetOnlyTheirOwnAnswers(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	conn := s.conn()
	client := s.clientOn(conn, "bot")
	const ids, rivals = 40, 4
	var calls sync.WaitGroup
	won := make([]bool, ids*rivals)
	for i := range won {
		calls.Go(func() {
			in := intent.Intent{ID: fmt.Sprint(i / rivals), Tool: "echo", Args: fmt.Appendf(nil, `{"i":%d}`, i)}
			view, err := client.Do(s.ctx, in)
			if conflict, ok := errors.AsType[*intent.Conflict](err); ok && view == nil && slices.Equal(conflict.Differs, []string{"args"}) {
				return
			}
			if won[i] = true; err != nil || string(view.Result) != string(in.Args) {
				t.Errorf("%s got %+v, %v", in.Args, view, err)
			}
		})
	}
	calls.Wait()
	for id := range ids {
		winners := slices.DeleteFunc(won[id*rivals:][:rivals], func(won bool) bool { return !won })
		if len(winners) != 1 || s.made(fmt.Sprint(id)) != 1 {
			t.Errorf("the id %d had %d winners and %d effects", id, len(winners), s.made(fmt.Sprint(id)))
		}
	}
	if conn.NumSubscriptions() != 0 {
		t.Errorf("%d subscriptions are left", conn.NumSubscriptions())
	}
}

func TestClientDoRestsWithACase(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	client := s.client("bot")
	view, err := client.Do(s.ctx, callOf("lossy", "a"))
	must.NoError(s.T, err)
	if view.State != intent.Unknown || view.Case == nil || s.made("a") != 1 {
		t.Errorf("after %d effects: %+v", s.made("a"), view)
	}
	plan, err := client.DoPlan(s.ctx, intent.Plan{ID: "p", Steps: []intent.Step{{Name: "one", Tool: "echo"}, {Name: "two", Tool: "lossy"}}})
	must.NoError(s.T, err)
	if plan.State != intent.PlanRunning || plan.Case == nil || plan.Steps[1].Intent.State != intent.Unknown || s.made("p~two") != 1 {
		t.Errorf("after %d effects: %+v", s.made("p~two"), plan)
	}
}

func TestClientPlans(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	client := s.client("bot")
	plan := intent.Plan{ID: "p", Steps: []intent.Step{
		{Name: "one", Tool: "slow", Args: json.RawMessage(`{"n":7}`)}, {Name: "two", Tool: "echo", From: map[string]string{"m": "one.n"}},
	}}
	view, err := client.PublishPlan(s.ctx, plan)
	must.NoError(s.T, err)
	if view.State != intent.PlanRunning || view.Steps[0].Intent.Args != nil {
		t.Errorf("%+v", view)
	}
	close(s.release)
	view, err = client.DoPlan(s.ctx, plan)
	must.NoError(s.T, err)
	if view.State != intent.PlanSucceeded || string(view.Steps[1].Intent.Result) != `{"m":7}` || s.made("p~one") != 1 {
		t.Errorf("%+v", view)
	}
	if _, err := client.Do(s.ctx, callOf("echo", "p")); !errors.As(err, new(*intent.Conflict)) {
		t.Errorf("an intent under a plan's id: %v", err)
	}
	if _, err := s.client("other").DoPlan(s.ctx, plan); !errors.As(err, new(*intent.Conflict)) {
		t.Errorf("another agent's plan: %v", err)
	}
}

func TestClientOutlastsAWipedBroker(t *testing.T) {
	s := newClientSite(t, teststack.Own)
	js := s.JetStream(t)
	must.NoError(s.T, s.streams.Ensure(s.ctx, js))
	wait := s.inBackground(s.ctx, s.client("bot"), callOf("slow", "a"))
	teststack.Eventually(t, "JetStream to ack the intent", func() bool { return len(s.Messages(t, s.streams.Intents())) > 0 })
	must.NoError(s.T, s.NATS.Restart(true))
	s.serve()
	s.awaitEffect("a")
	must.NoError(s.T, s.NATS.Restart(true))
	close(s.release)
	view, err := wait()
	if err != nil || view.State != intent.Succeeded || s.made("a") != 1 {
		t.Errorf("after %d effects: %+v, %v", s.made("a"), view, err)
	}
}

func TestClientRefusesBeforeSending(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	conn := s.conn()
	client := s.clientOn(conn, "bot")
	for want, in := range map[string]intent.Intent{
		`"id" is blank`:       {Tool: "echo"},
		"reserved":            {ID: "a~b", Tool: "echo"},
		"not valid UTF-8":     {ID: "a\xff", Tool: "echo"},
		"one JSON object":     {ID: "a", Tool: "echo", Args: json.RawMessage(`{`)},
		"must be an object":   {ID: "a", Tool: "echo", Args: json.RawMessage(`[]`)},
		"repeated":            {ID: "a", Tool: "echo", Args: json.RawMessage(`{"a":1,"a":2}`)},
		"larger than 512 KiB": {ID: "a", Tool: "echo", Reason: strings.Repeat("x", intent.MaxSize)},
	} {
		if _, err := client.Do(s.ctx, in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := client.DoPlan(s.ctx, intent.Plan{ID: "p"}); err == nil || conn.Stats().OutMsgs != 0 {
		t.Errorf("%d messages were sent, and a plan with no steps got %v", conn.Stats().OutMsgs, err)
	}
	for _, config := range []semel.ClientConfig{{Agent: "bot"}, {Conn: conn}, {Conn: conn, Agent: "a.b"}, {Conn: conn, Agent: "bot", Namespace: ">"}} {
		if _, err := semel.NewClient(config); err == nil {
			t.Errorf("%q in %q was accepted", config.Agent, config.Namespace)
		}
	}
	conn.Close()
	if _, err := client.Do(s.ctx, callOf("echo", "a")); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("on a closed connection: %v", err)
	}
}

func TestClientWatch(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	client := s.client("bot")
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	events, err := client.Watch(ctx)
	must.NoError(s.T, err)
	_, err = s.client("other").Do(s.ctx, callOf("echo", "theirs"))
	must.NoError(s.T, err)
	_, err = client.Publish(s.ctx, callOf("echo", "mine"))
	must.NoError(s.T, err)
	if event := <-events; event.Subject != "mine" || event.Type != intent.Succeeded.Event() {
		t.Errorf("%+v", event)
	}
	stop()
	for range events { // it ends
	}
}
