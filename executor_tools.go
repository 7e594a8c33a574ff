package semel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/tool"
)

// These bounds are those of semel.yaml.
const (
	maxToolTimeout  = time.Hour
	maxToolAttempts = 100
)

// adopt checks the tools, and returns copies that are fitted to this executor.
func (e *Executor) adopt(given []*tool.Tool) (tools map[string]*tool.Tool, problems []error) {
	tools = map[string]*tool.Tool{}
	for i, original := range given {
		if original == nil {
			problems = append(problems, fmt.Errorf("Config.Tools[%d] is nil; remove it", i))
			continue
		}
		t := *original
		var err error
		if driver, ok := t.Driver.(goDriver); ok {
			err = driver.bind(&t, e)
		}
		switch undo := t.Policy.Undo; {
		case err != nil:
		case tools[t.Name] != nil:
			err = errors.New("two tools have this name; rename one")
		case undo != nil && !slices.ContainsFunc(given, func(t *tool.Tool) bool { return t != nil && t.Name == undo.Tool }):
			err = fmt.Errorf("its undo is the tool %q; add that to Config.Tools", undo.Tool)
		default:
			err = completeTool(&t)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("the tool %q: %w", t.Name, err))
		}
		tools[t.Name] = &t
	}
	return tools, problems
}

// completeTool fills in the parts of a policy that a literal leaves at zero, and checks the rest.
func completeTool(t *tool.Tool) error {
	p, c, defaults := &t.Policy, t.Contract, tool.New("", nil).Policy
	p.Owner.Role, p.Owner.ReviewWithin = cmp.Or(p.Owner.Role, defaults.Owner.Role), cmp.Or(p.Owner.ReviewWithin, defaults.Owner.ReviewWithin)
	p.Twins.Within = cmp.Or(p.Twins.Within, defaults.Twins.Within)
	if p.Approval != nil {
		approval := *p.Approval
		approval.ValidFor = cmp.Or(approval.ValidFor, 24*time.Hour)
		p.Approval = &approval
	}
	switch {
	case t.Name == "" || t.Name == "*" || t.Name != strings.TrimSpace(t.Name) || !utf8.ValidString(t.Name) ||
		utf8.RuneCountInString(t.Name) > intent.MaxName || strings.ContainsFunc(t.Name, unicode.IsControl):
		return fmt.Errorf(`a name has 1 to %d characters, with no control character and no space at either end, and is not "*"`, intent.MaxName)
	case t.Driver == nil:
		return errors.New("it has no Driver; make it with Func.Tool, TxFunc.Tool or tool.New")
	case c.Effect != classifier.Write && !c.Effect.Repeatable():
		return fmt.Errorf("its effect cannot be %q; use classifier.Write, Idempotent or Read", c.Effect)
	case c.Timeout < time.Millisecond || c.Timeout > maxToolTimeout:
		return fmt.Errorf("its timeout is %s; use 1ms to %s", c.Timeout, maxToolTimeout)
	case c.Retry.Attempts < 1 || c.Retry.Attempts > maxToolAttempts:
		return fmt.Errorf("it has %d attempts; use 1 to %d", c.Retry.Attempts, maxToolAttempts)
	case c.Retry.Initial <= 0 || c.Retry.Max <= 0:
		return errors.New("its Retry.Initial and Retry.Max must be longer than zero")
	case c.Lookup != nil && (c.Lookup.Every <= 0 || c.Lookup.EscalateAfter <= 0):
		return errors.New("its Lookup.Every and Lookup.EscalateAfter must be longer than zero")
	case min(c.Retention, c.SettlesWithin, p.Owner.ReviewWithin, p.Twins.Within) < 0, p.Approval != nil && p.Approval.ValidFor < 0:
		return errors.New("a duration in its contract or policy is negative; use 0 for none, or for the default")
	case p.Undo != nil && p.Undo.Args == nil:
		return errors.New("its undo has no Args; say how the undo's arguments are made")
	}
	return completeFlow(p)
}

// completeFlow gives a breaker with no Probe the default, and holds it and the limits to the bounds of semel.yaml.
func completeFlow(p *tool.Policy) error {
	if p.Breaker.After > 0 {
		p.Breaker.Probe = cmp.Or(p.Breaker.Probe, tool.New("", nil).Policy.Breaker.Probe)
	}
	switch l, b := p.Limits, p.Breaker; {
	case l.Concurrency < 0 || l.Concurrency > rules.MaxConcurrency:
		return fmt.Errorf("its Limits.Concurrency is %d; use 1 to %d, or 0 for no limit", l.Concurrency, rules.MaxConcurrency)
	case l.Rate != 0 && !(l.Rate >= 1.0/3600 && l.Rate <= 1e6): // NaN fails both
		return fmt.Errorf("its Limits.Rate is %g a second; use one an hour to a million a second, or 0 for no limit", l.Rate)
	case b.After < 0 || b.After > rules.MaxBreakerAfter:
		return fmt.Errorf("its Breaker.After is %d; use 1 to %d, or 0 for no breaker", b.After, rules.MaxBreakerAfter)
	case b.Probe < 0 || b.Probe > rules.MaxProbeGap:
		return fmt.Errorf("its Breaker.Probe is %s; use up to %s, or 0 for the default", b.Probe, rules.MaxProbeGap)
	}
	return nil
}
