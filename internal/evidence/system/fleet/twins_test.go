package fleet_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// callFor is an intent for the tool pay. more is further arguments, each after a comma.
func callFor(id, order, more string) string {
	return fmt.Sprintf(`{"id":%q,"tool":"pay","args":{"order":%q,"amount":100%s}}`, id, order, more)
}

// wantDuplicate waits until an intent has been judged, and wants it to be a duplicate of the twin.
func (p *process) wantDuplicate(id, twin string, next intent.Next) {
	p.T.Helper()
	view := p.AwaitView(operatorToken, id, "judged", func(v intent.View) bool { return v.ID == id && v.State != intent.Ready })
	if view.State != intent.Duplicate || view.SameAs != twin || view.Next != next {
		p.T.Errorf("%s is %s, the same as %q, and says %s; want a duplicate of %q that says %s", id, view.State, view.SameAs, view.Next, twin, next)
	}
}

// The tool has no same_effect and the calls have no run, so only being in question makes the first a twin.
func TestCopiesThatQueueDuringAnOutageMeetTheOverdueAttempt(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const (
		tools  = `pay: {http: {url: PAY, body: {order: "{{ args.order }}", amount: "{{ args.amount }}"}}, timeout: 3s}`
		copies = 10
	)
	// The copies of the first have its fingerprint, and those of the second only make its request.
	added := map[string]string{"same-arguments": "", "same-request": `,"toolCallId":"again"`}
	first := f.start(tools)
	for order := range added {
		f.Provider.Script(order, faulty.HangAfter)
		f.publish(callFor(order, order, ""))
	}
	for order := range added {
		must.NoError(t, f.Provider.AwaitEffects(t.Context(), order, 1))
	}
	first.Kill()
	// An attempt that an older release began has no hash of its request, so only its fingerprint finds it.
	f.Exec("UPDATE {schema}.intents SET request = NULL WHERE id = 'same-arguments'")
	// No tick can now say that the attempts are in question, so the copies must find that out themselves.
	f.refuseIntents("NEW.state = 'unknown'")
	teststack.Eventually(t, "the deadlines to pass", func() bool {
		return f.Count("intents WHERE state = 'running' AND check_at - interval '2s' < now()") == len(added)
	})
	for order, more := range added {
		for i := range copies {
			f.publish(callFor(fmt.Sprint(order, i), order, more))
		}
	}
	f.publish(callFor("unrelated", "unrelated", ""))

	second := f.start(tools)
	second.until("unrelated", intent.Succeeded)
	for order := range added {
		for i := range copies {
			second.wantDuplicate(fmt.Sprint(order, i), order, intent.Wait)
		}
		must.Equal(t, "the state of "+order, second.view(order).State, intent.Running)
		f.WantCounts(order, 1, 1)
	}
}

func TestAQueuedCopyIsJudgedAsOfWhenItWasSent(t *testing.T) {
	t.Parallel()
	// Each queue holds a message back until release is called.
	for name, enqueue := range map[string]func(f *fleet, message string) (release func()){
		"JetStream": func(f *fleet, message string) func() {
			t, ctx := f.T, f.T.Context()
			stream := must.Get(f.JS.Stream(ctx, f.streams.Intents()))(t)
			durable := <-stream.ConsumerNames(ctx).Name()
			must.Get(stream.PauseConsumer(ctx, durable, time.Now().Add(time.Hour)))(t)
			f.publish(message)
			return func() { must.Get(stream.ResumeConsumer(ctx, durable))(t) }
		},
		"SQL": func(f *fleet, message string) func() {
			t, ctx := f.T, f.T.Context()
			tx := must.Get(f.DB.Begin(ctx))(t)
			t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
			must.Get(tx.Exec(ctx, f.Expand("SELECT {schema}.publish('bot', $1)"), message))(t)
			return func() { must.NoError(t, tx.Commit(ctx)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, teststack.Shared)
			p := f.start(`pay: {http: {url: PAY}, timeout: 2m, same_effect: {key: args.order, within: 100ms}}`)
			answer := make(chan struct{})
			f.Provider.Script("a", faulty.HangUntil(answer))
			p.submit("a", "pay")
			f.AwaitRequests("a", 1)
			release := enqueue(f, callFor("queued", "a", ""))
			close(answer)
			p.until("a", intent.Succeeded)
			teststack.Eventually(t, "its holds to lapse", func() bool { return f.Count("marks WHERE until IS NULL OR until > now()") == 0 })
			must.Equal(t, "copies on record while they are queued", f.Count("intents WHERE id = 'queued'"), 0)

			release()
			p.wantDuplicate("queued", "a", intent.UseResult)
			f.WantCounts("a", 1, 1)

			f.publish(callFor("later", "a", ""))
			p.until("later", intent.Succeeded)
			f.WantCounts("a", 2, 2)
		})
	}
}

func TestAnImportThroughAnExecutorThatLacksTheToolIsATwin(t *testing.T) {
	t.Parallel()
	const tools = `pay: {http: {url: PAY}, timeout: 2m, same_effect: {key: args.order}}`
	for name, copyComesFirst := range map[string]bool{"a copy that the same executor took": true, "a copy at an executor with the tool": false} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, teststack.Shared)
			f.start(tools).Kill()
			door := f.start("")
			body := fmt.Sprintf(`{"messages":[{"agent":"bot","intent":%q}]}`, callFor("imported", "a", `,"note":"old"`))
			must.Equal(t, "importing", door.Call(http.MethodPost, "/v1/dead/import", operatorToken, body, nil), http.StatusOK)
			must.Equal(t, "the import", door.view("imported").State, intent.Unknown)
			// This puts off every tick that would give the import its marks, so that the copy meets it with none.
			f.Exec(`UPDATE {schema}.intents SET ask_at = ask_at + interval '1h', call_at = call_at + interval '1h', check_at = check_at + interval '1h'
				WHERE id = 'imported'`)

			taker := door
			if !copyComesFirst {
				taker = f.start(tools)
			}
			must.Equal(t, "submitting", taker.Call(http.MethodPost, "/v1/intents", agentToken, callFor("copy", "a", ""), nil)/100, 2)
			if copyComesFirst {
				f.start(tools)
			}
			door.wantDuplicate("copy", "imported", intent.Wait)
			door.submit("unrelated", "pay")
			door.until("unrelated", intent.Succeeded)
			f.WantCounts("a", 0, 0)
		})
	}
}
