package console

import (
	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
)

type intentPage struct {
	*story
	// Undo is this one's own undo, if it has one.
	Undo *intent.View
	// MayCancel, MayUndo and MayRevisit choose the forms to show. The rules judge each request again.
	MayCancel, MayUndo, MayRevisit bool
}

func (c *Console) showIntent(v *visit) error {
	s, err := c.storyOf(v, v.id())
	if err != nil {
		return err
	}
	view, page := s.Intent, intentPage{story: s}
	owns, operates, reads := true, true, false
	if t := s.Tool; t != nil {
		actor := v.Actor.On(t.Name)
		owns, operates, reads = actor.Holds(t.Policy.Owner.Role), actor.Operates(t.Policy.Owner), t.Contract.Effect == classifier.Read
	}
	if view.State == intent.Succeeded && s.Original == nil {
		page.Undo, err = c.service.Intent(v.Context(), v.Actor, intent.UndoID(view.ID), service.Wait{})
		if err != nil && !missing(err) {
			return err
		}
		page.MayUndo = owns && !reads && !view.Pruned && !view.Erased && page.Undo == nil && undoRequest(s.Explanation) == nil && (s.Plan == nil || s.Plan.State.Final())
	}
	page.MayCancel = owns && !view.State.Final() && !view.Canceled
	page.MayRevisit = operates && (view.State == intent.Dead || view.State == intent.Unknown)
	return c.pages.show(v, "intent", heading{view.ID, "/intents", true}, page)
}

func (c *Console) changeIntent(v *visit) error {
	return c.afterwards(v, c.actOnIntent(v), c.links.Of("intents", v.id()), c.showIntent)
}

func (c *Console) actOnIntent(v *visit) error {
	ctx, id, note := v.Context(), v.id(), v.field("note")
	if err := access.CheckNote(note); err != nil {
		return err
	}
	before, err := c.service.Explain(ctx, v.Actor, id)
	if err != nil {
		return err
	}
	// The service answers a request that came too late as it does one that it took.
	switch v.field("action") {
	case "cancel":
		view, err := c.service.Cancel(ctx, v.Actor, id, note, service.Wait{})
		if err == nil && (before.Intent.Canceled || !view.Canceled) {
			return tooLate("It had already ended, or been canceled.")
		}
		return err
	case "undo":
		_, err = c.service.UndoIntent(ctx, v.Actor, id, note, service.Wait{})
		if err == nil && undoRequest(before) != nil {
			return tooLate("Its undo had already been asked for, and that is done only once.")
		}
		return err
	}
	return errNoAction
}
