package service

import (
	"context"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/query"
)

// Cases lists cases for any operator, oldest first.
func (s *Service) Cases(ctx context.Context, actor access.Actor, filter query.CaseFilter) (page intent.Page[*intent.Case], err error) {
	if err := access.CheckOperator(actor); err != nil {
		return page, err
	}
	filter.Within = actor.Tools
	page, err = s.read.Cases(ctx, filter)
	if err != nil {
		return page, err
	}
	return page, s.dropLapsedApprovals(ctx, page.Items)
}

// Inbox lists the open cases that an operator may decide, or else all that are open, the earliest deadline first.
func (s *Service) Inbox(ctx context.Context, actor access.Actor, all bool, paging query.Paging) (page intent.Page[*intent.Case], err error) {
	if err := access.CheckOperator(actor); err != nil {
		return page, err
	}
	roles := actor.RolesAnywhere()
	if all {
		roles = []string{access.AnyRole}
	}
	page, err = s.read.Inbox(ctx, roles, actor.Tools, paging)
	if err != nil {
		return page, err
	}
	return page, s.dropLapsedApprovals(ctx, page.Items)
}

// dropLapsedApprovals brings listed cases up to date. An approval lapses with no commit, so a stored case may name one that no longer counts.
func (s *Service) dropLapsedApprovals(ctx context.Context, cases []*intent.Case) error {
	for _, listed := range cases {
		if listed.Closed != nil || len(listed.ApprovedBy) == 0 {
			continue
		}
		present, err := s.read.Case(ctx, listed.ID)
		if err != nil {
			return err
		}
		if present != nil {
			listed.ApprovedBy = present.ApprovedBy
		}
	}
	return nil
}

// PastCases lists closed cases for any operator, the last to be closed first.
func (s *Service) PastCases(ctx context.Context, actor access.Actor, paging query.Paging) (page intent.Page[*intent.Case], err error) {
	if err := access.CheckOperator(actor); err != nil {
		return page, err
	}
	return s.read.PastCases(ctx, actor.Tools, paging)
}

// Case returns a case, open or closed, to any operator.
func (s *Service) Case(ctx context.Context, actor access.Actor, id string) (*intent.Case, error) {
	if err := access.CheckOperator(actor); err != nil {
		return nil, err
	}
	c, err := s.read.Case(ctx, id)
	if err != nil {
		return nil, err
	}
	if c == nil || !actor.SeesTool(c.Tool) {
		return nil, notFound("case", id)
	}
	for _, b := range s.Catalog().BudgetsOf(c.Tool) {
		if !seesBudget(actor, b) {
			c.Overruns = slices.DeleteFunc(c.Overruns, func(o intent.Overrun) bool { return o.Budget == b.Name })
		}
	}
	return c, nil
}

// Decide closes a case, for a holder of its role, and returns it.
func (s *Service) Decide(ctx context.Context, actor access.Actor, id string, decision intent.Decision) (*intent.Case, error) {
	if err := access.CheckOperator(actor); err != nil {
		return nil, err
	}
	if intent.CheckID(id) != nil {
		return nil, notFound("case", id)
	}
	if !actor.SeesAllTools() {
		if _, err := s.Case(ctx, actor, id); err != nil {
			return nil, err
		}
	}
	return executor.Do(ctx, s.executor, rules.Decide{CaseID: id, Actor: actor, Decision: decision})
}

// DeadLetters lists dead intents and unreadable messages for any operator, oldest first.
func (s *Service) DeadLetters(ctx context.Context, actor access.Actor, filter query.DeadFilter, paging query.Paging) (page intent.Page[intent.DeadLetter], err error) {
	if err := access.CheckOperator(actor); err != nil {
		return page, err
	}
	filter.Within = actor.Tools
	return s.read.DeadLetters(ctx, filter, paging)
}

// DeadLetter returns one, with its original bytes, to any operator.
func (s *Service) DeadLetter(ctx context.Context, actor access.Actor, id string) (*intent.DeadLetter, error) {
	if err := access.CheckOperator(actor); err != nil {
		return nil, err
	}
	letter, err := s.read.DeadLetter(ctx, id)
	if err == nil && (letter == nil || !actor.SeesTool(letter.Tool)) {
		return nil, notFound("dead letter", id)
	}
	return letter, err
}
