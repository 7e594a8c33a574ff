package seeded

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/tool"
)

const (
	// Times are short, so that keys expire and approvals lapse in the middle of things.
	leastRetention = 40 * time.Second
	// large is the amount past which a call may need approval, and its undo always does.
	large = 500
	small = 10
)

var (
	toolNames  = []string{"pay", "mail", "ship"}
	agentNames = []string{"bot", "aide"}
	ownerNames = []string{"finance", "logistics"}
)

func (d dice) retention() time.Duration {
	return pick(d, 0, 0, 0, leastRetention, leastRetention, 2*leastRetention, time.Hour)
}

func (d dice) settles() time.Duration { return pick(d, 0, 6*time.Second, 15*time.Second) }

// drawTool draws a contract and a policy. The first tool is never one that only reads, so it can be any other's undo.
func (d dice) drawTool(i int) *check.Tool {
	t := &check.Tool{
		Name: toolNames[i], Owner: pick(d, ownerNames...),
		Effect: pick(d, check.Write, check.Write, check.Write, check.Idempotent), Retention: d.retention(),
		Timeout: pick(d, 2*time.Second, 4*time.Second), Attempts: 2 + d.IntN(4), Backoff: pick(d, time.Second, 6*time.Second), MaxBackoff: pick(d, 6*time.Second, 20*time.Second),
		SameEffect: d.chance(30), ApproveRepeats: d.chance(20), Within: pick(d, time.Minute, 24*time.Hour), InOrder: d.chance(20),
		Concurrency: pick(d, 0, 0, 0, 0, 0, 0, 1, 2), Rate: pick(d, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2), Breaker: pick(d, 0, 0, 0, 0, 2, 4),
		AutoUndoUpTo: large,
	}
	if d.chance(35) {
		t.ApproveOver, t.ValidFor = large, pick(d, 0, 5*time.Second, 30*time.Second)
		t.Approvers, t.Amends = pick(d, 1, 1, 2, 2, 3), d.chance(65)
	}
	if i > 0 && d.chance(10) {
		t.Effect, t.Retention = check.Read, 0
		return t
	}
	t.Lookup = d.chance(60)
	if t.Lookup {
		t.Settles, t.EscalateAfter = d.settles(), 20*time.Second
		t.Watch = pick(d, 0, 0, 30*time.Second)
	}
	t.Webhook = pick(d, "", "", "", "", check.ByKey, check.ByReference, check.ByBoth)
	if d.chance(75) {
		t.Undo = toolNames[0]
	}
	return t
}

// A config is the fleet's configuration, as last edited.
type config struct {
	tools []*check.Tool
	// removed is a tool that no executor has, and barred one that the second agent may not use.
	removed, barred string
}

func (c config) offered() map[string]*check.Tool {
	offered := map[string]*check.Tool{}
	for _, t := range c.tools {
		if t.Name != c.removed {
			offered[t.Name] = t
		}
	}
	return offered
}

// A setup is what one executor was told when it started.
type setup struct {
	*catalog.Catalog
	barred string
}

func (w *world) setupFor(names []string) *setup {
	spec, barred := catalog.Spec{Namespace: "semel", Tools: map[string]*tool.Tool{}}, w.config.barred
	for _, t := range w.config.tools {
		if t.Name != w.config.removed && slices.Contains(names, t.Name) {
			spec.Tools[t.Name] = w.declare(t)
		}
	}
	for _, b := range w.history.Budgets {
		spec.Budgets = append(spec.Budgets, declareBudget(b))
	}
	if barred != "" {
		allowed := slices.DeleteFunc(slices.Clone(toolNames), func(name string) bool { return name == barred })
		spec.Agents = map[string][]string{agentNames[0]: {"*"}, agentNames[1]: allowed}
	}
	return &setup{catalog.New(spec), barred}
}

// declare says in Semel's terms what the checker is told in its own.
func (w *world) declare(t *check.Tool) *tool.Tool {
	declared := tool.New(t.Name, driver{w, t})
	c, p := &declared.Contract, &declared.Policy
	c.Terms = classifier.Terms{Effect: classifier.Effect(t.Effect), Retention: t.Retention, SettlesWithin: t.Settles}
	c.Timeout, c.Retry.Attempts, c.Retry.Initial, c.Retry.Max = t.Timeout, t.Attempts, t.Backoff, t.MaxBackoff
	if t.Lookup {
		c.Lookup = &classifier.Lookup{Every: 5 * time.Second, EscalateAfter: t.EscalateAfter, Watch: t.Watch}
	}
	if t.Webhook != "" {
		c.Webhook = &classifier.Webhook{EscalateAfter: time.Minute}
	}
	p.Owner = tool.Owner{Role: t.Owner, ReviewWithin: check.ReviewWithin, EscalateTo: "admin"}
	p.Limits, p.Breaker.After = tool.Limits{Concurrency: t.Concurrency, Rate: intent.Rate(t.Rate)}, t.Breaker
	p.Twins = tool.Twins{Within: t.Within, RepeatNeedsApproval: t.ApproveRepeats}
	if t.SameEffect {
		p.Twins.Group, p.Twins.Key = "orders", argument("order")
		p.Twins.Ignore = []string{"note"}
	}
	if t.InOrder {
		p.OrderBy = argument("line")
	}
	if t.ApproveOver > 0 {
		p.Approval = &tool.Approval{Role: check.Approver, ValidFor: t.ValidFor,
			When:      func(call intent.Call) (bool, error) { return argsOf(call).Amount > t.ApproveOver, nil },
			Approvers: func(call intent.Call) (int, error) { return t.ApproversOf(argsOf(call)), nil }}
	}
	if t.Amends {
		p.Approval.Amend = []string{"order", "amount"}
	}
	if t.Undo != "" {
		p.Undo = &tool.Undo{Tool: t.Undo, Role: check.Auditor, Args: undoArgs,
			Automatic: func(call intent.Call, _ json.RawMessage) (bool, error) {
				return argsOf(call).Amount <= t.AutoUndoUpTo, nil
			}}
	}
	return declared
}

func argument(name string) func(intent.Call) (json.RawMessage, error) {
	return func(call intent.Call) (json.RawMessage, error) {
		return json.Marshal(call.Args.Value()[name])
	}
}

func undoArgs(call intent.Call, result json.RawMessage) (json.RawMessage, error) {
	args := argsOf(call)
	args.Ref = recordIn(result)
	if args.Ref == "" {
		return nil, errors.New("the result names no record")
	}
	return encode(args), nil
}
