package service

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
)

// SubmitPlan records a plan, or finds it on record.
func (s *Service) SubmitPlan(ctx context.Context, actor access.Actor, submission intent.Submission, wait Wait) (*intent.PlanView, error) {
	if submission.Plan == nil {
		return nil, access.Refuse(access.Invalid, "this is an intent; submit it as one")
	}
	w := s.planWaiter(submission.ID(), wait)
	defer w.stop()
	admission, err := s.admit(ctx, actor, submission, wait)
	if err != nil {
		return nil, err
	}
	return w.await(ctx, admission.Plan)
}

// Plan returns a plan's view.
func (s *Service) Plan(ctx context.Context, actor access.Actor, id string, wait Wait) (*intent.PlanView, error) {
	w := s.planWaiter(id, wait)
	defer w.stop()
	view, err := s.read.Plan(ctx, id)
	if err != nil {
		return nil, err
	}
	if !seesPlan(actor, view) {
		return nil, notFound("plan", id)
	}
	view, err = w.await(ctx, view)
	if err != nil {
		return nil, err
	}
	return s.shownPlan(ctx, actor, view)
}

// ExplainPlan returns a plan's view, and what has happened to it, oldest first.
func (s *Service) ExplainPlan(ctx context.Context, actor access.Actor, id string) (*intent.PlanView, []intent.Happening, error) {
	view, err := s.Plan(ctx, actor, id, Wait{})
	if err != nil || view.Pruned {
		return view, nil, err
	}
	history, err := s.read.PlanHistory(ctx, view)
	return view, history, err
}

// ContradictedTry is given the latest try of a plan's step. It names a try of that step which was taken
// to have failed and may have happened. It is empty if there is none.
func (s *Service) ContradictedTry(ctx context.Context, actor access.Actor, latest *intent.View) (string, error) {
	if !seesIntent(actor, latest) {
		return "", notFound("intent", latest.ID)
	}
	return s.read.ContradictedTry(ctx, latest.ID)
}

// Resume replaces a stalled plan's failed step.
func (s *Service) Resume(ctx context.Context, actor access.Actor, id string, resume intent.Resume, wait Wait) (*intent.PlanView, error) {
	return s.movePlan(ctx, actor, id, rules.Resume{PlanID: id, Actor: actor, Resume: resume}, wait)
}

// UndoPlan stops a plan and takes back its finished steps, last first.
func (s *Service) UndoPlan(ctx context.Context, actor access.Actor, id, note string, wait Wait) (*intent.PlanView, error) {
	return s.movePlan(ctx, actor, id, rules.UndoPlan{ID: id, Actor: actor, Note: note}, wait)
}

func (s *Service) movePlan(ctx context.Context, actor access.Actor, id string, command rules.Request[*intent.PlanView], wait Wait) (*intent.PlanView, error) {
	if intent.CheckID(id) != nil {
		return nil, notFound("plan", id)
	}
	if !actor.SeesAllTools() {
		if _, err := s.Plan(ctx, actor, id, Wait{}); err != nil {
			return nil, err
		}
	}
	w := s.planWaiter(id, wait)
	defer w.stop()
	view, err := executor.Do(ctx, s.executor, command)
	if err != nil {
		return nil, err
	}
	view, err = w.await(ctx, view)
	if err != nil {
		return nil, err
	}
	return s.shownPlan(ctx, actor, view)
}
