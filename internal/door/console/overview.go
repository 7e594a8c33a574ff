package console

import (
	"context"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

// freshFor is how long after a count its figures pass for the present ones. It covers one refresh of the page.
const freshFor = 5 * time.Second

type overviewPage struct {
	Tools []toolCard
	// Counted is when the figures were taken, or zero if the first count has not ended.
	Counted time.Time
	// CountFailed says that the last count did not succeed.
	CountFailed bool
	// Stale says that the figures may no longer hold.
	Stale  bool
	Ledger wire.Restore
}

type toolCard struct {
	service.Declared
	Guarantee string
	// Operates says that the visitor may pause and resume it. Asked says that an overdue case could let them resume it.
	Operates, Asked bool
	// Backlog and Plot are empty until it has been counted.
	Backlog []share
	Plot    *plot
}

// A share is how many intents are in one state.
type share struct {
	State intent.State
	N     int
}

func (c *Console) overview(v *visit) error {
	actor := v.Actor
	activity, failed := c.counter.latest(v.Context(), func(ctx context.Context) (*query.Activity, error) {
		// All visitors share one count. Each is shown only the figures of the tools that the service lists for them.
		activity, err := c.service.Activity(ctx, access.Actor{Name: "console", Operator: true})
		if err != nil && ctx.Err() == nil {
			c.config.Log.Warn().Err(err).Msg("the console could not count the intents")
		}
		return activity, err
	})
	catalog, err := c.service.DeclaredTools(v.Context(), actor)
	if err != nil {
		return err
	}
	page := overviewPage{Counted: activity.At, CountFailed: failed, Stale: failed || time.Since(activity.At) > freshFor}
	for _, t := range catalog {
		card := toolCard{Declared: t, Guarantee: c.config.Guarantee(t.Tool), Operates: actor.On(t.Name).Operates(t.Policy.Owner),
			Asked: t.Stopped != nil && actor.On(t.Name).Holds(t.Policy.Owner.EscalateTo)}
		if counts := activity.Tools[t.Name]; counts != nil {
			card.Plot = newPlot(activity.From, counts)
			for _, state := range intent.States() {
				if n := counts.Backlog[state]; n > 0 {
					card.Backlog = append(card.Backlog, share{state, n})
				}
			}
		}
		page.Tools = append(page.Tools, card)
	}
	page.Ledger, err = c.service.Standing(v.Context())
	if err != nil {
		return err
	}
	return c.pages.show(v, "overview", heading{"Overview", "/tools", true}, page)
}

func (c *Console) pause(v *visit) error {
	return c.afterwards(v, c.actOnTool(v), c.links.Page("/tools"), c.overview)
}

func (c *Console) actOnTool(v *visit) error {
	action := v.field("action")
	if action != "pause" && action != "resume" {
		return errNoAction
	}
	pause := rules.Pause{Tool: v.field("tool"), Resume: action == "resume", Actor: v.Actor, Note: v.field("note")}
	before, err := c.declared(v, pause.Tool)
	if err != nil {
		return err
	}
	if pause.Resume && before != nil && pauseDigest(before.Stopped) != "" && !v.saw(pauseDigest(before.Stopped)) {
		return tooLate(before.Stopped.PausedBy + " has paused the tool since your form was shown. Read why, and resume it only if you still mean to.")
	}
	status, err := c.service.Pause(v.Context(), pause)
	switch {
	case err != nil:
		return err
	case pause.Resume && before != nil && before.Stopped == nil:
		return tooLate("The tool was already running.")
	case !pause.Resume && (status.PausedBy != v.Actor.Name || status.Note != pause.Note):
		return tooLate(status.PausedBy + " had already paused the tool.")
	}
	return nil
}

// A toolSwitch is the form that pauses or resumes one tool.
type toolSwitch struct{ Tool, Action, Label, Effect, Seen string }

// Switch takes "pause" or "resume".
func (t toolCard) Switch(action string) toolSwitch {
	if action == "pause" {
		return toolSwitch{t.Name, action, "Pause", "On every executor its intents wait, and spend no attempts. Calls that are under way finish.", ""}
	}
	return toolSwitch{t.Name, action, "Resume", "Any pause is lifted, and an open breaker probes at once.", pauseDigest(t.Stopped)}
}
