package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// TestTheNightWithTheBreaker plays the outage of TestTheNight with the default breaker.
func TestTheNightWithTheBreaker(t *testing.T) {
	t.Parallel()
	const early = 66 // enough to open three breakers
	total := 200
	if *fullNight {
		total = 5300
	}
	provider := teststack.Provider(t, faulty.Options{KeepsKeys: 24 * time.Hour})
	agent, operator := served(t, strings.NewReplacer("PROVIDER", provider.URL(), "    breaker: false\n", "").Replace(nightTools))
	serve := operator.run("serve").says(`"ready"`)
	do := func(line string, want ...string) {
		t.Helper()
		t.Logf("$ semel %s\n%s", line, operator.run(line).exits(0, want...))
	}
	every := func(what string, holds func(intent.ToolView) bool) {
		t.Helper()
		teststack.Eventually(t, what, func() bool {
			return !slices.ContainsFunc(items[intent.ToolView](operator, "tool list --json"), func(tool intent.ToolView) bool { return !holds(tool) })
		})
	}
	order := func(i int) string { return fmt.Sprintf("order-%d", i) }
	submit := func(from, to int) {
		var file strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&file, `{"id": %q, "tool": %q, "args": {"order": %[1]q, "amount": 100}}`+"\n", order(i), []string{"refund", "credit", "payout"}[i%3])
		}
		<-agent.start(file.String(), "submit").ended // its exit code depends on how many have died by then
	}

	// As in the other night, about one call in 17 gets a 503, half of them after the effect.
	provider.Always("", faulty.Refuse(429))
	provider.AnswerLookups(503, "down")
	for i := 0; i < total; i += 17 {
		provider.Always(order(i), faulty.Step{NoEffect: i%2 == 1, Status: 503, Body: `{"error": {"code": "unavailable"}}`})
	}
	submit(0, early)
	every("the breakers to open", func(tool intent.ToolView) bool { return *tool.Paused })
	began := time.Now()
	submit(early, total)
	do("tool list", "the breaker is open")
	tried := 0
	for i := early; i < total; i++ {
		tried += len(provider.Requests(order(i)))
	}
	if probes := 3 * (1 + int(time.Since(began)/(5*time.Second))); tried > probes {
		t.Errorf("the provider got %d requests for later intents, and there was time for %d probes", tried, probes)
	}

	provider.Always("", faulty.Succeed)
	for i := 0; i < total; i += 17 {
		provider.Always(order(i), faulty.Succeed)
	}
	for _, tool := range []string{"credit", "payout", "refund"} {
		do("tool resume " + tool + " --note back")
	}
	every("the waiting work to drain", func(tool intent.ToolView) bool {
		return !*tool.Paused && tool.Counts[intent.Ready]+tool.Counts[intent.Running] == 0
	})
	do("tool list")
	if left := total - len(items[intent.View](operator, "intent list --state succeeded --limit 0 --json")); left > early+tried+3 {
		t.Errorf("%d intents are left for an operator", left)
	}

	provider.AnswerLookupsTruly()
	do("intent recover --since 12h --note back --yes")
	every("keys and lookups to settle their doubts", func(tool intent.ToolView) bool {
		return tool.Name == "payout" || tool.Counts[intent.Unknown]+tool.Counts[intent.Ready]+tool.Counts[intent.Running] == 0
	})
	do("dead replay --since 12h --note back --yes")
	for _, c := range items[intent.Case](operator, "case list --kind unknown_outcome --json") {
		finding := "--not-happened --retry"
		if provider.Effects(c.Subject) > 0 {
			finding = "--happened"
		}
		do("case resolve --note export " + finding + " " + c.ID)
	}
	every("all to be settled", func(tool intent.ToolView) bool { return len(tool.Counts) == 0 })
	do("case list", "No case")
	serve.signal(syscall.SIGTERM).exits(0)
	for i := range total {
		if n := provider.Effects(order(i)); n != 1 {
			t.Errorf("%s had %d effects", order(i), n)
		}
	}
}
