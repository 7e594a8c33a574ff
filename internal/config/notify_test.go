package config

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestAnEventThatNeverComesDrawsAWarning(t *testing.T) {
	t.Parallel()
	c := parse(t, `notify: [{events: [semel.case.open, semel.intent.ready, "semel.plan.*", semel.tool.paused, "*"], slack: "https://hooks.example/x"}]`)
	must.DeepEqual(t, len(c.Warnings), 2)
	holds(t, strings.Join(c.Warnings, "\n"), true, `events[1]: "semel.case.open" matches no event, so it sends nothing; did you mean "semel.case.opened"?`, "events[2]")
}

func TestAFilterThatMatchesNobodyDrawsAWarning(t *testing.T) {
	t.Parallel()
	c := parse(t, `
agents: {bot: {token: bot-0123456789abcdef, tools: ["*"]}}
operators: {lead: {token: lead-0123456789abcdef, roles: [finance]}}
notify:
  - {events: ["*"], role: finance, agent: bot, slack: "https://hooks.example/x"}
  - {events: ["*"], role: fnance, agent: bto, slack: "https://hooks.example/y"}`)
	must.DeepEqual(t, len(c.Warnings), 2)
	holds(t, strings.Join(c.Warnings, "\n"), true, "notify[2].role: no operator holds the role fnance", `notify[2].agent: "bto" is not among the agents`)
}

func TestWhatAWebhookSignsWith(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		secret, key string
		warnings    int
	}{
		{"whsec_YSBrZXkhIQ==", "a key!!", 0}, {"whsec_YSBrZXkhIQ", "a key!!", 0}, {"whsec_YSBrZXk", "a key", 0}, {"YSBrZXk=", "a key", 0},
		{"YSBrZXk", "YSBrZXk", 0}, {"a-secret", "a-secret", 0}, {"whsec_not-base64", "whsec_not-base64", 1},
	} {
		parsed := parse(t, `notify: [{events: ["*"], webhook: {url: "https://hooks.example/x", secret: "`+c.secret+`"}}]`)
		must.Equal(t, "the key of "+c.secret, string(parsed.Notify[0].Webhook.Key()), c.key)
		must.Equal(t, "warnings about "+c.secret, len(parsed.Warnings), c.warnings)
	}
}

func TestARepairIsAnEventThatComes(t *testing.T) {
	t.Parallel()
	c := parse(t, `notify: [{events: [semel.ledger.repaired, "semel.ledger.*"], slack: "https://hooks.example/x"}]`)
	must.Equal(t, "warnings", strings.Join(c.Warnings, "\n"), "")
}
