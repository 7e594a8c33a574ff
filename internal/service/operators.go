package service

import (
	"context"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/query"
	"github.com/semelhq/semel/internal/rules"
)

// Cases lists cases for any operator, oldest first.
func (s *Service) Cases(ctx context.Context, actor rules.Actor, filter query.CaseFilter) (page intent.Page[*intent.Case], err error) {
	if err := CheckOperator(actor); err != nil {
		return page, err
	}
	return s.read.Cases(ctx, filter)
}

// Case returns a case, open or closed, to any operator.
func (s *Service) Case(ctx context.Context, actor rules.Actor, id string) (*intent.Case, error) {
	if err := CheckOperator(actor); err != nil {
		return nil, err
	}
	c, err := s.read.Case(ctx, id)
	if err == nil && c == nil {
		err = notFound("case", id)
	}
	return c, err
}

// Decide closes a case, for a holder of its role, and returns it.
func (s *Service) Decide(ctx context.Context, actor rules.Actor, id string, decision intent.Decision) (*intent.Case, error) {
	if err := CheckOperator(actor); err != nil {
		return nil, err
	}
	if intent.CheckID(id) != nil {
		return nil, notFound("case", id)
	}
	return do[*intent.Case](ctx, s, rules.Decide{CaseID: id, Actor: actor, Decision: decision})
}

// DeadLetters lists dead intents and unreadable messages for any operator, oldest first.
func (s *Service) DeadLetters(ctx context.Context, actor rules.Actor, filter query.DeadFilter, paging query.Paging) (page intent.Page[intent.DeadLetter], err error) {
	if err := CheckOperator(actor); err != nil {
		return page, err
	}
	return s.read.DeadLetters(ctx, filter, paging)
}

// DeadLetter returns one, with its original bytes, to any operator.
func (s *Service) DeadLetter(ctx context.Context, actor rules.Actor, id string) (*intent.DeadLetter, error) {
	if err := CheckOperator(actor); err != nil {
		return nil, err
	}
	letter, err := s.read.DeadLetter(ctx, id)
	if err == nil && letter == nil {
		err = notFound("dead letter", id)
	}
	return letter, err
}

// Tools describes what an agent may use, or every tool in full to an operator.
func (s *Service) Tools(ctx context.Context, actor rules.Actor) ([]intent.ToolView, error) {
	tools, err := s.read.Tools(ctx)
	if err != nil {
		return nil, err
	}
	for i, t := range tools {
		if here := s.rules.Tools[t.Name]; here != nil {
			tools[i].Description, tools[i].Input = rules.Describe(here)
		}
	}
	if actor.Operator {
		if err := s.read.Flows(ctx, tools); err != nil {
			return nil, err
		}
		return tools, s.read.Count(ctx, tools)
	}
	tools = slices.DeleteFunc(tools, func(t intent.ToolView) bool { return !s.rules.Permits(actor.Name, t.Name) })
	for i, t := range tools {
		tools[i] = intent.ToolView{Name: t.Name, Description: t.Description, Input: t.Input, Effect: t.Effect}
	}
	return tools, nil
}

// Pause stops a tool's attempts in the whole fleet, or resumes them, for a role that operates it.
func (s *Service) Pause(ctx context.Context, pause rules.Pause) (*intent.ToolStatus, error) {
	if err := CheckOperator(pause.Actor); err != nil {
		return nil, err
	}
	if intent.CheckID(pause.Tool) != nil {
		return nil, notFound("tool", pause.Tool)
	}
	return do[*intent.ToolStatus](ctx, s, pause)
}
