package config

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestBadBudgetsAreToldWithTheirLines(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"max: 1\n    window: 1h\n    tools: []":                    "6: budgets.daily.tools: names no tool",
		"max: 1\n    window: 1h":                                   "budgets.daily.tools: names no tool",
		"max: 1\n    window: 1h\n    tools: ['*']":                 "6: budgets.daily.tools[1]: a budget takes no",
		"tools: pay\n    window: 1h":                               "budgets.daily.max: is missing",
		"tools: pay\n    window: 1h\n    max: -1":                  "6: budgets.daily.max: must be a number that is not negative",
		"tools: pay\n    window: 1h\n    max: 100,000":             "6: budgets.daily.max: must be a number",
		"tools: pay\n    max: 1":                                   "budgets.daily.window: is missing",
		"tools: pay\n    max: 1\n    window: 24":                   "6: budgets.daily.window: ",
		"tools: pay\n    max: 1\n    window: 10ms":                 "6: budgets.daily.window: must be at least 1s",
		"tools: pay\n    max: 1\n    window: 400d":                 "6: budgets.daily.window: must be at most",
		"tools: pay\n    max: 1\n    window: 1h\n    sum:":         "7: budgets.daily.sum: has no value",
		"tools: pay\n    max: 1\n    window: 1h\n    over: reject": "7: budgets.daily.over: cannot be",
	} {
		refused(t, "tools: {pay: {"+call+"}}\nbudgets:\n  daily:\n    "+keys, want)
	}
	c := parse(t, "tools: {pay: {"+call+"}}\nbudgets:\n  daily: {tools: [pya], max: 1, window: 1h}")
	must.Equal(t, "the number of warnings", len(c.Warnings), 1)
	must.Contain(t, c.Warnings[0], "semel.yaml:3: budgets.daily.tools[1]", `did you mean "pay"?`)
}

func TestMoreApproversThanPeopleAreToldWithTheirLine(t *testing.T) {
	t.Parallel()
	const file = `operators:
  ann: {token: [ann-token-0123456789, ann-second-0123456789], roles: [risk]}
  bob: {token: bob-token-0123456789, roles: [risk]}
  cyd: {token: cyd-token-0123456789, roles: [admin]}
tools:
  pay:
    ` + call + `
    approval:
      role: risk
      approvers: `
	for _, enough := range []string{"2", `"args.amount > 5000 ? 2 : 1"`} {
		must.Equal(t, "the warnings for "+enough, len(parse(t, file+enough).Warnings), 0)
	}
	for _, tooMany := range []string{"3", `"args.amount > 5000 ? 3 : (args.amount > 50 ? 2 : 1)"`} {
		warnings := parse(t, file+tooMany).Warnings
		must.Equal(t, "the warnings for "+tooMany, len(warnings), 1)
		must.Contain(t, warnings[0], "semel.yaml:10: tools.pay.approval.approvers: asks for 3 different people, and 2 under")
	}
	for _, senseless := range []string{"0", "11", "1.5", "null", `"args.amount >"`} {
		refused(t, file+senseless, "semel.yaml:10: tools.pay.approval.approvers: ")
	}
}

func TestTheEventsOfControlsCanBeNotified(t *testing.T) {
	t.Parallel()
	c := parse(t, `notify: [{events: [semel.case.approved, semel.agent.stopped, semel.agent.resumed], slack: "https://h.example/path"}]`)
	must.Equal(t, "the number of warnings", len(c.Warnings), 0)
}
