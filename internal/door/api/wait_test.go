package api_test

import (
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// later makes a call in the background. The function that it returns fails the test long before a wait of 5m runs out.
func (d *door) later(who, request, body string) func() reply {
	replies := make(chan reply, 1)
	go func() { replies <- d.call(who, request, body) }()
	return func() reply {
		d.T.Helper()
		teststack.Eventually(d.T, "the answer to "+request, func() bool { return len(replies) > 0 })
		return <-replies
	}
}

// hang holds back the provider's answer for an order. The function awaits the request, and then lets it go.
func (s *site) hang(order string) (release func()) {
	gate := make(chan struct{})
	s.Provider.Script(order, faulty.HangUntil(gate))
	return func() {
		teststack.Eventually(s.T, "a request for "+order, func() bool { return len(s.Provider.Requests(order)) > 0 })
		close(gate)
	}
}

func TestAWaiterIsWokenByAnotherExecutor(t *testing.T) {
	s := newSite(t)
	s.start(`pay: {USUAL, undo: {tool: void, args: {order: undo}, automatic_when: "true"}}`, `void: {USUAL}`)
	d := s.start(`other: {USUAL}`) // it lacks the tools, so the work is never its own

	release := s.hang("a")
	answer := d.later("bot", "POST /v1/intents?wait=5m", intentFor("a", "pay"))
	release()
	must.Equal(t, "the intent", as[intent.View](answer(), 200).State, intent.Succeeded)

	release = s.hang("undo")
	answer = d.later("bot", "POST /v1/intents/a/undo?wait=5m", "")
	release()
	undo := as[intent.View](answer(), 200)
	must.Equal(t, "the undo", undo.ID+" "+string(undo.State), "a~undo succeeded")

	release = s.hang("s")
	answer = d.later("bot", "POST /v1/plans?wait=5m", `{"id":"p","steps":[{"name":"s","tool":"pay","args":{"order":"s"}}]}`)
	release()
	must.Equal(t, "the plan", as[intent.PlanView](answer(), 200).State, intent.PlanSucceeded)
	for _, order := range []string{"a", "undo", "s"} {
		s.WantCounts(order, 1, 1)
	}
}

func TestAWaiterPollsWhileNATSIsAway(t *testing.T) {
	t.Parallel()
	s := siteOn(t, teststack.Own(t))
	s.pollEvery = 0
	s.start(pay)
	d := s.start(`other: {USUAL}`)
	must.NoError(t, s.NATS.Stop())
	release := s.hang("a")
	answer := d.later("bot", "POST /v1/intents?wait=5m", intentFor("a", "pay"))
	release()
	must.Equal(t, "the state", as[intent.View](answer(), 200).State, intent.Succeeded)
	must.NoError(t, s.NATS.Restart(false))
}

func TestAWaitEndsWithThePresentView(t *testing.T) {
	d := newSite(t).start(pay, gated)
	release := d.hang("a")
	must.Equal(t, "a wait that ran out", as[intent.View](d.call("bot", "POST /v1/intents?wait=20ms", intentFor("a", "pay")), 202).State, intent.Running)
	again := d.later("bot", "POST /v1/intents?wait=5m", intentFor("a", "pay"))
	must.Equal(t, "a read", d.view("a", "?wait=200ms").State, intent.Running)
	release()
	view := as[intent.View](again(), 200)
	must.Equal(t, "a success that was seen before", view.SeenBefore && view.State == intent.Succeeded, true)

	d.rest(intentFor("b", "gated"), intent.Held)
	began := time.Now()
	must.Equal(t, "at rest, and not final", d.view("b", "?wait=100ms&until=final").State, intent.Held)
	must.Equal(t, "until=final waited through the case", time.Since(began) >= 100*time.Millisecond, true)

	answer := d.later("bot", "GET /v1/intents/b?wait=5m&until=final", "")
	close(d.stopping)
	must.Equal(t, "a wait that was cut", as[intent.View](answer(), 200).State, intent.Held)
	d.call("", "GET /readyz", "").refused(503, "unavailable", "stopping")
}

func TestAnUndoThatNeedsAPersonIsAtRest(t *testing.T) {
	d := newSite(t).start(pay)
	d.rest(intentFor("a", "pay"), intent.Succeeded)
	view := as[intent.View](d.later("bot", "POST /v1/intents/a/undo?wait=5m", "")(), 200)
	must.Equal(t, "the case", view.Case.Kind, intent.CaseCorrection)
}
