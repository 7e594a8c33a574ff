package service

import (
	"context"
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/query"
	"github.com/semelhq/semel/tool"
)

// Tools describes what an agent may use, or to an operator in full every tool that it may see.
func (s *Service) Tools(ctx context.Context, actor access.Actor) ([]intent.ToolView, error) {
	tools, err := s.toolsWithinLimit(ctx, actor)
	if err != nil {
		return nil, err
	}
	for i, t := range tools {
		if here := s.Catalog().Tool(t.Name); here != nil {
			tools[i].Description, tools[i].Input = catalog.Describe(here)
		}
	}
	if actor.Operator {
		stopped, err := s.read.Stopped(ctx)
		if err != nil {
			return nil, err
		}
		for i, t := range tools {
			tools[i].Paused, tools[i].Stopped = new(stopped[t.Name] != nil), stopped[t.Name]
		}
		return tools, s.read.Count(ctx, tools)
	}
	tools = slices.DeleteFunc(tools, func(t intent.ToolView) bool { return !s.Catalog().Permits(actor.Name, t.Name) })
	for i, t := range tools {
		tools[i] = intent.ToolView{Name: t.Name, Description: t.Description, Input: t.Input, Effect: t.Effect}
	}
	return tools, nil
}

// A Declared is a tool as the fleet knows it now. One that only other executors have lacks its driver and its rules.
type Declared struct {
	*tool.Tool
	// Stopped is nil unless its intents wait, for an operator or for the breaker.
	Stopped *intent.ToolStatus
	// Amend names the arguments that a person may change.
	Amend []string
	// ByWorker says that workers or guards run it. AskedAt is then when one last asked for its work, to within a minute.
	ByWorker bool
	AskedAt  time.Time
}

// DeclaredTools gives an operator every tool that it may see, in order of name. Unlike [Service.Tools] it counts nothing, so a backlog does not slow it.
func (s *Service) DeclaredTools(ctx context.Context, actor access.Actor) ([]Declared, error) {
	if err := access.CheckOperator(actor); err != nil {
		return nil, err
	}
	known, err := s.read.Registrations(ctx)
	if err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(known, func(r record.Registration) bool { return !actor.SeesTool(r.Name) })
	stopped, err := s.read.Stopped(ctx)
	declared := make([]Declared, len(known))
	for i, r := range known {
		t := s.Catalog().Tool(r.Name)
		if t == nil {
			t = &tool.Tool{Name: r.Name, Description: r.Description, Contract: r.Contract, Policy: tool.Policy{Owner: r.Owner, Limits: r.Limits, Breaker: r.Breaker}}
		}
		declared[i] = Declared{Tool: t, Stopped: stopped[r.Name], Amend: r.Amend, ByWorker: r.ByWorker, AskedAt: record.Earliest(r.DeclaredAt, r.OfferedAt)}
	}
	return declared, err
}

// Activity counts every tool's backlog and its last day, for an operator who may see them all. It takes longer the more there is to count.
func (s *Service) Activity(ctx context.Context, actor access.Actor) (*query.Activity, error) {
	if err := access.CheckUnlimited(actor); err != nil {
		return nil, err
	}
	return s.read.Activity(ctx, time.Now())
}

// Pause stops a tool's attempts in the whole fleet, or resumes them, for a role that operates it.
func (s *Service) Pause(ctx context.Context, pause rules.Pause) (*intent.ToolStatus, error) {
	if err := access.CheckOperator(pause.Actor); err != nil {
		return nil, err
	}
	if intent.CheckID(pause.Tool) != nil || !pause.Actor.SeesTool(pause.Tool) {
		return nil, notFound("tool", pause.Tool)
	}
	return executor.Do(ctx, s.executor, pause)
}
