package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/tool"
)

// This file keeps an operator within its tools. Whatever is outside them is answered as if it did not exist.
// A list passes the limit to its query, so that its pages stay full. The rules check it again, by [access.Actor.On].

func seesIntent(actor access.Actor, v *intent.View) bool {
	return v != nil && actor.Sees(v.Agent) && actor.SeesTool(v.Tool)
}

// seesPlan asks for the tool of every step, since a plan's reason and its error speak of them all. A pruned plan has no steps left to go by.
func seesPlan(actor access.Actor, v *intent.PlanView) bool {
	if v == nil || !actor.Sees(v.Agent) {
		return false
	}
	outside := func(step intent.StepView) bool { return !actor.SeesTool(step.Tool) }
	return actor.SeesAllTools() || len(v.Steps) > 0 && !slices.ContainsFunc(v.Steps, outside)
}

// seesBudget asks for all of its tools, since what it has spent tells of them all.
func seesBudget(actor access.Actor, b *tool.Budget) bool {
	return !slices.ContainsFunc(b.Tools, func(name string) bool { return !actor.SeesTool(name) })
}

// checkIntentWithinLimit comes before a command, whose refusal would tell of the intent. An intent's tool never changes.
func (s *Service) checkIntentWithinLimit(ctx context.Context, actor access.Actor, id string) error {
	if actor.SeesAllTools() {
		return nil
	}
	_, err := s.Intent(ctx, actor, id, Wait{})
	return err
}

// toolsWithinLimit describes the fleet's tools that the actor may see.
func (s *Service) toolsWithinLimit(ctx context.Context, actor access.Actor) ([]intent.ToolView, error) {
	tools, err := s.read.Tools(ctx)
	return slices.DeleteFunc(tools, func(t intent.ToolView) bool { return !actor.SeesTool(t.Name) }), err
}

// withhold takes out of these views what they show of tools that are outside the actor's limit.
// An undo may be a call of another tool, and a duplicate shows the result of a twin that may be.
func (s *Service) withhold(ctx context.Context, actor access.Actor, views ...*intent.View) error {
	if actor.SeesAllTools() {
		return nil
	}
	var duplicates []*intent.View
	var twins []string
	for _, v := range views {
		switch {
		case v == nil:
		case !actor.SeesTool(v.Tool):
			*v = intent.View{ID: v.ID, Agent: v.Agent, State: v.State, Next: v.Next, Version: v.Version, CreatedAt: v.CreatedAt, UpdatedAt: v.UpdatedAt,
				Advice: "This is a call of a tool that you may not read."}
		case v.SameAs != "":
			duplicates = append(duplicates, v)
			twins = append(twins, v.SameAs)
		}
	}
	if len(twins) == 0 {
		return nil
	}
	tools, err := s.read.ToolsOf(ctx, twins)
	for _, v := range duplicates {
		if !actor.SeesTool(tools[v.SameAs]) {
			v.Result, v.ResultTruncated, v.ResultOmitted = nil, false, false
			v.Reference, v.ProviderMessage, v.Differs = "", "", nil
			v.Advice = fmt.Sprintf("This was not run, because %q asks for the same effect. That is a call of a tool that you may not read.", v.SameAs)
		}
	}
	return err
}

// shown is an intent's view as the actor may see it.
func (s *Service) shown(ctx context.Context, actor access.Actor, v *intent.View) (*intent.View, error) {
	if err := s.withhold(ctx, actor, v); err != nil {
		return nil, err
	}
	return v, nil
}

// shownPlan is a plan's view as the actor may see it.
func (s *Service) shownPlan(ctx context.Context, actor access.Actor, v *intent.PlanView) (*intent.PlanView, error) {
	if actor.SeesAllTools() {
		return v, nil
	}
	if !seesPlan(actor, v) { // A step may have been resumed with another tool during the wait.
		return nil, notFound("plan", v.ID)
	}
	var views []*intent.View
	for _, step := range v.Steps {
		views = append(views, step.Intent, step.Undo)
	}
	if err := s.withhold(ctx, actor, views...); err != nil {
		return nil, err
	}
	return v, nil
}
