package service

import (
	"context"
	"errors"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/store/query"
)

// maxFoundPlans is how many plans one page of a search reads. The steps of any others are still listed.
const maxFoundPlans = 10

// Found is a page of a search: the intents, and the plans of which they are steps.
type Found struct {
	query.Found
	Plans []*intent.PlanView
}

// Search finds intents and plans for an operator, by a part of an id, an `about` value, a run or a reference.
func (s *Service) Search(ctx context.Context, actor access.Actor, text string, filter query.IntentFilter) (found Found, err error) {
	if err := access.CheckOperator(actor); err != nil {
		return found, err
	}
	filter.Within = actor.Tools
	found.Found, err = s.read.Search(ctx, text, filter)
	if err != nil {
		return Found{}, err
	}
	if err := s.withhold(ctx, actor, found.Items...); err != nil {
		return Found{}, err
	}
	for _, id := range planIDs(found.Items) {
		plan, err := s.Plan(ctx, actor, id, Wait{})
		if _, withheld := errors.AsType[*access.Refusal](err); withheld {
			continue
		}
		if err != nil {
			return Found{}, err
		}
		found.Plans = append(found.Plans, plan)
	}
	return found, nil
}

func planIDs(intents []*intent.View) (ids []string) {
	for _, v := range intents {
		step, _ := intent.Undoes(v.ID)
		if plan := intent.Root(step); plan != step && len(ids) < maxFoundPlans && !slices.Contains(ids, plan) {
			ids = append(ids, plan)
		}
	}
	return ids
}
