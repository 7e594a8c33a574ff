package semel

import (
	"math"

	"github.com/semelhq/semel/intent"
)

// An exchangeView is an intent's view, a plan's, or neither.
type exchangeView struct {
	Intent *intent.View
	Plan   *intent.PlanView
}

func (v exchangeView) known() bool { return v.Intent != nil || v.Plan != nil }

func (v exchangeView) atRest() bool {
	return v.Intent != nil && v.Intent.AtRest() || v.Plan != nil && v.Plan.AtRest()
}

// version orders the views of one id. A pruned one has lost its number, and comes last.
func (v exchangeView) version() int {
	switch {
	case v.Intent != nil && !v.Intent.Pruned:
		return v.Intent.Version
	case v.Plan != nil && !v.Plan.Pruned:
		return v.Plan.Version
	case v.known():
		return math.MaxInt
	}
	return 0
}

// advance takes a later view. SeenBefore stays as the first receipt
// had it, since the copies that the client sends are not the caller's repeats.
func (v *exchangeView) advance(later exchangeView) {
	if v.Intent != nil && later.Intent != nil {
		later.Intent.SeenBefore = v.Intent.SeenBefore
		v.Intent = later.Intent
	}
	if v.Plan != nil && later.Plan != nil {
		later.Plan.SeenBefore = v.Plan.SeenBefore
		v.Plan = later.Plan
	}
}
