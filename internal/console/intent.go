package console

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/rules"
	"github.com/semelhq/semel/internal/service"
)

type intentPage struct {
	*story
	// Undoes is the intent that this one takes back, and Plan the plan of which it is a step. Either may be empty.
	Undoes, Plan string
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
	original, isUndo := intent.Undoes(view.ID)
	if isUndo {
		page.Undoes = original
	}
	if top := intent.Root(view.ID); top != view.ID && top != page.Undoes {
		page.Plan = top
	}
	if view.State == intent.Succeeded && !isUndo {
		if page.Undo, err = c.service.Intent(v.Context(), v.Actor, intent.UndoID(view.ID), service.Wait{}); err != nil && !missing(err) {
			return err
		}
	}
	owns, operates := true, true
	if s.Tool != nil {
		owns, operates = v.Actor.Holds(s.Tool.Policy.Owner.Role), v.Actor.Operates(s.Tool.Policy.Owner)
	}
	page.MayCancel = owns && !view.State.Final() && !view.Canceled
	page.MayUndo = owns && view.State == intent.Succeeded && !view.Pruned && !isUndo && page.Undo == nil && s.Tool != nil && s.Tool.Policy.Undo != nil
	page.MayRevisit = operates && (view.State == intent.Dead || view.State == intent.Unknown)
	return c.pages.show(v, "intent", heading{view.ID, "/intents", true}, page)
}

func (c *Console) changeIntent(v *visit) error {
	id, note := v.id(), v.field("note")
	err := rules.CheckNote(note)
	switch action := v.field("action"); {
	case err != nil:
	case action == "cancel":
		var view *intent.View
		if view, err = c.service.Cancel(v.Context(), v.Actor, id, note, service.Wait{}); err == nil && view.State.Final() && !view.Canceled {
			err = rules.Refuse(rules.Stale, "it had already ended as %s, so there was nothing to cancel", view.State)
		}
	case action == "undo":
		_, err = c.service.UndoIntent(v.Context(), v.Actor, id, note, service.Wait{})
	default:
		err = errNoAction
	}
	return c.afterwards(v, err, c.links.Of("intents", id), c.showIntent)
}
