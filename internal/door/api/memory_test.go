package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/memory"
)

var pad = strings.Repeat("x", 2*memory.Small)

func largeIntent(id, tool string) string {
	return fmt.Sprintf(`{"id":%q,"tool":%q,"args":{"order":%[1]q,"pad":%[3]q}}`, id, tool, pad)
}

// fill takes the whole of some shares.
func (d *door) fill(owner string, uses ...memory.Use) (release func()) {
	hog := d.memory.Open(d.T.Context(), owner)
	for _, use := range uses {
		hog.Set(use, memory.Size)
	}
	return hog.Close
}

func (d *door) awaitUsage(use memory.Use, what string, holds func(held, waiting int) bool) {
	d.T.Helper()
	teststack.Eventually(d.T, what, func() bool { return holds(d.memory.Usage(use)) })
}

func TestLargeRequestsWaitForMemoryAndSmallOnesPass(t *testing.T) {
	d := newSite(t).start(pay)
	for i, use := range []memory.Use{memory.Requests, memory.Decoding, memory.Answers} {
		id, release := fmt.Sprint("large", i), d.fill("hog", memory.Arriving, use)
		answer := d.later("bot", "POST /v1/intents?wait=5m", largeIntent(id, "pay"))
		d.awaitUsage(use, "the request to wait", func(_, waiting int) bool { return waiting == 1 })
		small := as[intent.View](d.call("bot", "POST /v1/intents?wait=5m", intentFor(fmt.Sprint("small", i), "pay")), 200)
		must.Equal(t, "a small intent", small.State, intent.Succeeded)
		release()
		large := as[intent.View](answer(), 200)
		must.DeepEqual(t, []any{large.State, large.SeenBefore, strings.Contains(string(large.Args), pad)}, []any{intent.Succeeded, false, true})
		d.WantCounts(id, 1, 1)
	}

	release := d.fill("hog", memory.Answers)
	page := d.later("bot", "GET /v1/intents", "")
	d.awaitUsage(memory.Answers, "the list to wait", func(_, waiting int) bool { return waiting == 1 })
	release()
	must.Equal(t, "the list", len(as[intent.Page[intent.View]](page(), 200).Items), 6)
}

func TestAWaiterOnALargeIntentHoldsNothing(t *testing.T) {
	d := newSite(t).start(gated)
	answer := d.later("bot", "POST /v1/intents?wait=5m&until=final", largeIntent("a", "gated"))
	teststack.Eventually(t, "the intent to be held", func() bool { return d.Count("intents") == 1 })
	for use := range memory.Answers + 1 {
		d.awaitUsage(use, "nothing to be held", func(held, _ int) bool { return held == 0 })
	}
	close(d.stopping)
	view := as[intent.View](answer(), 200)
	must.DeepEqual(t, []any{view.State, strings.Contains(string(view.Args), pad)}, []any{intent.Held, true})
}

func TestAToolThatFillsItsMemoryMakesOneCallAtATime(t *testing.T) {
	d := newSite(t).start(pay)
	finishFirst, release := d.hang("a"), d.fill("pay", memory.Calls)
	defer release()
	first := as[intent.View](d.call("bot", "POST /v1/intents", intentFor("a", "pay")), 202)
	second := as[intent.View](d.call("bot", "POST /v1/intents", intentFor("b", "pay")), 202)
	must.DeepEqual(t, []any{first.State, second.State, second.Attempts}, []any{intent.Running, intent.Ready, 0})
	finishFirst()
	must.Equal(t, "the second", as[intent.View](d.call("bot", "GET /v1/intents/b?wait=1m", ""), 200).State, intent.Succeeded)
}

func TestAReplyThatWaitsForMemoryIsNoDoubt(t *testing.T) {
	d := newSite(t).start(`pay: {http: {url: "PROVIDER/pay"}, timeout: 2s}`)
	d.Provider.Script("a", faulty.Step{Status: 200, Body: `"` + pad + `"`})
	release := d.fill("hog", memory.Arriving, memory.Replies)
	answer := d.later("bot", "POST /v1/intents?wait=5m", intentFor("a", "pay"))
	teststack.Eventually(t, "the attempt to outlast its time", func() bool {
		return d.Count("intents WHERE state <> 'running' OR now() > created_at + interval '4.5s'") == 1
	})
	twin := as[intent.View](d.call("bot", "POST /v1/intents", `{"id":"b","tool":"pay","args":{"order":"a","amount":100}}`), 200)
	must.Equal(t, "an equal call", twin.SameAs, "a")
	release()
	view := as[intent.View](answer(), 200)
	must.DeepEqual(t, []any{view.State, view.Attempts, len(view.Result)}, []any{intent.Succeeded, 1, len(pad) + 2})
	must.Equal(t, "doubts", d.Count("journal WHERE state = 'unknown'"), 0)
	d.WantCounts("a", 1, 1)
}
