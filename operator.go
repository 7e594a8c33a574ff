package semel

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

// An Operator acts in a person's name, as the HTTP API's routes for operators do. Its methods wait
// until the executor is ready. After an error that is no refusal, each is safe to call again.
type Operator struct {
	executor *Executor
	actor    access.Actor
}

// As returns the operator with this name and these roles. The program answers for who that is:
// the name goes on record, and two names count as two approvers.
func (e *Executor) As(name string, roles ...string) *Operator {
	return &Operator{e, access.Actor{Name: name, Operator: true, Roles: roles}}
}

// operate runs one request, and keeps the executor's pool open meanwhile.
func operate[A any](ctx context.Context, o *Operator, request func(*service.Service) (A, error)) (answer A, err error) {
	if err := intent.CheckID(o.actor.Name); err != nil {
		return answer, access.Refuse(access.Invalid, "the operator's name %v", err)
	}
	e := o.executor
	e.submitting.RLock()
	defer e.submitting.RUnlock()
	if err := e.awaitReady(ctx); err != nil {
		return answer, err
	}
	return request(e.engine.Service)
}

// Cases lists a page of the open cases that the operator may decide, the earliest deadline first. cursor is the Next of the page before, or empty.
func (o *Operator) Cases(ctx context.Context, cursor string) (intent.Page[*intent.Case], error) {
	return operate(ctx, o, func(s *service.Service) (intent.Page[*intent.Case], error) {
		return s.Inbox(ctx, o.actor, false, query.Paging{Cursor: cursor})
	})
}

// Decide decides a case. The case that it returns is still open if more people must approve.
func (o *Operator) Decide(ctx context.Context, caseID string, decision intent.Decision) (*intent.Case, error) {
	return operate(ctx, o, func(s *service.Service) (*intent.Case, error) { return s.Decide(ctx, o.actor, caseID, decision) })
}

// Bulk replays, discards, recovers or cancels the intents that a request selects.
func (o *Operator) Bulk(ctx context.Context, action intent.Action, request intent.Bulk) (intent.BulkResult, error) {
	return operate(ctx, o, func(s *service.Service) (intent.BulkResult, error) { return s.Bulk(ctx, o.actor, action, request) })
}

// StopAgent has an agent's intents wait, on every executor. It needs the role admin.
func (o *Operator) StopAgent(ctx context.Context, agent, note string) (*intent.AgentStatus, error) {
	return operate(ctx, o, func(s *service.Service) (*intent.AgentStatus, error) {
		return s.StopAgent(ctx, rules.StopAgent{Agent: agent, Actor: o.actor, Note: note})
	})
}

// ResumeAgent lets a stopped agent's intents go on. It needs the role admin.
func (o *Operator) ResumeAgent(ctx context.Context, agent, note string) (*intent.AgentStatus, error) {
	return operate(ctx, o, func(s *service.Service) (*intent.AgentStatus, error) {
		return s.StopAgent(ctx, rules.StopAgent{Agent: agent, Resume: true, Actor: o.actor, Note: note})
	})
}

// Agents lists the agents that Config.Agents names, and those that are stopped.
func (o *Operator) Agents(ctx context.Context) ([]*intent.AgentStatus, error) {
	return operate(ctx, o, func(s *service.Service) ([]*intent.AgentStatus, error) { return s.Agents(ctx, o.actor) })
}

// Budgets says what is left of each budget. If per is not empty, it shows only the accounts of that name.
func (o *Operator) Budgets(ctx context.Context, per string) ([]intent.BudgetView, error) {
	return operate(ctx, o, func(s *service.Service) ([]intent.BudgetView, error) { return s.Budgets(ctx, o.actor, per) })
}

// Erase removes the arguments, results and notes of the finished intents about a value, from every table and
// stream. It needs the role admin, and returns once it has been through them all. See the answer's Left for what stays.
func (o *Operator) Erase(ctx context.Context, request intent.Erase) (intent.Erasure, error) {
	return request.Whole(func(request intent.Erase) (intent.Erasure, error) {
		return operate(ctx, o, func(s *service.Service) (intent.Erasure, error) { return s.Erase(ctx, o.actor, request) })
	})
}
