package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// These bounds hold for budgets however they were declared.
const (
	// MaxBudgetsOfTool bounds the locks that one attempt takes.
	MaxBudgetsOfTool = 16
	MinWindow        = time.Second
	MaxWindow        = 366 * 24 * time.Hour
)

func (c *Catalog) indexBudgets() {
	c.spec.Budgets = slices.SortedFunc(slices.Values(c.spec.Budgets), func(a, b *tool.Budget) int { return strings.Compare(a.Name, b.Name) })
	c.budgetsOf = map[string][]*tool.Budget{}
	for _, b := range c.spec.Budgets {
		for _, name := range b.Tools {
			if !slices.Contains(c.budgetsOf[name], b) {
				c.budgetsOf[name] = append(c.budgetsOf[name], b)
			}
		}
	}
}

// Budgets lists the budgets in order of name. The caller must not change the list.
func (c *Catalog) Budgets() []*tool.Budget { return c.spec.Budgets }

// BudgetsOf lists those that a tool spends from. The caller must not change the list.
func (c *Catalog) BudgetsOf(name string) []*tool.Budget { return c.budgetsOf[name] }

func (c *Catalog) checkBudgets() (problems []error) {
	for i, b := range c.spec.Budgets {
		err := c.checkBudget(b)
		if i > 0 && c.spec.Budgets[i-1].Name == b.Name {
			err = errors.New("two budgets have this name; rename one")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("the budget %q: %w", b.Name, err))
		}
	}
	return problems
}

func (c *Catalog) checkBudget(b *tool.Budget) error {
	most, isNumber := record.ParseAmount(b.Max)
	switch {
	case len(b.Tools) == 0 || slices.Contains(b.Tools, "*"):
		return errors.New("it names no tool, and so would limit nothing; list its Tools by name")
	case !isNumber || most.Sign() < 0:
		return fmt.Errorf(`its Max is %.40q; give a number that is not negative, such as "100000"`, b.Max)
	case b.Window < MinWindow || b.Window > MaxWindow:
		return fmt.Errorf("its Window is %s; use 1 second to 366 days", b.Window)
	}
	for _, name := range b.Tools {
		if len(c.budgetsOf[name]) > MaxBudgetsOfTool {
			return fmt.Errorf("the tool %q has more than %d budgets; merge some with Per", name, MaxBudgetsOfTool)
		}
	}
	return CheckName(b.Name)
}
