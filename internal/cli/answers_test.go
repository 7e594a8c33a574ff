package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// switchExecutor starts one more executor, with these lines after the usual tools, and sends all commands to it.
func (w *world) switchExecutor(more string) {
	cfg := servertest.Config(w.T, w.Stack, fmt.Sprintf(testConfig, w.Provider.URL())+more)
	w.url = servertest.Start(w.T, cfg, server.Options{})
}

func (r result) lacks(text string) {
	r.t.Helper()
	if strings.Contains(r.stdout+r.stderr, text) {
		r.t.Errorf("the output has %q", text)
	}
}

func TestADuplicateThatDiffersExitsAsNotDone(t *testing.T) {
	w := newWorld(t)
	w.switchExecutor(fmt.Sprintf("  once: {http: {url: %q}, same_effect: {key: args.order, ignore: [note]}, owner: {role: finance}}", w.Provider.URL()))
	refund := func(id string, amount int) string {
		return fmt.Sprintf(`{"id": %q, "tool": "once", "args": {"order": "a", "amount": %d, "note": %[1]q}}`, id, amount)
	}
	w.submit(refund("first", 500)).is(0, "first succeeded")
	w.submit(refund("noted", 500)).is(0, "noted duplicate").lacks("Differs in")
	w.submit(refund("more", 9000)).is(3, "more duplicate", "Differs in amount", "was not done")
	w.submit(refund("more", 9000), "--json").is(3, `"differs":["amount"]`, `"next":"stop"`)
	w.sam("intent show more --wait 1m").is(3, "Differs in amount")
	w.sam("intent list").is(0, "not done: differs from first in amount")

	w.submit(`{"id": "p", "steps": [{"name": "a", "tool": "once", "args": {"order": "a", "amount": 9000}}, {"name": "b", "tool": "unpay", "args": {"order": "b"}}]}`).
		is(3, "p stalled", "same as first, which did not do what it asks for")
	w.effects(map[string]int{"a": 1, "b": 0})
}

func TestAPrunedExplanationSaysSo(t *testing.T) {
	w := newWorld(t)
	w.submit(pay("a", 999)).is(5, "held")
	w.sam("case approve --note", "a-private-note", w.caseOf("a")).is(0)
	w.sam("intent show a --wait 1m").is(0, "a succeeded")
	w.sam("intent explain a").is(0, "a-private-note").lacks("pruned")
	teststack.Eventually(t, "it to be old enough", func() bool { return w.Count("journal WHERE at > now() - interval '1s'") == 0 })

	w.switchExecutor("prune: {payloads: 1s}")
	teststack.Eventually(t, "it to be pruned", func() bool { return w.Count("intents") == 0 })
	explained := w.sam("intent explain a").is(0, "a succeeded", "Approved by sam (finance)",
		"What is the evidence? The details were pruned.", "Why was each attempt allowed? The details were pruned. Attempts made: 1.")
	explained.lacks("a-private-note")
	explained.lacks("0001-01-01")
	w.effects(map[string]int{"a": 1})
}
