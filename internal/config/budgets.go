package config

import (
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/text/suggest"
	"github.com/semelhq/semel/tool"
)

func (c *Config) readBudgets(v value) (budgets []*tool.Budget) {
	counts := map[string]int{}
	for _, member := range v.members() {
		member.checkName(member.name)
		s := member.section()
		b := &tool.Budget{
			Name:   member.name,
			Tools:  c.readBudgetedTools(s.get("tools"), counts),
			Sum:    callValue(s.get("sum").compile(admissionScope.Control)),
			Per:    callValue(s.get("per").compile(admissionScope.Control)),
			Max:    readMax(s.get("max")),
			Window: s.get("window").required("say over how long it counts, such as 24h").duration(catalog.MinWindow, catalog.MaxWindow),
			Refuse: s.get("over").oneOf("hold", "refuse") == "refuse",
		}
		if b.Window < catalog.MinWindow {
			s.get("window").fail("must be at least %s", catalog.MinWindow)
		}
		if s.get("sum").is(nullKind) {
			s.get("sum").fail("has no value; give an expression such as args.amount, or remove it to count calls")
		}
		s.done()
		budgets = append(budgets, b)
	}
	return budgets
}

// readBudgetedTools adds to counts, which has the number of budgets of each tool.
func (c *Config) readBudgetedTools(v value, counts map[string]int) []string {
	names := v.names()
	if len(names) == 0 {
		v.fail("names no tool, so the budget would limit nothing; list its tools")
	}
	declared := c.toolNames()
	for i, item := range v.items() {
		counts[names[i]]++
		switch {
		case names[i] == "*":
			item.fail("a budget takes no %s; list its tools by name", item.written())
		case counts[names[i]] > catalog.MaxBudgetsOfTool:
			item.fail("a tool may have at most %d budgets; merge some with `per`", catalog.MaxBudgetsOfTool)
		case !slices.Contains(declared, names[i]):
			item.warn("this file declares no tool %s, so the budget limits it only if a worker declares it here; %s", item.written(), suggest.Hint(names[i], declared))
		}
	}
	return names
}

func readMax(v value) json.Number {
	most := json.Number(v.required("say how much may be spent in the window").text("0"))
	if amount, ok := record.ParseAmount(most); !ok || amount.Sign() < 0 {
		v.fail("must be a number that is not negative, with no separator or unit, not %s", v.written())
	}
	return most
}
