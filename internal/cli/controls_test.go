package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

const controlsConfig = `
agents: {bot: {token: token-of-bot, tools: ["*"]}, peer: {token: token-of-peer, tools: ["*"]}}
operators:
  sam: {token: token-of-sam, roles: [finance, admin]}
  kim: {token: token-of-kim, roles: [finance]}
budgets:
  daily: {tools: [pay], sum: args.amount, per: intent.agent, max: 1000, window: 24h}
  hard: {tools: [pay], sum: args.amount, max: 5000, window: 1h, over: refuse}
tools:
  pay:
    http: {url: %q}
    retry: {attempts: 1}
    approval: {when: "args.amount == 500 || args.amount == 400", approvers: 2, amend: [amount]}
    owner: {role: finance}
`

func newControlledWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, Site: testsite.New(t, teststack.Shared(t))}
	w.url = servertest.Start(t, servertest.Config(t, w.Stack, fmt.Sprintf(controlsConfig, w.Provider.URL())), server.Options{})
	return w
}

func TestTwoPeopleApproveAndOneAmends(t *testing.T) {
	w := newControlledWorld(t)
	w.submit(pay("a", 500)).is(5, "held")
	first := w.caseOf("a")
	w.sam("case approve --note fine", first).is(0, "1 of 2 approvals (sam)", "a is still held. It needs 1 approval from the role finance, other than sam.")
	w.sam("case list").is(0, "1 of 2 approvals")
	w.sam("case show", first).is(0, "Still needed", "What the agent asked for", "Add your approval", "--args JSON")
	w.sam(`case approve x y --note n --args {}`).is(2, "one case")
	w.sam(`case approve --note n --args {"order":"b"}`, first).is(1, "change only amount")
	w.as("kim", "", "case", "approve", first, "--note", "less", "--args", `{"amount":400}`).is(0, "approve with changed arguments by kim", "With the new arguments, a waits for the role finance")

	second := w.caseOf("a")
	w.sam("case show", second).is(0, "1 of 2 approvals (kim)", "since a person changed it", `"amount":400`)
	w.effects(map[string]int{"a": 0})
	w.sam("case approve --note fine", second).is(0, "approve by sam")
	shown := w.sam("intent show a --wait 1m").is(0, "succeeded, amended", "A person changed", `"amount":400`)
	listed := w.sam("intent list").is(0, "a person changed amount")
	if text := shown.stdout + listed.stdout; strings.Contains(text, "not done") || strings.Contains(text, "Differs in") {
		t.Error("an amended intent reads as a duplicate")
	}
	explained := w.sam("intent explain a").is(0, `"amount" from 500 to 400`)
	must.Equal(t, "approvals of the earlier arguments", strings.Count(explained.stdout, "have since been changed"), 1)
	w.effects(map[string]int{"a": 1})
}

func TestBudgetsAndACorrectedReplay(t *testing.T) {
	w := newControlledWorld(t)
	w.sam("budget list").is(0, "daily 0 0 1000 1000 24h hold pay")
	w.Provider.Script("dead", faulty.Refuse(401))
	w.submit(pay("dead", 700)).is(3, "dead")
	w.sam(`dead replay --all --dry-run --args {}`).is(2, "exactly one id")
	w.sam("dead replay --agent peer --dry-run").is(0, "Nothing matches")
	w.sam(`dead replay dead --args {"amount":600} --note typo --yes`).is(0, "1 replayed")
	w.sam("intent show dead --wait 1m").is(0, "succeeded, amended")
	w.sam("budget list --per bot").is(0, "daily bot 600 0 400 1000")

	w.submit(pay("huge", 9000)).is(3, "over_budget")
	w.submit(pay("over", 450)).is(5, "held")
	w.sam("case approve --note once", w.caseOf("over")).is(0)
	w.sam("intent show over --wait 1m").is(0, "succeeded")
	w.sam("intent explain over").is(0, "to go past a budget")
	w.sam("budget list").is(0, "daily bot 1050 0 0 1000")
	w.effects(map[string]int{"dead": 1, "huge": 0, "over": 1})
}

func TestAnAgentIsStoppedAndItsIntentsAreCanceled(t *testing.T) {
	w := newControlledWorld(t)
	w.as("kim", "", "agent", "stop", "bot", "--note", "mine").is(1, "admin")
	w.sam("agent stop bto --note typo").is(1, "no agent")
	w.sam("agent stop bot --note looping").is(0, "sam stopped it (looping)")
	w.sam("agent list").is(0, "bot stopped", "peer not stopped")
	w.as("bot", pay("a", 1)+pay("b", 1)+pay("c", 1), "submit").is(5)
	w.as("peer", pay("other", 500), "submit").is(5)
	w.sam("intent show a").is(0, "sam stopped it (looping)")
	if strings.Contains(w.as("bot", "", "intent", "show", "a").is(0).stdout, "looping") {
		t.Error("an agent read an operator's note")
	}

	w.as("bot", "", "intent", "cancel", "a").is(0, "canceled")
	w.sam("intent cancel").is(2, "nothing is selected")
	w.sam("intent cancel --agent bot --yes").is(2, "--note")
	w.sam("intent cancel --agent bot --note stale").is(2, "no terminal")
	w.sam("intent cancel b --dry-run").is(0, "it would cancel 1")
	w.as("bot", "", "intent", "cancel", "--all", "--dry-run").is(1)
	w.sam("intent cancel --agent bot --note stale --yes").is(0, "2 canceled")
	must.Equal(t, "another agent's intent", decode[intent.View](w.sam("intent show other --json").is(0)).State, intent.Held)

	w.as("bot", pay("d", 1), "submit").is(5)
	w.sam("agent resume bot --note mended").is(0, "bot is not stopped")
	w.sam("intent show d --wait 1m").is(0, "succeeded")
	w.effects(map[string]int{"a": 0, "b": 0, "c": 0, "d": 1})
}
