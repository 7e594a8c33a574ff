package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var (
	fullNight   = flag.Bool("full", false, "play the night with 5,000 dead intents and 300 unknown")
	unthrottled = flag.Bool("unthrottled", false, "replay the night's dead intents all at once, and log how long they take")
)

const nightTools = `
  refund:
    http: {url: "PROVIDER/refunds"}
    idempotency: {header: Idempotency-Key, retention: 24h}
    retry: {attempts: 2, initial: 10ms}
    owner: {role: finance}
    breaker: false
  credit:
    http: {url: "PROVIDER/credits", headers: {X-Ref: "{{ key }}"}}
    lookup:
      http: {url: "PROVIDER/records?key={{ key }}"}
      found: size(response.body.data) > 0
      absent: size(response.body.data) == 0
      settles_within: 100ms
      every: 1h
      escalate_after: 100ms
    retry: {attempts: 2, initial: 10ms}
    owner: {role: finance}
    breaker: false
  payout:
    http: {url: "PROVIDER/payouts"}
    retry: {attempts: 2, initial: 10ms}
    owner: {role: finance}
    breaker: false
`

// TestTheNight plays the steps after an outage in docs/runbook.md. With -v it prints what the operator sees.
func TestTheNight(t *testing.T) {
	t.Parallel()
	dead, unknown, slow, fast := 90, 12, 4, 40
	if *fullNight {
		dead, unknown, slow, fast = 5000, 300, 200, 200
	}
	provider := teststack.Provider(t, faulty.Options{KeepsKeys: 24 * time.Hour})
	agent, operator := served(t, strings.ReplaceAll(nightTools, "PROVIDER", provider.URL()))
	serve := operator.run("serve").says(`"ready"`)
	do := func(line string, want ...string) {
		t.Helper()
		p := operator.run(line)
		p.exits(0, want...)
		t.Logf("$ semel %s\n%s%s", line, p.stdout.String(), p.stderr.String())
	}
	lines := func(line string) int { return strings.Count(operator.run(line).exits(0), "\n") }
	unsettled := func(want int) {
		t.Helper()
		teststack.Eventually(t, fmt.Sprintf("%d to be unsettled", want), func() bool {
			n := 0
			for _, tool := range items[intent.ToolView](operator, "tool list --json") {
				for _, count := range tool.Counts {
					n += count
				}
			}
			return n == want
		})
	}

	// The provider turns most calls away. It answers the rest with a 503, half of them after making the effect.
	provider.Always("", faulty.Refuse(429))
	provider.AnswerLookups(503, "down")
	var file strings.Builder
	for i := range dead + unknown {
		order := fmt.Sprintf("order-%d", i)
		fmt.Fprintf(&file, `{"id": %q, "tool": %q, "args": {"order": %[1]q, "amount": 100}}`+"\n", order, []string{"refund", "credit", "payout"}[i%3])
		if i >= dead {
			provider.Always(order, faulty.Step{NoEffect: i%2 == 0, Status: 503, Body: `{"error": {"code": "unavailable"}}`})
		}
	}
	agent.start(file.String(), "submit", "--wait", "2m").exits(4)
	teststack.Eventually(t, "each doubt to have its case", func() bool {
		return lines("case list --kind unknown_outcome --ids") == unknown
	})
	if d, u := lines("dead list --ids"), lines("intent list --state unknown --ids"); d != dead || u != unknown {
		t.Fatalf("the outage left %d dead and %d unknown, want %d and %d", d, u, dead, unknown)
	}
	for i := range dead + unknown {
		provider.Always(fmt.Sprintf("order-%d", i), faulty.Succeed)
	}
	before := len(provider.Ledger())
	replayed := func() int { return len(provider.Ledger()) - before }

	do("tool list")
	do("dead list --limit 3")
	do("dead replay --since 12h --dry-run", fmt.Sprintf("would replay %d and skip 0", dead))
	if left := lines("dead list --ids"); replayed() != 0 || left != dead {
		t.Fatalf("the dry run made %d effects and left %d dead", replayed(), left)
	}
	if *unthrottled {
		began := time.Now()
		do("dead replay --since 12h --note back --yes")
		teststack.Eventually(t, "every effect", func() bool { return replayed() >= dead })
		unsettled(unknown)
		t.Logf("%d were replayed and settled in %s", dead, time.Since(began))
	} else {
		do("dead replay --since 12h --limit 10 --note trial --yes", "10 replayed")
		if unsettled(dead + unknown - 10); replayed() != 10 {
			t.Fatalf("ten were replayed, and the provider made %d effects", replayed())
		}
		replay := operator.run(fmt.Sprintf("dead replay --since 12h --rate %d/s --note back --yes", slow))
		teststack.Eventually(t, "the replay to get going", func() bool { return replayed() > 10+slow })
		replay.signal(os.Interrupt).exits(1, "Run the command again")
		t.Logf("interrupted:\n%s", replay.stderr.String())
		left := lines("dead list --ids")
		if unsettled(left + unknown); left == 0 || replayed() != dead-left {
			t.Fatalf("the interruption left %d dead, with %d effects made", left, replayed())
		}
		replay.exits(1, fmt.Sprintf("Stopped after %d of %d", dead-10-left, dead-10))
		began := time.Now()
		do(fmt.Sprintf("dead replay --since 12h --rate %d/s --note back --yes", fast), fmt.Sprintf("%d replayed", left))
		unsettled(unknown)
		if took, least := time.Since(began), time.Duration(left-1)*time.Second/time.Duration(fast); took < least {
			t.Errorf("%d went in %s, faster than %d a second", left, took, fast)
		}
	}
	do("dead replay --since 12h --note back --yes", "Nothing matches")

	do("intent recover --since 12h --dry-run", fmt.Sprintf("would recover %d and skip %d", unknown*2/3, unknown/3))
	provider.AnswerLookupsTruly() // only now, or lookups would settle doubts by themselves and blur the counts
	do("intent recover --since 12h --rate 100/s --note back --yes")
	unsettled(unknown / 3)

	// A person checks the provider's books for the rest.
	do("case list --limit 3")
	export, missing := "order,payout_id,status\n", []string{}
	for _, c := range items[intent.Case](operator, "case list --limit 0 --json") {
		switch {
		case c.Tool != "payout" || c.Kind != intent.CaseUnknownOutcome:
			t.Fatalf("a person is asked needlessly: %+v", c)
		case provider.Effects(c.Subject) > 0:
			export += fmt.Sprintf("%s,po-%[1]s,paid\n", c.Subject)
		default:
			missing = append(missing, c.ID)
		}
	}
	do("case show "+missing[0], "--not-happened --retry")
	operator.start(export, "reconcile", "payout", "-", "--id", "order", "--reference", "payout_id", "--where", "status=paid", "--apply", "--note", "the export").exits(0)
	operator.start(strings.Join(missing, "\n"), "case", "resolve", "--not-happened", "--retry", "--note", "not in the export").exits(0)
	unsettled(0)
	do("case list", "No case")
	do(fmt.Sprintf("intent explain order-%d", dead+unknown-2))
	do("tool suggest payout", "503")

	if n := lines("intent list --state succeeded --ids"); n != dead+unknown {
		t.Errorf("%d succeeded, want %d", n, dead+unknown)
	}
	serve.signal(syscall.SIGTERM).exits(0)
	for i := range dead + unknown {
		if n := provider.Effects(fmt.Sprintf("order-%d", i)); n != 1 {
			t.Errorf("order-%d had %d effects", i, n)
		}
	}
}

func items[T any](sh shell, line string) []T {
	sh.Helper()
	var page intent.Page[T]
	if err := json.Unmarshal([]byte(sh.run(line).exits(0)), &page); err != nil {
		sh.Fatal(err)
	}
	return page.Items
}
