package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// These bounds hold for a tool however it was declared. The reader of semel.yaml
// uses them too, so that it can name the line that breaks one.
const (
	MinTimeout      = time.Millisecond
	MaxTimeout      = time.Hour
	MaxAttempts     = 100
	MaxConcurrency  = 10_000
	MaxBreakerAfter = 1000
	MaxWatch        = 30 * 24 * time.Hour
	// MaxProbeGap is what the gaps between a breaker's probes grow to.
	MaxProbeGap = 5 * time.Minute
)

var namespaceName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// CheckNamespace gives the cure for a name that cannot be a schema's, or begin subjects and the names of streams.
func CheckNamespace(name string) error {
	if !namespaceName.MatchString(name) || strings.HasPrefix(name, "pg_") {
		return errors.New("use up to 40 lower-case letters, digits and underscores, starting with a letter and not with pg_")
	}
	return nil
}

// CheckName gives the cure for a name that cannot be a tool's or a role's.
func CheckName(name string) error {
	if name == "" || name != strings.TrimSpace(name) || !utf8.ValidString(name) ||
		utf8.RuneCountInString(name) > intent.MaxName || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a name must have 1 to %d characters, with no control character and no space at either end", intent.MaxName)
	}
	return nil
}

// Check reports the first problem of each tool and each budget.
func (c *Catalog) Check() error {
	problems := c.checkBudgets()
	for _, name := range c.toolNames {
		if err := c.checkTool(c.Tool(name)); err != nil {
			problems = append(problems, fmt.Errorf("the tool %q: %w", name, err))
		}
	}
	return errors.Join(problems...)
}

func (c *Catalog) checkTool(t *tool.Tool) error {
	if err := CheckName(t.Name); err != nil {
		return err
	}
	undo := t.Policy.Undo
	switch {
	case t.Name == "*":
		return errors.New(`"*" stands for every tool, so it cannot name one`)
	case t.Driver == nil:
		return errors.New("it has no Driver; make it with Func.Tool, TxFunc.Tool or tool.New")
	case undo != nil && c.Tool(undo.Tool) == nil && c.WorkerTool(undo.Tool) == nil:
		return fmt.Errorf("its undo is the tool %q; add that to Config.Tools", undo.Tool)
	case undo != nil && undo.Args == nil:
		return errors.New("its undo has no Args; say how the undo's arguments are made")
	}
	if err := checkContract(t.Contract); err != nil {
		return err
	}
	if err := checkPolicy(t.Policy); err != nil {
		return err
	}
	return c.checkLimitsGroup(t)
}

func (c *Catalog) checkLimitsGroup(t *tool.Tool) error {
	limits := t.Policy.Limits
	if limits.Group == "" {
		return nil
	}
	if err := CheckName(limits.Group); err != nil {
		return fmt.Errorf("its Limits.Group: %w", err)
	}
	if limits.Concurrency == 0 && limits.Rate == 0 {
		return errors.New("its Limits.Group shares no limit; give each tool of the group the same Concurrency or Rate")
	}
	if first := c.SharingLimits(limits.Group)[0]; c.Tool(first).Policy.Limits != limits {
		return fmt.Errorf("its limits differ from those of %q; give each tool of the group %q the same", first, limits.Group)
	}
	return nil
}

func checkContract(c classifier.Contract) error {
	retry := c.Retry
	switch {
	case c.Effect != classifier.Write && !c.Effect.Repeatable():
		return fmt.Errorf("its effect cannot be %q; use classifier.Write, Idempotent or Read", c.Effect)
	case c.Timeout < MinTimeout || c.Timeout > MaxTimeout:
		return fmt.Errorf("its timeout is %s; use %s to %s", c.Timeout, MinTimeout, MaxTimeout)
	case retry.Attempts < 1 || retry.Attempts > MaxAttempts:
		return fmt.Errorf("it has %d attempts; use 1 to %d", retry.Attempts, MaxAttempts)
	case retry.AfterLookup < 0 || retry.AfterLookup > MaxAttempts:
		return fmt.Errorf("its Retry.AfterLookup is %d; use 0 to %d", retry.AfterLookup, MaxAttempts)
	case min(retry.Initial, retry.Max) <= 0 || max(retry.Initial, retry.Max) > classifier.MaxRetryAfter:
		return errors.New("its Retry.Initial and Retry.Max must be longer than zero, and at most 30 days")
	case c.Lookup != nil && (c.Lookup.Every <= 0 || c.Lookup.Every > classifier.MaxRetryAfter || c.Lookup.EscalateAfter <= 0):
		return errors.New("its Lookup.Every and Lookup.EscalateAfter must be longer than zero, and Lookup.Every at most 30 days")
	case c.Lookup != nil && (c.Lookup.Watch < 0 || c.Lookup.Watch > MaxWatch):
		return fmt.Errorf("its Lookup.Watch is %s; use up to 30 days, or 0 for no watch", c.Lookup.Watch)
	case c.Webhook != nil && c.Webhook.EscalateAfter <= 0:
		return errors.New("its Webhook.EscalateAfter must be longer than zero")
	}
	return checkDurations(c.Retention, c.SettlesWithin)
}

func checkPolicy(p tool.Policy) error {
	limits, breaker := p.Limits, p.Breaker
	rateInBounds := limits.Rate >= 1.0/3600 && limits.Rate <= 1e6 // NaN fails both comparisons.
	switch {
	case limits.Concurrency < 0 || limits.Concurrency > MaxConcurrency:
		return fmt.Errorf("its Limits.Concurrency is %d; use 1 to %d, or 0 for no limit", limits.Concurrency, MaxConcurrency)
	case limits.Rate != 0 && !rateInBounds:
		return fmt.Errorf("its Limits.Rate is %g a second; use one an hour to a million a second, or 0 for no limit", limits.Rate)
	case breaker.After < 0 || breaker.After > MaxBreakerAfter:
		return fmt.Errorf("its Breaker.After is %d; use 1 to %d, or 0 for no breaker", breaker.After, MaxBreakerAfter)
	case breaker.Probe < 0 || breaker.Probe > MaxProbeGap:
		return fmt.Errorf("its Breaker.Probe is %s; use up to %s, or 0 for the default", breaker.Probe, MaxProbeGap)
	case p.Approval == nil:
		return checkDurations(p.Owner.ReviewWithin, p.Twins.Within)
	}
	return checkDurations(p.Owner.ReviewWithin, p.Twins.Within, p.Approval.ValidFor)
}

func checkDurations(durations ...time.Duration) error {
	if slices.Min(durations) < 0 {
		return errors.New("a duration in its contract or policy is negative; use 0 for none, or for the default")
	}
	return nil
}
